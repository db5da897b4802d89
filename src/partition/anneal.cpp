#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>

#include "partition/split_search.h"
#include "support/random.h"

namespace pipeplan {
namespace {

/// A smooth maximum, the 8-norm, which also falls when only one of several equal values does.
class SoftMax {
 public:
  void add(double value) {
    const double fourth = (value * value) * (value * value);
    sum_ += fourth * fourth;
  }
  double value() const { return std::sqrt(std::sqrt(std::sqrt(sum_))); }

 private:
  double sum_ = 0;
};

class Annealer {
 public:
  Annealer(Evaluator& evaluator, BestSplit& best, AnnealGoal goal, std::uint64_t seed)
      : evaluator_(&evaluator),
        best_(&best),
        goal_(goal),
        random_(seed),
        now_{best.cuts, evaluator.loads(best.cuts), std::vector<std::optional<double>>(devices().size())},
        microbatches_(evaluator.pipeline().microbatches) {
    const Loads empty(evaluator.stages());
    for (const StageLoad& load : now_.loads) layer_time_ += load.total_time() / evaluator.pieces().count();
    for (DeviceId device(0); device < devices().size(); ++device) {
      if (devices()[device].peaks.empty()) continue;
      layer_memory_ +=
          (evaluator.excess(device, now_.loads) - evaluator.excess(device, empty)) / evaluator.pieces().count();
    }
    layer_memory_ = std::max(layer_memory_, 1.0);
  }

  void run(Work effort) {
    WorkMeter& meter = evaluator_->meter();
    const Work begin = meter.spent();
    const double heat = layer_time_ * (goal_ == AnnealGoal::shorten ? tuning::shortening_heat * std::sqrt(microbatches_)
                                                                    : tuning::balancing_heat * microbatches_);
    assess(now_, unbounded);
    State quickest = now_;
    State next;
    for (double left = 1; !meter.reached(begin + effort) && (goal_ != AnnealGoal::fit || !best_->fits());) {
      meter.spend(30 + 2 * evaluator_->stages());
      const double done = static_cast<double>(meter.spent() - begin) / static_cast<double>(effort);
      if (goal_ != AnnealGoal::fit) adjust_price(done, left - (1 - done));
      left = 1 - done;
      next = now_;
      if (!mutate(next) || !assess(next, energy(now_) + heat * left * left * random_.halvings())) continue;
      std::swap(now_, next);
      if (now_.overflow == 0 && now_.time < quickest.time) quickest = now_;
    }
    best_->offer(quickest.cuts, *evaluator_);
  }

 private:
  struct State {
    Cuts cuts;
    Loads loads;
    std::vector<std::optional<double>> excess;  ///< Per device; unset since its stages changed.
    double time = 0;                            ///< What the goal makes of the split's speed.
    double overflow = 0;                        ///< About how many layers do not fit.
  };

  const std::vector<Pipeline::Device>& devices() const { return evaluator_->pipeline().devices; }

  /// Takes layers from one stage and gives as many to another; those between slide along.
  bool transfer(State& state, std::uint32_t from, std::uint32_t to, std::uint32_t count) const {
    if (from == to || state.cuts[from + 1] - state.cuts[from] < count + evaluator_->pieces().fewest()) return false;
    const auto [first, last] = std::minmax(from, to);
    const std::uint32_t shift = from < to ? -count : count;
    std::uint32_t earliest = evaluator_->pieces().get_earliest_end(state.cuts[first]);
    for (std::uint32_t cut = first + 1; cut <= last; ++cut) {
      const std::uint32_t place = state.cuts[cut] + shift;
      if (place < std::max(earliest, evaluator_->lowest_cut(cut)) || place > evaluator_->highest_cut(cut)) return false;
      earliest = evaluator_->pieces().get_earliest_end(place);
    }
    if (state.cuts[last + 1] < earliest) return false;
    for (std::uint32_t cut = first + 1; cut <= last; ++cut) state.cuts[cut] += shift;
    for (std::uint32_t stage = first; stage <= last; ++stage) {
      state.loads[stage] = evaluator_->load(stage, state.cuts[stage], state.cuts[stage + 1]);
      state.excess[evaluator_->pipeline().layout.device_of(stage)].reset();
    }
    return true;
  }

  std::uint32_t stage_beside(std::uint32_t stage) {
    const std::vector<std::uint32_t>& stages = devices()[evaluator_->pipeline().layout.device_of(stage)].stages;
    return stages[random_.below(stages.size())];
  }

