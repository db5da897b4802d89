#include <gtest/gtest.h>

#include <algorithm>
#include <array>

#include "helpers/scratch.h"
#include "pipeplan/error.h"
#include "pipeplan/kinds.h"
#include "pipeplan/partition.h"
#include "support/text.h"

namespace pipeplan::test {
namespace {

using Names = std::vector<std::string>;

Partition split_text(const std::string& json, const PartitionOptions& options = {}) {
  return partition(Source("model.json", json), options);
}

/// A Llama of 4 blocks. A block has 4 x 100^2 + 3 x 100 x 200 = 100,000 weights and two norms of 100.
std::string small_llama(std::string_view more = "") {
  return formatted(R"({{"model_type": "llama", "hidden_size": 100, "intermediate_size": 200, "num_attention_heads": 4,
                    "num_hidden_layers": 4, "vocab_size": 3000{}}})",
                   more);
}

PartitionOptions on_devices(std::uint32_t devices) {
  return {.devices = devices, .microbatches = 8, .estimate = {.seq_len = 50, .tflops = Decimal(1, 3)}};
}

/// Per device: what one more byte for each adds to its static memory.
std::vector<Decimal> parameters_held(const std::string& json, PartitionOptions options) {
  const Partition before = split_text(json, options);
  options.estimate.bytes_per_parameter = EstimateOptions::default_bytes_per_parameter + 1;
  std::vector<Decimal> counts;
  counts.reserve(before.workload.devices.size());
  for (const Partition after = split_text(json, options); const DeviceSpec& device : after.workload.devices)
    counts.push_back(device.static_memory - before.workload.devices[counts.size()].static_memory);
  return counts;
}

TEST(PartitionState, DefaultsToTheFrameworksBytesPerParameter) {
  const auto get_peaks = [](PartitionFormat format, std::optional<Decimal> bytes, std::string_view keys) {
    PartitionOptions options = on_devices(2);
    options.format = format;
    options.estimate.bytes_per_parameter = bytes;
    return split_text(small_llama(keys), options).peak_memory;
  };
  using enum PartitionFormat;
  EXPECT_EQ(get_peaks(torchtitan, {}, ""), get_peaks(torchtitan, 22, ""));
  EXPECT_NE(get_peaks(torchtitan, {}, ""), get_peaks(torchtitan, 16, ""));
  for (const char* keys : {"", R"(, "tie_word_embeddings": true)"}) {
    EXPECT_EQ(get_peaks(megatron, {}, keys), get_peaks(megatron, 18, keys)) << keys;
    EXPECT_EQ(get_peaks(workload, {}, keys), get_peaks(workload, 16, keys)) << keys;
  }
}

TEST(PartitionState, AnExportIsCheckedWithItsFrameworksBytesPerParameter) {
  PartitionOptions options = on_devices(2);
  options.memory_limit = std::ranges::max(split_text(small_llama(), options).peak_memory);
  EXPECT_THROW(to_text(split_text(small_llama(), options), PartitionFormat::torchtitan), Error);
  options.estimate.bytes_per_parameter = 16;
  EXPECT_TRUE(to_text(split_text(small_llama(), options), PartitionFormat::torchtitan).contains("tok_embeddings"));
}

TEST(PartitionLayers, NumbersRepeatsAndDividesBySpeed) {
  const Partition result = split_text(R"({"devices": [{"speed": 2, "static_memory": 5}], "microbatches": 1, "layers": [
      {"name": "frozen", "forward": 1, "static_memory": "1KiB"},
      {"name": "block", "forward": 2, "backward_input": 1, "backward_weight": 2, "repeat": 2},
      {"forward": 1, "backward": 3, "memory": 0.5},
      {"name": "block", "forward": 1, "backward": 0}]})");
  const StageSpec& stage = result.stages.at(0);
  EXPECT_EQ(stage.layers, (Names{"frozen", "block.0", "block.1", "3", "block.2"}));
  EXPECT_EQ(stage.forward, Decimal(35, 1));
  EXPECT_EQ(stage.backward, Decimal(45, 1));
  EXPECT_EQ(stage.memory, Decimal(35, 1));
  EXPECT_EQ(result.workload.devices[0].static_memory, 1029);
}

