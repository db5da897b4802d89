#include <gtest/gtest.h>

#include "model/lists.h"
#include "pipeplan/bounds.h"
#include "pipeplan/check.h"
#include "pipeplan/formats.h"
#include "pipeplan/generate.h"
#include "pipeplan/optimize.h"
#include "pipeplan/workload_file.h"
#include "solver/tiny_uneven.h"
#include "solver/uneven/block_methods.h"
#include "solver/uneven/block_sweep.h"

namespace pipeplan::test {
namespace {

/// A chain whose times and memory follow the micro-batches' lengths.
WorkloadSpec chain_of_lengths(int devices, const std::vector<int>& lengths, int limit) {
  std::vector<std::string> stages(devices);
  for (int d = 0; d < devices; ++d)
    stages[d] =
        formatted(R"({{"devices": [{0}], "forward": [{1}], "backward": [{1}], "memory": [{1}]}})", d, join(lengths));
  return workload_from(
      formatted(R"({{"devices": {}, "memory_limit": {}, "stages": [{}]}})", devices, limit, join(stages)));
}

WorkloadSpec varied_chain() { return chain_of_lengths(4, {90, 12, 55, 140, 31, 77, 8, 101, 64, 23}, 260); }

TEST(Uneven, BoundsAndExactSearchAgreeWithBruteForce) {
  std::mt19937 random(17);
  int fitting = 0;
  for (int round = 0; round < 60; ++round) {
    const int microbatches = pick(random, 2, 4);
    const WorkloadSpec spec = random_uneven(random, 9 / microbatches, microbatches);
    SCOPED_TRACE(to_text(spec));
    const std::optional<Ticks> shortest = EveryOrder(spec, false).shortest();
    const Plan free = optimize({.run = {.workload = spec}, .effort = 1, .reorder = true});
    ASSERT_EQ(free.status, shortest ? Status::ok : Status::nothing_fits);
    if (!shortest) continue;
    ++fitting;
    EXPECT_LE(lower_bound(Workload(spec), microbatches), *shortest);
    // A stage that follows frozen ones is held to full backwards, which brute force is not.
    if (std::ranges::count(free.schedule->blocks(), Join::backward, &TimedBlock::join) > 0) continue;
    EXPECT_EQ(free.schedule->makespan(), *shortest);
    EXPECT_TRUE(free.figures.optimal);
    const Plan kept = optimize({.run = {.workload = spec}, .effort = 1});
    EXPECT_EQ(kept.schedule.value().makespan(), EveryOrder(spec, true).shortest());
    EXPECT_EQ(kept.figures.lower_bound, *shortest);
  }
  EXPECT_GT(fitting, 35);
}

TEST(Uneven, TheBoundsOfChainsInLittleMemoryAreSound) {
  std::mt19937 random(5);
  for (int round = 0; round < 150; ++round) {
    std::vector<int> lengths(pick(random, 3, 5));
    const int least = pick(random, 1, 9);
    for (int& length : lengths) length = pick(random, least, 12);
    const WorkloadSpec spec =
        chain_of_lengths(pick(random, 2, lengths.size() < 5 ? 3 : 2), lengths, pick(random, 12, 36));
    const solver::uneven::BlockProblem problem(Workload(spec), *spec.microbatches);
    Budget budget;
    const Ticks shortest = solver::uneven::exhaust_blocks(problem, {true}, never, budget).best.makespan;
    EXPECT_LE(lower_bound(problem.workload, problem.microbatches), shortest) << to_text(spec);
  }
}

TEST(Uneven, ASweepTimesItsLineupAsTheEngineDoes) {
  std::mt19937 random(3);
  Random draws(3);
  for (int round = 0; round < 40; ++round) {
    const solver::uneven::BlockProblem problem(Workload(random_uneven(random, 9, 6)), 6);
    const Workload unlimited = problem.workload.without_memory_limits();
    solver::uneven::BlockSweep sweep(problem, solver::uneven::kind_seeds({unlimited, 6}).front());
    for (int pass = 0; pass < 25; ++pass) {
      sweep.pass({.noise = 5, .price = 3, .toll = 1}, draws);
      ASSERT_EQ(sweep.lineup().makespan, problem.makespan_of(sweep.lineup())) << to_text(problem.workload.spec());
    }
  }
}

TEST(Uneven, ReorderingPermutesTheListsAndSuitsPyTorch) {
  const OptimizeOptions options{.run = {.workload = varied_chain()}, .effort = 1, .threads = 1};
  OptimizeOptions reordering_options = options;
  reordering_options.reorder = true;
  const Plan kept = optimize(options);
  const Plan free = optimize(reordering_options);
  EXPECT_LE(kept.figures.makespan, generate("1f1b", options.run).figures.makespan);
  EXPECT_LT(free.figures.makespan, kept.figures.makespan);
  EXPECT_TRUE(kept.figures.microbatch_order.empty());
  EXPECT_EQ(reordering(free.schedule->workload(), Workload(varied_chain())), free.figures.microbatch_order);
  for (const Plan* plan : {&kept, &free})
    EXPECT_TRUE(check(*plan->schedule, {.target = Target::pytorch}).report.valid());

  reordering_options.threads = 3;
  EXPECT_EQ(to_text(*optimize(reordering_options).schedule), to_text(*free.schedule));

  // Cancelled at once, it can only hand back what it was given.
  reordering_options.from = free.schedule.value();
  reordering_options.cancelled = [] { return true; };
  const Plan again = optimize(reordering_options);
  EXPECT_EQ(again.figures.makespan, free.figures.makespan);
  EXPECT_EQ(again.figures.microbatch_order, free.figures.microbatch_order);
  reordering_options.reorder = false;
  EXPECT_EQ(optimize(reordering_options).figures.microbatch_order, free.figures.microbatch_order);
}

TEST(Uneven, EqualMicrobatchesInListsAreSearchedAsEqualOnes) {
  const Plan plan =
      optimize({.run = {.workload = chain_of_lengths(4, std::vector(12, 5), 20)}, .effort = 1, .reorder = true});
  EXPECT_EQ(plan.figures.makespan, (12 + 3) * 10);
  EXPECT_TRUE(plan.figures.optimal);
  EXPECT_EQ(plan.figures.microbatch_order.size(), 12U);
  EXPECT_TRUE(std::ranges::is_sorted(plan.figures.microbatch_order));
}

TEST(Uneven, NothingFitsNamesTheLimitThatTheLargestMicrobatchNeeds) {
  EXPECT_EQ(optimize({.run = {.workload = chain_of_lengths(1, {4, 7, 9, 2}, 6)}}).message,
            "found no schedule that fits in memory: even with one micro-batch at a time, device 0 needs a limit of 9 "
            "and has 6");
}

TEST(Uneven, ANarrowLinkIsKeptBusy) {
  const Plan plan = optimize({.run = {.workload = workload_from(R"({"devices": 2, "microbatches": 40,
      "links": [{"between": [0, 1], "transfer": 7}],
      "stages": [{"devices": [0], "forward": 1, "backward": 2}, {"devices": [1], "forward": 1, "backward": 2}]})")},
                              .effort = 1});
  EXPECT_EQ(plan.figures.makespan, 1 + 40 * 7 + 3 + 7 + 2);
  EXPECT_TRUE(plan.figures.optimal);
  EXPECT_EQ(plan.figures.devices, 2U);
}

}  // namespace
}  // namespace pipeplan::test
