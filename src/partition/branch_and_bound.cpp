#include <algorithm>
#include <utility>

#include "partition/split_search.h"

namespace pipeplan {
namespace {

/// A split is a path of arcs, one per stage, through the possible places of the cuts. Each split that is timed
/// yields its critical path, a sum over the stages that bounds every other split too. So the least that this sum
/// can be through an arc is a shortest path, and most arcs and branches fall without being timed.
class BranchAndBound {
 public:
  BranchAndBound(Evaluator& evaluator, BestSplit& best, Work effort)
      : evaluator_(&evaluator),
        best_(&best),
        wants_fit_(!best.fits()),
        mark_(evaluator.meter().spent() + effort),
        cuts_(evaluator.stages() + 1),
        loads_(evaluator.stages()) {}

  void run() {
    if (evaluator_->stages() > tuning::max_exact_stages || !list_arcs()) return;
    if (wants_fit_) {
      // A bound of 0 still rules out the arcs that lead nowhere.
      learn({.resource = &StageLoad::memory, .weights = std::vector<Amounts>(evaluator_->stages())});
    } else {
      learn_each_bottleneck();
    }
    while (!stopped() && drop_arcs()) {
    }
    branch(0);
    best_->proven = !stopped();
  }

 private:
  struct Arc {
    std::uint32_t from;
    std::uint32_t to;
    StageLoad load;
  };
  /// A value for each possible place of each cut.
  using Table = std::vector<double>;
  struct Learned {
    LinearBound bound;
    Table rest;                 ///< The least that the stages after a cut can add.
    std::vector<double> spent;  ///< Per cut of the branch in hand, the constant and the stages before it.
  };

  bool stopped() {
    stopped_ = stopped_ || (wants_fit_ && best_->fits()) || evaluator_->meter().reached(mark_);
    return stopped_;
  }

  /// What a better split must stay below. Memory is in whole ticks, so to fit is to stay below 1.
  double memory_ceiling() const { return std::max(1.0, best_->shortfall); }
  double time_ceiling() const { return std::min(best_->makespan, best_->rival); }
  double ceiling(const LinearBound& bound) const {
    return bound.resource == &StageLoad::time ? time_ceiling() : memory_ceiling();
  }

  /// Whether a better split could have a stage with this load, judging by it alone.
  bool admits(std::uint32_t stage, const StageLoad& load) {
    const Pipeline& pipeline = evaluator_->pipeline();
    loads_[stage] = load;
    const bool admitted = load.total_time() * pipeline.microbatches < time_ceiling() &&
                          evaluator_->excess(pipeline.layout.device_of(stage), loads_) < memory_ceiling();
    loads_[stage] = {};
    return admitted;
  }

  /// Once this is false, it stays so with more pieces.
  bool may_admit(std::uint32_t stage, std::uint32_t from, std::uint32_t to) {
    return admits(stage, evaluator_->least_load(stage, from, to));
  }

  /// One for each number of blocks that the stage may recompute. Alone on its device, it needs only the fewest that
  /// fit.
  void add_arcs(std::uint32_t stage, std::uint32_t from, std::uint32_t to) {
    const auto add = [&](const StageLoad& load) {
      if (!evaluator_->loads_grow() && !admits(stage, load)) return;
      arcs_[stage].push_back({from, to, load});
      ++arc_count_;
    };
    if (evaluator_->pipeline().layout.chunks == 1) return add(evaluator_->fitted_load(stage, from, to));
    for (std::uint32_t chosen = 0; chosen <= evaluator_->choices(from, to); ++chosen) {
      add(evaluator_->load(stage, from, to, chosen));
    }
  }

  /// Returns false when there are too many for the effort.
  bool list_arcs() {
    const std::uint32_t stages = evaluator_->stages();
    lowest_.assign(stages + 1, evaluator_->pieces().count());
    for (std::uint32_t stage = stages; stage-- > 0;) {
      std::uint32_t& from = lowest_[stage] = lowest_[stage + 1];
      while (from > evaluator_->lowest_cut(stage) && may_admit(stage, from - 1, lowest_[stage + 1])) --from;
    }
    arcs_.resize(stages);
    rows_ = {0, 1};
    std::uint32_t highest = 0;
    for (std::uint32_t stage = 0; stage < stages; ++stage) {
      const std::uint32_t last_end = evaluator_->highest_cut(stage + 1);
      const std::uint32_t last_start = std::exchange(highest, 0);
      for (std::uint32_t from = lowest_[stage]; from <= last_start; ++from) {
        const std::uint32_t first_end = std::max(evaluator_->pieces().get_earliest_end(from), lowest_[stage + 1]);
        for (std::uint32_t to = first_end; to <= last_end && may_admit(stage, from, to); ++to) {
          add_arcs(stage, from, to);
          if (arc_count_ > tuning::max_arcs || stopped()) return false;
          highest = std::max(highest, to);
        }
      }
      rows_.push_back(rows_.back() + std::max(highest, lowest_[stage + 1]) - lowest_[stage + 1] + 1);
    }
    return true;
  }

  std::size_t place(std::uint32_t cut, std::uint32_t layer) const { return rows_[cut] + layer - lowest_[cut]; }