TEST(PartitionLayers, FrozenStagesHaveNoBackwardAndTheNextHasAFullOne) {
  for (const char* frozen : {"", R"(, "backward_input": 0, "backward_weight": 0)"}) {
    const Partition result =
        split_text(formatted(R"({{"devices": 4, "microbatches": 8, "layers": [{{"forward": 9, "repeat": 2{}}},
        {{"forward": 3, "backward_input": 3, "backward_weight": 3, "repeat": 2}}]}})",
                             frozen),
                   {.kind = "zb-h1"});
    for (const int stage : {0, 1}) {
      EXPECT_FALSE(result.stages[stage].backward || result.stages[stage].backward_input);
      EXPECT_EQ(result.peak_memory[stage], 0);
    }
    EXPECT_EQ(result.stages[2].backward, 6);
    EXPECT_EQ(result.stages[3].backward_weight, 3);
    EXPECT_TRUE(result.makespan.is_whole());
    EXPECT_NE(terminal_text(result).find("frozen"), std::string::npos);
  }
}

TEST(PartitionLayers, DeepSpeedGetsNoStageThatIsWhollyFrozen) {
  const std::string model = R"({"devices": 2, "microbatches": 8, "layers": [{"forward": 9, "repeat": 2},
      {"forward": 3, "backward": 6, "repeat": 2}]})";
  EXPECT_EQ(split_text(model, {}).stages[0].layers.size(), 2);
  EXPECT_EQ(split_text(model, {.format = PartitionFormat::deepspeed}).stages[0].layers.size(), 3);
}

TEST(PartitionLayers, DeepSpeedGetsTrainableParametersInEveryStage) {
  const auto get_bounds = [](std::string_view last_layer, PartitionFormat format, std::uint32_t devices = 3) {
    const std::string model = formatted(R"({{"microbatches": 8, "layers": [
        {{"forward": 1, "backward": 1, "static_memory": 1, "repeat": 2}},
        {{"forward": 9, "backward": 9, "static_memory": 1}}, {{"forward": 9, {}}}]}})",
                                        last_layer);
    try {
      return to_text(split_text(model, {.devices = devices, .format = format}), PartitionFormat::deepspeed);
    } catch (const Error& error) {
      return std::string(error.what());
    }
  };
  constexpr std::string_view no_parameters = R"("backward": 9)";
  for (const std::string_view layer :
       {no_parameters, std::string_view(R"("backward": 9, "static_memory": 1, "trainable": false)"),
        std::string_view(R"("backward_input": 9, "backward_weight": 0, "static_memory": 1)")})
    EXPECT_EQ(get_bounds(layer, PartitionFormat::deepspeed), "[0, 1, 2, 4]\n") << layer;
  EXPECT_EQ(get_bounds(R"("backward": 9, "trainable": true)", PartitionFormat::deepspeed), "[0, 2, 3, 4]\n");
  EXPECT_EQ(get_bounds(no_parameters, PartitionFormat::workload),
            "cannot export to deepspeed: stage 2 has no trainable parameters; partition with --to deepspeed to choose "
            "the split for it");
  EXPECT_EQ(get_bounds(no_parameters, PartitionFormat::deepspeed, 4),
            "no split for deepspeed exists: it needs trainable parameters in each of the 4 stages, but the model has "
            "only 3 layers with any; use fewer devices, or give 'static_memory' or 'trainable' to the other layers "
            "that have parameters");
}

TEST(PartitionLayers, StateGradientsWorkingMemoryAndMessages) {
  const std::string model = R"({"devices": 2, "microbatches": 4, "layers": [{"forward": 1, "backward_input": 1,
      "backward_weight": 1, "memory": 100, "weight_memory": 150, "working_memory": 30, "output_memory": 1, "repeat": 2}]})";
  const Partition split = split_text(model, {.kind = "zb-h1"});
  EXPECT_EQ(split.stages[1].memory, 102);
  EXPECT_EQ(split.stages[1].weight_memory, 152);
  EXPECT_EQ(split.workload.devices[1].static_memory, 29 + 16);
  const Partition full = split_text(model);
  EXPECT_EQ(full.stages[1].backward, 2);
  EXPECT_EQ(full.peak_memory, (std::vector<Decimal>{46 + 2 * 101, 45 + 102}));
}

