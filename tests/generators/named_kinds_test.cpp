#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "helpers/naive_checker.h"
#include "helpers/workloads.h"
#include "model/placement.h"
#include "pipeplan/error.h"
#include "pipeplan/generate.h"

namespace pipeplan::test {
namespace {

/// The makespan and the highest peak at F = I = W = 1.
std::pair<int, int> unit_figures(std::string_view kind, int devices, int microbatches) {
  const Figures figures = generate(kind, {.devices = devices, .microbatches = microbatches}).figures;
  return {figures.makespan.digits(), std::ranges::max(figures.peak_memory).digits()};
}

TEST(NamedKinds, MeetTheirPublishedFigures) {
  for (int p = 3; p <= 10; ++p) {
    const int m = 3 * p + p % 3;
    SCOPED_TRACE(p);
    EXPECT_EQ(unit_figures("inference", p, m), std::pair(m + p - 1, 0));
    EXPECT_EQ(unit_figures("looped-bfs", p, m), std::pair(3 * (2 * m + p - 1), 2 * m));
    EXPECT_EQ(unit_figures("zb-h1", p, m), std::pair(3 * m + p - 1, p));
    EXPECT_EQ(unit_figures("zb-h2", p, m), std::pair(3 * m + p - 1, 2 * p - 1));
    EXPECT_EQ(unit_figures("interleaved-zb", p, 3 * p), std::pair(6 * 3 * p + p - 1, 2 * p));
    EXPECT_EQ(unit_figures("zb-v", p, m), std::pair(6 * m + p - 1, 2 * p));
    EXPECT_EQ(unit_figures("v-half", p, m), std::pair(6 * m + 3 * p - (p % 2 == 1 ? 4 : 7), (p + 2) / 2 * 2));
    EXPECT_EQ(unit_figures("v-min", p, m), std::pair(6 * m + 4 * p - (p % 3 == 1 ? 5 : 7), (p + 4) / 3 * 2));
    EXPECT_EQ(unit_figures("dualpipe-v", p, m), std::pair(6 * m + 2 * p - 2, 2 * p + 1));
    if (p % 2 == 1) continue;
    EXPECT_EQ(unit_figures("chimera", p, m), std::pair(6 * m + 2 * p - 4, p + 1));
    EXPECT_EQ(unit_figures("dualpipe", p, m), std::pair(6 * m + p - 2, p + 1));
  }
}

TEST(NamedKinds, ZbVHasNoGapWithinADeviceAndCopesWithFewMicrobatches) {
  EXPECT_EQ(generate("zb-v", {.devices = 8, .microbatches = 16}).figures.span_bubble, Decimal(0));
  EXPECT_EQ(unit_figures("zb-v", 8, 1).first, 4 * 8 + 1) << "the critical path";
  EXPECT_EQ(unit_figures("zb-v", 8, 8).first, 6 * 8 + 7);
}

// Qi et al., "Zero Bubble Pipeline Parallelism" (arXiv 2401.10241), Table 5: the 1.5B model, 24 micro-batches.
TEST(NamedKinds, ReproduceTheZeroBubblePapersRates) {
  const WorkloadOptions profiled{.devices = 8,
                                 .forward = Decimal::parse("18.522"),
                                 .backward_input = Decimal::parse("18.086"),
                                 .backward_weight = Decimal::parse("9.337"),
                                 .microbatches = 24,
                                 .comm_delay = Decimal::parse("0.601")};
  EXPECT_NEAR(generate("1f1b", profiled).figures.span_bubble.to_double(), 0.2431, 1e-4);
  EXPECT_NEAR(generate("zb-h1", profiled).figures.span_bubble.to_double(), 0.1585, 1e-4);
  EXPECT_NEAR(generate("zb-h2", profiled).figures.span_bubble.to_double(), 0.1083, 1e-4);
}

WorkloadSpec uneven_chain(std::mt19937& random, Placement placement, std::uint32_t devices) {
  const auto chunks = placement == Placement::any || placement == Placement::looped ? pick(random, 1, 3)
                      : placement == Placement::one_per_device                      ? 1
                                                                                    : 2;
  std::vector<StageSpec> stages;
  for (const DeviceId device : stage_devices(placement, devices, chunks)) {
    StageSpec stage{.devices = {device},
                    .forward = pick(random, 1, 4),
                    .backward_input = pick(random, 1, 4),
                    .backward_weight = pick(random, 1, 4)};
    if (placement == Placement::two_way && stages.size() == devices) stage.inputs.emplace();
    stages.push_back(stage);
  }
  return {.devices = std::vector<DeviceSpec>(devices), .ops = expand_stages(stages), .comm_delay = pick(random, 0, 3)};
}

TEST(NamedKinds, AreValidForAnyCountWithUnevenCosts) {
  std::mt19937 random(3);
  for (const Kind& kind : kinds()) {
    for (std::uint32_t p = 1; p <= 6; ++p) {
      if (kind.placement == Placement::two_way && p % 2 == 1) continue;
      for (const std::uint32_t m : {1U, 2U, p + 1, 2 * p + 1, 3 * p - 1}) {
        const Schedule schedule =
            generated(kind.name, {.workload = uneven_chain(random, kind.placement, p), .microbatches = m});
        EXPECT_EQ(naive_fault(schedule.timetable()), "") << kind.name << " on " << p << " devices with " << m;
      }
    }
  }
}

TEST(NamedKinds, InferenceRunsOnlyTheForwardsOfAnyWorkload) {
  const Schedule schedule = generated("inference", {.workload = t5_workload(4), .microbatches = 5});
  EXPECT_EQ(naive_fault(schedule.timetable()), "");
  for (const Op& op : schedule.workload().ops()) EXPECT_EQ(op.kind, OpKind::forward);
}

std::string kind_refusal(std::string_view kind, const WorkloadOptions& options) {
  try {
    generate(kind, options);
  } catch (const Error& error) {
    return error.what();
  }
  return "no refusal";
}

TEST(NamedKinds, SayWhatTheyNeed) {
  const WorkloadOptions one_stage{
      .workload = workload_from(R"({"devices": 1, "stages": [{"devices": [0], "forward": 1, "backward": 2}]})"),
      .microbatches = 2};
  EXPECT_EQ(kind_refusal("zb-v", one_stage),
            "zb-v needs a chain in a V of two chunks per device, stages r and 2p - 1 - r on device r, but the workload "
            "has 1 stage on 1 device; 1f1b, gpipe and `optimize` take any placement");
  EXPECT_EQ(kind_refusal("zb-h1", one_stage),
            "zb-h1 needs split backwards, but the stage of '0.F' has a full one; give it 'backward_input' and "
            "'backward_weight'");
  const WorkloadSpec partitioned =
      workload_from(R"({"devices": 1, "stages": [{"devices": [0], "forward": 1, "backward": 2, "layers": ["a"]}]})");
  EXPECT_TRUE(kind_refusal("zb-h1", {.workload = partitioned, .microbatches = 2})
                  .ends_with("'backward_weight', or partition the model with --kind zb-h1"));
  EXPECT_NE(kind_refusal("chimera", {.devices = 3, .microbatches = 4}).find("an even number of devices"),
            std::string::npos);
}

}  // namespace
}  // namespace pipeplan::test
