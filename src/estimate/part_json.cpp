#include "estimate/part_json.h"

#include <array>

#include "support/names.h"

namespace pipeplan {
namespace {

// In the order of their enumerations.
constexpr std::array<std::string_view, 3> shard_names = {"none", "columns", "rows"};
constexpr std::array<std::string_view, 4> norm_names = {"rms", "rms_fp32", "layer", "t5"};
constexpr std::array<std::string_view, 4> function_names = {"relu", "gelu", "gelu_formula", "silu"};

Part read_lookup(const JsonValue& entry) {
  entry.allow_only({"part", "rows", "width", "tied", "positions"});
  return Lookup{entry.at("rows").whole(1, max_vocabulary), entry.at("width").whole(1, max_width),
                flag_of(entry, "tied"), flag_of(entry, "positions")};
}

Part read_matrix(const JsonValue& entry) {
  entry.allow_only({"part", "inputs", "outputs", "shard", "bias", "shares_input", "tied", "dropout", "fp32"});
  const JsonValue* shard = entry.given("shard");
  return Matrix{entry.at("inputs").whole(1, max_width),
                entry.at("outputs").whole(1, max_vocabulary),
                shard != nullptr ? read_enumerator<Shard>(*shard, "shard", shard_names) : Shard::none,
                flag_of(entry, "bias"),
                flag_of(entry, "shares_input"),
                flag_of(entry, "tied"),
                flag_of(entry, "dropout"),
                flag_of(entry, "fp32")};
}

Part read_norm(const JsonValue& entry) {
  entry.allow_only({"part", "width", "kind", "bias", "heads"});
  return Norm{entry.at("width").whole(1, max_width), read_enumerator<NormKind>(entry.at("kind"), "norm", norm_names),
              flag_of(entry, "bias"), size_of(entry, "heads", 1, max_count).value_or(1)};
}

Part read_attention(const JsonValue& entry) {
  entry.allow_only({"part", "heads", "key_heads", "key_size", "value_size", "causal", "window", "keeps_scores",
                    "biased", "sinks", "kept_values", "chunked", "capped"});
  const std::int64_t heads = entry.at("heads").whole(1, max_count);
  const std::int64_t key_size = entry.at("key_size").whole(1, max_count);
  return Attention{heads,
                   size_of(entry, "key_heads", 1, heads).value_or(heads),
                   key_size,
                   size_of(entry, "value_size", 1, max_count).value_or(key_size),
                   flag_of(entry, "causal", true),
                   size_of(entry, "window", 1, max_vocabulary),
                   flag_of(entry, "keeps_scores"),
                   flag_of(entry, "biased"),
                   flag_of(entry, "sinks"),
                   size_of(entry, "kept_values", 0, max_vocabulary).value_or(0),
                   flag_of(entry, "chunked"),
                   flag_of(entry, "capped")};
}

Activation activation_of(const JsonValue& entry, std::string_view width) {
  return {entry.at(width).whole(1, max_width),
          read_enumerator<Function>(entry.at("function"), "function", function_names), flag_of(entry, "gated"),
          flag_of(entry, "dropout")};
}

Part read_activation(const JsonValue& entry) {
  entry.allow_only({"part", "width", "function", "gated", "dropout"});
  return activation_of(entry, "width");
}

Part read_experts(const JsonValue& entry) {
  entry.allow_only({"part", "count", "per_token", "width", "inner_width", "function", "gated", "bias", "bf16"});
  const std::int64_t count = entry.at("count").whole(1, max_count);
  return Experts{count,
                 entry.at("per_token").whole(1, count),
                 entry.at("width").whole(1, max_width),
                 activation_of(entry, "inner_width"),
                 flag_of(entry, "bias"),
                 flag_of(entry, "bf16")};
}

Part read_weights(const JsonValue& entry) {
  entry.allow_only({"part", "count", "multiplies", "kept_values"});
  return Weights{entry.at("count").whole(0, max_parameters),
                 size_of(entry, "multiplies", 0, max_parameters).value_or(0),
                 size_of(entry, "kept_values", 0, max_vocabulary).value_or(0)};
}

Part read_loss(const JsonValue& entry) {
  entry.allow_only({"part", "vocabulary", "capped", "bf16"});
  return Loss{entry.at("vocabulary").whole(1, max_vocabulary), flag_of(entry, "capped"), flag_of(entry, "bf16")};
}

struct PartReader {
  std::string_view name;
  Part (*read)(const JsonValue& entry);
};

constexpr std::array part_readers = {PartReader{"lookup", read_lookup},
                                     PartReader{"matrix", read_matrix},
                                     PartReader{"norm", read_norm},
                                     PartReader{"attention", read_attention},
                                     PartReader{"activation", read_activation},
                                     PartReader{"experts", read_experts},
                                     PartReader{"weights", read_weights},
                                     PartReader{"loss", read_loss}};

}  // namespace

bool flag_of(const JsonValue& entry, std::string_view key, bool usual) {
  const JsonValue* value = entry.given(key);
  return value != nullptr ? value->boolean() : usual;
}

std::optional<std::int64_t> size_of(const JsonValue& entry, std::string_view key, std::int64_t least,
                                    std::int64_t most) {
  const JsonValue* value = entry.given(key);
  return value != nullptr ? std::optional(value->whole(least, most)) : std::nullopt;
}

Part read_part(const JsonValue& entry) {
  return part_readers.at(read_choice(entry.at("part"), "part", names_of(part_readers))).read(entry);
}

}  // namespace pipeplan
