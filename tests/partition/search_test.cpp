#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <set>

#include "helpers/splits.h"
#include "helpers/workloads.h"
#include "partition/request.h"
#include "partition/split_search.h"
#include "pipeplan/generate.h"
#include "support/text.h"

namespace pipeplan::test {
namespace {

struct RandomModel {
  int devices = 2;
  int layers = 6;
  bool split = true;
  int least_limit = 0;  ///< 0 for none; otherwise limits are drawn from here to twice this.
  int frozen = 0;       ///< Layers at the start.
  int kept = 0;         ///< Layers, at most, that stay with the next.
};

Source random_layers_file(std::mt19937& random, const RandomModel& shape) {
  std::vector<std::string> devices;
  for (int device = 0; device < shape.devices; ++device) {
    std::string entry = formatted(R"({{"speed": {}, "static_memory": {})", Decimal(pick(random, 1, 6)) / 2, device);
    if (shape.least_limit > 0)
      append(entry, ", \"memory_limit\": {}", pick(random, shape.least_limit, 2 * shape.least_limit));
    devices.push_back(entry + '}');
  }
  std::vector<std::string> layers;
  std::set<int> kept;
  for (int count = 0; count < shape.kept; ++count) kept.insert(pick(random, 0, shape.layers - 1));
  for (int layer = 0; layer < shape.layers; ++layer) {
    const int memory = pick(random, 0, 3);
    std::string entry = formatted("{{\"forward\": {}", Decimal(pick(random, 1, 90), 1));
    if (kept.contains(layer)) entry += ", \"keep_with_next\": true";
    append(entry, R"(, "memory": {}, "static_memory": {})", memory, Decimal(pick(random, 0, 90), 1));
    if (layer < shape.frozen) {
      layers.push_back(entry + '}');
      continue;
    }
    append(entry, "{}{}", shape.split ? R"(, "backward_input": )" : R"(, "backward": )", pick(random, 0, 12));
    if (shape.split) append(entry, ", \"backward_weight\": {}", pick(random, 0, 9));
    if (shape.split) append(entry, ", \"weight_memory\": {}", pick(random, 0, memory));
    layers.push_back(entry + '}');
  }
  std::string text = formatted("{{\"microbatches\": {}", pick(random, 1, 7));
  append(text, ", \"comm_delay\": {}", Decimal(pick(random, 0, 2)) / 2);
  if (shape.devices > 2) text += R"(, "links": [{"between": [1, 2], "delay": 4}])";
  return {"layers.json", formatted(R"({}, "devices": [{}], "layers": [{}]}})", text, join(devices), join(layers))};
}

TEST(PartitionSearch, MatchesBruteForceForEveryKind) {
  std::mt19937 random(1);
  int fitting = 0;
  int short_of_memory = 0;
  for (const Kind& kind : kinds()) {
    for (int round = 0; round < 24 && kind.placement != Placement::two_way; ++round) {
      const bool free_chunks = kind.placement == Placement::any || kind.placement == Placement::looped;
      const int chunks = free_chunks ? 1 + round % 3 : static_cast<int>(kind.default_chunks);
      const int devices = pick(random, 1, 5 - chunks);
      const int spare = pick(random, 0, 3);
      const int layers = devices * chunks + spare;
      const int frozen = round < 8 ? 0 : pick(random, 0, layers - 1);
      const int kept = round < 16 ? 0 : pick(random, 0, spare);
      const bool split = kind.backwards == Backwards::split || round % 4 < 2;
      const Source source =
          random_layers_file(random, {devices, layers, split, round == 0 ? 0 : 8 * layers / devices, frozen, kept});
      SCOPED_TRACE(formatted("{}, {} chunks: {}", kind.name, chunks, source.text()));
      const PartitionOptions options{.kind = std::string(kind.name), .chunks = chunks};
      const PartitionRequest request(ModelLayers(source), options);
      const LayerModel model = request.model(1);
      const Layout& layout = request.layouts().front();
      std::vector<SplitScore> verdicts;
      for_each_split(model, layout, [&](const Cuts& cuts) { verdicts.push_back(real_verdict(model, layout, cuts)); });
      const auto [shortfall, makespan] = std::ranges::min(verdicts);

      const Partition result = partition(source, options);
      if (shortfall > 0) {
        ++short_of_memory;
        ASSERT_EQ(result.status, Status::nothing_fits);
        EXPECT_NE(result.message.find(formatted("short by {}:", shortfall)), std::string::npos) << result.message;
        continue;
      }
      ++fitting;
      ASSERT_EQ(result.status, Status::ok) << result.message;
      EXPECT_EQ(result.makespan, makespan);
      EXPECT_TRUE(result.optimal);
      const Figures figures = generate(kind.name, {.workload = result.workload}).figures;
      EXPECT_EQ(figures.makespan, makespan);
      EXPECT_EQ(figures.peak_memory, result.peak_memory);
    }
  }
  EXPECT_GT(fitting, 80);
  EXPECT_GT(short_of_memory, 5);
}

TEST(PartitionSearch, InferenceWithChunksIsTimedWithEachSplitsOwnOrder) {
  const Source source("layers.json", R"({"devices": 2, "microbatches": 2, "layers": [
      {"forward": 1, "repeat": 2}, {"forward": 2, "repeat": 2}, {"forward": 4}]})");
  const Partition result = partition(source, {.kind = "inference", .chunks = 2});
  EXPECT_EQ(result.makespan, 14);
  EXPECT_TRUE(result.optimal);
}

