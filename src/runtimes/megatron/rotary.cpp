// The config's meaning is that of Transformers' modeling_rope_utils.py.

#include "runtimes/megatron/rotary.h"

#include <cmath>

#include "pipeplan/error.h"
#include "support/escape.h"

namespace pipeplan::megatron {
namespace {

/// For a flag that Megatron-LM reads as an integer.
std::string whole_text(double number, std::string_view what) {
  if (number != std::floor(number)) throw Error(formatted("it takes only a whole {}, not {}", what, number));
  return formatted("{:.0f}", number);
}

/// Transformers 5 moved the base and the share of rotary positions in with their scaling.
const JsonValue& rotary_keys(const Family& family, const ConfigKeys& config) {
  static const JsonValue unscaled = parse_json("{}");
  static const JsonValue of_gpt_oss =
      parse_json(R"({"rope_type": "yarn", "factor": 32, "truncate": false, "original_max_position_embeddings": 4096})");
  const JsonValue* given = config.given(config.either("rope_scaling", "rope_parameters"));
  if (given != nullptr) return *given;
  return family.name == "gpt_oss" ? of_gpt_oss : unscaled;
}

[[noreturn]] void refuse_scaling(std::string_view scaling) {
  throw Error(
      formatted("it has no flag for {}, so it would train another model (remove the config's RoPE scaling to "
                "train without it)",
                scaling));
}

/// For a `key` of `scaling` whose value Megatron-LM hard-codes.
void require_value(const ConfigKeys& rope, std::string_view scaling, std::string_view key, double expected) {
  if (const double actual = rope.real(key, expected); actual != expected)
    refuse_scaling(formatted("{} with '{}' {} in place of {}", scaling, key, actual, expected));
}

/// Megatron-LM scales cos and sin by g(--mscale) / g(--mscale-all-dim), with g(m) = 1 + 0.1 m ln(factor). MLA also
/// scales its scores by g(--mscale-all-dim) squared, so only --mscale is free to give the config's attention factor.
double get_yarn_mscale(const ConfigKeys& rope, double factor) {
  const double mscale = rope.real("mscale", 0);
  const double all_dim = rope.real("mscale_all_dim", 0);
  const double slope = factor > 1 ? 0.1 * std::log(factor) : 0;
  if (rope.given("attention_factor") == nullptr) {
    // Transformers takes the same ratio if both keys are nonzero, and otherwise g(1).
    return mscale != 0 && all_dim != 0 ? mscale : 1 + all_dim * (1 + slope);
  }
  const double attention_factor = rope.real("attention_factor", 1);
  if (slope > 0) return (attention_factor * (1 + slope * all_dim) - 1) / slope;
  if (attention_factor != 1)
    refuse_scaling(formatted("YaRN's 'attention_factor' {} with a 'factor' of {}", attention_factor, factor));
  return 1;
}

void add_yarn(const Family& family, const ConfigKeys& config, const ConfigKeys& rope, Arguments& arguments) {
  const std::int64_t positions = config.size("max_position_embeddings", 4096, max_vocabulary);
  const std::int64_t original = rope.size("original_max_position_embeddings", positions, max_vocabulary);
  const double factor = rope.real("factor", static_cast<double>(positions) / static_cast<double>(original));
  arguments.add("--rotary-scaling-factor", factor);
  arguments.add("--mscale", get_yarn_mscale(rope, factor));
  arguments.add("--mscale-all-dim", rope.real("mscale_all_dim", 0));
  if (family.is_latent) {
    arguments.add("--original-max-position-embeddings", original);
    require_value(rope, "YaRN in MLA", "beta_fast", 32);
    require_value(rope, "YaRN in MLA", "beta_slow", 1);
    if (!rope.flag("truncate", true)) refuse_scaling("YaRN in MLA with 'truncate' false");
  } else {
    arguments.add("--yarn-original-max-position-embeddings", original);
    arguments.add("--yarn-beta-fast", rope.real("beta_fast", 32));
    arguments.add("--yarn-beta-slow", rope.real("beta_slow", 1));
    if (!rope.flag("truncate", true)) arguments.add("--no-yarn-correction-range-round-to-int");
  }
}

void add_llama3_scaling(const ConfigKeys& rope, Arguments& arguments) {
  constexpr std::string_view scaling = "the RoPE scaling 'llama3'";
  require_value(rope, scaling, "low_freq_factor", 1);
  require_value(rope, scaling, "high_freq_factor", 4);
  require_value(rope, scaling, "original_max_position_embeddings", 8192);
  arguments.add("--use-rope-scaling");
  arguments.add("--rope-scaling-factor", rope.real("factor", 8));
}

}  // namespace

bool add_rotary(const Family& family, const ConfigKeys& config, std::uint32_t seq_len, Arguments& arguments) {
  const ConfigKeys rope(rotary_keys(family, config));
  const std::string_view type = rope.text(rope.either("rope_type", "type"), "default");
  const double base =
      rope.real("rope_theta", config.real(config.either("rope_theta", "rotary_emb_base"), family.rotary_base));
  const double share = rope.real(
      "partial_rotary_factor", config.real(config.either("partial_rotary_factor", "rotary_pct"), family.rotary_share));
  const bool is_rope = type != "yarn" || family.is_latent;
  arguments.add("--position-embedding-type", is_rope ? "rope" : "yarn");
  if (family.is_latent) arguments.add("--rope-type", type == "yarn" ? "yarn" : "rope");
  // The fusion is on by default, and MLA has it only for YaRN.
  if (family.is_latent && type != "yarn") arguments.add("--no-rope-fusion");
  arguments.add("--rotary-base", whole_text(base, "rotary base"));
  if (share != 1) arguments.add("--rotary-percent", share);

  // Dynamic scaling has no effect on sequences within the config's positions.
  const bool is_unscaled =
      type == "default" || (type == "dynamic" && seq_len <= config.count("max_position_embeddings", 0, max_vocabulary));
  if (type == "yarn") {
    add_yarn(family, config, rope, arguments);
  } else if (type == "llama3" && !family.is_latent) {
    add_llama3_scaling(rope, arguments);
  } else if (type == "linear" && !family.is_latent) {
    arguments.add("--rotary-seq-len-interpolation-factor", whole_text(rope.real("factor", 1), "linear factor"));
  } else if (!is_unscaled) {
    refuse_scaling(formatted("the RoPE scaling {}{}", quote(type), family.is_latent ? " with MLA" : ""));
  }
  return is_rope;
}

}  // namespace pipeplan::megatron
