#include "estimate/families/families.h"

namespace pipeplan::families {
namespace {

Decoder qwen(const ConfigKeys& config, std::optional<std::int64_t> head_size) {
  Decoder model =
      read_decoder(config, {.vocabulary = 151936, .intermediate = 22016, .key_heads = 32, .head_size = head_size});
  if (config.flag("use_sliding_window")) {
    const std::int64_t first = config.count("max_window_layers", 28, max_vocabulary);
    read_windows(config, model, 4096, [first](std::int64_t index) { return index >= first; });
  }
  return model;
}

/// Every `period`-th block attends to the whole sequence.
Decoder gemma(const ConfigKeys& config, std::int64_t vocabulary, std::int64_t period, bool capped_logits) {
  Decoder model = read_decoder(config, {.vocabulary = vocabulary,
                                        .hidden = 2304,
                                        .intermediate = 9216,
                                        .depth = 26,
                                        .heads = 8,
                                        .key_heads = 4,
                                        .head_size = 256,
                                        .tied = true});
  read_windows(config, model, 4096, [period](std::int64_t index) { return (index + 1) % period != 0; });
  model.block.norm = NormKind::rms_fp32;
  model.block.norm_places = NormPlaces::both;
  model.block.attention.causal = !config.flag("use_bidirectional_attention");
  model.block.input_bias = model.block.output_bias = config.flag("attention_bias");
  model.block.inner.function = function_named(config.text("hidden_activation", "gelu_pytorch_tanh"));
  model.capped_logits = config.is_on("final_logit_softcapping", capped_logits);
  return model;
}

/// With layer norms, biases, and no gate.
BlockFacts gpt_block(const ConfigKeys& config, std::int64_t hidden, std::int64_t heads, const Activation& inner) {
  const std::int64_t size = config.share_of_a_head(hidden, heads);
  return {.hidden = hidden,
          .norm = NormKind::layer,
          .attention = {heads, heads, size, size},
          .input_bias = true,
          .output_bias = true,
          .inner = inner,
          .inner_bias = true};
}

}  // namespace

Decoder llama(const ConfigKeys& config) {
  Decoder model = read_decoder(config, {});
  model.block.input_bias = model.block.output_bias = config.flag("attention_bias");
  model.block.inner_bias = config.flag("mlp_bias");
  return model;
}

Decoder mistral(const ConfigKeys& config) {
  Decoder model = read_decoder(config, {.intermediate = 14336, .key_heads = 8});
  read_windows(config, model, 4096, every_block);
  return model;
}

Decoder qwen2(const ConfigKeys& config) {
  Decoder model = qwen(config, std::nullopt);
  model.block.input_bias = true;
  return model;
}

Decoder qwen3(const ConfigKeys& config) {
  Decoder model = qwen(config, 128);
  model.block.query_norms = QueryNorms::each_head;
  model.block.input_bias = model.block.output_bias = config.flag("attention_bias");
  return model;
}

Decoder gemma2(const ConfigKeys& config) {
  Decoder model = gemma(config, 256000, 2, true);
  model.block.attention.keeps_scores = true;  // Transformers does not run it with SDPA, which cannot cap the scores.
  model.block.attention.capped = config.is_on("attn_logit_softcapping", true);
  return model;
}

Decoder gemma3(const ConfigKeys& config) {
  Decoder model = gemma(config, 262208, config.size("sliding_window_pattern", 6), false);
  model.block.query_norms = QueryNorms::each_head;
  return model;
}

Decoder phi3(const ConfigKeys& config) {
  Decoder model = read_decoder(config, {.vocabulary = 32064, .hidden = 3072, .intermediate = 8192});
  model.block.attention.window = config.size_or_none("sliding_window", std::nullopt, max_vocabulary);
  model.block.fused_projection = true;
  model.block.dropout = config.is_on("resid_pdrop");
  return model;
}

Decoder olmo2(const ConfigKeys& config) {
  Decoder model = read_decoder(config, {.vocabulary = 50304});
  model.block.norm = NormKind::rms_fp32;
  model.block.norm_places = NormPlaces::after;
  model.block.query_norms = QueryNorms::all_heads;
  model.block.input_bias = model.block.output_bias = config.flag("attention_bias");
  return model;
}

Decoder gpt_neox(const ConfigKeys& config) {
  const Activation inner{config.size("intermediate_size", 24576), function_named(config.text("hidden_act", "gelu"))};
  Decoder model{.vocabulary = config.size("vocab_size", 50432, max_vocabulary),
                .depth = config.size("num_hidden_layers", 44, max_layers),
                .tied = config.flag("tie_word_embeddings"),
                .block = gpt_block(config, config.size("hidden_size", 6144),
                                   config.size("num_attention_heads", 64, max_count), inner),
                .names = {{"gpt_neox.embed_in"},
                          "gpt_neox.layers",
                          "gpt_neox.final_layer_norm",
                          {"gpt_neox.emb_dropout", "gpt_neox.rotary_emb"}}};
  model.block.input_bias = model.block.output_bias = config.flag("attention_bias", true);
  model.block.fused_projection = true;
  model.block.dropout = config.is_on("hidden_dropout");
  return model;
}

Decoder gpt2(const ConfigKeys& config) {
  const std::int64_t hidden = config.size(config.either("hidden_size", "n_embd"), 768);
  const std::int64_t heads = config.size(config.either("num_attention_heads", "n_head"), 12, max_count);
  const Activation inner{config.derived_size("n_inner", 4 * hidden),
                         function_named(config.text("activation_function", "gelu_new"))};
  Decoder model{
      .vocabulary = config.size("vocab_size", 50257, max_vocabulary),
      .depth = config.size(config.either("num_hidden_layers", "n_layer"), 12, max_layers),
      .tied = config.flag("tie_word_embeddings", true),
      .block = gpt_block(config, hidden, heads, inner),
      .positions = config.size(config.either("max_position_embeddings", "n_positions"), 1024, max_vocabulary),
      .names = {{"transformer.wte", "transformer.wpe"}, "transformer.h", "transformer.ln_f", {"transformer.drop"}}};
  model.block.dropout = config.is_on("resid_pdrop", true);
  model.block.cross_attention = config.flag("add_cross_attention");
  return model;
}

}  // namespace pipeplan::families
