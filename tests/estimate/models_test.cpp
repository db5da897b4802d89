#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "estimate/architecture.h"
#include "helpers/scratch.h"
#include "pipeplan/error.h"
#include "pipeplan/partition.h"
#include "support/text.h"

namespace pipeplan::test {
namespace {

using Texts = std::vector<std::string>;

std::string config_of(std::string_view family, std::string_view more = "") {
  return formatted(R"({{"model_type": "{}", "num_hidden_layers": 6{}}})", family, more);
}

std::string model_file_of(std::string_view layers, std::string_view type = "toy") {
  return formatted("{{\"format\": \"pipeplan-model\", \"model_type\": \"{}\", \"hidden_size\": 8, \"layers\": [\n{}]}}",
                   type, layers);
}

constexpr std::string_view tower_and_decoder = R"(
    {"names": ["visual"], "role": "other", "parts": [{"part": "matrix", "inputs": 80000, "outputs": 800}]},
    {"names": ["embed"], "role": "embedding", "parts": [{"part": "lookup", "rows": 10, "width": 8}]},
    {"names": ["block"], "role": "block", "parts": [{"part": "matrix", "inputs": 8000, "outputs": 800}]},
    {"names": ["head"], "role": "head", "parts": [{"part": "matrix", "inputs": 8, "outputs": 10}]})";

Architecture architecture_of(const std::string& text) {
  return ModelLayers(Source("model.json", text)).content().architecture.value();
}

/// A letter for each block: W with a window, or else -; or with `experts`, E with those, or else -.
std::string pattern_of(const std::string& config, bool experts = false) {
  const auto is_marked = [&](const Part& part) {
    const auto* core = std::get_if<Attention>(&part);
    return experts ? std::holds_alternative<Experts>(part) : core != nullptr && core->window;
  };
  std::string letters;
  for (const Module& module : architecture_of(config).modules) {
    if (module.role == LayerRole::block)
      letters += !std::ranges::any_of(module.parts, is_marked) ? '-' : "WE"[experts ? 1 : 0];
  }
  return letters;
}

Partition split_for(const std::string& model, PartitionFormat format, std::uint32_t mtp_layers = 0) {
  PartitionOptions options{.devices = 2, .microbatches = 4, .estimate = {.seq_len = 64, .mtp_layers = mtp_layers}};
  options.format = format;
  return partition(Source("model.json", model), options);
}

TEST(Families, WindowsAreWhereTransformersHasThem) {
  const std::string on = R"(, "use_sliding_window": true, "max_window_layers": 4)";
  const std::string listed = R"(, "layer_types": ["full_attention", "sliding_attention", "full_attention",
                                                  "full_attention", "full_attention", "sliding_attention"])";
  for (const auto& [family, keys, pattern] :
       std::vector<std::array<std::string, 3>>{{"llama", R"(, "sliding_window": 9)", "------"},
                                               {"mistral", "", "WWWWWW"},
                                               {"mistral", R"(, "sliding_window": null)", "------"},
                                               {"mixtral", "", "------"},
                                               {"mixtral", R"(, "sliding_window": 9)", "WWWWWW"},
                                               {"phi3", R"(, "sliding_window": 9)", "WWWWWW"},
                                               {"qwen2", R"(, "sliding_window": 9, "max_window_layers": 0)", "------"},
                                               {"qwen2", on, "----WW"},
                                               {"qwen3", on + listed, "-W---W"},
                                               {"qwen3_moe", on, "WWWWWW"},
                                               {"gemma2", "", "W-W-W-"},
                                               {"gemma3_text", "", "WWWWW-"},
                                               {"gemma3_text", R"(, "sliding_window_pattern": 3)", "WW-WW-"},
                                               {"gpt_oss", "", "W-W-W-"},
                                               {"gpt_oss", listed, "-W---W"}}) {
    EXPECT_EQ(pattern_of(config_of(family, keys)), pattern) << family << keys;
  }
}

TEST(Families, DenseAndSparseBlocksMix) {
  EXPECT_EQ(pattern_of(config_of("deepseek_v3"), true), "---EEE");
  EXPECT_EQ(pattern_of(config_of("qwen3_moe", R"(, "decoder_sparse_step": 2, "mlp_only_layers": [3])"), true),
            "-E---E");
}

