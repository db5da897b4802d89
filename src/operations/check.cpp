#include "pipeplan/check.h"

#include <utility>

#include "engine/drawing.h"
#include "engine/rules/rules.h"
#include "engine/steady_state.h"
#include "model/lists.h"
#include "model/run_options.h"
#include "operations/inputs.h"
#include "pipeplan/limits.h"
#include "pipeplan/repetend.h"
#include "runtimes/runtime.h"
#include "support/text.h"

namespace pipeplan {
namespace {

/// The schedule at the run's micro-batch count, if its runtime extends it. Any other difference is a
/// workload-mismatch, and leaves the schedule as it is.
Schedule hold_to_count(const Schedule& schedule, const ScheduleFormat& format, const WorkloadOptions& run,
                       Findings& findings) {
  const std::uint32_t wanted = run.microbatch_count().value_or(0);
  if (format.is_extended && wanted > schedule.microbatches() && schedule.repetend()) {
    const SteadyState steady(schedule.timetable(), *schedule.repetend());
    if (steady.obstacle().empty()) {
      schedule.workload().require_within_limits(wanted);
      try {
        return Schedule(steady.extended(wanted - schedule.microbatches()));
      } catch (const InvalidSchedule& error) {
        findings.add({.rule = Rule::repetend,
                      .message = formatted("extended to the run's {} micro-batches, {}", wanted, error.what())});
        return schedule;
      }
    }
  }
  matches_count(schedule.microbatches(), run, findings);
  return schedule;
}

/// Only in plain PyTorch does the user's own code hand each batch to the schedule, and can permute it.
Finding make_feed_order_finding(const Runtime& runtime) {
  if (runtime.target == Target::pytorch) {
    return {.rule = Rule::portability,
            .severity = Severity::note,
            .message = "the file has a 'microbatch_order'; pass each batch through pipeplan.torch.feed"};
  }
  return {
      .rule = Rule::portability,
      .message = formatted("{} feeds micro-batches as they come, and ignores the file's 'microbatch_order'; optimize "
                           "without --reorder, or if the data loader keeps that order, use `convert --drop-feed-order`",
                           runtime.name)};
}

/// Applies the rules that all formats share and the target's, and fills in the verdict's timetable and schedule.
void judge(Resolved resolved, const Document& document, const CheckOptions& options, Findings& findings,
           Verdict& verdict) {
  const ScheduleFormat& format = schedule_format(document.format.value());
  Timetable& timetable = resolved.timetable;
  const bool valid = !resolved.partial && check_timetable(resolved, findings) &&
                     check_repetend(timetable, resolved.repetend_offset, findings);
  if (valid && options.retime) timetable.repetend = find_repetend(timetable);
  const std::uint32_t microbatches = timetable.microbatches;
  verdict.fault_context = std::move(resolved.fault_context);
  if (!resolved.removed_blocks.empty()) restore_blocks(timetable, resolved.removed_blocks, verdict.fault_context);
  timetable.sort();
  verdict.timetable = std::make_shared<const Timetable>(std::move(timetable));

  std::optional<Schedule> own;
  if (valid) {
    own = CheckedSchedule::of(verdict.timetable);
    verdict.schedule = hold_to_count(*own, format, options.run, findings);
    verdict.timetable = CheckedSchedule::timetable_of(*verdict.schedule);
  } else if (!format.is_extended || options.run.microbatch_count() < microbatches) {
    // Whether a faulty plan would extend to a higher count cannot be told.
    matches_count(microbatches, options.run, findings);
  }
  if (const Runtime* runtime = runtime_of(options.target)) {
    runtime->check({document, resolved, own ? &*own : nullptr}, findings);
    if (needs_feed_order(*verdict.timetable)) findings.add(make_feed_order_finding(*runtime));
  }
  if (valid) check_budgets(*verdict.schedule, options, findings);
  if (resolved.executed) verdict.timetable = std::make_shared<const Timetable>(std::move(*resolved.executed));
}

}  // namespace

void require_usable(const CheckOptions& options) {
  require_usable(options.run);
  if (options.run.workload)
    Workload(*options.run.workload).require_within_limits(options.run.microbatch_count().value_or(1));
  if (options.max_bubble && (*options.max_bubble < 0 || *options.max_bubble > 1)) {
    throw Error(formatted("--max-bubble is a fraction from 0 to 1, such as 0.15, not {}", *options.max_bubble));
  }
  if (options.gpus && (*options.gpus == 0 || *options.gpus > limits::gpus))
    throw Error(formatted("--gpus must be from 1 to {}, not {}", limits::gpus, *options.gpus));
  const Runtime* runtime = runtime_of(options.target);
  if (options.gpus && (runtime == nullptr || runtime->check_launch == nullptr))
    throw Error("--gpus is for launch arguments, and needs --target megatron");
  if (options.max_makespan && *options.max_makespan <= 0)
    throw Error(formatted("--max-makespan must be positive, not {}", *options.max_makespan));
}

Document document_of(const ScheduleInput& input) {
  if (const auto* source = std::get_if<Source>(&input)) return read_document(*source);
  const auto& [schedule, name] = std::get<NamedSchedule>(input);
  const Timetable& timetable = schedule.timetable();
  TimedContent content{.workload = timetable.workload.spec(),
                       .microbatches = timetable.microbatches,
                       .time_scale = timetable.workload.time_scale(),
                       .blocks = timetable.blocks,
                       .repetend = timetable.repetend,
                       .microbatch_order = timetable.microbatch_order};
  content.workload.microbatches.reset();
  for (OpSpec& op : content.workload.ops) op.offset.reset();
  return {Source(name, ""), Format::json, std::move(content)};
}

Verdict check(Document document, const CheckOptions& options) {
  require_usable(options);
  const Severity runtime_severity = options.target == Target::none ? Severity::warning : Severity::error;
  for (Finding& finding : document.findings) {
    if (finding.rule == Rule::portability && finding.severity == Severity::warning) finding.severity = runtime_severity;
  }
  Findings findings(std::move(document.findings));
  findings.runtime_severity = runtime_severity;

  Verdict verdict;
  if (document.format) {
    const ScheduleFormat& format = schedule_format(*document.format);
    std::optional<Resolved> resolved;
    if (document.timed) {
      resolved = resolve_timed(std::move(*document.timed), format.add_edges, options, findings);
    } else if (format.resolve != nullptr) {
      resolved = format.resolve(document, options, findings);
    }
    if (options.target == Target::none) document.ranks.reset();
    if (resolved) judge(std::move(*resolved), document, options, findings, verdict);
  }
  verdict.report = make_report(document.source, document.format ? std::string(info(*document.format).name) : "unknown",
                               findings.take());
  return verdict;
}

Verdict check(const Schedule& schedule, const CheckOptions& options) {
  return check(document_of(NamedSchedule{schedule}), options);
}

}  // namespace pipeplan
