#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "model/findings.h"
#include "pipeplan/check.h"
#include "pipeplan/timetable.h"
#include "pipeplan/workload.h"
#include "pipeplan/workload_options.h"

namespace pipeplan {

/// A document's blocks as a timetable of the run's workload, ready for the rules that all formats share.
struct Resolved {
  Timetable timetable;               ///< In any order.
  std::vector<std::size_t> offsets;  ///< One per block, or none at all.
  std::size_t unread_blocks = 0;     ///< So many missing blocks are explained by findings already made.
  /// The blocks are only a part, kept for drawing: the order deadlocks, or its faults are already reported.
  bool partial = false;
  Offset repetend_offset;
  Offset blocks_offset;
  /// For a file without times: the blocks that run when it is executed as written, if that may differ from `timetable`.
  /// It can stall on what is no block, such as a message, although the blocks alone are a valid schedule.
  std::optional<Timetable> executed;
  /// The repeated and unknown blocks that the checker took out of `timetable`.
  std::vector<TimedBlock> removed_blocks;
  FaultContext fault_context;
};

/// Removes the blocks at the positions that `is_dropped`, with their offsets if they have any. Returns how many.
template <typename IsDropped>
std::size_t drop_blocks(std::vector<TimedBlock>& blocks, std::vector<std::size_t>& offsets, IsDropped is_dropped) {
  std::size_t kept = 0;
  for (std::uint32_t i = 0; i < blocks.size(); ++i) {
    if (is_dropped(i)) continue;
    if (!offsets.empty()) offsets[kept] = offsets[i];
    blocks[kept++] = blocks[i];
  }
  const std::size_t dropped = blocks.size() - kept;
  blocks.resize(kept);
  if (!offsets.empty()) offsets.resize(kept);
  return dropped;
}

/// For a format that stores neither edges nor names: gives the ops their edges when no workload does.
using AddEdges = void (*)(TimedContent& content, Findings& findings);

/// For a file that gives each block a start. Empty when the findings say why it has no timetable.
std::optional<Resolved> resolve_timed(TimedContent content, AddEdges add_edges, const CheckOptions& options,
                                      Findings& findings);

/// Holds a file's workload to --devices and --chunks. False after a workload-mismatch.
bool matches_shape(const WorkloadSpec& workload, const WorkloadOptions& run, Findings& findings);

/// Holds a file's micro-batch count to the run's; `check` does so for every format. False after a workload-mismatch.
bool matches_count(std::uint32_t microbatches, const WorkloadOptions& run, Findings& findings);

/// False after a workload-mismatch for a file that has the costs of `fed` in another order. `fed` is the run's workload
/// in the file's feed order, `order`.
bool matches_feed_order(const Workload& own, const Workload& fed, std::span<const std::uint32_t> order,
                        Findings& findings);

/// For each op of a file, the op of the given workload that it is; empty after a workload-mismatch.
/// Ops match by name if `by_name` and all names do. Otherwise look-alikes pair up in order of depth.
std::optional<std::vector<OpId>> match_ops(const Workload& own, const Workload& given, bool by_name, bool any_duration,
                                           Findings& findings);

/// With `retime`, gives the ops the costs that flags set. Without, another cost is a workload-mismatch.
void apply_cost_flags(WorkloadSpec& own, const WorkloadOptions& run, bool retime, Findings& findings);

}  // namespace pipeplan