TEST(PartitionLayers, GradientsPassThroughAFrozenLayerAfterATrainedOne) {
  const Partition result = split_text(R"({"devices": 3, "microbatches": 4, "layers": [
      {"forward": 1, "backward": 2}, {"forward": 1, "backward": 0}, {"forward": 1, "backward": 2}]})");
  EXPECT_TRUE(result.stages[1].backward);
  EXPECT_EQ(result.peak_memory[1], 2);
}

TEST(PartitionLayers, StayTogetherWhenAsked) {
  const auto first_stage = [](std::string_view keep) {
    return split_text(formatted(R"({{"version": 2, "devices": 2, "microbatches": 8, "layers": [
        {{"name": "vit", "forward": 5, "backward": 10, "keep_with_next": {}}},
        {{"name": "block", "forward": 1, "backward": 2, "repeat": 4}}]}})",
                                keep))
        .stages[0]
        .layers;
  };
  EXPECT_EQ(first_stage("false"), Names{"vit"});
  EXPECT_EQ(first_stage("true"), (Names{"vit", "block.0"}));
}

TEST(PartitionLayers, DeviceNamesChooseAmongTheFiles) {
  const Partition result = split_text(R"({"microbatches": 9, "links": [{"between": ["a", "c"], "delay": 0.5}],
      "devices": [{"name": "a", "memory_limit": 50}, {"name": "b"}, {"name": "c", "speed": 3}],
      "layers": [{"forward": 3, "backward": 6, "repeat": 8}]})",
                                      {.device_names = {"c", "a"}});
  EXPECT_EQ(result.stages.at(0).layers.size(), 6);
  EXPECT_EQ(result.workload.devices.at(1).memory_limit, 50);
  EXPECT_EQ(result.workload.links.at(0).first, 1);
}