TEST(Families, RefuseADimensionUnderAnotherName) {
  for (const auto& [family, key, value, expected] : std::to_array<std::array<std::string_view, 4>>({
           {"llama", "num_layers", "16", "num_hidden_layers"},
           {"llama", "numHiddenLayers", "16.0", "num_hidden_layers"},
           {"llama", "vocab_szie", "100", "vocab_size"},
           {"llama", "n_kv_heads", "8", "num_key_value_heads"},
           {"llama", "kv_channels", "64", "head_dim"},
           {"llama", "tie_word_embedding", "true", "tie_word_embeddings"},
           {"gpt2", "intermediate_size", "100", "n_inner"},
           {"gpt_neox", "d_model", "64", "hidden_size"},
           {"mixtral", "n_routed_experts", "4", "num_local_experts"},
           {"deepseek_v3", "moe_top_k", "2", "num_experts_per_tok"},
           {"t5", "num_decoder_layer", "2", "num_decoder_layers"},
       })) {
    try {
      architecture_of(formatted("{{\"model_type\": \"{}\",\n \"{}\": {}}}", family, key, value));
      ADD_FAILURE() << key << " is accepted";
    } catch (const Error& error) {
      EXPECT_TRUE(
          std::string_view(error.what())
              .starts_with(formatted(
                  "model.json:2:2: this model type does not read '{0}', and the config has no '{1}', so Transformers "
                  "would ignore the value and use its default; rename '{0}' to '{1}'",
                  key, expected)))
          << error.what();
    }
  }
}

TEST(Families, NameTheDimensionsThatTakeDefaults) {
  // These keys mean something else, agree with the default, or stand beside the key that is read.
  const Architecture model = architecture_of(R"({"model_type": "llama", "num_labels": 2, "num_beams": 1, "top_k": 50,
      "d_model": 4096, "vocab_size": 100, "padded_vocab_size": 128, "intermediate_size": 64})");
  EXPECT_EQ(model.notes, Texts{"the config omits hidden_size (4096), num_attention_heads (32), num_hidden_layers (32), "
                               "so Transformers' defaults apply; keys such as 'num_labels' set no dimension"});
}

TEST(MultiTokenLayers, HoldABlockAndTheEmbeddingAndLeaveTheirLossesToTheHead) {
  const Architecture plain = architecture_of(config_of("llama"));
  const Architecture model = with_multi_token_layers(plain, 2);
  ASSERT_EQ(model.modules.size(), 10);
  EXPECT_EQ(model.parameters(), plain.parameters());
  EXPECT_EQ(model.tied_parameters(), 32000 * 4096);
  const Module& added = model.modules[8];
  EXPECT_EQ(added.names, Texts{"mtp.layers.1"});
  EXPECT_EQ(added.parameters(), plain.modules[6].parameters() + std::int64_t{3 + 2 * 4096} * 4096);
  EXPECT_TRUE(added.uses_tied_weights());
  EXPECT_EQ(added.width, 3 * 4096);
  const Module& head = model.modules.back();
  EXPECT_FALSE(head.uses_tied_weights());
  EXPECT_EQ(head.parameters(), plain.modules.back().parameters());
  EXPECT_EQ(std::ranges::count(head.parts, Part(Loss{32000})), 3);
}

TEST(MultiTokenLayers, AreAddedToAModelFileToo) {
  const Partition split = split_for(model_file_of(tower_and_decoder, "qwen3"), PartitionFormat::megatron, 1);
  EXPECT_EQ(to_text(split, PartitionFormat::megatron), "E|tmL\n");
  EXPECT_EQ(split.notes, Texts{"give Megatron-LM --mtp-num-layers 1"});
}

TEST(ModelExports, TorchtitanGetsItsOwnNameForATower) {
  const Partition split = split_for(model_file_of(tower_and_decoder, "qwen3_5"), PartitionFormat::torchtitan);
  EXPECT_EQ(to_text(split, PartitionFormat::torchtitan), R"([
  ["vision_encoder", "tok_embeddings"],
  ["layers.0", "norm", "lm_head"]
]
)");
  EXPECT_EQ(split.notes, Texts{});
}

TEST(ModelExports, SayWhenTheConsumerLacksTheModel) {
  EXPECT_EQ(split_for(config_of("mixtral"), PartitionFormat::torchtitan).notes,
            Texts{"torchtitan 0.4 ships no 'mixtral' that runs as a pipeline. The names are those of its own "
                  "models, and it silently drops a module of yours that has another"});
  EXPECT_EQ(split_for(config_of("gemma2"), PartitionFormat::megatron).notes,
            Texts{"Megatron-LM's GPT model is not known to build 'gemma2'; the layout is for a model of your own that "
                  "takes one"});
  for (const PartitionFormat format : {PartitionFormat::torchtitan, PartitionFormat::megatron})
    EXPECT_EQ(split_for(config_of("deepseek_v3"), format).notes, Texts{});
}

