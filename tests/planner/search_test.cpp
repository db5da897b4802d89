#include <gtest/gtest.h>

#include "partition/evaluator.h"
#include "planner/layouts.h"
#include "planner/outlook.h"
#include "planner/run_search.h"
#include "planner/shapes.h"
#include "support/random.h"
#include "support/text.h"

namespace pipeplan {
namespace {

RunRequest random_run_request(Random& random) {
  const auto pick = [&](std::initializer_list<std::uint32_t> values) {
    return values.begin()[random.below(values.size())];
  };
  const std::string config = formatted(
      R"({{"model_type": "{}", "num_hidden_layers": {}, "hidden_size": 4096, "intermediate_size": 8192, "vocab_size": {},
           "num_local_experts": 2, "num_experts_per_tok": 1}})",
      random.below(3) == 0 ? "mixtral" : "llama", 4 + random.below(5), pick({8000, 64000}));
  return {ModelLayers(Source("config", config)),
          {.hardware = "h100-80gb",
           .gpus = pick({2, 3, 4}),
           .global_batch = pick({3, 6, 12}),
           .seq_len = 8192,
           .framework = random.below(4) == 0 ? "torchtitan" : "megatron",
           .cp = 1,
           .memory_limit = Decimal(pick({14, 18, 24, 40})) * (1 << 30)}};
}

/// Every setting, with nothing pruned.
double exhaustive_step(const RunRequest& request) {
  double best = unbounded;
  Cancellation cancellation;
  for (RunSettings settings : shapes_of(request)) {
    const std::uint32_t most = most_chunks(request, settings);
    for (; settings.chunks <= most; ++settings.chunks) {
      for (const std::uint32_t blocks : {0, 1, 2, 3, 99}) {
        settings.recompute = blocks == 0    ? RecomputeMethod::none
                             : blocks == 99 ? RecomputeMethod::full
                                            : RecomputeMethod::first_blocks;
        settings.recomputed_blocks = blocks % 99;
        if (!obstacle_to(request, settings).empty()) continue;
        const SettledRun run(request, settings);
        Work spent = 0;
        const Trial trial = run.trial(run.split(1'000'000, spent, cancellation).value());
        if (trial.fits) best = std::min(best, trial.step());
      }
    }
  }
  return best;
}

TEST(RunSearch, PruningLosesNoPlan) {
  Random random(5);
  Cancellation cancellation;
  int fitting = 0;
  for (int round = 0; round < 10; ++round) {
    const RunRequest request = random_run_request(random);
    const std::vector<Trial> found = search_runs(request, shapes_of(request), {}, cancellation).trials;
    const double best = exhaustive_step(request);
    ASSERT_EQ(found.empty(), best == unbounded) << round;
    if (found.empty()) continue;
    ++fitting;
    EXPECT_LE(found.front().step(), best * 1.005) << round;
  }
  EXPECT_GE(fitting, 5);
}

TEST(RunSearch, WithoutChunksNoSplitBeatsItsOutlook) {
  Random random(6);
  Cancellation cancellation;
  for (int round = 0; round < 10; ++round) {
    const RunRequest request = random_run_request(random);
    for (const RunSettings& shape : shapes_of(request)) {
      const SettledRun run(request, shape);
      Work spent = 0;
      const Trial trial = run.trial(run.split(1'000'000, spent, cancellation).value());
      const Outlook outlook(request, shape);
      EXPECT_LE(outlook.least_peak(shape), trial.peak.to_double() + 1000) << round;
      EXPECT_LE(outlook.least_step_with(1), trial.step()) << round;
      EXPECT_TRUE(!trial.fits || outlook.least_step(shape) <= trial.step()) << round;
    }
  }
}

TEST(RunSearch, EverySearchEndsAtCancellation) {
  const ModelLayers model(Source("config", R"({"model_type": "llama", "num_hidden_layers": 4})"));
  RunPlanOptions options{
      .hardware = "h100", .gpus = 1, .global_batch = 8, .seq_len = 2048, .memory_limit = Decimal(4) * (1 << 30)};
  int poll_count = 0;
  int last_poll = std::numeric_limits<int>::max();
  options.cancelled = [&] { return ++poll_count >= last_poll; };
  EXPECT_TRUE(plan_run(model, options).message.contains("; the fewest GPUs on which a plan fits are "));

  // The advice polls for each GPU count that it tries. A cancelled try must not pass for one in which nothing fits.
  for (const int cancelling_poll : {1, 2, 3, 4, 5}) {
    poll_count = 0;
    last_poll = cancelling_poll;
    const RunPlans result = plan_run(model, options);
    EXPECT_EQ(result.status, Status::nothing_fits);
    EXPECT_TRUE(result.message.ends_with("; the search for a remedy was interrupted")) << result.message;
    EXPECT_EQ(poll_count, cancelling_poll);
  }
}

TEST(RunSearch, ACancelledSearchKeepsAPlanAndSaysSo) {
  const RunPlans result = plan_run(
      ModelLayers(Source("config", R"({"model_type": "llama", "num_hidden_layers": 4})")),
      {.hardware = "h100", .gpus = 4, .global_batch = 8, .seq_len = 2048, .framework = "torchtitan", .cancelled = [] {
         return true;
       }});
  EXPECT_TRUE(result.plans.at(0).fits);
  EXPECT_TRUE(std::ranges::contains(result.notes, "the search ended early; these are the best plans so far"));
}

TEST(RunLayouts, CutsAndLettersAgree) {
  const RunRequest request(ModelLayers(Source("config", R"({"model_type": "llama", "num_hidden_layers": 5})")),
                           {.hardware = "b200", .gpus = 1, .global_batch = 1, .seq_len = 8, .mtp_layers = 1});
  EXPECT_EQ(even_layout(*request.model, 3), "Ett|tt|tmL");
  EXPECT_EQ(cuts_of("E||ttttt|m|L", *request.model), (Cuts{0, 1, 1, 6, 7, 8}));
  for (const char* layout : {"EtttttmL", "E||ttttt|m|L", "Et|tt|ttm|L"})
    EXPECT_EQ(layout_of(cuts_of(layout, *request.model), *request.model), layout);
}

}  // namespace
}  // namespace pipeplan
