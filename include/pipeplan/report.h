#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "pipeplan/decimal.h"
#include "pipeplan/ids.h"
#include "pipeplan/rules.h"

namespace pipeplan {

/// A byte's position in a Source's text, where one is known.
using Offset = std::optional<std::size_t>;

/// A position in a file, as people count it.
struct Place {
  std::size_t line = 1;
  std::size_t column = 1;  ///< In characters, from 1.
  std::string excerpt;     ///< The line, cut around the column and safe to print.
  std::size_t caret = 0;   ///< How many terminal columns of the excerpt precede the position.
};

/// One fault, or one remark.
struct Finding {
  Rule rule = Rule::syntax;
  Severity severity = Severity::error;
  std::string message;  ///< Names the blocks, the place and the likely remedy.
  Offset offset;
  std::optional<DeviceId> device;
  std::optional<Decimal> time;
  /// The blocks involved, as ops of the checked timetable's workload. For a deadlock: the cycle, in order.
  std::vector<Block> blocks;
  std::optional<Place> place;  ///< Worked out from `offset` when the report is made.
  std::size_t omitted = 0;     ///< In the note that ends a flood: how many findings of the rule it stands for.
};

/// All that was found in one file, earliest first.
struct Report {
  std::string path;
  std::string format;  ///< A schedule format's name, "workload", or "unknown".
  std::vector<Finding> findings;

  std::size_t count(Severity severity) const;
  bool valid() const { return count(Severity::error) == 0; }
};

}  // namespace pipeplan
