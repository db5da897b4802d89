#include "runtimes/megatron/family.h"

#include <algorithm>
#include <array>

#include "pipeplan/error.h"
#include "support/names.h"

namespace pipeplan::megatron {
namespace {

using Router = Family::Router;

constexpr Family like_deepseek_v3(std::string_view name, double balancing_loss) {
  return {.name = name,
          .router = Router::biased_sigmoid,
          .groups = 8,
          .chosen_groups = 4,
          .routed_scale = 2.5,
          .is_latent = true,
          .balancing_loss = balancing_loss};
}

constexpr auto gpt_families = std::to_array<Family>({
    {.name = "llama"},
    {.name = "mistral"},
    {.name = "mixtral", .epsilon = 1e-5, .rotary_base = 1e6},
    {.name = "qwen2"},
    {.name = "qwen3"},
    {.name = "qwen3_moe", .router = Router::optional_norm},
    {.name = "deepseek_v2", .router = Router::whole_softmax, .is_latent = true},
    like_deepseek_v3("deepseek_v3", 1e-4),
    like_deepseek_v3("kimi_k2", 1e-3),
    {.name = "glm4_moe", .epsilon = 1e-5, .rotary_share = 0.5, .router = Router::biased_sigmoid},
    {.name = "gpt_oss", .epsilon = 1e-5, .rotary_base = 150000, .balancing_loss = 0},
    {.name = "phi3", .epsilon = 1e-5},
    {.name = "gpt2", .epsilon = 1e-5},
    {.name = "gpt_neox", .epsilon = 1e-5, .rotary_share = 0.25},
});

/// `is_per_sequence` is the default of the config's `seq_aux`.
void add_balancing_loss(const Family& family, const ConfigKeys& config, bool is_per_sequence, Arguments& arguments) {
  constexpr double max_usual_coefficient = 0.1;
  const std::string_view key = config.either("aux_loss_alpha", "router_aux_loss_coef");
  const double coefficient = config.real(key, family.balancing_loss);
  if (config.flag("seq_aux", is_per_sequence)) arguments.add("--moe-router-load-balancing-type", "seq_aux_loss");
  arguments.add("--moe-aux-loss-coeff", coefficient);
  if (coefficient > max_usual_coefficient) {
    arguments.note(formatted(
        "--moe-aux-loss-coeff {} is the config's '{}', which is large for a loss that Megatron-LM adds at every "
        "MoE layer; without that key it would be {}, and your own flag overrides it",
        coefficient, key, family.balancing_loss));
  }
}

/// DeepSeek's routers first choose some groups of experts.
void add_expert_groups(const Family& family, const ConfigKeys& config, const Experts& experts, Arguments& arguments) {
  const bool is_sigmoid = family.router == Router::biased_sigmoid;
  if (!is_sigmoid && config.text("topk_method", "greedy") == "greedy") return;
  const std::int64_t groups = config.size("n_group", family.groups);
  const std::int64_t chosen = config.size("topk_group", family.chosen_groups);
  if (chosen >= groups) return;
  const std::int64_t summed = experts.per_token / chosen;
  if (experts.count % groups != 0 || summed < 1 || summed > experts.count / groups) {
    throw Error(formatted("its router cannot take {} of {} experts from {} of {} groups", experts.per_token,
                          experts.count, chosen, groups));
  }
  arguments.add("--moe-router-num-groups", groups);
  arguments.add("--moe-router-group-topk", chosen);
  if (const int own = is_sigmoid ? 2 : 1; summed != own) {
    arguments.note(
        formatted("Megatron-LM ranks a group of experts by its best {}, and Transformers by its best {}", summed, own));
  }
}

}  // namespace

bool builds_family(std::string_view model_type) {
  return std::ranges::count(gpt_families, model_type, &Family::name) > 0;
}

const Family& family_of(const Architecture& model) {
  const auto* family = std::ranges::find(gpt_families, model.facts.model_type, &Family::name);
  if (family == gpt_families.end())
    throw Error(formatted("its GPT model builds only the families {}", join(names_of(gpt_families))));
  if (!model.config) throw Error("a model file lacks some of what it must be told, which the config.json has");
  return *family;
}

void add_router(const Family& family, const ConfigKeys& config, const Experts& experts, Arguments& arguments) {
  const bool is_sigmoid = family.router == Router::biased_sigmoid;
  const bool normalises = family.router == Router::chosen_softmax ||
                          (family.router != Router::whole_softmax && config.flag("norm_topk_prob", is_sigmoid));
  if (normalises && experts.per_token == 1) throw Error("its router does not normalise the weight of a single expert");
  if (!normalises && is_sigmoid && experts.per_token > 1)
    throw Error("its router always normalises sigmoid scores, and 'norm_topk_prob' is false");
  arguments.add("--moe-router-topk", experts.per_token);
  arguments.add("--moe-router-dtype", "fp32");
  if (is_sigmoid) {
    arguments.add("--moe-router-score-function", "sigmoid");
    arguments.add("--moe-router-enable-expert-bias");
  } else if (!normalises) {
    arguments.add("--moe-router-pre-softmax");
  }
  if (const double jitter = config.real("router_jitter_noise", 0); jitter > 0)
    arguments.add("--moe-input-jitter-eps", jitter);
  const bool is_like_deepseek = is_sigmoid || family.router == Router::whole_softmax;
  add_balancing_loss(family, config, is_like_deepseek, arguments);
  if (!is_like_deepseek) return;

  if (const double scale = config.real("routed_scaling_factor", family.routed_scale); scale != 1)
    arguments.add("--moe-router-topk-scaling-factor", scale);
  add_expert_groups(family, config, experts, arguments);
}

}  // namespace pipeplan::megatron