  Table least_after(const LinearBound& bound) const {
    evaluator_->meter().spend(3 * arc_count_ + rows_.back());
    Table rest(rows_.back(), unbounded);
    rest.back() = 0;
    for (std::uint32_t stage = evaluator_->stages(); stage-- > 0;) {
      for (const Arc& arc : arcs_[stage]) {
        double& least = rest[place(stage, arc.from)];
        least = std::min(least, bound.term(stage, arc.load) + rest[place(stage + 1, arc.to)]);
      }
    }
    return rest;
  }

  /// Drops the arcs that some bound rules out, which raises the other bounds. Returns whether any fell.
  bool drop_arcs() {
    const std::size_t before = arc_count_;
    for (Learned& learned : learned_) {
      learned.rest = least_after(learned.bound);
      evaluator_->meter().spend(4 * arc_count_);
      Table reach(rows_.back(), unbounded);
      reach.front() = learned.bound.constant;
      for (std::uint32_t stage = 0; stage < evaluator_->stages(); ++stage) {
        arc_count_ -= std::erase_if(arcs_[stage], [&](const Arc& arc) {
          const double sum = reach[place(stage, arc.from)] + learned.bound.term(stage, arc.load);
          const std::size_t end = place(stage + 1, arc.to);
          reach[end] = std::min(reach[end], sum);
          return sum + learned.rest[end] >= ceiling(learned.bound);
        });
      }
    }
    return arc_count_ < before;
  }

  void learn(LinearBound bound) {
    if (learned_.size() == tuning::max_bounds) learned_.pop_back();
    Learned learned{.rest = least_after(bound), .spent = {bound.constant}};
    for (std::uint32_t stage = 0; stage < evaluator_->stages(); ++stage) {
      learned.spent.push_back(learned.spent.back() + bound.term(stage, loads_[stage]));
    }
    learned.bound = std::move(bound);
    learned_.insert(learned_.begin(), std::move(learned));
  }

  /// Learns the best split's critical path, and the one it would have if each device in turn were slow.
  void learn_each_bottleneck() {
    const Loads loads = evaluator_->loads(best_->cuts, best_->recomputed);
    evaluator_->makespan(loads);
    learn(evaluator_->critical_path());
    for (const Pipeline::Device& device : evaluator_->pipeline().devices) {
      if (stopped()) return;
      Loads slowed = loads;
      for (const std::uint32_t stage : device.stages) {
        for (double& time : slowed[stage].time) time = 2 * time + best_->makespan / evaluator_->pipeline().microbatches;
      }
      evaluator_->makespan(slowed);
      learn(evaluator_->critical_path());
    }
  }

  bool is_ruled_out(std::uint32_t stage, const Arc& arc) {
    const std::size_t end = place(stage + 1, arc.to);
    for (std::size_t index = 0; index < learned_.size(); ++index) {
      evaluator_->meter().spend(3);
      Learned& learned = learned_[index];
      learned.spent[stage + 1] = learned.spent[stage] + learned.bound.term(stage, arc.load);
      if (learned.spent[stage + 1] + learned.rest[end] < ceiling(learned.bound)) continue;
      std::swap(learned, learned_[index / 2]);  // The bounds that prune move to the front.
      return true;
    }
    return evaluator_->excess(evaluator_->pipeline().layout.device_of(stage), loads_) >= memory_ceiling();
  }

  void try_split() {
    const double shortfall = evaluator_->shortfall(loads_);
    best_->offer(cuts_, loads_, shortfall, shortfall > 0 ? unbounded : evaluator_->makespan(loads_));
    learn(shortfall > 0 ? evaluator_->fullest_moment(loads_) : evaluator_->critical_path());
  }

  void branch(std::uint32_t stage) {
    if (stage == evaluator_->stages()) return try_split();
    const std::vector<Arc>& arcs = arcs_[stage];
    auto arc = std::ranges::lower_bound(arcs, cuts_[stage], {}, &Arc::from);
    for (; arc != arcs.end() && arc->from == cuts_[stage] && !stopped(); ++arc) {
      evaluator_->meter().spend(10);
      cuts_[stage + 1] = arc->to;
      loads_[stage] = arc->load;
      if (!is_ruled_out(stage, *arc)) branch(stage + 1);
    }
    loads_[stage] = {};
  }

  Evaluator* evaluator_;
  BestSplit* best_;
  bool wants_fit_;
  bool stopped_ = false;
  Work mark_;
  Cuts lowest_;                         ///< The first possible place of each cut.
  std::vector<std::size_t> rows_;       ///< Where each cut's places begin in a Table; then the Table's size.
  std::vector<std::vector<Arc>> arcs_;  ///< Per stage, by start and then end.
  std::size_t arc_count_ = 0;
  std::vector<Learned> learned_;
  Cuts cuts_;    ///< The branch in hand ...
  Loads loads_;  ///< ... whose later stages are empty.
};

}  // namespace

void search_all_splits(Evaluator& evaluator, BestSplit& best, Work effort) {
  BranchAndBound(evaluator, best, effort).run();
}

}  // namespace pipeplan
