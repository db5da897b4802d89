#include "pipeplan/show.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "operations/inputs.h"
#include "pipeplan/check.h"
#include "pipeplan/error.h"
#include "pipeplan/formats.h"
#include "support/text.h"

namespace pipeplan {
namespace {

/// The ticks that cover what the options ask for, as far as the timetable goes.
Window window_to_show(const Timetable& timetable, const ShowOptions& options) {
  const Scale scale = timetable.workload.time_scale();
  const Decimal makespan = scale.value(timetable.makespan());
  const Decimal from = std::max<Decimal>(0, options.from.value_or(0));
  const Decimal to = std::min(makespan, options.to.value_or(makespan));
  if (from >= to) throw Error(formatted("the window holds none of the schedule, which runs from 0 to {}", makespan));

  const auto round_down = [&](Decimal time) {
    std::int64_t digits = time.digits();
    for (int place = time.places(); place > scale.places(); --place) digits /= 10;
    return scale.ticks({digits, std::min(time.places(), scale.places())});
  };
  return {round_down(from), round_down(to) + (to.places() > scale.places() ? 1 : 0)};
}

}  // namespace

View show_input(const ScheduleInput& input, const ShowOptions& options) {
  if (options.from && options.to && *options.from >= *options.to) throw Error("the window must end after it starts");
  Verdict verdict = check(document_of(input), {.run = options.run});
  const bool is_file = std::holds_alternative<Source>(input) && verdict.report.path != "-";
  View view{.title = is_file ? std::filesystem::path(verdict.report.path).filename().string() : "",
            .timetable = std::move(verdict.timetable),
            .report = std::move(verdict.report),
            .fault_context = std::move(verdict.fault_context)};
  // The blocks alone may be a valid schedule while the file hangs on its messages; figures would say that it runs.
  if (view.report.valid()) view.schedule = std::move(verdict.schedule);
  if (view.schedule) view.figures = figures_of(*view.schedule);
  if (view.timetable && (options.from || options.to)) view.window = window_to_show(*view.timetable, options);
  return view;
}

View show(const Schedule& schedule, const ShowOptions& options) { return show_input(NamedSchedule{schedule}, options); }

View show(const Source& source, const ShowOptions& options) { return show_input(source, options); }

}  // namespace pipeplan