  bool mutate(State& state) {
    const std::uint32_t stages = evaluator_->stages();
    const std::uint32_t from = random_.below(stages);
    const std::uint32_t way = random_.below(4);
    const std::uint32_t near = random_.below(2) == 0 ? from + 1 : from - 1;
    const std::uint32_t to = way < 2                                  ? near
                             : way == 2 || devices().size() == stages ? random_.below(stages)
                                                                      : stage_beside(from);
    const std::uint32_t count = 1U << std::min(16, std::countr_zero(random_.next()) / 2);
    if (to >= stages || !transfer(state, from, to, count)) return false;
    // Giving layers back in another chunk keeps both devices' work about the same.
    if (devices().size() < stages && random_.below(3) == 0)
      transfer(state, stage_beside(to), stage_beside(from), count);
    return true;
  }

  /// About what uneven work costs: the busiest device's, plus the longest stage's as the pipeline fills.
  double unevenness(const Loads& loads) const {
    SoftMax busiest;
    SoftMax longest;
    for (const Pipeline::Device& device : devices()) {
      double work = 0;
      for (const std::uint32_t stage : device.stages) {
        work += loads[stage].total_time();
        longest.add(loads[stage].total_time());
      }
      busiest.add(work);
    }
    return microbatches_ * busiest.value() + 2 * static_cast<double>(devices().size()) * longest.value();
  }

  /// Whether a critical path that was seen before is already longer than `ceiling`, which saves the timing.
  bool known_to_exceed(const Loads& loads, double ceiling) {
    for (auto path = paths_.begin(); path != paths_.end(); ++path) {
      evaluator_->meter().spend(loads.size());
      if (path->value(loads) <= ceiling) continue;
      std::rotate(paths_.begin(), path, path + 1);
      return true;
    }
    return false;
  }

  /// Splits that fit are often not neighbours, so the others may be passed through at a price. It rises while the
  /// split does not fit and falls while it does: slowly at first, as a high price freezes the search.
  void adjust_price(double done, double step) {
    const double factor = 1 + tuning::price_agility * done * done * done * step;
    price_ = std::clamp(now_.overflow > 0 ? price_ * factor : price_ / factor, tuning::least_price, tuning::most_price);
  }

  double energy(const State& state) const { return state.time + price_ * microbatches_ * layer_time_ * state.overflow; }

  /// Recomputes what the devices whose stages changed now need.
  void settle(State& state) const {
    for (DeviceId device(0); device < devices().size(); ++device) {
      if (!state.excess[device]) state.excess[device] = evaluator_->settle(device, state.cuts, state.loads);
    }
  }

  /// Sets the overflow, and returns the shortfall.
  double weigh(State& state) const {
    double shortfall = 0;
    for (DeviceId device(0); device < devices().size(); ++device) {
      std::optional<double>& known = state.excess[device];
      const double excess = known ? *known : known.emplace(evaluator_->excess(device, state.loads));
      if (excess > 0) state.overflow += 0.25 + excess / layer_memory_;
      shortfall = std::max(shortfall, excess);
    }
    return shortfall;
  }

  /// Works out the state's energy, cheapest terms first. Returns false as soon as it is known to exceed `threshold`.
  bool assess(State& state, double threshold) {
    const bool timed = goal_ == AnnealGoal::shorten;
    const auto is_too_slow = [&] {
      // Beside the makespan, unevenness gives a slope where several paths are critical at once.
      state.time = goal_ == AnnealGoal::fit ? 0 : unevenness(state.loads) * (timed ? 0.5 : 1);
      return state.time > threshold || known_to_exceed(state.loads, threshold - state.time);
    };
    state.overflow = 0;
    if (is_too_slow()) return false;  // The stages that changed recompute nothing yet, so this is about the least.
    if (evaluator_->chooses_recomputation()) {
      settle(state);
      if (is_too_slow()) return false;
    }
    const double shortfall = weigh(state);
    if (goal_ == AnnealGoal::fit && shortfall < best_->shortfall) best_->offer(state.cuts, *evaluator_);
    if (energy(state) > threshold) return false;
    if (!timed) return true;
    if (shortfall > 0 && known_to_exceed(state.loads, threshold - energy(state))) return false;

    const double makespan = evaluator_->makespan(state.loads);
    best_->offer(state.cuts, state.loads, shortfall, makespan);
    state.time += makespan;
    if (energy(state) <= threshold) return true;
    if (paths_.size() == tuning::max_paths) paths_.pop_back();
    paths_.insert(paths_.begin(), evaluator_->critical_path());
    return false;
  }

  Evaluator* evaluator_;
  BestSplit* best_;
  AnnealGoal goal_;
  Random random_;
  State now_;
  double microbatches_;
  double layer_time_ = 0;    ///< Of a mean layer.
  double layer_memory_ = 0;  ///< What a mean layer adds to a device's peak.
  double price_ = tuning::first_price;
  std::vector<LinearBound> paths_;
};

}  // namespace

void anneal_split(Evaluator& evaluator, BestSplit& best, AnnealGoal goal, Work effort, std::uint64_t seed) {
  Annealer(evaluator, best, goal, seed).run(effort);
}

}  // namespace pipeplan
