// See the `models` folder of torchtitan 0.4.0. It keeps the modules that a part names, drops the rest,
// and passes over a name that the model lacks.

#include "runtimes/torchtitan/modules.h"

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "io/json_writer.h"
#include "runtimes/runtime.h"
#include "support/escape.h"
#include "support/text.h"

namespace pipeplan::torchtitan {
namespace {

/// The `model_type`, in Transformers, of each model that torchtitan can run as a pipeline.
constexpr auto pipelined_models = std::to_array<std::string_view>(
    {"llama", "deepseek_v2", "deepseek_v3", "kimi_k2", "qwen3", "qwen3_moe", "gpt_oss", "kimi_k25", "qwen3_5",
     "qwen3_5_text", "qwen3_5_moe", "qwen3_5_moe_text", "muse_glimmer"});

/// The embedding, after whatever towers the model has.
std::vector<std::string> first_modules(const LayerModel& model, const ConfigFacts& config) {
  if (model.layers.front().role != LayerRole::other) return {"tok_embeddings"};
  if (config.model_type != "muse_glimmer") return {"vision_encoder", "tok_embeddings"};
  return {"vision_encoder", "vision_adapter", "vision_projection", "perception_emb_norm", "tok_embeddings"};
}

/// Empty if its layers are any towers, an embedding, blocks and a head, which is all that torchtitan has names for.
std::string shape_obstacle(const LayerModel& model, const ConfigFacts& config) {
  const std::vector<Layer>& layers = model.layers;
  auto layer = std::ranges::find_if(layers, [](const Layer& each) { return each.role != LayerRole::other; });
  if (layer == layers.end() || layer->role != LayerRole::embedding || layers.back().role != LayerRole::head)
    return "torchtitan's models have an embedding before their blocks and a head after them";
  if (layer->names.size() > 1 && !ships(config))
    return formatted("torchtitan has no name for {}, beside the token embedding", quote(layer->names.back()));
  layer = std::find_if(layer + 1, layers.end(), [](const Layer& each) { return each.role != LayerRole::block; });
  return layer + 1 == layers.end() ? "" : formatted("torchtitan has no name for {}", quote(layer->names.front()));
}

}  // namespace

bool ships(const ConfigFacts& config) { return std::ranges::contains(pipelined_models, config.model_type); }

std::string write_parts(const Partition& partition) {
  const LayerModel& model = *partition.model;
  std::vector<std::string> parts;
  std::uint32_t blocks = 0;
  for (const std::span<const Layer> layers : layers_by_stage(partition)) {
    std::vector<std::string> names;
    for (const Layer& layer : layers) {
      if (!model.config) {
        names.push_back(layer.names.front());
      } else if (layer.role == LayerRole::embedding) {
        names = first_modules(model, *model.config);
      } else if (layer.role == LayerRole::block) {
        names.push_back(formatted("layers.{}", blocks++));
      } else if (layer.role == LayerRole::head) {
        names.insert(names.end(), {"norm", "lm_head"});
      }
    }
    parts.push_back(json_strings(names));
  }
  return json_lines(parts, 0) + '\n';
}

std::string parts_obstacle(const LayerModel& model) {
  if (!model.config) return repeated_name(model);
  if (std::ranges::count(model.layers, LayerRole::mtp, &Layer::role) > 0)
    return "torchtitan does not pipeline multi-token layers; leave out --mtp-layers, or try --to megatron";
  if (std::ranges::any_of(model.layers, &Layer::uses_tied_weights))
    return "torchtitan does not pipeline a model with tied weights, and this one shares its embedding";
  return shape_obstacle(model, *model.config);
}

void keep_encoders_with_the_embedding(LayerModel& model) {
  std::vector<Layer>& layers = model.layers;
  const auto next = std::ranges::find_if(layers, [](const Layer& layer) { return layer.role != LayerRole::other; });
  if (next == layers.end() || next->role != LayerRole::embedding) return;
  for (auto layer = layers.begin(); layer != next; ++layer) layer->keep_with_next = true;
}

std::vector<std::string> parts_notes(const Partition& partition, const Layout& /*layout*/) {
  const std::optional<ConfigFacts>& config = partition.model->config;
  if (!config)
    return {"the layers' names are used as they are, and torchtitan silently drops a module that none of them names"};
  if (ships(*config)) return {};
  return {
      formatted("torchtitan 0.4 ships no {} that runs as a pipeline. The names are those of its own models, and it "
                "silently drops a module of yours that has another",
                quote(config->model_type))};
}

}  // namespace pipeplan::torchtitan