TEST(PartitionConfig, EstimatesFollowTheDocumentedFormulas) {
  PartitionOptions options = on_devices(6);
  options.kind = "zb-h1";
  options.estimate.microbatch_size = 2;
  const Partition plain = split_text(small_llama(), options);
  // 100 tokens at a million operations a millisecond; attention adds 4 x 25 x 100 a token.
  const StageSpec& block = plain.stages.at(1);
  EXPECT_EQ(block.layers, Names{"model.layers.0"});
  EXPECT_EQ(block.forward, 21);
  EXPECT_EQ(block.backward_input, 22);
  EXPECT_EQ(block.backward_weight, 20);
  constexpr int buffers = 2 * 100 * 2 * 100;  // The stage's input and output.
  EXPECT_EQ(block.memory, 100 * 2 * (8 * 100 + 4 * 100 + 4 * 200) + buffers);
  EXPECT_EQ(parameters_held(small_llama(), options).at(1), 100'200);
  EXPECT_EQ(plain.parameters, 4 * 100'200 + 2 * 300'000 + 100);

  options.estimate.recompute = RecomputeMode::all;
  const StageSpec lean = split_text(small_llama(), options).stages.at(1);
  EXPECT_EQ(lean.backward_input, 22 + 21);
  EXPECT_EQ(lean.memory, 100 * 2 * 100 + buffers);
}

TEST(PartitionConfig, TiedWeightsAreHeldOnceOnEachDeviceThatUsesThem) {
  const auto held = [](const char* kind) {
    PartitionOptions options = on_devices(2);
    options.kind = kind;
    const std::string tied = small_llama(R"(, "tie_word_embeddings": true)");
    EXPECT_EQ(split_text(tied, options).parameters, 700'900);
    const std::vector<Decimal> counts = parameters_held(tied, options);
    return counts.at(0) + counts.at(1);
  };
  EXPECT_EQ(held("1f1b"), 700'900 + 300'000);
  EXPECT_EQ(held("zb-v"), 700'900);
}

TEST(PartitionConfig, TheLargestMicrobatchFitsAndTheNextDoesNot) {
  for (const auto& [kind, chunks] : {std::pair{"1f1b", 1}, {"1f1b", 2}, {"interleaved", 2}, {"best", 2}}) {
    PartitionOptions options = on_devices(2);
    options.kind = kind;
    options.chunks = chunks;
    options.memory_limit = 40'000'000;
    options.estimate.largest_microbatch = true;
    const std::uint32_t size = split_text(small_llama(), options).microbatch_size.value_or(0);
    EXPECT_GT(size, 10) << kind;
    options.estimate.largest_microbatch = false;
    options.estimate.microbatch_size = size + 1;
    EXPECT_EQ(split_text(small_llama(), options).status, Status::nothing_fits) << kind;
  }
}

TEST(PartitionExports, EachConsumerGetsItsOwnNames) {
  PartitionOptions options = on_devices(2);
  options.devices.reset();
  options.device_names = {"npu:\"0", "7"};
  const Partition result = split_text(small_llama(), options);
  EXPECT_EQ(to_text(result, PartitionFormat::megatron), "Et*4|L\n");
  EXPECT_EQ(to_text(result, PartitionFormat::deepspeed), "[0, 5, 7]\n");
  EXPECT_EQ(to_text(result, PartitionFormat::torchtitan), R"([
  ["tok_embeddings", "layers.0", "layers.1", "layers.2", "layers.3"],
  ["norm", "lm_head"]
]
)");
  EXPECT_EQ(to_text(result, PartitionFormat::device_map), R"({
  "model.embed_tokens": "npu:\"0",
  "model.layers.0": "npu:\"0",
  "model.layers.1": "npu:\"0",
  "model.layers.2": "npu:\"0",
  "model.layers.3": "npu:\"0",
  "model.norm": 7,
  "lm_head": 7,
  "model.rotary_emb": "npu:\"0"
}
)");
}

TEST(PartitionExports, BestKeepsToWhatTheConsumerRuns) {
  PartitionOptions options = on_devices(2);
  options.kind = "best";
  const Partition free = split_text(small_llama(), options);
  options.format = PartitionFormat::deepspeed;
  const Partition bound = split_text(small_llama(), options);
  EXPECT_EQ(bound.kind, "1f1b");
  EXPECT_LT(free.makespan, bound.makespan);
  options.kind = "zb-h1";
  const Partition asked = split_text(small_llama(), options);
  EXPECT_EQ(asked.makespan, bound.makespan);
  EXPECT_EQ(asked.notes,
            Names{"deepspeed runs only its own order, so the split is timed and fitted for 1f1b, not zb-h1"});
}

TEST(PartitionExports, BestKeepsBackwardsWholeWhereSplittingGoesWrong) {
  const std::string llama = R"({"model_type": "llama", "num_hidden_layers": 8, "vocab_size": 100})";
  for (const bool recompute : {false, true}) {
    PartitionOptions options = on_devices(2);
    options.kind = "best";
    options.chunks = 1;
    ASSERT_EQ(find_kind(split_text(llama, options).kind).backwards, Backwards::split);
    options.estimate.recompute = recompute ? RecomputeMode::all : RecomputeMode::none;
    if (!recompute) options.format = PartitionFormat::torchtitan;
    EXPECT_EQ(find_kind(split_text(llama, options).kind).backwards, Backwards::full);
    options.kind = "zb-h1";
    const Names notes = split_text(llama, options).notes;
    ASSERT_EQ(notes.size(), 1);
    EXPECT_TRUE(notes[0].starts_with(recompute ? "zb-h1 splits backwards: a recomputed block"
                                               : "zb-h1 splits backwards: under torchtitan"))
        << notes[0];
  }
}

TEST(PartitionExports, ADeviceMapChargesTiedModulesToTheFirstDevice) {
  const std::string tied = small_llama(R"(, "tie_word_embeddings": true)");
  PartitionOptions options = on_devices(6);
  options.microbatches = 1;
  const Partition apart = split_text(tied, options);
  options.format = PartitionFormat::device_map;
  const Partition mapped = split_text(tied, options);
  // For 50 tokens, the head keeps its input and the logits; the norm keeps its input and its 100 weights.
  constexpr int output_buffer = 50 * 2 * 100;
  EXPECT_EQ(mapped.stages.front().memory, apart.stages.front().memory - output_buffer + 50 * (2 * 100 + 4 * 3000));
  EXPECT_EQ(mapped.peak_memory.back(), 50 * 6 * 100 + 16 * 100);
  EXPECT_EQ(mapped.stages.front().forward, apart.stages.front().forward + apart.stages.back().forward);
  EXPECT_EQ(mapped.notes.size(), 1);

  options.memory_limit = mapped.peak_memory.front() - 1;
  EXPECT_EQ(split_text(tied, options).status, Status::nothing_fits);

  options = on_devices(2);
  options.memory_limit = std::ranges::max(split_text(tied, options).peak_memory);
  const Partition for_a_pipeline = split_text(tied, options);
  ASSERT_EQ(for_a_pipeline.status, Status::ok);
  EXPECT_THROW(to_text(for_a_pipeline, PartitionFormat::device_map), Error);
}

TEST(PartitionExports, AnotherConsumerGetsTheFiguresOfItsOwnOrder) {
  const Partition result = split_text(R"({"devices": 2, "microbatches": 4, "layers": [
      {"forward": 1, "backward_input": 1, "backward_weight": 1, "repeat": 2}]})",
                                      {.kind = "zb-h1"});
  EXPECT_EQ(result.makespan, 13);
  EXPECT_EQ(export_notes(result, PartitionFormat::deepspeed),
            Names{"the figures do not hold for deepspeed, where 1f1b takes 15 with peak memory 2; partition with --to "
                  "deepspeed to choose the split for it"});
  EXPECT_EQ(export_notes(result, PartitionFormat::workload), Names{});
}

