#include "pipeplan/optimize.h"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "bounds/uneven_bound.h"
#include "model/lists.h"
#include "model/memory.h"
#include "operations/inputs.h"
#include "operations/merged_backwards.h"
#include "operations/searches.h"
#include "pipeplan/check.h"
#include "pipeplan/convert.h"
#include "pipeplan/generate.h"
#include "solver/tuning.h"
#include "support/escape.h"
#include "support/text.h"

namespace pipeplan {
namespace {

/// Names the device that is furthest over its limit.
std::string least_limit_message(const Workload& workload, std::span<const Memory> peaks) {
  const Shortfall worst = worst_shortfall(workload, peaks);
  return formatted(
      "found no schedule that fits in memory: even with one micro-batch at a time, {} needs a limit of {} and has {}{}",
      workload.label(worst.device), memory_text(workload, worst.peak), memory_text(workload, worst.limit),
      worst.devices_over > 1 ? formatted("; {} over the limit too, by no more",
                                         count_of(worst.devices_over - 1, "other device is", "other devices are"))
                             : "");
}

Workload workload_from_flags(const WorkloadOptions& run) {
  const bool is_split = run.backward_input || run.backward_weight;
  return workload_for(run, Placement::any, is_split ? Backwards::split : Backwards::full);
}

/// Says what the lower bound may be far from, when the feed was not the search's to choose.
std::string note_on_feed(const Found& found, bool keeps_feed_order) {
  return formatted("{}; the lower bound is for any order, and --reorder chooses one",
                   found.is_best_in_order ? "no schedule that feeds the micro-batches in this order is shorter"
                   : keeps_feed_order     ? "the micro-batches are fed in the starting schedule's order"
                                          : "the micro-batches are fed in the given order");
}

/// The feed order of the result: the `earlier` one, in which the searched workload was listed, permuted by the `chosen`
/// one. A micro-batch past the end of either keeps its index.
std::vector<std::uint32_t> compose_feed_orders(std::span<const std::uint32_t> earlier,
                                               std::span<const std::uint32_t> chosen, std::uint32_t microbatches) {
  const auto look_up = [](std::span<const std::uint32_t> order, std::uint32_t index) {
    return index < order.size() ? order[index] : index;
  };
  std::vector<std::uint32_t> order(microbatches);
  for (std::uint32_t index = 0; index < microbatches; ++index) order[index] = look_up(earlier, look_up(chosen, index));
  return order;
}

/// `start` is a timetable of the workload to start from, or null. `earlier_order` is the feed order in which the
/// workload's lists already are, if any.
Plan solve(const Workload& workload, std::uint32_t microbatches, const Timetable* start,
           std::span<const std::uint32_t> earlier_order, bool reorder, Supervisor& supervisor) {
  const MergedBackwards searched(workload);
  const std::optional<Timetable> given = start != nullptr ? std::optional(searched.merged(*start)) : std::nullopt;
  Found found = search_workload(searched.workload(), microbatches, given ? &*given : nullptr, reorder, supervisor);
  if (!found.order)
    return {.status = Status::nothing_fits, .message = least_limit_message(searched.workload(), found.peaks)};

  const Workload fed = std::ranges::is_sorted(found.feed) ? workload : with_microbatches(workload, found.feed);
  Schedule schedule(fed, searched.restored(std::move(*found.order)));
  if (reorder || !earlier_order.empty())
    schedule = with_feed_order(schedule, compose_feed_orders(earlier_order, found.feed, microbatches));
  // The figures' bound holds for every schedule of the workload, also one that splits what has been merged.
  Plan plan = plan_of(
      std::move(schedule),
      searched.merges() ? uneven_bound(workload, microbatches, solver::tuning::seeding::bound_work) : found.bound);
  if (plan.figures.optimal) return plan;
  if (supervisor.was_cancelled())
    plan.notes.emplace_back("the search was interrupted; this is the best schedule it had found");
  if (!reorder && microbatches_differ(workload))
    plan.notes.push_back(note_on_feed(found, !std::ranges::is_sorted(earlier_order)));
  return plan;
}

/// A file that exceeds the run's memory limits is no schedule to start from, but still says what the workload is.
Plan solve_afresh(const Document& document, const WorkloadOptions& run, bool reorder, Supervisor& supervisor) {
  const Timetable timetable = *check(document, {.run = run, .retime = true}).timetable;
  const std::uint32_t microbatches = run.microbatch_count().value_or(timetable.microbatches);
  timetable.workload.require_within_limits(microbatches);
  std::span<const std::uint32_t> earlier_order = timetable.microbatch_order;
  // Only micro-batches that are all alike can be fewer than the file's, and their order does not matter.
  if (microbatches < earlier_order.size()) earlier_order = {};
  Plan plan = solve(timetable.workload, microbatches, nullptr, earlier_order, reorder, supervisor);
  plan.notes.push_back(
      formatted("{} does not fit the memory limit, so the search began afresh", printable(document.source.path())));
  return plan;
}

Plan solve_retimed(const Document& document, const WorkloadOptions& run, bool reorder, Supervisor& supervisor) {
  Plan given = convert_document(document, {.run = run, .retime = true});
  if (given.schedule) {
    const Timetable& timetable = given.schedule->timetable();
    return solve(timetable.workload, timetable.microbatches, &timetable, timetable.microbatch_order, reorder,
                 supervisor);
  }
  const auto is_fault = [](const Finding& finding) { return finding.severity == Severity::error; };
  const auto is_other_fault = [&](const Finding& finding) { return is_fault(finding) && finding.rule != Rule::memory; };
  const std::vector<Finding>& findings = given.report.findings;
  const bool only_too_large = std::ranges::any_of(findings, is_fault) && std::ranges::none_of(findings, is_other_fault);
  return only_too_large ? solve_afresh(document, run, reorder, supervisor) : given;
}

Plan solve_from(Document document, const WorkloadOptions& run, bool reorder, Supervisor& supervisor) {
  // Timing it anew would mend a file that is invalid as it stands.
  Plan as_it_stands = convert_document(document, {});
  if (!as_it_stands.schedule) return as_it_stands;
  // A file of version 2 does not state its feed order, but its lists show it.
  std::optional<std::vector<std::uint32_t>> feed;
  if (run.workload && document.timed && document.timed->microbatch_order.empty())
    feed = reordering(as_it_stands.schedule->workload(), Workload(*run.workload));
  if (feed && reorder) document.timed->microbatch_order = *feed;
  Plan plan = solve_retimed(document, run, reorder, supervisor);
  if (feed && !reorder && !std::ranges::is_sorted(*feed)) {
    plan.notes.insert(plan.notes.begin(), formatted("{} was planned for another feed order, which only --reorder keeps",
                                                    printable(document.source.path())));
  }
  return plan;
}

}  // namespace

Plan optimize(const OptimizeOptions& options) {
  Supervisor supervisor(options);
  if (options.from) return solve_from(document_of(*options.from), options.run, options.reorder, supervisor);
  const Workload workload = workload_from_flags(options.run);
  return solve(workload, workload.spec().microbatches.value(), nullptr, {}, options.reorder, supervisor);
}

}  // namespace pipeplan
