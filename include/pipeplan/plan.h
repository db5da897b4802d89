#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "pipeplan/figures.h"
#include "pipeplan/report.h"
#include "pipeplan/schedule.h"

namespace pipeplan {

enum class Status : std::uint8_t {
  ok,
  invalid,       ///< A given schedule file is invalid; the report says why.
  nothing_fits,  ///< The memory limits cannot be kept; the message says what would do.
};

/// What an operation that yields a schedule returns. Any status but `ok` is the command's exit status 1.
struct Plan {
  Status status = Status::ok;
  std::optional<Schedule> schedule;  ///< Set, like the figures, exactly when the status is `ok`.
  Figures figures;
  std::string message;             ///< Why there is no schedule.
  Report report;                   ///< The findings in the file that was read, if one was.
  std::vector<std::string> notes;  ///< What the user should know about the result.
};

/// A successful plan with its figures; see figures_of.
Plan plan_of(Schedule schedule, Ticks proven_bound = 0);

}  // namespace pipeplan
