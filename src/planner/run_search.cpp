#include "planner/run_search.h"

#include <algorithm>
#include <array>
#include <map>
#include <queue>

#include "partition/evaluator.h"
#include "planner/outlook.h"
#include "planner/shapes.h"
#include "planner/tuning.h"
#include "support/parallel.h"

namespace pipeplan {
namespace {

/// The recomputation that comes after that of `settings`, in the order of the memory that it frees.
std::optional<RunSettings> with_more_recomputed(const RunRequest& request, RunSettings settings) {
  if (request.fixed.recompute || settings.recompute == RecomputeMethod::full) return {};
  // A stage may have a block more than its share.
  const std::uint32_t stages = settings.pp * settings.chunks;
  const std::uint32_t most = (request.blocks + stages - 1) / stages;
  settings.recompute = RecomputeMethod::first_blocks;
  if (++settings.recomputed_blocks < most && obstacle_to(request, settings).empty()) return settings;
  settings.recompute = RecomputeMethod::full;
  settings.recomputed_blocks = 0;
  return obstacle_to(request, settings).empty() ? std::optional(settings) : std::nullopt;
}

class RunSearch {
 public:
  RunSearch(const RunRequest& request, const std::vector<RunSettings>& shapes, const RunSearchOptions& options,
            Cancellation& cancellation)
      : request_(&request), options_(&options), cancellation_(&cancellation) {
    for (RunSettings shape : shapes) {
      has_one_set_ = has_one_set_ && degrees_of(shape) == degrees_of(shapes.front());
      add_shape(shape);
      // A flash kernel keeps no scores, so that recomputing it would free nothing.
      shape.recompute = RecomputeMethod::selective;
      if (!request.fixed.recompute && request.job.plain_attention && obstacle_to(request, shape).empty())
        add_shape(shape);
    }
  }

  RunSearchResult run() {
    const double first_bound = queue_.empty() ? 0 : queue_.top().bound;
    for (std::vector<Candidate> batch = next_batch(); !batch.empty(); batch = next_batch()) {
      std::vector<RunSettings> settings;
      settings.reserve(batch.size());
      for (const Candidate& candidate : batch) settings.push_back(candidate.settings);
      try_all(settings, plan_tuning::quick_effort);
      if (options_->takes_any_fit && !best_.empty()) return finish();
      // Where memory decided the split, recomputing more may allow a better one.
      for (const Candidate& candidate : batch) add_fitting(candidate.outlook, more_than(candidate.settings));
      if (options_->on_progress) {
        const double done = (batch.back().bound - first_bound) / (threshold_ - first_bound);
        options_->on_progress(
            {std::clamp(done, 0.0, 1.0),
             ranked_.empty() ? std::nullopt : std::optional(Decimal::from_double(ranked_.front()->step() / 1000))});
      }
      if (spent_ >= plan_tuning::total_effort || cancellation_->poll()) {
        result_.is_complete = false;
        return finish();
      }
    }
    try_finalists();
    return finish();
  }

 private:
  struct Candidate {
    double bound;
    std::size_t outlook;
    RunSettings settings;
    bool is_shape;  ///< It stands for all its counts of chunks and recomputed blocks.
    std::size_t number;

    bool operator<(const Candidate& other) const {
      return std::pair(bound, number) > std::pair(other.bound, other.number);
    }
  };
  using Key = std::array<std::uint32_t, 6>;

  static Key degrees_of(const RunSettings& settings) { return {settings.tp, settings.pp, settings.cp, settings.ep}; }
  Key key_of(const RunSettings& settings) const {
    return has_one_set_ ? Key{settings.microbatch_size, settings.chunks} : degrees_of(settings);
  }

  void add_shape(const RunSettings& shape) {
    const Outlook& outlook = outlooks_.emplace_back(*request_, shape);
    queue_.push({outlook.least_step_with(most_chunks(*request_, shape)), outlooks_.size() - 1, shape, true, added_++});
  }

  /// A selective shape has costs of its own, which whole blocks do not build on.
  std::optional<RunSettings> more_than(const RunSettings& settings) const {
    return settings.recompute == RecomputeMethod::selective ? std::nullopt : with_more_recomputed(*request_, settings);
  }

  /// Queues the least recomputation from here on that may fit.
  void add_fitting(std::size_t outlook, std::optional<RunSettings> settings) {
    for (; settings; settings = more_than(*settings)) {
      const double bound = outlooks_[outlook].least_step(*settings);
      if (bound != unbounded) return queue_.push({bound, outlook, *settings, false, added_++});
    }
  }

