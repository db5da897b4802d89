#include "estimate/families/decoder.h"

#include <array>
#include <utility>

#include "support/text.h"

namespace pipeplan {

Decoder read_decoder(const ConfigKeys& config, const UsualKeys& usual) {
  const std::int64_t hidden = config.size("hidden_size", usual.hidden);
  const std::int64_t heads = config.size("num_attention_heads", usual.heads, max_count);
  const std::int64_t key_heads =
      config.size_or_none("num_key_value_heads", usual.key_heads.value_or(heads), max_count).value_or(heads);
  const std::int64_t default_head_size = usual.head_size || config.given("head_dim") != nullptr
                                             ? usual.head_size.value_or(0)
                                             : config.share_of_a_head(hidden, heads);
  const std::int64_t head_size = config.derived_size("head_dim", default_head_size, max_count);
  return {.vocabulary = config.size("vocab_size", usual.vocabulary, max_vocabulary),
          .depth = config.size("num_hidden_layers", usual.depth, max_layers),
          .tied = config.flag("tie_word_embeddings", usual.tied),
          .block = {.hidden = hidden,
                    .attention = {heads, key_heads, head_size, head_size},
                    .inner = {config.size("intermediate_size", usual.intermediate),
                              function_named(config.text("hidden_act", "silu")), true}}};
}

void read_windows(const ConfigKeys& config, Decoder& decoder, std::int64_t usual_window, BlockChoice usual_blocks) {
  decoder.block.attention.window = config.size_or_none("sliding_window", usual_window, max_vocabulary);
  decoder.windowed = std::move(usual_blocks);
  const JsonValue* types = config.given("layer_types");
  if (types == nullptr || !decoder.block.attention.window) return;
  if (std::ssize(types->array()) < decoder.depth) {
    types->fail(formatted("'layer_types' lists {}, but the model has {}", count_of(types->items.size(), "layer"),
                          decoder.depth));
  }
  decoder.windowed = [types](std::int64_t index) {
    constexpr std::array<std::string_view, 2> names = {"full_attention", "sliding_attention"};
    return read_choice(types->items.at(index), "layer type", names) == 1;
  };
}

Architecture build_decoder(const Decoder& decoder) {
  const std::int64_t hidden = decoder.block.hidden;
  Architecture model{.hidden_size = hidden, .facts = {.pinned_modules = decoder.names.weightless}};
  if (decoder.tied) model.facts.pinned_modules.emplace_back("lm_head");

  model.modules.push_back(
      {decoder.names.embedding, LayerRole::embedding, {Lookup{decoder.vocabulary, hidden, decoder.tied}}});
  if (decoder.positions) model.modules.back().parts.emplace_back(Lookup{*decoder.positions, hidden, false, true});
  for (std::int64_t index = 0; index < decoder.depth; ++index) {
    BlockFacts block = decoder.block;
    if (!decoder.windowed(index)) block.attention.window.reset();
    if (!decoder.sparse(index)) block.mixture.reset();
    model.modules.push_back({{formatted("{}.{}", decoder.names.blocks, index)}, LayerRole::block, block_parts(block)});
  }
  const Matrix logits{.inputs = hidden, .outputs = decoder.vocabulary, .shard = Shard::columns, .tied = decoder.tied};
  model.modules.push_back({{decoder.names.norm, "lm_head"},
                           LayerRole::head,
                           {decoder.block.norm_over(hidden), logits, Loss{decoder.vocabulary, decoder.capped_logits}}});
  return model;
}

}  // namespace pipeplan
