#include "present/scene.h"

#include <algorithm>
#include <numeric>

#include "model/findings.h"
#include "pipeplan/error.h"
#include "present/fault_layout.h"
#include "support/escape.h"
#include "support/text.h"

namespace pipeplan {
namespace {

const Timetable& drawable_timetable(const View& view) {
  if (!view.timetable) throw Error(formatted("cannot draw {}: no block has a place in time", quote(view.title)));
  return *view.timetable;
}

Ticks short_duration(const Workload& workload) {
  const auto typical = [](const Op& op) {
    return op.durations.empty() ? op.duration
                                : std::reduce(op.durations.begin(), op.durations.end()) / std::ssize(op.durations);
  };
  Ticks total = 0;
  for (const Op& op : workload.ops()) total += typical(op);
  const Ticks negligible = total / workload.op_count() / 4;
  Ticks shortest = total;
  for (const Op& op : workload.ops()) {
    for (const Ticks duration : op.durations.empty() ? std::span(&op.duration, 1) : std::span(op.durations)) {
      if (duration >= negligible) shortest = std::min(shortest, duration);
    }
  }
  return shortest;
}

}  // namespace

Scene::Scene(const View& shown)
    : view(shown),
      timetable(drawable_timetable(shown)),
      workload(timetable.workload),
      palette(workload),
      makespan(shown.schedule ? shown.schedule->makespan() : timetable.makespan()),
      unit(short_duration(workload)),
      longest_duration(std::ranges::max_element(workload.ops(), {}, &Op::duration)->duration),
      tracks(shown.schedule ? Overlaps() : Overlaps(timetable)) {
  lay_out_faults(*this);
  Ticks end = std::max(unit, makespan);
  for (const TimedBlock& block : stuck) end = std::max(end, timetable.end(block) + unit);
  if (has_stalls()) end = std::max(end, makespan + unit);
  // A missing or dropped block may be due after all others.
  for (const Fault& fault : faults) {
    if (fault.time >= end) end = *fault.time + unit;
  }
  window = view.window.value_or(Window{0, end});
  if (window.from < 0 || window.to <= window.from) throw Error("the window to draw is empty");
}

std::span<const TimedBlock> Scene::blocks_near(Window stretch) const {
  return {std::ranges::upper_bound(timetable.blocks, stretch.from - longest_duration, {}, &TimedBlock::start),
          std::ranges::lower_bound(timetable.blocks, stretch.to, {}, &TimedBlock::start)};
}

std::vector<Fault> Scene::listed() const {
  std::vector<Fault> all = faults;
  all.insert(all.end(), warnings.begin(), warnings.end());
  return all;
}

std::size_t Scene::unlisted() const {
  return count_all(view.report, Severity::error) + count_all(view.report, Severity::warning) - faults.size() -
         warnings.size();
}

std::size_t Scene::get_never_run_count() const {
  std::size_t count = 0;
  for (const DeviceStall& stall : view.fault_context.stalls) count += stall.blocks.size();
  return count;
}

const DeviceStall* Scene::find_stall(DeviceId device) const {
  const auto found = std::ranges::find(view.fault_context.stalls, device, &DeviceStall::device);
  return found == view.fault_context.stalls.end() ? nullptr : &*found;
}

std::optional<Window> Scene::repetend() const {
  const bool whole = timetable.repetend == Window{0, makespan};
  return whole ? std::nullopt : timetable.repetend;
}

}  // namespace pipeplan
