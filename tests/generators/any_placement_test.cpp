#include <gtest/gtest.h>

#include "helpers/naive_checker.h"
#include "helpers/workloads.h"
#include "pipeplan/generate.h"
#include "pipeplan/repetend.h"

namespace pipeplan::test {
namespace {

TEST(AnyPlacement, EverySchedulePassesTheNaiveCheckerAndRespectsTheBound) {
  std::mt19937 random(4);
  for (int i = 0; i < 150; ++i) {
    WorkloadOptions options{.workload = random_workload(random, i % 3 == 0), .microbatches = pick(random, 1, 7)};
    const bool gpipe = i % 4 == 0;
    if (!gpipe && i % 2 == 1) options.memory_limit = one_microbatch_memory(*options.workload) + pick(random, 0, 5);
    const Plan plan = generate(gpipe ? "gpipe" : "1f1b", options);
    ASSERT_EQ(plan.status, Status::ok) << plan.message;
    EXPECT_EQ(naive_fault(plan.schedule->timetable()), "");
    EXPECT_LE(plan.figures.lower_bound, plan.figures.makespan);
    for (const TimedBlock& block : plan.schedule->blocks()) {
      EXPECT_EQ(block.join == Join::backward, plan.schedule->workload().op(block.op).kind == OpKind::backward_input);
    }
  }
}

TEST(AnyPlacement, EqualStagesGiveTheTextbookFigures) {
  for (const std::uint32_t p : {1, 2, 5}) {
    for (const std::uint32_t m : {1, 3, 11}) {
      const WorkloadOptions options{.devices = p, .forward = 2, .backward = 5, .microbatches = m};
      const Figures one_by_one = generate("1f1b", options).figures;
      const Figures all_at_once = generate("gpipe", options).figures;
      EXPECT_EQ(one_by_one.makespan, 7 * (m + p - 1));
      EXPECT_EQ(all_at_once.makespan, 7 * (m + p - 1));
      for (std::uint32_t r = 0; r < p; ++r) {
        EXPECT_EQ(one_by_one.peak_memory[r], std::min(m, p - r));
        EXPECT_EQ(all_at_once.peak_memory[r], m);
      }
    }
  }
}

TEST(AnyPlacement, T5ReachesItsOptimumAndExtendsWithoutLoss) {
  for (const std::uint32_t p : {2, 4, 8, 12}) {
    const Schedule schedule =
        generated("1f1b", {.workload = t5_workload(p), .microbatches = 4 * p, .memory_limit = 3 * p / 2});
    ASSERT_EQ(repetend_period(schedule.timetable()), 8);
    EXPECT_LE(extend(schedule, 256).makespan(), 8 * 256 + 5 * p) << p;
  }
  EXPECT_EQ(generated("1f1b", {.workload = t5_workload(4), .microbatches = 256, .memory_limit = 6}).makespan(), 2060);
}

TEST(AnyPlacement, AMemoryLimitThrottlesOneFOneBAndStopsGpipe) {
  const WorkloadOptions options{.devices = 4, .microbatches = 8, .memory_limit = 2};
  EXPECT_EQ(generate("1f1b", options).figures.peak_memory, (std::vector<Decimal>{2, 2, 1, 1}));
  EXPECT_TRUE(generated("1f1b", options).repetend());
  // Six micro-batches per round trip of eight stages, which is all that the first device's memory allows.
  EXPECT_EQ(generated("1f1b", {.devices = 8, .microbatches = 24, .memory_limit = 6}).makespan(), 3 * (4 * 8 + 5));
  const Plan refused = generate("gpipe", options);
  EXPECT_EQ(refused.status, Status::nothing_fits);
  EXPECT_EQ(refused.message,
            "gpipe needs memory 8 on device 0, whose limit is 2; raise the limit, or let `pipeplan optimize` look for "
            "a schedule that fits");
}

}  // namespace
}  // namespace pipeplan::test
