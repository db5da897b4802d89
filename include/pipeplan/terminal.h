#pragma once

#include <cstddef>
#include <string>

#include "pipeplan/figures.h"
#include "pipeplan/schedule.h"
#include "pipeplan/view.h"

namespace pipeplan {

struct TerminalOptions {
  std::size_t width = 100;  ///< In columns.
  bool colour = false;      ///< Whether to use ANSI colours.
};

/// A timeline and a short summary of the figures, in UTF-8. Its length does not grow with the schedule.
std::string terminal_text(const Schedule& schedule, const Figures& figures, const TerminalOptions& options = {});

/// The same with the explanation, or for an invalid schedule with its faults marked. Empty with no timetable.
std::string terminal_text(const View& view, const TerminalOptions& options = {});

}  // namespace pipeplan
