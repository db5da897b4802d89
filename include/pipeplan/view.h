#pragma once

#include <memory>
#include <optional>
#include <string>

#include "pipeplan/fault_context.h"
#include "pipeplan/figures.h"
#include "pipeplan/report.h"
#include "pipeplan/schedule.h"
#include "pipeplan/timetable.h"

namespace pipeplan {

/// What the terminal and the pictures draw: blocks in time, valid or not, and what is known about them.
struct View {
  std::string title;
  /// Sorted. Null when the file does not get far enough to place any block in time.
  std::shared_ptr<const Timetable> timetable;
  std::optional<Schedule> schedule;  ///< Set, like the figures, when the report has no errors.
  Figures figures;
  Report report;                 ///< Its errors are marked where they occur, and its warnings listed.
  std::optional<Window> window;  ///< Draws only this stretch of time.
  FaultContext fault_context;    ///< As in the file's Verdict.
};

View view_of(const Schedule& schedule, const Figures& figures, std::string title = {});

/// One JSON object: "valid", "findings" and, for a valid schedule, the figures and the explanation.
std::string to_json(const View& view);

}  // namespace pipeplan