TEST(ModelRefusals, GiveTheLineOfPython) {
  const Scratch scratch;
  const std::string advice = R"(
Make a model file from it in Python, and give that instead:
  import pipeplan.transformers; pipeplan.transformers.describe("my config.json", "model.json")
Or list its costs in a layers file; see 'pipeplan partition --help'
)";
  for (const auto& [config, cause] : std::vector<std::array<std::string, 2>>{
           {R"({"model_type": "marmot"})", "1:16: the family 'marmot' is not built in"},
           {R"({"limit": -Infinity, "model_type": "llama"})",
            "1:11: this config is not strict JSON, which has no -Infinity"}}) {
    scratch.write("my config.json", config);
    EXPECT_EQ(scratch.run("pipeplan partition 'my config.json'").err,
              formatted("pipeplan: error: my config.json:{}{}", cause, advice));
  }
}

TEST(ModelRefusals, NameThePlaceAndTheCause) {
  const Scratch scratch;
  const auto layer = [](std::string_view parts, std::string_view name = "a", std::string_view role = "block") {
    return formatted(R"({{"names": ["{}"], "role": "{}", "parts": [{}]}})", name, role, parts);
  };
  const std::string huge = R"({"part": "lookup", "rows": 1073741824, "width": 1048576})";
  for (const auto& [model, flags, message] : std::vector<std::array<std::string, 3>>{
           {config_of("gemma2", R"(, "layer_types": ["full_attention"])"), "", "lists 1 layer, but the model has 6"},
           {R"({"model_type": "gpt_oss", "num_hidden_layers": 1, "layer_types": ["slidng_attention"]})", "",
            "did you mean 'sliding_attention'?"},
           {config_of("deepseek_v3", R"(, "n_routed_experts": 65537)"), "", "exceeds the limit of 65536"},
           {config_of("deepseek_v2", R"(, "n_routed_experts": 65536, "moe_intermediate_size": 1048576)"), "",
            "m.json:1:1: the model exceeds the limit of 1125899906842624 parameters"},
           {R"({"model_type": "t5", "num_layers": 40000})", "", "80003 layers, which exceeds the limit of 65536"},
           {config_of("llama"), "--mtp-layers 65", "--mtp-layers 65 exceeds the limit of 64"},
           {config_of("t5"), "--mtp-layers 1", "this model has an encoder"},
           {config_of("deepseek_v3"), "--mtp-layers 1 --to torchtitan", "does not pipeline multi-token layers"},
           {config_of("deepseek_v3"), "--mtp-layers 1 --to device-map", "no modules for multi-token layers"},
           {config_of("gpt2", R"(, "tie_word_embeddings": false)"), "--to torchtitan", "no name for 'transformer.wpe'"},
           {model_file_of(layer("")), "--to torchtitan", "have an embedding before their blocks"},
           {model_file_of(layer("")), "--mtp-layers 1", "needs a model with blocks, and a head after them"},
           {model_file_of(layer("", "a", "mtp")), "--mtp-layers 1", "has multi-token layers already"},
           {model_file_of(layer("", "a", "blok")), "", "m.json:2:26: unknown role 'blok'; did you mean 'block'?"},
           {model_file_of(layer("") + ", " + layer("")), "", "two modules are called 'a'"},
           {model_file_of(layer(formatted("{0}, {0}", huge))), "", "exceeds the limit of 1125899906842624 parameters"},
           {model_file_of(layer(R"({"part": "lookup", "rows": 3, "width": 8, "tied": true},
                                   {"part": "matrix", "inputs": 8, "outputs": 4, "tied": true})")),
            "", "tied parts share one table, but this one has 32 weights and an earlier one 24"}}) {
    scratch.write("m.json", model);
    const Outcome outcome = scratch.run("pipeplan partition m.json --devices 1 --microbatches 1 --seq-len 8 " + flags);
    EXPECT_EQ(outcome.status, 2) << message;
    EXPECT_NE(outcome.err.find(message), std::string::npos) << outcome.err;
  }
}

TEST(ModelFiles, NotesCannotControlATerminal) {
  const std::string text = model_file_of(tower_and_decoder).insert(1, R"("notes": ["\u001b[2Jgone"], )");
  const std::string note = architecture_of(text).notes.at(0);
  EXPECT_TRUE(note.ends_with("[2Jgone") && note.find('\x1b') == std::string::npos) << note;
}

TEST(ModelFiles, AreNoSchedulesAndADirectoryCheckPassesOverThem) {
  const Scratch scratch;
  scratch.run("pipeplan generate 1f1b --devices 2 --microbatches 2 -o plan.json");
  scratch.write("m.json", model_file_of(tower_and_decoder));
  EXPECT_TRUE(scratch.run("pipeplan check m.json").out.starts_with("m.json:1:1: error: this JSON is no schedule"));
  EXPECT_TRUE(scratch.run("pipeplan check .").out.ends_with("0 failed; 1 file of another kind skipped\n"));
}

}  // namespace
}  // namespace pipeplan::test
