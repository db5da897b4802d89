#include "pipeplan/schedule.h"

#include <algorithm>

#include "engine/rules/rules.h"
#include "model/lists.h"
#include "pipeplan/error.h"
#include "pipeplan/limits.h"
#include "pipeplan/repetend.h"
#include "support/text.h"

namespace pipeplan {
namespace {

[[noreturn]] void refuse_schedule(std::vector<Finding> findings) {
  const std::string message = formatted("the schedule is invalid: {}", findings[0].message);
  throw InvalidSchedule(message, {.findings = std::move(findings)});
}

Timetable checked(Timetable timetable) {
  if (timetable.microbatches == 0) throw Error("a schedule needs at least one micro-batch");
  timetable.workload.require_within_limits(timetable.microbatches);
  if (std::ranges::any_of(timetable.blocks, [](const TimedBlock& block) { return block.start > limits::ticks; })) {
    throw InputError(Rule::limit, "a block's start exceeds the limit of 64-bit arithmetic");
  }
  if (!timetable.microbatch_order.empty() && !is_feed_order(timetable.microbatch_order, timetable.microbatches))
    throw Error(formatted("microbatch_order must have each micro-batch from 0 to {} once", timetable.microbatches - 1));
  Resolved resolved{std::move(timetable)};
  Findings findings;
  if (!check_timetable(resolved, findings) || !check_repetend(resolved.timetable, {}, findings))
    refuse_schedule(findings.take());
  return std::move(resolved.timetable);
}

Timetable timed(const Workload& workload, const Order& order) {
  Timing timing = time_order(workload, order);
  if (!timing.deadlock.empty()) refuse_schedule({deadlock_finding(timing, {})});
  Timetable timetable = checked(std::move(timing.timetable));
  timetable.repetend = find_repetend(timetable);
  return timetable;
}

}  // namespace

Schedule::Schedule(std::shared_ptr<const Timetable> checked)
    : timetable_(std::move(checked)), makespan_(timetable_->makespan()) {}

Schedule::Schedule(Timetable timetable) : Schedule(std::make_shared<const Timetable>(checked(std::move(timetable)))) {}

Schedule::Schedule(const Workload& workload, const Order& order)
    : Schedule(std::make_shared<const Timetable>(timed(workload, order))) {}

}  // namespace pipeplan
