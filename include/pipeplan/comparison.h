#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pipeplan/figures.h"
#include "pipeplan/report.h"
#include "pipeplan/schedule.h"
#include "pipeplan/terminal.h"

namespace pipeplan {

/// The device that is furthest above its memory limit; among equals, the first.
struct ExceededLimit {
  DeviceId device;
  Decimal peak_memory;
  Decimal memory_limit;
  std::uint32_t device_count = 0;  ///< All devices that exceed their limits, this one included.
};

struct ComparisonRow {
  std::string name;   ///< A kind's name, "optimize", or a file's path.
  Schedule schedule;  ///< Without the memory limits when it does not fit them.
  Figures figures;
  bool fits = true;
  std::string command;  ///< The shell command that writes the schedule to a file; empty for a file.
  std::optional<ExceededLimit> exceeded_limit;  ///< Set when the row does not fit.
};

/// Schedules side by side.
struct Comparison {
  /// When ranked, by makespan; among equals first those that fit, then those with full backwards, then those that need
  /// less memory.
  std::vector<ComparisonRow> rows;
  /// False when the rows differ in their total work, so that their makespans cannot be compared.
  bool ranked = true;
  std::optional<Decimal> memory_limit;  ///< The limit, if all devices have the same.
  std::vector<std::string> warnings;
  std::vector<std::string> notes;
  std::vector<Report> invalid;  ///< Of the files that have no row.

  /// The first row that fits. Null when there is none, or the rows are not ranked.
  const ComparisonRow* recommended() const;
};

/// A table and a recommendation.
std::string terminal_text(const Comparison& comparison, const TerminalOptions& options = {});
/// {"rows": [{"name", "fits", "exceeded_limit", "command" and the figures}], "ranked", "recommended", "warnings",
/// "notes", "invalid"}.
std::string to_json(const Comparison& comparison);
/// A page with the timelines on one axis, and makespan plotted against memory. Throws Error when there are no rows.
std::string to_html(const Comparison& comparison);

}  // namespace pipeplan
