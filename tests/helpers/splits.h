#pragma once

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "partition/stages.h"

// Every split of a model, judged without the search.
namespace pipeplan::test {

inline void for_each_split(const LayerModel& model, const Layout& layout, const std::function<void(const Cuts&)>& visit,
                           Cuts cuts = {0}) {
  const auto layers = static_cast<std::uint32_t>(model.layers.size());
  const std::uint32_t from = cuts.back();
  const bool last = cuts.size() == layout.stages();
  const bool may_be_empty = model.allows_empty_stages && from > 0 &&
                            std::count_if(model.layers.begin(), model.layers.begin() + from,
                                          [](const Layer& layer) { return layer.role == LayerRole::mtp; }) == 0;
  cuts.push_back(last ? layers : may_be_empty ? from : from + 1);
  const auto is_allowed = [&] {
    return !model.needs_trainable_stages ||
           std::ranges::any_of(model.layers.begin() + from, model.layers.begin() + cuts.back(), &Layer::is_trainable);
  };
  if (last && is_allowed()) visit(cuts);
  if (last) return;
  for (; cuts.back() < layers; ++cuts.back()) {
    if (!model.layers[cuts.back() - 1].keep_with_next && is_allowed()) for_each_split(model, layout, visit, cuts);
  }
}

/// The shortfall and, if that is 0, the makespan, by the timing engine and not by the search's evaluator.
using SplitScore = std::pair<Decimal, Decimal>;

inline SplitScore real_verdict(const LayerModel& model, const Layout& layout, const Cuts& cuts,
                               const RecomputeCounts& chosen = {}) {
  const Workload workload(stage_model(model, layout, cuts, chosen).workload());
  const Timetable timed = timed_split(workload, layout);
  const std::vector<Memory> peaks = timed.peak_memory();
  Memory shortfall = 0;
  for (DeviceId id; id < peaks.size(); ++id) {
    shortfall = std::max(shortfall, peaks[id] - workload.device(id).memory_limit.value_or(peaks[id]));
  }
  return {workload.memory_scale().value(shortfall), shortfall > 0 ? 0 : workload.time_scale().value(timed.makespan())};
}

}  // namespace pipeplan::test
