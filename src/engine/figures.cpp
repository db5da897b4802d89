#include "pipeplan/figures.h"

#include <algorithm>
#include <cassert>

#include "pipeplan/bounds.h"
#include "pipeplan/plan.h"
#include "support/wide.h"

namespace pipeplan {
namespace {

/// 1 - busy / available, rounded to six places.
Decimal idle_share(Wide busy, Wide available) {
  return {static_cast<std::int64_t>(((available - busy) * 1'000'000 + available / 2) / available), 6};
}

/// The longest time from a device's first start to its last end.
Ticks longest_span(const Schedule& schedule) {
  std::vector<Ticks> first_start(schedule.workload().device_count(), -1);
  Ticks longest = 0;
  for (const TimedBlock& block : schedule.blocks()) {
    const Ticks end = schedule.timetable().end(block);
    for (const DeviceId device : schedule.workload().op(block.op).devices) {
      if (first_start[device] < 0) first_start[device] = block.start;
      longest = std::max(longest, end - first_start[device]);
    }
  }
  return longest;
}

}  // namespace

Figures figures_of(const Schedule& schedule, Ticks proven_bound) {
  const Workload& workload = schedule.workload();
  Wide busy = 0;
  Ticks busiest = 0;
  for (DeviceId device; device < workload.device_count(); ++device) {
    const Ticks work = workload.work(device, schedule.microbatches());
    busy += work;
    busiest = std::max(busiest, work);
  }
  const Ticks bound = std::max(proven_bound, lower_bound(workload, schedule.microbatches()));
  assert(bound <= schedule.makespan());
  Figures figures{.devices = workload.device_count(),
                  .microbatches = schedule.microbatches(),
                  .blocks = schedule.blocks().size(),
                  .makespan = workload.time_scale().value(schedule.makespan()),
                  .bubble = idle_share(busy, Wide{schedule.makespan()} * workload.device_count()),
                  .span_bubble = idle_share(busiest, longest_span(schedule)),
                  .lower_bound = workload.time_scale().value(bound),
                  .optimal = bound == schedule.makespan(),
                  .microbatch_order = schedule.timetable().microbatch_order};
  for (const Memory peak : schedule.timetable().peak_memory())
    figures.peak_memory.push_back(workload.memory_scale().value(peak));
  return figures;
}

Plan plan_of(Schedule schedule, Ticks proven_bound) {
  Figures figures = figures_of(schedule, proven_bound);
  return {.schedule = std::move(schedule), .figures = std::move(figures)};
}

}  // namespace pipeplan
