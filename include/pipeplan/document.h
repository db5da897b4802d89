#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "pipeplan/action.h"
#include "pipeplan/report.h"
#include "pipeplan/source.h"
#include "pipeplan/timetable.h"
#include "pipeplan/workload_spec.h"

namespace pipeplan {

/// The schedule formats. New ones are added at the end.
enum class Format : std::uint8_t { json, tessel, torch_csv, torch_comms_csv };

/// The content of a file that gives each block a start.
struct TimedContent {
  /// Tessel's files store no edges, so there the ops have none, and are in order of `gid`.
  WorkloadSpec workload;
  std::uint32_t microbatches = 0;
  Scale time_scale;                  ///< Of the starts and the repetend.
  std::vector<TimedBlock> blocks;    ///< In the file's order. Their ops index `workload.ops`.
  std::vector<std::size_t> offsets;  ///< One per block.
  std::size_t unread_blocks = 0;     ///< Those left out of `blocks`, each for a reason among the findings.
  std::optional<Window> repetend;
  Offset repetend_offset;
  Offset blocks_offset;
  bool may_be_chain = true;                     ///< False when a Tessel file says "chain": false.
  std::vector<std::uint32_t> microbatch_order;  ///< Empty, or a permutation; see Timetable::microbatch_order.
};

/// What a schedule file says, right or wrong, with places in the text.
struct Document {
  Source source;
  std::optional<Format> format;  ///< Unset when the text is in none of them.
  /// At most one of these two is set; neither when the file cannot be read far enough to check it.
  std::optional<TimedContent> timed;
  std::optional<std::vector<std::vector<Action>>> ranks;
  /// What the reader itself found: faults of syntax, exceeded limits, and what the file's own runtime would refuse.
  std::vector<Finding> findings;
};

}  // namespace pipeplan