  void open_shape(Candidate shape) {
    RunSettings leanest = shape.settings;
    if (more_than(leanest)) leanest.recompute = RecomputeMethod::full;
    const std::uint32_t most = most_chunks(*request_, shape.settings);
    for (; shape.settings.chunks <= most; leanest.chunks = ++shape.settings.chunks) {
      if (outlooks_[shape.outlook].least_step(leanest) == unbounded || !obstacle_to(*request_, shape.settings).empty())
        continue;
      add_fitting(shape.outlook, shape.settings);
    }
  }

  std::vector<Candidate> next_batch() {
    std::vector<Candidate> batch;
    while (batch.size() < plan_tuning::batch && !queue_.empty() && queue_.top().bound < threshold_) {
      // Where nothing fits, this loop goes through all the shapes.
      if (++popped_count_ % plan_tuning::poll_interval == 0 && cancellation_->poll()) break;
      const Candidate next = queue_.top();
      queue_.pop();
      if (const auto rival = best_.find(key_of(next.settings));
          rival != best_.end() && rival->second.step() <= next.bound)
        continue;
      if (next.is_shape) {
        open_shape(next);
      } else {
        batch.push_back(next);
      }
    }
    return batch;
  }

  void try_all(const std::vector<RunSettings>& settings, Work effort) {
    std::vector<std::optional<Trial>> trials(settings.size());
    std::vector<Work> spent(settings.size(), plan_tuning::quick_effort / 4);
    parallel_for(settings.size(), 0, [&](std::size_t index) {
      // Once a plan is in hand, a cancelled search starts no other.
      if (!best_.empty() && cancellation_->poll()) return;
      const SettledRun run(*request_, settings[index]);
      if (const std::optional<Cuts> cuts = run.split(effort, spent[index], *cancellation_))
        trials[index] = run.trial(*cuts);
    });
    for (std::size_t index = 0; index < trials.size(); ++index) {
      spent_ += spent[index];
      const std::optional<Trial>& trial = trials[index];
      if (!trial || !trial->fits) continue;
      fitting_.emplace_back(trial->step(), trial->settings);
      const auto [place, is_new] = best_.try_emplace(key_of(trial->settings), *trial);
      if (trial->step() < place->second.step()) place->second = *trial;
    }
    ranked_.clear();
    for (const auto& [key, trial] : best_) ranked_.push_back(&trial);
    std::ranges::stable_sort(ranked_, {}, &Trial::step);
    // Those just behind the best may pass it with a better split.
    if (ranked_.size() >= options_->top)
      threshold_ = std::max(ranked_[options_->top - 1]->step(), ranked_.front()->step() / plan_tuning::time_optimism);
  }

  void try_finalists() {
    if (!request_->fixed.layout.empty() || request_->fixed.even_layout) return;
    std::ranges::stable_sort(fitting_, {}, [](const auto& tried) { return tried.first; });
    std::vector<RunSettings> finalists;
    for (const auto& [step, settings] : fitting_) {
      if (finalists.size() == plan_tuning::max_finalists ||
          step > fitting_.front().first * plan_tuning::finalist_margin)
        break;
      if (settings.pp > 1) finalists.push_back(settings);
    }
    try_all(finalists, plan_tuning::final_effort);
  }

  RunSearchResult finish() {
    if (cancellation_->was_requested()) result_.is_complete = false;
    ranked_.resize(std::min(ranked_.size(), options_->top));
    for (const Trial* trial : ranked_) result_.trials.push_back(*trial);
    return result_;
  }

  const RunRequest* request_;
  const RunSearchOptions* options_;
  Cancellation* cancellation_;
  std::size_t popped_count_ = 0;
  bool has_one_set_ = true;
  std::vector<Outlook> outlooks_;
  std::priority_queue<Candidate> queue_;
  std::size_t added_ = 0;
  std::map<Key, Trial> best_;
  std::vector<const Trial*> ranked_;
  std::vector<std::pair<double, RunSettings>> fitting_;
  double threshold_ = unbounded;
  Work spent_ = 0;
  RunSearchResult result_;
};

}  // namespace

RunSearchResult search_runs(const RunRequest& request, const std::vector<RunSettings>& shapes,
                            const RunSearchOptions& options, Cancellation& cancellation) {
  return RunSearch(request, shapes, options, cancellation).run();
}

}  // namespace pipeplan
