#include "estimate/families/key_spellings.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <vector>

#include "support/escape.h"
#include "support/names.h"
#include "support/text.h"

namespace pipeplan {
namespace {

/// Each row has one dimension's names in Transformers' families, Megatron-LM, torchtitan and the models' own code.
constexpr auto dimension_spellings = std::to_array<std::string_view>({
    "num_hidden_layers num_layers n_layer n_layers layers depth num_blocks n_blocks layer_count block_count "
    "hidden_layers n_hidden_layers num_transformer_layers",
    "num_decoder_layers decoder_layers n_decoder_layers decoder_num_layers",
    "hidden_size d_model n_embd n_embed dim hidden hidden_dim embed_dim embedding_dim embedding_length model_dim width",
    "intermediate_size ffn_hidden_size d_ff n_inner ffn_dim ffn_size mlp_dim mlp_hidden_size hidden_dim "
    "intermediate_dim feed_forward_length",
    "num_attention_heads num_heads n_head n_heads heads attention_heads head_count num_query_heads",
    "num_key_value_heads num_kv_heads n_kv_heads kv_n_heads kv_heads n_head_kv head_count_kv key_value_heads "
    "num_query_groups multi_query_group_num",
    "head_dim d_kv d_head head_size kv_channels attention_head_dim",
    "vocab_size n_vocab vocab vocabulary_size padded_vocab_size",
    "max_position_embeddings n_positions n_ctx",
    "num_experts num_local_experts n_routed_experts num_routed_experts n_experts moe_num_experts num_moe_experts "
    "expert_count",
    "num_experts_per_tok num_experts_per_token experts_per_token moe_top_k moe_router_topk top_k_experts "
    "n_activated_experts num_selected_experts expert_used_count",
    "moe_intermediate_size moe_ffn_hidden_size moe_inter_dim moe_hidden_dim expert_intermediate_size",
    "n_shared_experts num_shared_experts shared_experts",
    "first_k_dense_replace n_dense_layers num_dense_layers",
    "q_lora_rank q_rank",
    "kv_lora_rank kv_rank",
    "qk_nope_head_dim qk_nope_dim",
    "qk_rope_head_dim qk_rope_dim qk_pos_emb_head_dim",
    "v_head_dim value_head_dim",
    "sliding_window sliding_window_size attention_window",
    "tie_word_embeddings tie_embeddings tied_embeddings tie_weights weight_tying enable_weight_tying",
});

/// In lower case and without separators, so that `numLayers` and `num-layers` are equal.
std::string normalize_key(std::string_view key) {
  std::string letters = lower_case(key);
  std::erase_if(letters, [](char letter) { return std::string_view("_-. ").contains(letter); });
  return letters;
}

using Spellings = std::vector<std::string>;

/// The normalized spellings of each dimension that has the normalized name `key`.
Spellings find_spellings(const std::string& key) {
  static const std::vector<Spellings> rows = [] {
    std::vector<Spellings> split(dimension_spellings.size());
    for (std::size_t row = 0; row < split.size(); ++row) {
      for (const auto word : std::views::split(dimension_spellings.at(row), ' '))
        split[row].push_back(normalize_key(std::string_view(word)));
    }
    return split;
  }();
  Spellings found;
  for (const Spellings& row : rows) {
    if (std::ranges::contains(row, key)) found.append_range(row);
  }
  return found;
}

/// Short names of different things are close, as `num_labels` and `num_layers` are, so they may differ by less.
bool is_typo(std::string_view key, std::string_view expected) {
  if (expected.size() < 5) return key == expected;
  const bool allows_two_edits = expected.size() >= 12 || std::ranges::is_permutation(key, expected);
  return is_within_edit_distance(key, expected, allows_two_edits ? 2 : 1);
}

/// Whether it could be a dimension under a name that is not in the table.
bool may_be_dimension(const ConfigEntry& entry) {
  return entry.value > 1 && !entry.key.ends_with("_id") && find_spellings(normalize_key(entry.key)).empty();
}

}  // namespace

std::expected<std::string, Misspelling> review_defaulted_keys(std::span<const ConfigEntry> unread,
                                                              std::span<const ConfigEntry> defaulted) {
  std::vector<std::string> dimensions;
  for (const ConfigEntry& missing : defaulted) {
    Spellings spellings = find_spellings(normalize_key(missing.key));
    if (!spellings.empty() && !missing.is_derived)
      dimensions.push_back(formatted("{} ({})", missing.key, missing.value));
    spellings.push_back(normalize_key(missing.key));
    for (const ConfigEntry& given : unread) {
      if (given.value == missing.value) continue;
      const std::string key = normalize_key(given.key);
      if (std::ranges::none_of(spellings, [&](const std::string& spelling) { return is_typo(key, spelling); }))
        continue;
      if (!std::ranges::contains(spellings, key) && !find_spellings(key).empty())
        continue;  // Another dimension's name.
      return std::unexpected(Misspelling{
          given.key, formatted("this model type does not read {0}, and the config has no {1}, so Transformers would "
                               "ignore the value and use its default; rename {0} to {1}",
                               quote(given.key), quote(missing.key))});
    }
  }
  const auto unknown = std::ranges::find_if(unread, may_be_dimension);
  if (dimensions.empty() || unknown == unread.end()) return "";
  return formatted("the config omits {}, so Transformers' defaults apply; keys such as {} set no dimension",
                   join(dimensions), quote(unknown->key));
}

}  // namespace pipeplan