TEST(PartitionSearch, MatchesBruteForceInMegatronsOrder) {
  std::mt19937 random(7);
  for (int round = 0; round < 24; ++round) {
    const int devices = pick(random, 2, 3);
    const Source source = random_layers_file(random, {devices, 2 * devices + 3, false, 30, round % 4, round % 3});
    SCOPED_TRACE(source.text());
    const PartitionOptions options{.kind = round % 6 == 0 ? "inference" : "interleaved",
                                   .chunks = 2,
                                   .microbatches = pick(random, devices, 11),
                                   .format = PartitionFormat::megatron};
    const PartitionRequest request(ModelLayers(source), options);
    const LayerModel model = request.model(1);
    const Layout& layout = request.layouts().front();
    ASSERT_NE(layout.own_order, nullptr);
    std::vector<SplitScore> verdicts;
    for_each_split(model, layout, [&](const Cuts& cuts) { verdicts.push_back(real_verdict(model, layout, cuts)); });
    const auto [shortfall, makespan] = std::ranges::min(verdicts);
    const Partition result = partition(source, options);
    EXPECT_EQ(result.status, shortfall > 0 ? Status::nothing_fits : Status::ok);
    EXPECT_EQ(result.makespan, makespan);
  }
}

TEST(PartitionSearch, TimesFrozenStagesExactlyInLargeModels) {
  std::mt19937 random(8);
  for (int round = 0; round < 12; ++round) {
    const char* kind = std::array{"1f1b", "zb-h1", "interleaved", "dualpipe-v"}.at(round % 4);
    const PartitionRequest request(ModelLayers(random_layers_file(random, {5, 60, true, 200, pick(random, 20, 55), 6})),
                                   {.kind = kind});
    const LayerModel model = request.model(1);
    WorkMeter meter;
    const BestSplit best = search_layout(model, request.layouts().front(), meter, Wanted::shortest, 2'000'000);
    const SplitScore verdict = real_verdict(model, request.layouts().front(), best.cuts);
    ASSERT_EQ(verdict.first, 0) << kind;
    EXPECT_EQ(best.makespan, millionths(verdict.second)) << kind;
    EXPECT_TRUE(std::ranges::includes(cut_places(model), best.cuts));
  }
}

/// A model with a few thousand splits, and the best of them by the evaluator.
struct MiddlingCase {
  MiddlingCase(std::mt19937& random, const char* kind, std::uint32_t chunks)
      : request(ModelLayers(random_layers_file(
                    random, {6 / static_cast<int>(chunks), 16, true, 24 * static_cast<int>(chunks)})),
                {.kind = kind, .chunks = chunks}),
        model(request.model(1)),
        pipeline(request.layouts().front(), model),
        evaluator(model, pipeline, meter) {
    for_each_split(model, pipeline.layout, [&](const Cuts& cuts) { best.offer(cuts, evaluator); });
    even.offer(even_split(model, evaluator.stages()), evaluator);
  }

  PartitionRequest request;
  LayerModel model;
  Pipeline pipeline;
  WorkMeter meter;
  Evaluator evaluator;
  BestSplit best;
  BestSplit even;
};

constexpr std::array<std::pair<const char*, std::uint32_t>, 4> middling_layouts = {
    {{"1f1b", 1}, {"zb-h2", 1}, {"interleaved", 3}, {"dualpipe-v", 2}}};

TEST(PartitionSearch, BranchAndBoundPrunesNoBetterSplit) {
  std::mt19937 random(2);
  for (int round = 0; round < 24; ++round) {
    const auto [kind, chunks] = middling_layouts[round % 4];
    MiddlingCase example(random, kind, chunks);
    BestSplit found = example.even;
    while (!found.proven) search_all_splits(example.evaluator, found, full_effort);
    EXPECT_EQ(std::tie(found.shortfall, found.makespan), std::tie(example.best.shortfall, example.best.makespan));
  }
}

