#include "solver/search.h"

#include <algorithm>
#include <cassert>
#include <optional>
#include <utility>

#include "bounds/quick_bound.h"
#include "pipeplan/kinds.h"
#include "pipeplan/timing.h"
#include "solver/bounds/bounds.h"
#include "solver/bounds/prices.h"
#include "solver/methods/methods.h"
#include "solver/tuning.h"

namespace pipeplan::solver {
namespace {

/// What the methods that prove bounds know of a problem in one direction.
struct ProofTables {
  ProofTables(const Problem& problem, DeviceLimits known) : limits(std::move(known)), windows(problem, limits.quotas) {}

  DeviceLimits limits;
  Windows windows;
};

/// The work done by the end of the epoch that begins after `work`.
Work next_epoch_end(Work work) {
  const auto* const end = std::ranges::upper_bound(tuning::epoch::ends, work);
  return end != tuning::epoch::ends.end() ? *end : std::min(work * tuning::epoch::growth, endless_work);
}

/// Runs all methods in epochs of growing length, so that an easy problem is over soon and a hard one spends most of
/// its work in one long epoch.
class Search {
 public:
  Search(const ReversibleProblem& problem, std::vector<Solution> seeds, Ticks bound, const Settings& settings,
         Monitor& monitor)
      : problem_(problem),
        blocks_(problem.forward.block_count()),
        settings_(settings),
        monitor_(monitor),
        runner_(settings.seed, settings.threads, !settings.deadline, monitor),
        seeds_(std::move(seeds)) {
    for (const Solution& seed : seeds_) offer(seed);
    raise_bound(bound);
  }

  Outcome run() {
    if (!settings_.deadline) runner_.limit(settings_.work);
    if (!is_over()) justify_seeds();
    if (!is_over() && blocks_ <= tuning::exact::never_proved) study();
    for (Work end = 0; !is_over() && end < endless_work;) {
      const Work work = affordable_epoch(end, next_epoch_end(end) - end);
      if (work <= 0) break;
      end += work;
      if (runner_.spent() >= end) continue;
      explore(end);
      if (!is_over() && blocks_ <= tuning::exact::always_proved) exhaust();
      if (!is_over()) exploit(end);
    }
    // What follows depends on the effort, and so must leave the makespan as it is.
    runner_.limit(endless_work);
    const Work spent = runner_.spent();
    if (!is_over() && !tables_.empty())
      take(runner_.run({refuting(spent / tuning::deadline::last_part, true)}).front());
    const Work tidying =
        std::clamp(spent / tuning::steady::part, tuning::steady::least_work, tuning::steady::most_work);
    return {steadiest(problem_, std::move(best_), tidying, runner_), bound_};
  }

 private:
  bool is_over() const { return best_.front().makespan <= bound_ || runner_.is_stopped(); }
  Ticks makespan() const { return best_.front().makespan; }

  /// With a deadline, the last epoch is what the pace so far would do until then.
  Work affordable_epoch(Work planned, Work wanted) const {
    if (!settings_.deadline) return wanted;
    const Clock::time_point now = Clock::now();
    if (now >= *settings_.deadline) return 0;
    const double ratio = std::chrono::duration<double>(*settings_.deadline - now) / (now - began_ + Clock::duration(1));
    const Work least = tuning::epoch::ends.front();
    const double pace = tuning::epoch::time_share * ratio * static_cast<double>(planned + least);
    const auto left = static_cast<Work>(std::clamp<double>(pace, least, endless_work));
    return left < tuning::epoch::last_stretch * wanted ? left : wanted;
  }

  void offer(const Solution& solution) {
    if (!best_.empty() && solution.makespan > makespan()) return;
    if (!best_.empty() && solution.makespan < makespan()) best_.clear();
    if (best_.size() < affordable(tuning::epoch::equals)) best_.push_back(solution);
    runner_.report(solution.makespan);
    assert(bound_ <= makespan());
  }

  void raise_bound(Ticks bound) {
    monitor_.bound = bound_ = std::max(bound_, problem_.forward.round_up(bound));
    assert(bound_ <= makespan());
  }

  /// As many as `wanted` solutions at once, if they are small.
  std::size_t affordable(std::size_t wanted) const {
    return std::clamp<std::size_t>(tuning::epoch::kept_blocks / blocks_, 1, wanted);
  }

  void keep_best_seeds() {
    std::erase_if(seeds_, [](const Solution& seed) { return !seed.exists(); });
    std::ranges::stable_sort(seeds_, {}, &Solution::makespan);
    const auto alike = [](const Solution& a, const Solution& b) { return a.makespan == b.makespan; };
    seeds_.erase(std::unique(seeds_.begin(), seeds_.end(), alike), seeds_.end());
    seeds_.resize(std::min(seeds_.size(), affordable(tuning::epoch::seeds)));
  }

