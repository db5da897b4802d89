#include "pipeplan/convert.h"

#include <algorithm>
#include <set>

#include "model/lists.h"
#include "operations/inputs.h"
#include "pipeplan/check.h"
#include "pipeplan/error.h"
#include "pipeplan/formats.h"
#include "pipeplan/repetend.h"
#include "runtimes/runtime.h"
#include "support/escape.h"
#include "support/text.h"

namespace pipeplan {
namespace {

bool is_mended(const Finding& finding, const ScheduleFormat& format) {
  return std::ranges::count(format.mended_by_convert, finding.rule) > 0;
}

/// New costs may leave no steady state, so a schedule that is to be retimed is extended first, at its own.
void extend_at_own_costs(Document& document, std::uint32_t microbatches) {
  const std::optional<Schedule> own = check(document, {.ignores_message_timing = true, .skips_drawing = true}).schedule;
  if (!own || own->microbatches() == microbatches) return;
  const bool may_be_chain = !document.timed || document.timed->may_be_chain;
  document.ranks.reset();
  document.timed = document_of(NamedSchedule{extend(*own, microbatches)}).timed;
  document.timed->may_be_chain = may_be_chain;
}

std::vector<std::string> notes_on(const Report& report, const ScheduleFormat& format) {
  std::vector<std::string> notes;
  std::set<std::string_view> mended;
  for (const Finding& finding : report.findings) {
    if (finding.severity != Severity::note && is_mended(finding, format)) {
      mended.insert(info(finding.rule).name);
    } else if (finding.omitted == 0) {
      notes.push_back(finding.message);
    }
  }
  if (!format.convert_note.empty()) notes.emplace_back(format.convert_note);
  if (!mended.empty())
    notes.push_back(formatted("the result is free of the input's faults of these rules: {}", join(mended)));
  return notes;
}

}  // namespace

Schedule with_feed_order(const Schedule& schedule, std::vector<std::uint32_t> order) {
  if (order == schedule.timetable().microbatch_order) return schedule;
  Timetable timetable = schedule.timetable();
  timetable.microbatch_order = std::move(order);
  return Schedule(std::move(timetable));
}

Plan convert_document(Document document, const ConvertOptions& options) {
  // The file is not held to the run's count, but extended to it.
  const std::optional<std::uint32_t> microbatches = options.run.microbatch_count();
  CheckOptions rules{
      .run = options.run, .retime = options.retime, .ignores_message_timing = true, .skips_drawing = true};
  rules.run.microbatches.reset();
  if (rules.run.workload) rules.run.workload->microbatches.reset();

  const ScheduleFormat& format = schedule_format(document.format.value_or(Format::json));
  // The run's workload replaces the file's memory figures, and so the count that they hold for.
  if (options.run.workload && document.timed) document.timed->workload.max_microbatches.reset();
  if (options.retime && microbatches) extend_at_own_costs(document, *microbatches);
  Verdict verdict = check(std::move(document), rules);
  const bool usable = verdict.schedule && std::ranges::all_of(verdict.report.findings, [&](const Finding& finding) {
                        return finding.severity != Severity::error || is_mended(finding, format);
                      });
  if (!usable) {
    return {.status = Status::invalid,
            .message = formatted("{} is not a valid schedule", printable(verdict.report.path)),
            .report = std::move(verdict.report)};
  }
  if (!options.run.microbatches && microbatches && *microbatches < verdict.schedule->microbatches()) {
    throw Error(formatted(
        "the workload asks for {} micro-batches, fewer than the file's; give --microbatches {} to keep them all",
        *microbatches, verdict.schedule->microbatches()));
  }
  try {
    const Schedule schedule = extend(*verdict.schedule, microbatches.value_or(verdict.schedule->microbatches()));
    Plan plan = plan_of(options.drop_feed_order ? with_feed_order(schedule, {}) : schedule);
    plan.notes = notes_on(verdict.report, format);
    if (options.drop_feed_order && needs_feed_order(schedule.timetable())) {
      plan.notes.push_back(formatted("the result holds only if the micro-batches are fed in the order {}",
                                     join(schedule.timetable().microbatch_order)));
    }
    plan.report = std::move(verdict.report);
    return plan;
  } catch (const InvalidSchedule& error) {
    return {.status = Status::invalid, .message = formatted("once extended, {}", error.what())};
  }
}

Plan convert(const Schedule& schedule, const ConvertOptions& options) {
  return convert_document(document_of(NamedSchedule{schedule}), options);
}

Plan convert(const Source& source, const ConvertOptions& options) {
  return convert_document(read_document(source), options);
}

}  // namespace pipeplan
