#include <vector>

#include "estimate/families/families.h"
#include "support/text.h"

namespace pipeplan::families {
namespace {

/// Transformers' defaults. These are T5's.
struct UsualT5 {
  std::int64_t vocabulary = 32128;
  std::int64_t intermediate = 2048;
  std::int64_t depth = 6;
  std::int64_t heads = 8;
  std::string_view projection = "relu";
};

BlockFacts t5_block(const ConfigKeys& config, const UsualT5& usual) {
  const std::int64_t heads = config.size(config.either("num_attention_heads", "num_heads"), usual.heads, max_count);
  const std::int64_t size = config.size(config.either("head_dim", "d_kv"), 64, max_count);
  const std::string_view projection = config.text("feed_forward_proj", usual.projection);
  const std::string_view function =
      projection == "gated-gelu" ? "gelu_new" : projection.substr(projection.find('-') + 1);
  const bool dropout = config.is_on("dropout_rate", true);
  return {.hidden = config.size(config.either("hidden_size", "d_model"), 512),
          .norm = NormKind::t5,
          .dropout = dropout,
          .attention = {.heads = heads, .key_heads = heads, .key_size = size, .value_size = size, .biased = true},
          .inner = {config.size("d_ff", usual.intermediate), function_named(config.text("dense_act_fn", function)),
                    config.flag("is_gated_act", projection.starts_with("gated")), dropout}};
}

/// Two stacks on one table of tokens. The encoder is a decoder without the causal mask and the head.
Architecture encoder_and_decoder(const ConfigKeys& config, const UsualT5& usual, bool tied_head) {
  const BlockFacts block = t5_block(config, usual);
  const Weights position_biases{block.attention.heads * config.size("relative_attention_num_buckets", 32)};
  const auto stack = [&](const Decoder& facts) {
    Architecture built = build_decoder(facts);
    std::get<Lookup>(built.modules.front().parts.front()).tied = true;
    built.modules.at(1).parts.emplace_back(position_biases);
    return built;
  };
  Decoder encoder{.vocabulary = config.size("vocab_size", usual.vocabulary, max_vocabulary),
                  .depth = config.size(config.either("num_hidden_layers", "num_layers"), usual.depth, max_layers),
                  .block = block,
                  .names = {{"shared"}, "encoder.block"}};
  encoder.block.attention.causal = false;
  // Transformers takes the decoder's default depth from `num_layers` before it applies that key's second name.
  const std::int64_t default_depth =
      config.given("num_layers") != nullptr ? config.size("num_layers", usual.depth, max_layers) : usual.depth;
  Decoder decoder{.vocabulary = encoder.vocabulary,
                  .depth = config.derived_size("num_decoder_layers", default_depth, max_layers),
                  .tied = tied_head,
                  .block = block,
                  .names = {{"decoder.embed_tokens"},
                            "decoder.block",
                            "decoder.final_layer_norm",
                            {"encoder.embed_tokens", "encoder.dropout", "decoder.embed_tokens", "decoder.dropout"}}};
  decoder.block.cross_attention = true;

  std::vector<Module> encoding = stack(encoder).modules;
  encoding.pop_back();
  encoding.back().names.emplace_back("encoder.final_layer_norm");
  encoding.back().parts.emplace_back(block.norm_over(block.hidden));
  Architecture model = stack(decoder);
  model.modules.insert(model.modules.begin(), encoding.begin(), encoding.end());
  std::get<Loss>(model.modules.back().parts.back()).bf16 = true;
  model.facts.has_encoder = true;
  return model;
}

}  // namespace

Architecture t5(const ConfigKeys& config) {
  return encoder_and_decoder(config, {}, config.flag("tie_word_embeddings", true));
}

Architecture mt5(const ConfigKeys& config) {
  Architecture model = encoder_and_decoder(
      config, {.vocabulary = 250112, .intermediate = 1024, .depth = 8, .heads = 6, .projection = "gated-gelu"}, true);
  if (!config.flag("tie_word_embeddings", true)) {
    model.notes.push_back(
        formatted("Transformers builds mT5 with a tied head whatever the config says; a checkpoint with a head of its "
                  "own has {} more parameters",
                  model.tied_parameters()));
  }
  return model;
}

}  // namespace pipeplan::families