  void justify_seeds() {
    keep_best_seeds();
    const Work one_run = justify_cost(problem_.forward);
    const Work work = std::max(
        one_run, std::min(tuning::justify::seed_work, tuning::justify::seed_runs * one_run * std::ssize(seeds_)));
    const auto count = std::min(seeds_.size(), static_cast<std::size_t>(work / one_run));
    runner_.run(Method::justify, count, work, [&](std::size_t i, Random&, Budget& budget) {
      seeds_[i] = justify(problem_, std::move(seeds_[i]), budget);
      return seeds_[i].makespan;
    });
    for (const Solution& seed : seeds_) offer(seed);
  }

  void study() {
    const DeviceLimits limits = device_limits(problem_.forward, problem_.mirror, tuning::seeding::bound_work);
    tables_.emplace_back(problem_.forward, limits);
    tables_.emplace_back(problem_.mirror, limits.mirrored());
    raise_bound(std::ranges::max(tables_[0].windows.tails));
    prices_.emplace(problem_, bound_);
  }

  Outcome exact(bool backwards, std::size_t max_bytes, Budget& budget) const {
    const ProofTables& known = tables_[backwards ? 1 : 0];
    Outcome outcome =
        beam_search(problem_.facing(backwards), known.limits, known.windows, makespan(), max_bytes, budget);
    if (backwards) outcome.solution = mirrored(std::move(outcome.solution));
    return outcome;
  }

  /// The exact search with no budget.
  void exhaust() {
    Budget budget(endless_work, [this] { return runner_.is_stopped(); });
    Outcome outcome = exact(false, tuning::exact::bytes_to_the_end, budget);
    runner_.count(Method::exact, budget.spent(), outcome, makespan());
    take(std::move(outcome));
  }

  Task refuting(Work work, bool is_last) {
    const auto run = [this, is_last](Random& random, Budget& budget) {
      const auto& [limits, windows] = tables_.front();
      return Outcome{{},
                     deadline_bound(problem_.forward, limits, windows, bound_, makespan(), is_last, random, budget)};
    };
    return {Method::deadline, work, run};
  }

  Task pricing(PriceBound& prices, Work epoch) const {
    const auto run = [this, &prices](Random& random, Budget& budget) {
      return Outcome{{}, prices.raise(bound_, random, budget)};
    };
    return {Method::prices, epoch / (favours_prices_ ? tuning::prices::favoured_part : tuning::prices::part), run};
  }

  Work deadline_part() const {
    if (favours_deadline_) return tuning::deadline::favoured_part;
    const bool yields = favours_exact_ && blocks_ > tuning::exact::often_proved;
    return yields ? tuning::deadline::yielding_part : tuning::deadline::part;
  }

  /// An exact search starts afresh, so its length follows all the work up to `end`, as far as the epoch has room.
  void add_exact_tasks(Work end, std::vector<Task>& tasks) {
    namespace tune = tuning::exact;
    Work room = end - runner_.spent();
    for (const Task& task : tasks) room -= task.work;
    const Work each = std::min(room, end / 16 * (favours_exact_ ? tune::favoured_sixteenths : tune::sixteenths)) / 2;
    if (each <= exact_work_ + exact_work_ / tune::more_part) return;
    exact_work_ = each;
    for (const bool backwards : {true, false}) {
      const auto run = [this, backwards](Random&, Budget& budget) { return exact(backwards, tune::bytes, budget); };
      tasks.insert(tasks.begin(), {Method::exact, each, run});
    }
  }

  /// On a large problem they get a larger share, as a run that is cut short is worth nothing.
  void add_seeding_tasks(Work work, std::vector<Task>& tasks) const {
    namespace tune = tuning::seeding;
    const Work one_run = justify_cost(problem_.forward);
    const Work share = std::clamp(tune::runs * one_run, work / tune::least_part, work / tune::most_part);
    // Patterns are at their best around ops on several devices, where dispatching is at its worst.
    const bool has_shared = problem_.forward.has_shared_ops();
    const Work for_patterns = share * (has_shared ? tune::shared_pattern_twelfths : tune::pattern_twelfths) / 12;
    const bool can_dispatch = share - for_patterns >= tuning::dispatch::run_cost * one_run;
    const auto periodic = [this](Random& random, Budget& budget) {
      return Outcome{best_periodic(problem_, bound_, makespan(), random, budget)};
    };
    for (std::size_t i = 0; i < runner_.lanes(tune::lanes); ++i) {
      const auto dispatched = [this, backwards = i % 2 == 1](Random& random, Budget& budget) {
        Solution found = best_dispatch(problem_.facing(backwards), bound_, random, budget);
        return Outcome{justify(problem_, backwards ? mirrored(std::move(found)) : std::move(found), budget)};
      };
      if (can_dispatch) tasks.push_back({Method::dispatch, share - for_patterns, dispatched});
      tasks.push_back({Method::patterns, can_dispatch ? for_patterns : share, periodic});
    }
  }

