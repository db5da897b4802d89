#include "partition/split_search.h"

#include <algorithm>
#include <cmath>

namespace pipeplan {
namespace {

constexpr Work endless = Work{1} << 62;

Work share(Work effort, int per_cent) { return effort * per_cent / 100; }

/// About how many splits there are, each with every choice of what its stages recompute that the exact search tries.
double candidates(const Pieces& pieces, const Layout& layout, bool chooses_recomputation) {
  if (!chooses_recomputation || layout.chunks == 1) return pieces.splits();
  return pieces.splits() * std::pow(1 + static_cast<double>(pieces.count()) / layout.stages(), layout.stages());
}

Work exact_effort(const Evaluator& evaluator, Work effort) {
  const double count = candidates(evaluator.pieces(), evaluator.pipeline().layout, evaluator.chooses_recomputation());
  return count <= tuning::few_splits ? endless : effort;
}

BestSplit find_fitting_split(Evaluator& evaluator, Cuts start, Work effort) {
  for (std::uint32_t cut = 0; cut < start.size(); ++cut) {
    if (cut > 0) start[cut] = std::max(start[cut], evaluator.pieces().get_earliest_end(start[cut - 1]));
    start[cut] = std::clamp(start[cut], evaluator.lowest_cut(cut), evaluator.highest_cut(cut));
  }
  BestSplit best;
  best.offer(start, evaluator);
  if (best.fits()) return best;
  const auto excess = [&](DeviceId device, const StageLoad& load) {
    // Where blocks are recomputed as needed, the room that is left does not shrink steadily.
    return std::max(evaluator.uniform_excess(device, load), evaluator.chooses_recomputation() ? 0 : -unbounded);
  };
  best.offer(balanced_split(evaluator, excess), evaluator);
  // With one stage on each device their memories are independent, and balancing them is exact.
  if (!best.fits() && evaluator.pipeline().layout.chunks == 1 && evaluator.loads_grow()) {
    best.proven = true;
    return best;
  }
  if (!best.fits()) anneal_split(evaluator, best, AnnealGoal::fit, share(effort, tuning::brief_fit_share), 0);
  if (!best.fits()) search_all_splits(evaluator, best, exact_effort(evaluator, share(effort, tuning::exact_fit_share)));
  if (!best.fits() && !best.proven)
    anneal_split(evaluator, best, AnnealGoal::fit, share(effort, tuning::long_fit_share), 1);
  return best;
}

void shorten_split(Evaluator& evaluator, BestSplit& best, Work effort) {
  const auto time = [&](DeviceId device, const StageLoad& load) {
    return evaluator.uniform_excess(device, load) > 0 ? unbounded : load.total_time();
  };
  best.offer(balanced_split(evaluator, time), evaluator);
  search_all_splits(evaluator, best, exact_effort(evaluator, share(effort, tuning::brief_exact_share)));
  if (best.proven) return;

  anneal_split(evaluator, best, AnnealGoal::balance, share(effort, tuning::balancing_share), 0);
  anneal_split(evaluator, best, AnnealGoal::shorten, share(effort, tuning::brief_shortening_share), 1);
  search_all_splits(evaluator, best, share(effort, tuning::long_exact_share));
  if (!best.proven) anneal_split(evaluator, best, AnnealGoal::shorten, share(effort, tuning::long_shortening_share), 2);
}

/// Gives back every recomputed block that the limits do not demand, which never makes the split longer.
void recompute_less(Evaluator& evaluator, BestSplit& best) {
  const Cuts cuts = best.cuts;
  Loads loads = evaluator.loads(cuts, best.recomputed);
  const Loads plain = evaluator.loads(cuts, {});
  for (std::uint32_t stage = evaluator.stages(); stage-- > 0;) {
    const DeviceId device = evaluator.pipeline().layout.device_of(stage);
    if (evaluator.excess(device, plain) <= 0) loads[stage] = plain[stage];
    while (loads[stage].recomputed > 0) {
      const StageLoad before = loads[stage];
      loads[stage] = evaluator.load(stage, cuts[stage], cuts[stage + 1], before.recomputed - 1);
      if (evaluator.excess(device, loads) <= 0) continue;
      loads[stage] = before;
      break;
    }
  }
  best.makespan = unbounded;
  best.offer(cuts, loads, evaluator);
}

}  // namespace

bool is_searched_whole(const LayerModel& model, const Layout& layout) {
  return candidates(Pieces(model, layout), layout, model.recompute == Recompute::automatic) <= tuning::few_splits;
}

void BestSplit::offer(const Cuts& split, const Loads& loads, double missing, double time) {
  if (missing > 0 ? missing >= shortfall : time >= makespan) return;
  recomputed.resize(loads.size());
  std::ranges::transform(loads, recomputed.begin(), &StageLoad::recomputed);
  cuts = split;
  shortfall = missing;
  makespan = missing > 0 ? unbounded : time;
}

void BestSplit::offer(const Cuts& split, const Loads& loads, Evaluator& evaluator) {
  const double missing = evaluator.shortfall(loads);
  offer(split, loads, missing, missing > 0 ? unbounded : evaluator.makespan(loads));
}

BestSplit search_splits(const LayerModel& model, const Pipeline& pipeline, WorkMeter& meter, Wanted wanted, Work effort,
                        double rival) {
  const Layout& layout = pipeline.layout;
  Evaluator evaluator(model, pipeline, meter);
  const Cuts even = evaluator.pieces().in_pieces(even_split(model, layout.stages()));
  BestSplit best = find_fitting_split(evaluator, even, share(effort, tuning::fitting_share));
  if (layout.order_depends_on_costs(pipeline.microbatches)) {
    // The order for equal stages only suggests where to start.
    if (best.fits()) shorten_split(evaluator, best, effort / 2);
    const bool few = evaluator.pieces().splits() <= tuning::few_splits_with_own_orders;
    return search_with_own_orders(model, layout, meter, {even, best.cuts}, wanted, few ? endless : effort / 2);
  }
  if (!best.fits()) return best;
  best.rival = rival;
  if (wanted == Wanted::shortest) shorten_split(evaluator, best, effort);
  if (evaluator.chooses_recomputation()) recompute_less(evaluator, best);
  return best;
}

Cuts balanced_split(const Evaluator& evaluator, const std::function<double(DeviceId, const StageLoad&)>& cost) {
  const std::uint32_t stages = evaluator.stages();
  std::vector<double> costliest = {-unbounded};  // Per place of this stage's start, of the earlier stages.
  std::vector<Cuts> start_of(stages);            // Per stage and place of its end.
  for (std::uint32_t stage = 0; stage < stages; ++stage) {
    const DeviceId device = evaluator.pipeline().layout.device_of(stage);
    const auto before = [&](std::uint32_t at) { return costliest[at - evaluator.lowest_cut(stage)]; };
    std::vector<double> after;
    // A later start makes this stage cheaper, so an earlier one is worth keeping only if `before` is lower there.
    // Along `starts` the one cost then rises as the other falls, and the best start is where they cross.
    Cuts starts;
    std::uint32_t next = evaluator.lowest_cut(stage);
    for (std::uint32_t end = evaluator.lowest_cut(stage + 1); end <= evaluator.highest_cut(stage + 1); ++end) {
      for (; next <= evaluator.highest_cut(stage) && evaluator.pieces().get_earliest_end(next) <= end; ++next) {
        while (!starts.empty() && before(starts.back()) >= before(next)) starts.pop_back();
        starts.push_back(next);
      }
      const auto own = [&](std::uint32_t at) { return cost(device, evaluator.fitted_load(stage, at, end)); };
      const auto worst = [&](std::uint32_t at) { return std::max(before(at), own(at)); };
      auto best = std::partition_point(starts.begin(), starts.end() - 1, [&](auto at) { return before(at) < own(at); });
      if (best != starts.begin() && worst(best[-1]) < worst(*best)) --best;
      start_of[stage].push_back(*best);
      after.push_back(worst(*best));
    }
    costliest = std::move(after);
  }
  Cuts cuts(stages + 1, evaluator.pieces().count());
  for (std::uint32_t stage = stages; stage-- > 0;)
    cuts[stage] = start_of[stage][cuts[stage + 1] - evaluator.lowest_cut(stage + 1)];
  return cuts;
}

}  // namespace pipeplan
