#include <algorithm>

#include "engine/causes.h"
#include "present/scene.h"

namespace pipeplan {
namespace {

/// `length` of the time between the ramps, which is at least that long.
Excerpt middle_excerpt(const Scene& scene, Window between, Ticks length) {
  const auto around = [&](Ticks time) {
    const Ticks from = std::clamp(time - length / scene.unit / 2 * scene.unit, between.from, between.to - length);
    return Window{from, from + length};
  };
  for (const Fault& fault : scene.faults) {
    if (fault.time >= between.from && fault.time < between.to) return {"around a fault", around(*fault.time)};
  }
  const Window centre = scene.repetend().value_or(between);
  return {"steady state", around(centre.from + (centre.to - centre.from) / scene.unit / 2 * scene.unit)};
}

}  // namespace

std::vector<Excerpt> phase_excerpts(const Scene& scene, Ticks length) {
  const Ticks end = scene.window.to;
  Ticks warm_up = 0;
  Ticks cool_down = 0;
  for (const Window& steady : steady_states(scene.timetable)) {
    if (steady.to == 0) continue;
    warm_up = std::max(warm_up, steady.from);
    cool_down = std::max(cool_down, end - steady.to);
  }
  // GPipe's warm-up is a third of the run, but its ramp is no longer than one micro-batch's trip.
  Ticks trip = 0;
  for (const Op& op : scene.workload.ops()) trip = std::max(trip, op.head + op.duration);
  if (trip > end / 2) return {{{}, scene.window}};
  const Ticks longest = std::max(length, std::min(trip + trip / 4, end / 3));
  warm_up = std::clamp(warm_up + 2 * scene.unit, length, longest);
  cool_down = std::clamp(cool_down + 2 * scene.unit, length, longest);
  if (scene.has_stalls()) {
    // The last excerpt has the blocks that never run, and the last ones that do.
    cool_down = std::max(length, end - scene.makespan + 6 * scene.unit);
    if (warm_up + length + cool_down > end) return {{{}, scene.window}};
  }

  return {{"warm-up", {0, warm_up}},
          middle_excerpt(scene, {warm_up, end - cool_down}, length),
          {scene.has_stalls() ? "where it stops" : "cool-down", {end - cool_down, end}}};
}

}  // namespace pipeplan