TEST(PartitionSearch, AnnealingAloneComesClose) {
  std::mt19937 random(3);
  for (int round = 0; round < 24; ++round) {
    const auto [kind, chunks] = middling_layouts[round % 4];
    MiddlingCase example(random, kind, chunks);
    BestSplit found = example.even;
    for (const AnnealGoal goal : {AnnealGoal::fit, AnnealGoal::balance, AnnealGoal::shorten}) {
      anneal_split(example.evaluator, found, goal, 1'000'000, 0);
    }
    EXPECT_EQ(found.shortfall, example.best.shortfall);
    EXPECT_LE(found.makespan, 1.05 * example.best.makespan);
  }
}

TEST(PartitionSearch, BalancingMinimisesTheLongestStage) {
  std::mt19937 random(4);
  for (int round = 0; round < 4; ++round) {
    MiddlingCase example(random, "1f1b", 1);
    const auto longest = [&](const Cuts& cuts) {
      return std::ranges::max(example.evaluator.loads(cuts), {}, &StageLoad::total_time).total_time();
    };
    double least = unbounded;
    for_each_split(example.model, example.pipeline.layout,
                   [&](const Cuts& cuts) { least = std::min(least, longest(cuts)); });
    const auto time = [](DeviceId /*device*/, const StageLoad& load) { return load.total_time(); };
    EXPECT_EQ(longest(balanced_split(example.evaluator, time)), least);
  }
}

TEST(PartitionSearch, BestIsTheShortestOfAllKindsAndChunks) {
  std::mt19937 random(5);
  for (int round = 0; round < 3; ++round) {
    const Source source = random_layers_file(random, {2, 7, true, 40});
    std::vector<Decimal> makespans;
    const PartitionRequest request(ModelLayers(source), {.kind = "best"});
    for (const Layout& layout : request.layouts()) {
      const Partition one = partition(source, {.kind = std::string(layout.kind->name), .chunks = layout.chunks});
      if (one.status == Status::ok) makespans.push_back(one.makespan);
    }
    ASSERT_GT(makespans.size(), 5);
    const Partition best = partition(source, {.kind = "best"});
    EXPECT_EQ(best.makespan, std::ranges::min(makespans));
    EXPECT_TRUE(best.optimal);
  }
}

TEST(PartitionSearch, CancellingKeepsTheBestSoFarAndRepeats) {
  std::mt19937 random(6);
  const Source source = random_layers_file(random, {8, 100});
  int polls = 0;
  const PartitionOptions options{.kind = "interleaved", .chunks = 4, .cancelled = [&] { return ++polls % 3 == 0; }};
  const Partition result = partition(source, options);
  EXPECT_EQ(polls, 3);
  EXPECT_FALSE(result.optimal);
  EXPECT_EQ(result.notes, std::vector<std::string>{"the search was stopped; this is the best split so far"});
  EXPECT_LT(result.makespan, result.even_split_makespan);
  EXPECT_EQ(to_text(partition(source, options)), to_text(result));
}

TEST(PartitionSearch, ProgressRisesAndItsMakespanFalls) {
  std::mt19937 random(9);
  std::vector<PartitionProgress> seen;
  const Partition result = partition(random_layers_file(random, {4, 200}),
                                     {.kind = "best",
                                      .cancelled = [&] { return seen.size() == 40; },
                                      .on_progress = [&](const PartitionProgress& now) { seen.push_back(now); }});
  ASSERT_EQ(seen.size(), 40);
  EXPECT_TRUE(std::ranges::is_sorted(seen, {}, &PartitionProgress::done));
  EXPECT_GT(seen.back().done, 0);
  EXPECT_LT(seen.back().done, 1);
  EXPECT_LE(result.makespan, seen.back().makespan.value_or(0));
}

TEST(PartitionSearch, AStoppedSearchForTheLargestMicrobatchKeepsOneThatFits) {
  const Source source("config.json", R"({"model_type": "gpt2", "n_layer": 48})");
  for (const int most_polls : {1, 3, 9}) {
    int polls = 0;
    const Partition result = partition(source, {.kind = "best",
                                                .devices = 4,
                                                .microbatches = 16,
                                                .memory_limit = 8'000'000'000,
                                                .estimate = {.seq_len = 128, .largest_microbatch = true},
                                                .cancelled = [&] { return ++polls > most_polls; }});
    ASSERT_EQ(result.status, Status::ok) << result.message;
    EXPECT_GT(result.microbatch_size, 1);
    EXPECT_FALSE(result.optimal);
  }
}

}  // namespace
}  // namespace pipeplan::test
