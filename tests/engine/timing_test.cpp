#include <gtest/gtest.h>

#include <algorithm>

#include "helpers/naive_checker.h"
#include "helpers/workloads.h"
#include "pipeplan/error.h"
#include "pipeplan/generate.h"
#include "pipeplan/timing.h"

namespace pipeplan::test {
namespace {

constexpr OpId f0{0}, b0{1}, f1{2}, b1{3};

Workload two_stages() { return workload_for({.devices = 2, .microbatches = 2}, Placement::any, Backwards::full); }

/// A random order that can finish, with random bundles.
Order random_order(const Workload& workload, std::uint32_t microbatches, std::mt19937& random) {
  std::vector<Step> steps;
  std::vector<std::size_t> done(microbatches);
  while (steps.size() < microbatches * workload.op_count()) {
    const auto microbatch = static_cast<std::uint32_t>(random() % microbatches);
    if (done[microbatch] < workload.op_count()) steps.push_back({workload.by_depth()[done[microbatch]++], microbatch});
  }
  Order order{microbatches, std::vector<std::vector<Step>>(workload.device_count())};
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const bool may_join =
        i + 1 < steps.size() && workload.op(steps[i].op).devices == workload.op(steps[i + 1].op).devices;
    if (may_join && random() % 3 == 0) steps[i].join = Join::overlap;
    order.append(workload, steps[i]);
  }
  return order;
}

TEST(Timing, AnyOrderIsKeptAndNoBlockCouldStartSooner) {
  std::mt19937 random(2);
  for (int i = 0; i < 40; ++i) {
    const Workload workload(random_workload(random, i % 3 == 0));
    const Order order = random_order(workload, 2, random);
    const Timing timing = time_order(workload, order);
    ASSERT_EQ(naive_fault(timing.timetable), "");
    EXPECT_EQ(order_of(timing.timetable).devices, order.devices);
    Timetable sooner = timing.timetable;
    --sooner.blocks[random() % sooner.blocks.size()].start;
    EXPECT_NE(naive_fault(sooner), "");
  }
}

TEST(Timing, ABundleWaitsForAllOfItsInputsAndHoldsItsOutputs) {
  const Order order{2, {{{f0, 0}, {f0, 1, Join::overlap}, {b0, 0}, {b0, 1}}, {{f1, 0}, {b1, 0}, {f1, 1}, {b1, 1}}}};
  const std::vector<TimedBlock> blocks = time_order(two_stages(), order).timetable.blocks;
  EXPECT_EQ(blocks[3], (TimedBlock{4, f0, 1, Join::overlap}));
  EXPECT_EQ(blocks[5], (TimedBlock{7, f1, 1}));
}

TEST(Timing, AWaitingBundleGivesNoOutputToAnotherDevice) {
  // Both placements, since the devices are examined in a fixed order.
  for (const auto& [first, second] : {std::pair(DeviceId(0), DeviceId(1)), std::pair(DeviceId(1), DeviceId(0))}) {
    const std::vector<StageSpec> stages{{.devices = {first}, .forward = 1, .backward = 2},
                                        {.devices = {second}, .forward = 1, .backward = 2}};
    const Workload workload({.devices = std::vector<DeviceSpec>(2), .ops = expand_stages(stages)});
    Order order{2, std::vector<std::vector<Step>>(2)};
    order.devices[first] = {{f0, 0}, {f0, 1, Join::overlap}, {b0, 0}, {b0, 1}};
    order.devices[second] = {{f1, 0}, {f1, 1}, {b1, 0}, {b1, 1}};
    const Timing timing = time_order(workload, order);
    EXPECT_EQ(timing.timetable.blocks.size(), 2U);
    EXPECT_EQ(timing.deadlock.size(), 2U);
  }
}

TEST(Timing, ADeadlockGivesItsCycleAndThePartThatRuns) {
  const Order order{2, {{{f0, 0}, {b0, 0}, {f0, 1}, {b0, 1}}, {{f1, 0}, {f1, 1}, {b1, 0}, {b1, 1}}}};
  const Timing timing = time_order(two_stages(), order);
  EXPECT_EQ(timing.timetable.blocks.size(), 2U);
  ASSERT_EQ(timing.deadlock.size(), 2U);
  EXPECT_EQ(std::pair(timing.deadlock[0].block, timing.deadlock[0].needs), std::pair(Block{b0, 0}, Block{b1, 0}));
  EXPECT_EQ(std::pair(timing.deadlock[1].block, timing.deadlock[1].needs), std::pair(Block{f1, 1}, Block{f0, 1}));
  EXPECT_THROW(Schedule(two_stages(), order), InvalidSchedule);
}

TEST(Timing, ShuffledOrdersEitherFinishValidlyOrShowACycle) {
  std::mt19937 random(3);
  int deadlocks = 0;
  for (int i = 0; i < 200; ++i) {
    const Workload workload(random_workload(random));
    Order order = order_of(generated("1f1b", {.workload = workload.spec(), .microbatches = 3}).timetable());
    std::vector<Step>& steps = order.devices[workload.op(OpId(0)).devices[0]];
    std::swap(steps[random() % steps.size()], steps[random() % steps.size()]);
    const Timing timing = time_order(workload, order);
    EXPECT_EQ(naive_fault(timing.timetable), timing.deadlock.empty() ? "" : "missing-block");
    for (std::size_t w = 0; w < timing.deadlock.size(); ++w) {
      const Wait& next = timing.deadlock[(w + 1) % timing.deadlock.size()];
      const auto ahead = std::span(order.devices[next.device]).subspan(next.position);
      EXPECT_NE(std::ranges::find(ahead, timing.deadlock[w].needs, &Step::block), ahead.end());
    }
    deadlocks += timing.deadlock.empty() ? 0 : 1;
  }
  EXPECT_GT(deadlocks, 20);
  EXPECT_LT(deadlocks, 180);
}

TEST(Timing, MalformedOrdersAreRefused) {
  EXPECT_THROW(time_order(two_stages(), {2, {{{f0, 0}, {f0, 0}}, {}}}), Error);
  EXPECT_THROW(time_order(two_stages(), {2, {{{f1, 0}}, {}}}), Error);
  EXPECT_THROW(time_order(two_stages(), {2, {{{f0, 2}}, {}}}), Error);
  EXPECT_THROW(time_order(two_stages(), {2, {{{f0, 0, Join::overlap}}, {}}}), Error);
}

TEST(Figures, AreInTheUsersUnits) {
  const Plan plan =
      generate("1f1b", {.devices = 3, .forward = Decimal(1, 1), .backward = Decimal(2, 1), .microbatches = 10});
  EXPECT_EQ(to_json(plan.figures),
            R"({"devices": 3, "microbatches": 10, "blocks": 60, "makespan": 3.6, "bubble": 0.166667, )"
            R"("span_bubble": 0.166667, "peak_memory": [3, 2, 1], "lower_bound": 3.6, "optimal": true})");
}

}  // namespace
}  // namespace pipeplan::test
