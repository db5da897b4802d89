#pragma once

#include <string>
#include <utility>
#include <variant>

#include "pipeplan/schedule.h"
#include "pipeplan/source.h"

namespace pipeplan {

/// A schedule in memory, with the name that messages and tables give it.
struct NamedSchedule {
  NamedSchedule(Schedule value, std::string display_name = "<plan>")
      : schedule(std::move(value)), name(std::move(display_name)) {}

  Schedule schedule;
  std::string name;
};

/// A schedule file in any format, or a schedule in memory. A Source and a Schedule both convert to it.
using ScheduleInput = std::variant<Source, NamedSchedule>;

}  // namespace pipeplan