TEST(PartitionExports, AreRefusedAfterTheSearchToo) {
  PartitionOptions options = on_devices(2);
  options.kind = "zb-v";
  EXPECT_THROW(to_text(split_text(small_llama(), options), PartitionFormat::megatron), Error);
  options.memory_limit = 1;
  EXPECT_THROW(to_text(split_text(small_llama(), options)), Error);
}

constexpr std::string_view profile = R"({"devices": 2, "microbatches": 4, "memory_limit": 9, "layers": [
  {"name": "embed", "forward": 1, "backward": 1},
  {"name": "block", "forward": 2, "backward": 4, "repeat": 4},
  {"name": "head", "forward": 4, "backward": 8}]})";

TEST(PartitionCommand, WritesTheFileAndPrintsATableOrFigures) {
  const Scratch scratch;
  scratch.write("layers.json", profile);
  EXPECT_EQ(scratch.run("pipeplan partition layers.json -o w.json").out, R"(1f1b: 2 stages on 2 devices, 4 micro-batches

stage  device  layers  forward  backward  device's peak memory  names
    0  0            4        7        13                8 of 9  embed to block.2
    1  1            2        6        12                2 of 9  block.3 to head

makespan 96, 12.7% shorter than the even split's 110
no other split is shorter
)");
  EXPECT_EQ(scratch.run("pipeplan partition - < layers.json").out, scratch.read("w.json"));
  EXPECT_TRUE(
      scratch.run("pipeplan partition layers.json --json")
          .out.starts_with(
              R"({"kind": "1f1b", "chunks": 1, "makespan": 96, "even_split_makespan": 110, "optimal": true, "peak_memory": [8, 2], "stages": [{)"));
  EXPECT_EQ(scratch.run("pipeplan partition layers.json --to megatron").out, "Ettt|tL\n");
}

TEST(PartitionCommand, NeverWritesOverItsModel) {
  const Scratch scratch;
  scratch.write("layers.json", profile);
  EXPECT_EQ(scratch.run("pipeplan partition layers.json -o ./layers.json").status, 2);
  EXPECT_EQ(scratch.read("layers.json"), profile);
}

TEST(PartitionCommand, SaysWhichMemoryIsShort) {
  const Scratch scratch;
  scratch.write("layers.json", profile);
  const Outcome outcome = scratch.run("pipeplan partition layers.json --memory-limit 3.5 -o w.json");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(
      outcome.err,
      "pipeplan: error: no split fits in memory. The nearest, for 1f1b, leaves device 0 short by 0.5: it needs "
      "static memory 0 and activations 4, and its limit is 3.5; try more devices, a higher limit or --kind best\n");
  EXPECT_FALSE(scratch.exists("w.json"));
}

