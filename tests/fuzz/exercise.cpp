#include "exercise.h"

#include <cstdio>
#include <cstdlib>

#include "pipeplan/pipeplan.h"

namespace pipeplan::fuzz {
namespace {

void require(bool promise, const char* what) {
  if (promise) return;
  std::fprintf(stderr, "broken promise: %s\n", what);
  std::abort();
}

void exercise_exports(const Schedule& schedule) {
  for (const FormatInfo& format : formats()) {
    std::string text;
    try {
      text = to_text(schedule, format.format);
    } catch (const Error&) {
      require(format.format != Format::json, "our format takes every schedule");
      continue;
    }
    const Verdict again = check(read_document(Source("saved", text)));
    require(again.report.valid(), "what we write is valid");
    require(format.format != Format::json || to_text(again.schedule.value()) == text, "saving is stable");
  }
}

void exercise_pictures(const Verdict& verdict, std::size_t choice) {
  View view{.timetable = verdict.timetable,
            .schedule = verdict.schedule,
            .report = verdict.report,
            .fault_context = verdict.fault_context};
  if (view.schedule) view.figures = figures_of(*view.schedule);
  try {
    const std::string picture = choice % 3 == 0 ? to_svg(view) : choice % 3 == 1 ? to_html(view) : to_trace(view);
    require(!picture.empty() && !terminal_text(view, {}).empty(), "a picture shows something");
  } catch (const Error&) {
    return;  // Too much to draw.
  }
}

}  // namespace

Source source_of(const std::uint8_t* data, std::size_t size) { return {"input", std::string(data, data + size)}; }

void exercise(const Document& document) {
  // The size picks the options, so that one corpus reaches them all.
  const std::size_t choice = document.source.text().size();
  const Verdict verdict = check(document, {.target = static_cast<Target>(choice % 5), .retime = choice % 7 == 0});
  require(verdict.schedule || !verdict.report.valid(), "a file without a schedule has an error");
  const std::span<const ReportFormat> reports = report_formats();
  require(!reports[choice % reports.size()].write({{{verdict.report}}}, {}).empty(), "a report says something");
  if (verdict.timetable) exercise_pictures(verdict, choice);
  if (!verdict.schedule) return;
  const Figures figures = figures_of(*verdict.schedule);
  require(figures.lower_bound <= figures.makespan, "the lower bound is sound");
  require(terminal_text(*verdict.schedule, figures, {}).find('\x1b') == std::string::npos, "names stay text");
  exercise_exports(*verdict.schedule);
}

}  // namespace pipeplan::fuzz
