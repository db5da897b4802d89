#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "solver/methods/methods.h"
#include "solver/methods/sweep.h"
#include "solver/tuning.h"

namespace pipeplan::solver {
namespace {

namespace annealing = tuning::anneal;

/// One of the busiest devices.
DeviceId busy_device(const Problem& problem, Ticks makespan, Random& random) {
  std::vector<double> idle;
  idle.reserve(problem.devices.size());
  for (const Problem::Device& device : problem.devices) {
    idle.push_back(static_cast<double>(makespan - device.load * problem.microbatches) *
                   random.between(1, annealing::busy_range));
  }
  return DeviceId(static_cast<std::uint32_t>(std::ranges::min_element(idle) - idle.begin()));
}

/// A place in `part` before which a busy device waits, drawn by the length of the wait.
std::size_t random_wait(const Problem& problem, const Solution& solution, Stretch part, Random& random) {
  const DeviceId device = busy_device(problem, solution.makespan, random);
  Frontier frontier(problem);
  std::vector<Ticks> waited(part.end + 1);
  for (std::size_t i = 0; i < part.end; ++i) {
    const Ticks before = frontier.free_at(device);
    frontier.append(solution.sequence[i]);
    const Ticks wait = frontier.free_at(device) - before - problem.ops[solution.sequence[i]].duration;
    waited[i + 1] = waited[i] + std::max<Ticks>(wait, 0);
  }
  if (part.end == solution.sequence.size()) waited.back() += solution.makespan - frontier.free_at(device);
  const auto wanted =
      static_cast<Ticks>(random.between(static_cast<double>(waited[part.begin]), static_cast<double>(waited.back())));
  return static_cast<std::size_t>(std::ranges::upper_bound(waited, wanted) - waited.begin());
}

/// A few periods or more of `part`, around a place where time is lost.
Stretch random_stretch(const Problem& problem, const Solution& solution, Stretch part, Random& random) {
  const auto blocks = static_cast<double>(problem.block_count());
  const double most = std::min(static_cast<double>(part.size()), blocks * annealing::most_stretch);
  const double least = std::max(annealing::least_periods * problem.op_count(), blocks / annealing::least_stretch_part);
  const double size = random.by_ratio(std::min(least, most), most);
  const auto wait = static_cast<double>(random_wait(problem, solution, part, random));
  const double middle = wait + size * random.between(-0.5, 0.5);
  const auto begin = static_cast<std::size_t>(
      std::clamp(middle - size / 2, static_cast<double>(part.begin), static_cast<double>(part.end) - size));
  return {begin, begin + static_cast<std::size_t>(size)};
}

/// A solution and the noise that suits it. Which that is depends on the workload, and shows in who wins.
struct Entrant {
  Solution solution;
  double heat = 1;
  double lean = 0;
};

/// Changes only `part` of the sequence.
void refine(const ReversibleProblem& problem, Entrant& entrant, Stretch part, bool is_first_round, Ticks bound,
            TaskRunner& runner, Random& random, Budget& budget) {
  const Problem& forward = problem.forward;
  Solution& solution = entrant.solution;
  Sweeper sweeper(problem);
  solution.makespan = sort_by_time(problem, solution.sequence, part);
  const Work tenth = budget.left() / 10;
  Work reserve = 10 * tenth;
  for (const annealing::Phase& phase : annealing::phases) {
    reserve -= (is_first_round ? phase.first_tenths : phase.tenths) * tenth;
    while (solution.makespan > bound && budget.left() > reserve && !budget.is_spent()) {
      const Stretch stretch = phase.is_whole ? part : random_stretch(forward, solution, part, random);
      const Work pass_cost = Sweeper::block_cost(forward) * static_cast<Work>(stretch.size());
      const auto passes = std::min(static_cast<Work>(random.by_ratio(phase.fewest_passes, phase.most_passes)),
                                   (budget.left() - reserve) / pass_cost + annealing::extra_passes);
      const double hottest =
          entrant.heat * (passes < annealing::short_passes ? annealing::hottest_if_short : phase.hottest);
      const double lean_range = random.by_ratio(annealing::least_lean_range, annealing::most_lean_range);
      const Sweeper::Noise noise{.size = random.by_ratio(hottest / phase.noise_range, hottest),
                                 .lean = entrant.lean * annealing::kept_lean + random.between(-lean_range, lean_range),
                                 .thrift = random.between(0, annealing::most_thrift)};
      const Ticks before = solution.makespan;
      sweeper.improve(solution.sequence, stretch, {noise, static_cast<std::size_t>(passes)}, bound, random, budget);
      solution.makespan = sort_by_time(problem, solution.sequence, part);
      if (solution.makespan < before && phase.is_whole) entrant.lean = noise.lean;
      budget.spend(justify_cost(forward));
      runner.report(solution.makespan);
    }
  }
}

/// The best of two solutions that were changed on either side of `cut`, and of both changes together.
Solution spliced(const Problem& problem, Solution front, Solution back, std::size_t cut) {
  Sequence both = back.sequence;
  std::copy_n(front.sequence.begin(), cut, both.begin());
  Solution best = evaluate(problem, std::move(both));
  best.keep_best(std::move(back));
  best.keep_best(std::move(front));
  return best;
}

/// Refines each entrant as a whole, or its two sides of `cut` in a task each. Sorts the field by makespan.
void play(const ReversibleProblem& problem, std::vector<Entrant>& field, std::size_t cut, bool is_first_round,
          Ticks bound, Work work, TaskRunner& runner) {
  const std::size_t blocks = problem.forward.block_count();
  std::vector<Entrant> backs;
  if (cut < blocks) {
    for (Entrant& entrant : field) sort_by_time(problem, entrant.solution.sequence, {0, blocks});
    backs = field;
  }
  runner.run(Method::anneal, field.size() + backs.size(), work, [&](std::size_t i, Random& random, Budget& budget) {
    const bool is_front = i < field.size();
    Entrant& entrant = is_front ? field[i] : backs[i - field.size()];
    refine(problem, entrant, is_front ? Stretch{0, cut} : Stretch{cut, blocks}, is_first_round, bound, runner, random,
           budget);
    return entrant.solution.makespan;
  });
  for (std::size_t i = 0; i < backs.size(); ++i)
    field[i].solution = spliced(problem.forward, std::move(field[i].solution), std::move(backs[i].solution), cut);
  std::ranges::stable_sort(field, {}, [](const Entrant& entrant) { return entrant.solution.makespan; });
}

}  // namespace

Solution anneal(const ReversibleProblem& problem, const std::vector<Solution>& seeds, Ticks bound, Work end,
                TaskRunner& runner) {
  using namespace annealing;
  const std::size_t blocks = problem.forward.block_count();
  const auto work_left = [&] { return std::max<Work>(end - runner.spent(), 0); };
  const std::size_t passes = static_cast<std::size_t>(work_left() / Sweeper::block_cost(problem.forward)) / blocks;
  if (passes < least_passes || blocks < least_blocks) return {};
  const std::size_t most = std::max<std::size_t>(most_blocks / blocks, 1);
  const std::size_t finalists = std::min((runner.lanes(passes < ample_passes ? 2 : 4) + 1) / 2, most);
  const std::size_t entrants = std::min(2 * finalists + 2 * std::min(passes / pair_passes, most_pairs), most);
  const std::size_t rounds = std::clamp<std::size_t>(passes / round_passes, 1, most_rounds);

  std::vector<Entrant> field;
  field.reserve(entrants);
  for (std::size_t i = 0; i < entrants; ++i) field.push_back({seeds[i / 2 % seeds.size()], i % 2 == 0 ? 1 : cool_heat});
  for (std::size_t round = 1; round <= rounds && field.front().solution.makespan > bound && !runner.is_stopped();
       ++round) {
    const auto later = static_cast<Work>(rounds - round);
    const Work weight = round == 1 ? std::max<Work>(later * first_round_fifths / 5, 1) : 1;
    const bool leaves_lanes_idle = field.size() % 2 == 1 || field.size() < runner.lanes(2);
    // A sequence is cut in turn after three, four and five eighths, so that no place is always at the cut.
    const bool is_cut = round > 1 && (leaves_lanes_idle || round % 2 == 1);
    const std::size_t cut = is_cut ? blocks * (3 + round / 2 % 3) / 8 : blocks;
    play(problem, field, cut, round == 1, bound, work_left() / (later + weight) * weight, runner);
    // The field shrinks quickly at first, and is down to the finalists after half of the rounds.
    const std::size_t to_half = rounds - std::min(2 * round, rounds);
    field.resize(std::clamp(entrants * to_half * to_half / (rounds * rounds) + 1, finalists, field.size()));
  }
  return std::move(field.front().solution);
}

}  // namespace pipeplan::solver