TEST(PartitionCommand, MistakesAreNamed) {
  const Scratch scratch;
  const auto layers = [](std::string_view entries, std::string_view devices = "1") {
    return formatted("{{\"microbatches\": 2, \"devices\": {}, \"layers\": [\n{}]}}", devices, entries);
  };
  const std::string one = R"({"name": "a", "forward": 1, "backward": 2})";
  const std::string run = "--devices 2 --microbatches 4 --seq-len 8 ";
  for (const auto& [model, flags, message] : std::vector<std::array<std::string, 3>>{
           {"[]", "", "m.json:1:1: expected an object"},
           {R"({"devices": 1, "stages": []})", "", "has its stages already"},
           {R"({"hidden_size": 8})", run, "a Hugging Face config, with 'model_type'"},
           {R"({"model_type": "marmot"})", run, "m.json:1:16: the family 'marmot' is not built in"},
           {R"({"model_type": "gpt2", "n_embd": "wide"})", run, "n_embd"},
           {R"({"model_type": "gpt2", "n_layer": 1e9})", run, "n_layer"},
           {R"({"model_type": "llama", "hidden_size": 8})", run, "cannot be shared among 32 attention heads"},
           {layers(""), "", "'layers' is empty"},
           {layers(R"({"forward": 1, "bakward": 2})"), "",
            "m.json:2:16: unknown key 'bakward'; did you mean 'backward'?"},
           {layers(R"({"forward": 1, "backward_input": 2})"), "", "backward_weight"},
           {layers(R"({"forward": 1, "backward": 2, "backward_weight": 2})"), "", "not both"},
           {layers(R"({"forward": 1, "backward": 2, "repeat": 1e12})"), "", "repeat"},
           {layers(R"({"forward": 1})"), "", "use --kind inference"},
           {layers(formatted("{}, {{\"forward\": 1}}", one)), "", "gradients pass through it to 'a'"},
           {layers(R"({"forward": 1, "role": "embeding"})"), "",
            "m.json:2:24: unknown role 'embeding'; did you mean 'embedding'?"},
           {layers(R"({"forward": 1, "keep_with_next": 1})"), "", "keep_with_next"},
           {layers(R"({"forward": 1, "backward": 1, "keep_with_next": true, "repeat": 3})", "2"), "",
            "(1, counting as one those that must stay together)"},
           {layers(formatted(R"({{"forward": 1, "repeat": 11, "name": "{}"}})", std::string(1022, 'x'))), "",
            "name may have 1024 bytes, and this one has 1025 with its number"},
           {R"({"version": 4, "layers": []})", "", "reads up to version 3"},
           {layers(formatted(R"({}, {{"name": "b", "forward": 1, "backward": 1, "role": "embedding"}})", one)),
            "--to megatron", "'b' (embedding) follows 'a' (block)"},
           {small_llama(), "--devices 2 --microbatches 1 --seq-len 8 --kind interleaved --to megatron",
            "give --microbatches 2 or more"},
           {small_llama(), "--devices 1 --microbatches 4 --seq-len 8 --kind best --chunks 2 --to megatron",
            "two devices or more"},
           {layers(one, R"([{"speed": 0}])"), "", "speed"},
           {layers(one, R"([{"speed": 2}])"), "--devices 2", "describes 1 device one by one"},
           {layers(one, "2"), "", "make 2 stages, more than the model's layers (1)"},
           {layers(one), "--devices a,a", "names 'a' twice"},
           {layers(one), "--devices 2.5", "not '2.5'"},
           {layers(one), "--kind zb-h1", "every layer needs 'backward_input' and 'backward_weight'"},
           {layers(one), "--kind chimera", "one-way kinds"},
           {layers(one), "--kind bets", "did you mean 'best'?"},
           {layers(one), "--recompute", "--recompute is for a Hugging Face config"},
           {layers(formatted("{},{}", one, one)), "--to device-map", "two layers are called 'a'"},
           {small_llama(), "--devices 2 --microbatches 4", "needs --seq-len"},
           {small_llama(), run + "--kind zb-v --chunks 3", "zb-v has 2 chunks on each device, not 3"},
           {small_llama(), run + "--microbatch-size max", "needs a --memory-limit"},
           {small_llama(), run + "--to megatorn", "did you mean 'megatron'?"},
           {small_llama(), run + "--kind zb-v --to megatron", "needs a V"},
           {small_llama(), run + "--kind best --chunks 2 --to deepspeed", "one stage on each device"},
           {R"({"model_type": "t5"})", run + "--to megatron", "no encoder layers"},
           {R"({"model_type": "gpt2"})", run + "--to torchtitan", "tied weights"}}) {
    scratch.write("m.json", model);
    const Outcome outcome = scratch.run(formatted("pipeplan partition m.json {}", flags));
    EXPECT_EQ(outcome.status, 2) << message;
    EXPECT_NE(outcome.err.find(message), std::string::npos) << outcome.err;
  }
}

}  // namespace
}  // namespace pipeplan::test
