#include <gtest/gtest.h>

#include <random>
#include <regex>

#include "helpers/csv.h"
#include "helpers/naive_checker.h"
#include "helpers/workloads.h"
#include "pipeplan/error.h"
#include "pipeplan/generate.h"
#include "pipeplan/optimize.h"

namespace pipeplan::test {
namespace {

/// Stages with split backwards on these devices, but for those that `frozen` has a bit for.
WorkloadSpec chain_with_frozen(const std::vector<int>& devices, unsigned frozen) {
  std::vector<StageSpec> stages;
  for (const int device : devices) {
    StageSpec stage{.devices = {DeviceId(device)}, .forward = 2};
    if ((frozen >> stages.size() & 1) == 0) stage.backward_input = stage.backward_weight = 1;
    stages.push_back(stage);
  }
  return {.devices = std::vector<DeviceSpec>(std::ranges::max(devices) + 1), .ops = expand_stages(stages)};
}

bool splits_stage(const std::string& csv, int stage) {
  return std::regex_search(csv, std::regex(formatted("\\b{}[IW]\\d", stage)));
}

TEST(FrozenStages, GetBCellsThatTakeNoTimeAndTheNextStageFullBackwards) {
  const WorkloadOptions run{.workload = chain_with_frozen({0, 1, 2}, 0b1), .microbatches = 2};
  const Schedule schedule = generated("zb-h1", run);
  const std::string csv = to_text(schedule, Format::torch_csv);
  EXPECT_EQ(csv, "0F0,0F1,0B0,0B1\n1F0,1F1,1B0,1B1\n2F0,2I0,2F1,2I1,2W0,2W1\n");
  EXPECT_EQ(check_csv(csv, {.run = run}).schedule->makespan(), 12);
  EXPECT_EQ(schedule.makespan(), 12);
}

TEST(FrozenStages, EveryKindExportsAFileThatPassesAndKeepsItsTimes) {
  std::mt19937 random(11);
  int exported = 0;
  for (const Kind& kind : kinds()) {
    if (kind.placement == Placement::two_way || kind.backwards == Backwards::none) continue;
    for (int trial = 0; trial < 12; ++trial) {
      const Workload plain = workload_for({.devices = pick(random, 2, 4), .microbatches = 1}, kind.placement,
                                          Backwards::none, kind.default_chunks);
      std::vector<int> devices;
      for (const Op& op : plain.ops()) devices.push_back(static_cast<int>(op.devices[0]));
      const int leading = pick(random, 0, static_cast<int>(devices.size()) - 1);
      const unsigned later = trial % 2 == 0 ? 0 : pick(random, 0, 255) << (leading + 1);
      const WorkloadOptions run{.workload = chain_with_frozen(devices, ((1U << leading) - 1) | later),
                                .microbatches = pick(random, 1, 9)};
      const Schedule schedule = generated(kind.name, run);
      ASSERT_EQ(naive_fault(schedule.timetable()), "");
      for (const Format form : {Format::torch_csv, Format::torch_comms_csv}) {
        const std::string csv = to_text(schedule, form);
        ASSERT_EQ(csv_faults(csv, {.run = run, .target = Target::pytorch}), "") << kind.name << '\n' << csv;
        ASSERT_EQ(csv_faults(csv), "") << csv;
        ASSERT_EQ(check_csv(csv, {.run = run}).schedule->makespan(), schedule.makespan()) << csv;
        ASSERT_TRUE(leading == 0 || !splits_stage(csv, leading)) << csv;
        ++exported;
      }
    }
  }
  EXPECT_EQ(exported, 11 * 12 * 2);
}

TEST(FrozenStages, TheSearchKeepsTheNextStagesBackwardsFullEvenFromAFileThatSplitsThem) {
  const WorkloadOptions run{.workload = chain_with_frozen({0, 1, 2}, 0b1), .microbatches = 5, .memory_limit = 3};
  const std::string unaware = to_text(generated("zb-h1", {.devices = 3, .microbatches = 5}), Format::torch_csv);
  for (const std::optional<Source>& from : {std::optional<Source>(), std::optional(Source("a.csv", unaware))}) {
    const Plan plan = optimize({.run = run, .effort = 1, .from = from});
    const std::string csv = to_text(plan.schedule.value(), Format::torch_csv);
    EXPECT_FALSE(splits_stage(csv, 1)) << csv;
    EXPECT_TRUE(splits_stage(csv, 2)) << csv;
    EXPECT_EQ(plan.figures.makespan, 24);
  }
}

TEST(FrozenStages, ASplitBackwardAfterThemIsAFaultAndIsNotExported) {
  const std::string csv = "0F0,0I0,0W0\n1F0,1I0,1W0\n2F0,2I0,2W0\n";
  const WorkloadOptions run{.workload = chain_with_frozen({0, 1, 2}, 0b1)};
  EXPECT_EQ(csv_faults(csv, {.run = run, .target = Target::pytorch}), "split-backward@2:5");
  EXPECT_FALSE(check_csv(csv, {.run = run, .target = Target::pytorch}).report.valid());
  EXPECT_EQ(csv_faults(csv, {.run = {.workload = chain_with_frozen({0, 1, 2}, 0b10)}}), "");

  const Verdict warned = check_csv(csv, {.run = run});
  EXPECT_EQ(warned.report.count(Severity::warning), 1U);
  EXPECT_THROW(to_text(warned.schedule.value(), Format::torch_csv), Error);
  const Source json("a.json", to_text(warned.schedule.value()));
  EXPECT_EQ(check(read_document(json), {.target = Target::pytorch}).report.findings.at(0).rule, Rule::split_backward);
}

TEST(FrozenStages, PytorchStillWaitsAtTheirBCells) {
  const Verdict verdict =
      check_csv("0F0,0B0,0F1,0B1\n1F0,1F1,1B0,1B1\n", {.run = {.workload = chain_with_frozen({0, 1}, 0b1)}});
  EXPECT_EQ(verdict.report.findings.at(0).rule, Rule::deadlock);
  EXPECT_EQ(verdict.timetable->blocks.size(), 2U);
}

TEST(FrozenStages, OneAmidTrainingGetsANoteOrIfItWouldHangARefusal) {
  const WorkloadOptions run{.workload = chain_with_frozen({0, 1, 2}, 0b10), .microbatches = 2};
  EXPECT_TRUE(export_notes(generated("1f1b", run), Format::torch_csv).at(0).starts_with("stage 1 is frozen, but"));

  // Nothing in the workload ties stage 0's backward to stage 2's.
  const Workload workload(*run.workload);
  Order order = order_of(generated("gpipe", run).timetable());
  std::rotate(order.devices[0].begin() + 1, order.devices[0].begin() + 2, order.devices[0].begin() + 4);
  const Source json("a.json", to_text(Schedule(workload, order)));
  EXPECT_EQ(check(read_document(json), {.target = Target::pytorch}).report.findings.at(0).rule, Rule::deadlock);
}

}  // namespace
}  // namespace pipeplan::test
