#pragma once

#include <cstdint>
#include <string_view>

#include "estimate/families/config_keys.h"
#include "runtimes/megatron/arguments.h"

// What Megatron-LM must be told of a model, but bears on no cost and so is in no part.
namespace pipeplan::megatron {

/// A family that GPTModel can build, with Transformers' defaults for it.
struct Family {
  enum class Router : std::uint8_t {
    chosen_softmax,  ///< Over the chosen experts.
    optional_norm,   ///< That if `norm_topk_prob`, or else a softmax over all experts.
    whole_softmax,
    biased_sigmoid
  };

  std::string_view name;
  double epsilon = 1e-6;
  double rotary_base = 10000;
  double rotary_share = 1;
  Router router = Router::chosen_softmax;
  std::int64_t groups = 1;
  std::int64_t chosen_groups = 1;
  double routed_scale = 1;
  bool is_latent = false;
  double balancing_loss = 1e-3;  ///< For a config that states none: Megatron-Bridge's, or else Transformers'.
};

bool builds_family(std::string_view model_type);
/// Throws Error for a model of any other, or one without its config.
const Family& family_of(const Architecture& model);

/// The flags for the choice of experts, and for balancing their load.
void add_router(const Family& family, const ConfigKeys& config, const Experts& experts, Arguments& arguments);

}  // namespace pipeplan::megatron
