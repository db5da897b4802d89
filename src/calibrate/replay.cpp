#include "calibrate/replay.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "calibrate/read/readers.h"
#include "calibrate/statistics.h"
#include "calibrate/tuning.h"
#include "pipeplan/error.h"
#include "pipeplan/timing.h"
#include "support/text.h"

namespace pipeplan::calibration {
namespace {

double measured_makespan(const Run& run) {
  const auto opening = std::ranges::find(run.slots, 0U, &Slot::stage) - run.slots.begin();
  std::vector<double> makespans;
  makespans.reserve(run.steps.size());
  for (const std::vector<Times>& step : run.steps)
    makespans.push_back(std::ranges::max(step, {}, &Times::end).end - step[opening].start);
  const double makespan = median(makespans);
  if (makespan <= longest_duration) return makespan;
  throw Error(formatted("a step takes {:.0f} ms, which exceeds the limit of {:.0f}; are the times in milliseconds?",
                        makespan, longest_duration));
}

void require_runnable(const Workload& workload, const Order& order) {
  const std::vector<Wait> cycle = time_order(workload, order).deadlock;
  if (cycle.empty()) return;
  throw Error(formatted(
      "no run has this order: {} comes on {} before its input {} can be made; are the stages "
      "numbered from the model's input, and all files of one run?",
      workload.label(cycle.front().block), workload.label(cycle.front().device), workload.label(cycle.front().needs)));
}

/// The least time from the end of one of the stage's forwards to the start of its backward.
double quickest_turn(const Run& run, std::uint32_t stage) {
  double quickest = std::numeric_limits<double>::infinity();
  std::vector<double> forward_ends(run.microbatches);
  for (const std::vector<Times>& step : run.steps) {
    for (std::size_t i = 0; i < step.size(); ++i) {
      const Slot& slot = run.slots[i];
      if (slot.stage != stage) continue;
      if (slot.kind == OpKind::forward) {
        forward_ends[slot.microbatch] = step[i].end;
      } else if (!step[i].holds_wait) {
        quickest = std::min(quickest, step[i].start - forward_ends[slot.microbatch]);
      }
    }
  }
  return quickest;
}

/// A timeline without its last rank looks whole, but for a last stage that waits for its first gradient.
void require_last_stage(const Run& run, const Costs& costs, const std::vector<double>& lost) {
  const auto last = static_cast<std::uint32_t>(costs.stages.size() - 1);
  const auto turn = std::ranges::find_if(
      run.slots, [&](const Slot& slot) { return slot.stage == last && slot.kind != OpKind::forward; });
  if (turn == run.slots.end() || run.layout.devices[last] + 1 != run.layout.ranks.size()) return;
  const StageSpec& stage = costs.stages[last];
  const double there_and_back = (stage.forward + stage.backward.value_or(stage.backward_input.value_or(0))).to_double();
  const double wait = lost[turn - run.slots.begin()];
  std::vector<double> before_forwards;
  for (std::size_t i = 0; i < lost.size(); ++i) {
    if (run.slots[i].kind == OpKind::forward) before_forwards.push_back(lost[i]);
  }
  if (wait < std::max({there_and_back / 2, 10 * median(before_forwards), 10 * tuning::least_wait})) return;
  // Another rank would hold up every gradient, and a busy host holds up only some.
  if (quickest_turn(run, last) < wait / 4) return;
  throw Error(
      formatted("a rank after rank {} seems to be missing: stage {} is the last in the timeline, but waits {} "
                "ms for its first gradient; give every rank's rows, and count the loss in the last forward",
                run.layout.ranks.back(), last, rounded_time(wait)));
}

Stall worst_stall(const Run& run, const std::vector<double>& lost) {
  std::vector<Stall> devices;
  for (std::size_t i = 0; i < lost.size(); ++i) {
    if (run.slots[i].is_first) devices.push_back({.device = run.slots[i].device, .at_start = lost[i]});
    devices.back().total += lost[i];
  }
  return std::ranges::max(devices, {}, &Stall::total);
}

}  // namespace

Replay replay_of(Run run, Remarks& remarks) {
  align_clocks(run, remarks);
  const double measured = measured_makespan(run);
  Costs costs = costs_of(run);
  require_runnable(Workload(workload_of(run, costs.stages, {})), costs.order);

  Delays delays;
  double least_error = std::numeric_limits<double>::infinity();
  for (Delays& reading : delay_readings(run)) {
    for (auto& [link, delay] : reading) delay = std::min(delay, measured);
    const double error =
        std::abs(replayed(workload_of(run, costs.stages, reading), costs.order).to_double() - measured);
    if (error >= least_error - tuning::least_better_fit * measured) continue;
    least_error = error;
    delays = std::move(reading);
  }
  const std::vector<double> lost = stalls(run, delays);
  if (run.is_timeline) require_last_stage(run, costs, lost);

  WorkloadSpec spec = workload_of(run, costs.stages, delays);
  const Workload unlimited(spec);
  const std::vector<Memory> peaks = time_order(unlimited, costs.order).timetable.peak_memory();
  for (std::size_t device = 0; device < peaks.size(); ++device) {
    if (peaks[device] > 0) spec.devices[device].memory_limit = unlimited.memory_scale().value(peaks[device]);
  }
  Schedule schedule(Workload(std::move(spec)), costs.order);
  return {std::move(costs), std::move(schedule), rounded_duration(measured), worst_stall(run, lost)};
}

}  // namespace pipeplan::calibration
