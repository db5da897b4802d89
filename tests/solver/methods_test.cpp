#include <gtest/gtest.h>

#include <array>
#include <string>

#include "helpers/naive_checker.h"
#include "pipeplan/formats.h"
#include "pipeplan/timing.h"
#include "solver/bounds/prices.h"
#include "solver/methods/methods.h"
#include "solver/methods/sweep.h"
#include "solver/search.h"
#include "solver/tiny_workloads.h"
#include "support/text.h"

namespace pipeplan::solver {
namespace {

/// Judged by code that the search does not share.
void expect_valid(const Problem& problem, const Solution& solution) {
  const Timing timing = time_order(problem.workload, order_of(problem, solution.sequence));
  ASSERT_EQ(timing.timetable.blocks.size(), problem.block_count());
  EXPECT_EQ(test::naive_fault(timing.timetable), "");
  EXPECT_EQ(timing.timetable.makespan(), solution.makespan);
}

/// Calls `check` with each of some random problems that fit their limits, and a slow solution of it.
template <typename Check>
void for_random_problems(int rounds, int max_blocks, Check check) {
  std::mt19937 random(max_blocks);
  for (int round = 0; round < rounds; ++round) {
    const test::TinyCase tiny = test::tiny_case(random, max_blocks);
    SCOPED_TRACE(std::to_string(tiny.microbatches) + " of " + to_text(tiny.workload.spec()));
    const ReversibleProblem problem(Problem(tiny.workload, tiny.microbatches));
    if (const Solution serial = fitting_solution(problem.forward); serial.exists()) check(problem, serial);
  }
}

Ticks optimum_of(const Problem& problem) {
  return test::BruteForce({problem.workload, problem.microbatches}).optimum().value();
}

TEST(FittingSolution, ExistsExactlyWhenAnyOrderFits) {
  std::mt19937 random(3);
  int unfit = 0;
  for (int round = 0; round < 200; ++round) {
    const test::TinyCase tiny = test::tiny_case(random, 8);
    const Problem problem(tiny.workload, tiny.microbatches);
    const Solution solution = fitting_solution(problem);
    ASSERT_EQ(solution.exists(), test::BruteForce(tiny).optimum().has_value()) << to_text(tiny.workload.spec());
    if (solution.exists()) expect_valid(problem, solution);
    unfit += solution.exists() ? 0 : 1;
  }
  EXPECT_GT(unfit, 10);
}

TEST(BeamSearch, MatchesBruteForceFromEitherEnd) {
  for_random_problems(120, 10, [](const ReversibleProblem& problem, const Solution&) {
    const Ticks optimum = optimum_of(problem.forward);
    const DeviceLimits forward = device_limits(problem.forward, problem.mirror, 1'000'000);
    for (const bool backwards : {false, true}) {
      const Problem& facing = problem.facing(backwards);
      const DeviceLimits limits = backwards ? forward.mirrored() : forward;
      const Windows windows(facing, limits.quotas);
      Budget budget(1'000'000'000);
      const Outcome wide = beam_search(facing, limits, windows, never, 1 << 30, budget);
      EXPECT_EQ(wide.bound, optimum);
      EXPECT_EQ(wide.solution.makespan, optimum);
      expect_valid(problem.forward, backwards ? mirrored(wide.solution) : wide.solution);
      EXPECT_LE(beam_search(facing, limits, windows, never, 0, budget).bound, optimum) << "a beam of one";
    }
  });
}

TEST(DeadlineBound, NeverRefutesTheOptimum) {
  Random random(2);
  int proved = 0;
  for_random_problems(150, 11, [&](const ReversibleProblem& problem, const Solution& serial) {
    const DeviceLimits limits = device_limits(problem.forward, problem.mirror, 1'000'000);
    const Windows windows(problem.forward, limits.quotas);
    Budget budget(2'000'000);
    const Ticks optimum = optimum_of(problem.forward);
    const Ticks bound = deadline_bound(problem.forward, limits, windows, 0, serial.makespan, false, random, budget);
    EXPECT_LE(bound, optimum);
    proved += bound == optimum ? 1 : 0;
  });
  EXPECT_GT(proved, 90);
}

TEST(PriceBound, NeverPassesTheOptimum) {
  Random random(7);
  int proved = 0;
  for_random_problems(150, 11, [&](const ReversibleProblem& problem, const Solution&) {
    const Ticks optimum = optimum_of(problem.forward);
    PriceBound prices(problem, optimum);
    Ticks bound = 0;
    for (const Work work : {20'000, 200'000}) {
      Budget budget(work);
      bound = prices.raise(bound, random, budget);
    }
    EXPECT_LE(bound, optimum);
    proved += bound == optimum ? 1 : 0;
  });
  EXPECT_GT(proved, 60);
}

TEST(PriceBound, SeesThatMemoryElsewhereStarvesTheBusiestDevice) {
  std::vector<std::string> stages(12);
  for (int stage = 0; stage < 12; ++stage)
    stages[stage] = formatted(R"({{"devices": [{}], "forward": {}, "backward": 20}})", stage % 4, stage < 11 ? 10 : 30);
  const Workload workload(
      test::workload_from(formatted(R"({{"devices": 4, "memory_limit": 9, "stages": [{}]}})", join(stages))));
  const ReversibleProblem problem(Problem(workload, 16));
  const Ticks quick = first_bound(problem.forward);
  Random random(8);
  Budget budget(3'000'000);
  EXPECT_GT(PriceBound(problem, quick).raise(quick, random, budget), quick);
}

TEST(PriceBound, IsNotMisledByRoundingWhereCostsAreFarApart) {
  const Workload workload(test::workload_from(R"({"devices": 2, "memory_limit": 7, "stages": [
      {"devices": [0], "forward": 3500000000000000, "backward": 1}, {"devices": [1], "forward": 1, "backward": 2},
      {"devices": [0], "forward": 1, "backward": 2}, {"devices": [1], "forward": 2, "backward": 3500000000000000},
      {"devices": [0], "forward": 1, "backward": 4000000000000000},
      {"devices": [1], "forward": 2, "backward": 2000000000000000}]})"));
  const ReversibleProblem problem(Problem(workload, 5));
  const Ticks quick = first_bound(problem.forward);
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    Random random(seed);
    Budget budget(2'000'000);
    EXPECT_LE(PriceBound(problem, quick).raise(quick, random, budget), 41'000'000'000'000'030);
  }
}

TEST(Simplex, FindsTheBestMixAndItsPrices) {
  Random random(9);
  Simplex simplex({4, 12, 18}, random);
  simplex.offer({{{0, 1}, {2, 3}}, 3, 1});
  simplex.offer({{{1, 2}, {2, 2}}, 5, 2});
  Budget budget;
  EXPECT_TRUE(simplex.improve(budget));
  EXPECT_NEAR(simplex.gain(), 36, 1e-4);
  EXPECT_NEAR(simplex.prices()[1], 1.5, 1e-9);
  for (const auto& [name, amount] : simplex.amounts()) EXPECT_NEAR(amount, name == 1 ? 2 : 6, 1e-4);
  EXPECT_FALSE(simplex.offer({{{2, 1}}, 1}));
}

/// Uneven stages that go round the devices, with little memory.
Workload looped_workload(Random& random) {
  const std::uint32_t devices = 2 + random.below(3);
  const std::uint32_t chunks = 1 + random.below(3);
  std::string stages;
  for (std::uint32_t stage = 0; stage < devices * chunks; ++stage) {
    const std::uint32_t forward = 5 + random.below(6);
    stages += formatted(R"({}"devices": [{}], "forward": {}, "backward": {})", stage == 0 ? "{" : "}, {",
                        stage % devices, forward, forward + random.below(10));
  }
  const std::string run = formatted(R"("devices": {}, "memory_limit": {}, "comm_delay": {})", devices,
                                    chunks + random.below(devices * chunks), random.below(6));
  return Workload(test::workload_from("{" + run + R"(, "stages": [)" + stages + "}]}"));
}

TEST(Bounds, StayBelowTheSchedulesOfLoopedWorkloads) {
  Random random(6);
  int met = 0;
  for (int round = 0; round < 40; ++round) {
    const ReversibleProblem problem(Problem(looped_workload(random), 3 + random.below(5)));
    SCOPED_TRACE(to_text(problem.forward.workload.spec()));
    // No bound has a part in finding this schedule.
    Budget search(4'000'000);
    Solution best = justify(problem, fitting_solution(problem.forward), search);
    Sweeper(problem).improve(best.sequence, {0, best.sequence.size()}, {{0.3, 0, 3}, 300}, 0, random, search);
    const Ticks makespan = evaluate(problem.forward, best.sequence).makespan;

    const DeviceLimits limits = device_limits(problem.forward, problem.mirror, 1'000'000);
    Budget proof(4'000'000);
    const Ticks bound = deadline_bound(problem.forward, limits, Windows(problem.forward, limits.quotas),
                                       first_bound(problem.forward), 2 * makespan, true, random, proof);
    EXPECT_LE(first_bound(problem.forward), makespan);
    EXPECT_LE(bound, makespan);
    Budget pricing(1'000'000);
    EXPECT_LE(PriceBound(problem, makespan).raise(0, random, pricing), makespan);
    met += bound == makespan ? 1 : 0;
  }
  EXPECT_GT(met, 15);
}

TEST(Justify, NeverLengthensAndLeavesThePinnedStretch) {
  int shortened = 0;
  for_random_problems(60, 60, [&](const ReversibleProblem& problem, const Solution& serial) {
    Budget budget(1'000'000);
    const Solution free = justify(problem, serial, budget);
    expect_valid(problem.forward, free);
    EXPECT_LE(free.makespan, serial.makespan);
    shortened += free.makespan < serial.makespan ? 1 : 0;

    const Solution pinned = justify(problem, serial, budget, {10, 20});
    expect_valid(problem.forward, pinned);
    EXPECT_TRUE(std::equal(&pinned.sequence[10], &pinned.sequence[20], &serial.sequence[10]));
  });
  EXPECT_GT(shortened, 20);
}

TEST(Sweeper, NeverLengthensWhateverTheStretch) {
  Random random(4);
  int shortened = 0;
  for_random_problems(60, 61, [&](const ReversibleProblem& problem, Solution solution) {
    const Ticks first = solution.makespan;
    Sweeper sweeper(problem);
    Budget budget(1'000'000'000);
    for (int round = 0; round < 6; ++round) {
      const std::size_t begin = random.below(solution.sequence.size());
      const Stretch stretch{begin, begin + 1 + random.below(solution.sequence.size() - begin)};
      sweeper.improve(solution.sequence, stretch, {{1, random.between(-1, 1), 3}, 16}, 0, random, budget);
      const Ticks before = std::exchange(solution.makespan, sort_by_time(problem, solution.sequence, stretch));
      EXPECT_LE(solution.makespan, before);
    }
    expect_valid(problem.forward, solution);
    shortened += solution.makespan < first ? 1 : 0;
  });
  EXPECT_GT(shortened, 20);
}

TEST(Seeds, AreValidWhereTheyAreFound) {
  Random random(5);
  int found = 0;
  for_random_problems(40, 62, [&](const ReversibleProblem& problem, const Solution&) {
    std::array budgets{Budget(200'000), Budget(200'000), Budget(500'000)};
    for (const Solution& seed : {best_dispatch(problem.forward, 0, random, budgets[0]),
                                 mirrored(best_dispatch(problem.mirror, 0, random, budgets[1])),
                                 best_periodic(problem, 0, never, random, budgets[2])}) {
      if (!seed.exists()) continue;
      expect_valid(problem.forward, seed);
      ++found;
    }
  });
  EXPECT_GT(found, 70);
}

TEST(Budget, PollsUntilItIsCancelled) {
  int polls = 0;
  Budget budget(1'000'000'000, [&] { return ++polls == 3; });
  while (!budget.is_spent()) budget.spend(1000);
  EXPECT_TRUE(budget.cancelled() && budget.reached(budget.spent() + 1));
  EXPECT_EQ(polls, 3);
  EXPECT_GT(budget.left(), 990'000'000);
}

TEST(Random, DrawsTheSameEverywhere) {
  Random random(0);
  EXPECT_EQ(random.next(), 0xe220a8397b1dcdaf);
  EXPECT_EQ(rough_log2(12), 3.5);
  EXPECT_EQ(rough_exp2(-1.5), 0.375);
}

}  // namespace
}  // namespace pipeplan::solver
