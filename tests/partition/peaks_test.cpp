// Working memory, gradients, buffers, recomputation and empty stages in the search.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>
#include <tuple>

#include "helpers/splits.h"
#include "helpers/workloads.h"
#include "partition/split_search.h"

namespace pipeplan::test {
namespace {

Layer random_estimate(std::mt19937& random) {
  Layer layer{.forward = pick(random, 1, 9),
              .gradient = pick(random, 1, 9),
              .weight = pick(random, 1, 9),
              .memory = pick(random, 3, 8),
              .static_memory = pick(random, 0, 9),
              .working_memory = pick(random, 0, 6),
              .gradient_memory = pick(random, 0, 5),
              .output_memory = Decimal(pick(random, 1, 4), 1)};
  layer.weight_memory = layer.memory;
  layer.recomputed = {layer.forward, pick(random, 0, 2), layer.memory + layer.working_memory};
  return layer;
}

/// An embedding, blocks and a head, under a limit that some of the splits keep.
LayerModel random_estimates(std::mt19937& random, const Layout& layout, int layers, bool alike) {
  LayerModel model{.settings = {.comm_delay = pick(random, 0, 2), .microbatches = pick(random, 2, 6)},
                   .buffers = static_cast<MessageBuffers>(pick(random, 0, 2))};
  const Layer block = random_estimate(random);
  for (int index = 0; index < layers; ++index) {
    const bool is_block = index > 0 && index + 1 < layers;
    model.layers.push_back(alike && is_block ? block : random_estimate(random));
    if (!is_block) model.layers.back().recomputed.reset();
    model.layers.back().uses_tied_weights = !is_block;
  }
  model.tied_memory = pick(random, 0, 3);
  for (std::uint32_t device = 0; device < layout.devices; ++device) {
    model.settings.devices.push_back(
        {.memory_limit = 10 + pick(random, 11, 24) * layers / static_cast<int>(layout.devices)});
    model.speeds.emplace_back(pick(random, 1, 2));
  }
  return model;
}

SplitScore best_verdict(const LayerModel& model, const Layout& layout) {
  std::vector<SplitScore> verdicts;
  for_each_split(model, layout, [&](const Cuts& cuts) { verdicts.push_back(real_verdict(model, layout, cuts)); });
  return std::ranges::min(verdicts);
}

/// Of every split with every set of blocks recomputed.
SplitScore best_of_all_sets(const LayerModel& model, const Layout& layout) {
  std::vector<SplitScore> verdicts;
  const std::size_t blocks = model.layers.size() - 2;
  for (std::uint32_t set = 0; set < 1U << blocks; ++set) {
    LayerModel fixed = model;
    fixed.recompute = Recompute::all;
    for (std::size_t block = 0; block < blocks; ++block) {
      if ((set >> block & 1) == 0) fixed.layers[block + 1].recomputed.reset();
    }
    verdicts.push_back(best_verdict(fixed, layout));
  }
  return std::ranges::min(verdicts);
}

/// What the search finds, by the timing engine, which its own figures must agree with.
std::pair<BestSplit, SplitScore> searched(const LayerModel& model, const Layout& layout, Work effort = 20'000'000) {
  WorkMeter meter;
  const BestSplit best = search_layout(model, layout, meter, Wanted::shortest, effort);
  const SplitScore verdict = real_verdict(model, layout, best.cuts, best.recomputed);
  EXPECT_EQ(best.fits(), verdict.first == 0);
  EXPECT_EQ(best.fits() ? best.makespan : 0, millionths(verdict.second));
  return {best, verdict};
}

Layout small_layout(int round) {
  constexpr std::array<std::tuple<const char*, std::uint32_t, std::uint32_t>, 6> shapes = {
      {{"1f1b", 3, 1}, {"interleaved", 2, 2}, {"zb-h1", 3, 1}, {"gpipe", 2, 1}, {"dualpipe-v", 2, 2}, {"zb-h2", 2, 1}}};
  const auto [kind, devices, chunks] = shapes.at(round % shapes.size());
  return {&find_kind(kind), devices, chunks};
}

TEST(PartitionPeaks, FixedPoliciesMatchBruteForce) {
  std::mt19937 random(1);
  std::array<int, 2> outcomes = {};
  for (int round = 0; round < 180; ++round) {
    SCOPED_TRACE(round);
    const Layout layout = small_layout(round);
    LayerModel model = random_estimates(random, layout, pick(random, 5, 7), round % 5 == 0);
    model.recompute = std::array{Recompute::none, Recompute::all, Recompute::first_blocks}.at(pick(random, 0, 2));
    model.recomputed_blocks = pick(random, 1, 2);
    model.allows_empty_stages = pick(random, 0, 1) == 1;
    model.layers[1].keep_with_next = pick(random, 0, 3) == 0;
    if (pick(random, 0, 3) == 0) model.layers.end()[-2].role = LayerRole::mtp;
    if (pick(random, 0, 3) == 0) model.layers[0].gradient = model.layers[0].weight = 0;
    const auto [best, verdict] = searched(model, layout);
    EXPECT_EQ(verdict, best_verdict(model, layout));
    EXPECT_TRUE(best.proven);
    ++outcomes.at(best.fits() ? 1 : 0);
  }
  EXPECT_GT(std::ranges::min(outcomes), 20);
}

TEST(PartitionPeaks, RecomputingAsNeededMatchesBruteForceWhereItSaysSo) {
  std::mt19937 random(2);
  int recomputing = 0;
  for (int round = 0; round < 90; ++round) {
    SCOPED_TRACE(round);
    const Layout layout = small_layout(round);
    const bool alike = round % 5 != 0;
    LayerModel model = random_estimates(random, layout, pick(random, 5, 6), alike);
    model.recompute = Recompute::automatic;
    const auto [best, verdict] = searched(model, layout);
    EXPECT_TRUE(best.proven || !alike);
    EXPECT_TRUE(!best.proven || verdict == best_of_all_sets(model, layout));
    for (std::uint32_t stage = 0; best.fits() && stage < layout.stages(); ++stage) {
      if (best.recomputed[stage] == 0) continue;
      ++recomputing;
      RecomputeCounts fewer = best.recomputed;
      --fewer[stage];
      EXPECT_GT(real_verdict(model, layout, best.cuts, fewer).first, 0) << "stage " << stage << " recomputes too much";
    }
  }
  EXPECT_GT(recomputing, 15);
}

TEST(PartitionPeaks, OneNumberOfBlocksForAllStagesMatchesBruteForce) {
  std::mt19937 random(3);
  int recomputing = 0;
  for (int round = 0; round < 36; ++round) {
    SCOPED_TRACE(round);
    const Layout layout = small_layout(round % 2);
    LayerModel model = random_estimates(random, layout, 7, true);
    model.allows_empty_stages = true;
    model.recompute = Recompute::first_blocks;
    std::vector<SplitScore> verdicts;
    for (; model.recomputed_blocks <= 5; ++model.recomputed_blocks) verdicts.push_back(best_verdict(model, layout));
    model.recompute = Recompute::fewest_first_blocks;
    const auto [best, verdict] = searched(model, layout);
    EXPECT_EQ(verdict, std::ranges::min(verdicts));
    EXPECT_TRUE(best.proven);
    if (best.fits() && std::ranges::max(best.recomputed) > 0) ++recomputing;
  }
  EXPECT_GT(recomputing, 4);
}

TEST(PartitionPeaks, LargeSearchesAndThoseWithOwnOrdersAgreeWithTheTimingEngine) {
  std::mt19937 random(4);
  int fitting = 0;
  for (int round = 0; round < 12; ++round) {
    SCOPED_TRACE(round);
    const Layout layout{&find_kind(std::array{"interleaved", "zb-v", "1f1b"}.at(round % 3)), 4, 2};
    LayerModel model = random_estimates(random, layout, 40, round % 2 == 0);
    model.recompute = Recompute::automatic;
    model.allows_empty_stages = round % 4 == 0;
    if (searched(model, layout, 2'000'000).first.fits()) ++fitting;
  }
  EXPECT_GT(fitting, 6);
}

/// Four layers on four devices. Each holds 10 a micro-batch, works in 3, leaves 7 for W and sends 1.
LayerModel plain_estimates() {
  const Layer layer{.forward = 1,
                    .gradient = 1,
                    .weight = 1,
                    .memory = 10,
                    .weight_memory = 10,
                    .working_memory = 3,
                    .gradient_memory = 7,
                    .output_memory = 1};
  return {.settings = {.devices = std::vector<DeviceSpec>(4), .microbatches = 8},
          .speeds = std::vector<Decimal>(4, 1),
          .layers = std::vector<Layer>(4, layer)};
}

using Decimals = std::vector<Decimal>;

StagedModel make_stages(const LayerModel& model, const char* kind) {
  return stage_model(model, {&find_kind(kind), 4, 1}, {0, 1, 2, 3, 4});
}

Decimals get_static_buffers(const LayerModel& model, const char* kind) {
  Decimals amounts;
  for (const Reserve& reserve : make_stages(model, kind).reserves) amounts.push_back(reserve.buffers);
  return amounts;
}

Decimals get_forward_memories(const LayerModel& model, const char* kind) {
  Decimals amounts;
  for (const StageSpec& stage : make_stages(model, kind).stages) amounts.push_back(stage.memory);
  return amounts;
}

TEST(PartitionPeaks, EachRuntimeHoldsItsOwnBuffers) {
  LayerModel model = plain_estimates();
  EXPECT_EQ(get_static_buffers(model, "1f1b"), Decimals(4));
  EXPECT_EQ(get_forward_memories(model, "1f1b"), Decimals(4, 10));
  model.buffers = MessageBuffers::deepspeed;
  EXPECT_EQ(get_static_buffers(model, "1f1b"), (Decimals{1, 2, 2, 1}));
  EXPECT_EQ(get_forward_memories(model, "1f1b"), (Decimals{11, 12, 12, 11}));
  model.buffers = MessageBuffers::pytorch;
  EXPECT_EQ(get_forward_memories(model, "1f1b"), (Decimals{11, 12, 12, 12}));
  EXPECT_EQ(get_static_buffers(model, "inference"), (Decimals{24, 32, 32, 32}));
  for (const std::uint32_t microbatches : {1, 256}) {
    model.settings.microbatches = microbatches;
    EXPECT_EQ(get_static_buffers(model, "1f1b"), Decimals(4, 16));
  }
  model.layers[0].gradient = model.layers[0].weight = 0;
  EXPECT_EQ(get_static_buffers(model, "1f1b"), (Decimals{16 + 256, 16 + 256, 16, 16}));
}

TEST(PartitionPeaks, GradientsCountInTheOpsOfASplitBackward) {
  LayerModel model = plain_estimates();
  const auto get_memory_changes = [&](const char* kind) {
    Decimals changes;
    for (const OpSpec& op : make_stages(model, kind).workload().ops) {
      if (op.stage == 1) changes.push_back(op.memory);
    }
    return changes;
  };
  EXPECT_EQ(get_memory_changes("1f1b"), (Decimals{10, -10}));
  EXPECT_EQ(get_memory_changes("zb-h1"), (Decimals{10, 7, -17}));
  model.buffers = MessageBuffers::pytorch;
  EXPECT_EQ(get_memory_changes("zb-h1"), (Decimals{12, 9, -21}));
}

TEST(PartitionPeaks, StagesThatNeedTrainableLayersMatchBruteForce) {
  std::mt19937 random(5);
  for (int round = 0; round < 60; ++round) {
    SCOPED_TRACE(round);
    const Layout layout{&find_kind("1f1b"), 3, 1};
    LayerModel model = random_estimates(random, layout, pick(random, 5, 9), round % 2 == 0);
    model.needs_trainable_stages = true;
    for (Layer& layer : model.layers) layer.is_trainable = pick(random, 0, 1) == 1;
    while (count_trainable_pieces(model) < 3)
      model.layers[pick(random, 0, static_cast<int>(model.layers.size()) - 1)].is_trainable = true;
    const auto [best, verdict] = searched(model, layout);
    EXPECT_EQ(verdict, best_verdict(model, layout));
    EXPECT_TRUE(best.proven);
  }
}

TEST(PartitionPeaks, AnnealingKeepsATrainableLayerInEveryStage) {
  std::mt19937 random(6);
  for (int round = 0; round < 4; ++round) {
    const Layout layout{&find_kind("1f1b"), 16, 1};
    LayerModel model = random_estimates(random, layout, 100, false);
    model.needs_trainable_stages = true;
    for (Layer& layer : model.layers) layer.is_trainable = pick(random, 0, 3) == 0;
    ASSERT_GE(count_trainable_pieces(model), 16);
    const Cuts cuts = searched(model, layout, 500'000).first.cuts;
    for (std::uint32_t stage = 0; stage < 16; ++stage) {
      EXPECT_TRUE(std::ranges::any_of(model.layers.begin() + cuts[stage], model.layers.begin() + cuts[stage + 1],
                                      &Layer::is_trainable))
          << "round " << round << ", stage " << stage;
    }
  }
}

}  // namespace
}  // namespace pipeplan::test
