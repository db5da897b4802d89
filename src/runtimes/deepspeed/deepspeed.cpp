#include <algorithm>

#include "io/json_writer.h"
#include "runtimes/runtime.h"

namespace pipeplan {
namespace {

std::string write_deepspeed(const Partition& partition) {
  std::vector<std::size_t> parts = {0};
  for (const StageSpec& stage : partition.stages) parts.push_back(parts.back() + stage.layers.size());
  return json_array(parts) + '\n';
}

std::string deepspeed_obstacle(const Layout& layout, std::uint32_t /*microbatches*/) {
  if (layout.chunks == 1) return {};
  return formatted("DeepSpeed runs one stage on each device, not {} chunks; use --kind 1f1b", layout.chunks);
}

Layout as_deepspeed_runs(Layout layout) {
  if (layout.kind->backwards != Backwards::none) layout.kind = &find_kind("1f1b");
  return layout;
}

/// DeepSpeed cannot make an optimizer for a stage without trainable parameters. It also runs a backward in every stage,
/// which fails where nothing trains.
void require_trainable_stages(LayerModel& model) {
  model.needs_trainable_stages = true;
  const std::uint32_t frozen = frozen_layers(model, model.backwards);
  for (std::uint32_t index = 0; index < frozen; ++index) model.layers[index].keep_with_next = true;
}

std::string find_untrainable_stage(const Partition& partition) {
  const std::vector<std::span<const Layer>> stages = layers_by_stage(partition);
  const auto untrainable = std::ranges::find_if(
      stages, [](std::span<const Layer> layers) { return std::ranges::none_of(layers, &Layer::is_trainable); });
  if (untrainable == stages.end()) return {};
  return formatted("stage {} has no trainable parameters", untrainable - stages.begin());
}

constexpr SplitFormat deepspeed_boundaries{
    .format = PartitionFormat::deepspeed,
    .name = "deepspeed",
    .write = write_deepspeed,
    .layout_obstacle = deepspeed_obstacle,
    .place = require_trainable_stages,
    .as_run = as_deepspeed_runs,
    .buffers = MessageBuffers::deepspeed,
    .way_to_recompute = "leave activation_checkpoint_interval at 0, and give those layers to pipeplan.torch.recompute",
    .split_obstacle = find_untrainable_stage};

}  // namespace

extern constexpr Runtime deepspeed_runtime{.name = "deepspeed", .split_format = &deepspeed_boundaries};

}  // namespace pipeplan