  /// Looks for new seeds and better bounds.
  void explore(Work end) {
    const Work work = end - runner_.spent();
    std::vector<Task> tasks;
    if (!tables_.empty()) tasks.push_back(refuting(work / deadline_part(), false));
    if (prices_) tasks.push_back(pricing(*prices_, work));
    add_seeding_tasks(work, tasks);
    if (!tables_.empty()) add_exact_tasks(end, tasks);
    std::vector<Outcome> outcomes = runner_.run(tasks);
    const auto gained = [&](std::size_t i) { return outcomes[i].bound > bound_ || outcomes[i].solution.exists(); };
    if (blocks_ > tuning::exact::often_proved && tasks.front().method == Method::exact) {
      favours_exact_ = work > tuning::exact::telling_epoch && (gained(0) || gained(1));
    }
    for (std::size_t i = 0; i < tasks.size(); ++i) {
      const Ticks telling = bound_ + (makespan() - bound_) / tuning::deadline::telling_part;
      if (tasks[i].method == Method::deadline && outcomes[i].bound > telling) favours_deadline_ = true;
      if (tasks[i].method == Method::prices && work > tuning::prices::telling_epoch)
        favours_prices_ = problem_.forward.round_up(outcomes[i].bound) >= bound_;
    }
    for (Outcome& outcome : outcomes) take(std::move(outcome));
  }

  void take(Outcome outcome) {
    offer(outcome.solution);
    raise_bound(outcome.bound);
    seeds_.push_back(std::move(outcome.solution));
  }

  /// What it finds does not join the seeds, which would soon all be of one descent.
  void exploit(Work end) {
    keep_best_seeds();
    std::vector<Solution> starts = seeds_;
    if (makespan() < starts.front().makespan) starts.insert(starts.begin(), best_.front());
    offer(anneal(problem_, starts, bound_, end, runner_));
  }

  const ReversibleProblem& problem_;
  const std::size_t blocks_;
  const Settings& settings_;
  const Clock::time_point began_ = Clock::now();
  Monitor& monitor_;
  TaskRunner runner_;
  std::vector<ProofTables> tables_;  ///< Forwards and backwards.
  std::optional<PriceBound> prices_;
  bool favours_exact_ = blocks_ <= tuning::exact::often_proved;
  bool favours_deadline_ = false;
  bool favours_prices_ = true;
  Work exact_work_ = 0;  ///< Of the longest exact search so far.
  std::vector<Solution> seeds_;
  std::vector<Solution> best_;  ///< A few with the same makespan.
  Ticks bound_ = 0;
};

}  // namespace

Ticks first_bound(const Problem& problem) { return quick_bound(problem, tuning::seeding::bound_work); }

std::vector<Solution> first_solutions(const Problem& problem, Ticks bound, Sequence given) {
  const bool is_large = problem.block_count() >= tuning::seeding::many_blocks;
  const bool has_backwards =
      std::ranges::any_of(problem.workload.ops(), [](const Op& op) { return op.kind != OpKind::forward; });
  std::vector<Solution> solutions;
  for (const Kind& kind : kinds()) {
    if (kind.backwards == Backwards::none && has_backwards) continue;
    if (!unsuitable(kind, problem.workload).empty()) continue;
    Sequence sequence =
        sequence_of(time_order(problem.workload, kind.order(problem.workload, problem.microbatches)).timetable);
    Solution solution = evaluate(problem, std::move(sequence));
    if (!solution.exists()) continue;
    if (solutions.empty() || !is_large) solutions.emplace_back();
    solutions.back().keep_best(std::move(solution));
    if (solutions.back().makespan <= bound && is_large) break;
  }
  Solution last = evaluate(problem, std::move(given));
  if (!last.exists() && solutions.empty()) last = fitting_solution(problem);
  if (last.exists()) solutions.push_back(std::move(last));
  return solutions;
}

Outcome improve(const ReversibleProblem& problem, std::vector<Solution> seeds, Ticks bound, const Settings& settings,
                Monitor& monitor) {
  return Search(problem, std::move(seeds), bound, settings, monitor).run();
}

}  // namespace pipeplan::solver
