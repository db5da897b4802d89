#include <algorithm>
#include <set>

#include "partition/split_search.h"

namespace pipeplan {
namespace {

/// Best-first search over single moves of a cut, in which every split is timed with the order made for it.
class OwnOrderSearch {
 public:
  OwnOrderSearch(const LayerModel& model, const Layout& layout, WorkMeter& meter)
      : model_(&model), layout_(layout), pieces_(model, layout), meter_(&meter) {}

  BestSplit run(const std::vector<Cuts>& starts, Wanted wanted, Work effort) {
    const Work mark = meter_->spent() + effort;
    const CutRanges ranges = pieces_.ranges();
    for (const Cuts& cuts : starts) visit(cuts);
    while (!open_.empty()) {
      const Cuts cuts = open_.extract(open_.begin()).value().cuts;
      for (std::size_t cut = 1; cut + 1 < cuts.size(); ++cut) {
        for (const std::uint32_t place : {cuts[cut] - 1, cuts[cut] + 1}) {
          if (place < std::max(ranges.lowest[cut], pieces_.get_earliest_end(cuts[cut - 1])) ||
              place > ranges.highest[cut] || pieces_.get_earliest_end(place) > cuts[cut + 1])
            continue;
          if (meter_->reached(mark) || (wanted == Wanted::any_fit && best_.fits())) return best_;
          Cuts moved = cuts;
          moved[cut] = place;
          visit(moved);
        }
      }
    }
    // Such moves reach every split, but not every choice of blocks to recompute.
    best_.proven = model_->recompute != Recompute::automatic;
    return best_;
  }

 private:
  struct Better {
    bool operator()(const BestSplit& left, const BestSplit& right) const { return left.beats(right); }
  };

  /// Returns the blocks that this order would have the stages recompute instead.
  RecomputeCounts try_order(const Cuts& cuts, const RecomputeCounts& chosen, BestSplit& split) {
    const Pipeline pipeline(layout_, *model_,
                            Workload(stage_model(*model_, layout_, pieces_.in_layers(cuts), chosen).workload()));
    Evaluator evaluator(*model_, pipeline, *meter_);
    meter_->spend(pipeline.work() + tuning::work_per_layer * std::ssize(model_->layers));
    split.offer(cuts, evaluator.loads(cuts, chosen), evaluator);
    if (split.fits() || !evaluator.chooses_recomputation()) return chosen;
    RecomputeCounts needed;
    for (const StageLoad& load : evaluator.loads(cuts)) needed.push_back(load.recomputed);
    return needed;
  }

  void visit(const Cuts& cuts) {
    if (!seen_.insert(cuts).second) return;
    BestSplit split;
    // Recomputing changes the order, and that may change what must be recomputed.
    RecomputeCounts chosen;
    for (int round = 0; round < tuning::max_orders_per_split; ++round) {
      const RecomputeCounts needed = try_order(cuts, chosen, split);
      if (needed == chosen) break;
      chosen = needed;
    }
    if (split.beats(best_)) best_ = split;
    open_.insert(split);
  }

  const LayerModel* model_;
  Layout layout_;
  Pieces pieces_;
  WorkMeter* meter_;
  BestSplit best_;
  std::set<Cuts> seen_;
  std::multiset<BestSplit, Better> open_;
};

}  // namespace

BestSplit search_with_own_orders(const LayerModel& model, const Layout& layout, WorkMeter& meter,
                                 const std::vector<Cuts>& starts, Wanted wanted, Work effort) {
  return OwnOrderSearch(model, layout, meter).run(starts, wanted, effort);
}

}  // namespace pipeplan
