#include "partition/buffers.h"

#include <algorithm>

#include "runtimes/pytorch/send_limit.h"

namespace pipeplan {
namespace {

/// DeepSpeed has a pair of buffers for each micro-batch in flight, and one more to receive into.
StageBuffers count_deepspeed_buffers(bool has_backward) {
  if (!has_backward) return {.resident = {3, 3}};
  return {.resident = {1, 1}, .after_forward = {1, 1}, .before_weight = {1, 1}};
}

/// PyTorch holds a micro-batch's input until its backward, and the gradient of its output from the receive on. Between
/// I and W it holds the input, the output and both their gradients. Pending sends are among the device's buffers.
StageBuffers count_pytorch_buffers(bool has_backward, bool follows_frozen, std::uint32_t microbatches) {
  // Only a backward frees an input, or an output under DDP or tensor parallelism.
  if (!has_backward) return {.resident = {microbatches, microbatches}, .is_resident_per_microbatch = true};
  // No gradient paces a frozen stage, so any number of its outputs may be queued.
  return {.resident = {follows_frozen ? microbatches : 0, 0},
          .after_forward = {1, 1},
          .before_weight = {2, 2},
          .is_resident_per_microbatch = true};
}

}  // namespace

StageBuffers count_stage_buffers(const LayerModel& model, const Layout& layout, std::uint32_t stage,
                                 std::uint32_t frozen_stages) {
  if (model.buffers == MessageBuffers::none) return {};
  const bool has_backward = layout.kind->backwards != Backwards::none && stage >= frozen_stages;
  StageBuffers buffers =
      model.buffers == MessageBuffers::deepspeed
          ? count_deepspeed_buffers(has_backward)
          : count_pytorch_buffers(has_backward, stage == frozen_stages, model.settings.microbatches.value_or(1));
  for (TensorCounts* counts : {&buffers.resident, &buffers.after_forward, &buffers.before_weight}) {
    if (stage == 0) counts->inputs = 0;
    // PyTorch also holds the model's output, such as the logits, but only until B or I.
    const bool holds_model_output = model.buffers == MessageBuffers::pytorch && counts != &buffers.before_weight;
    if (stage + 1 == layout.stages() && !holds_model_output) counts->outputs = 0;
  }
  return buffers;
}

std::uint32_t count_device_buffers(const LayerModel& model, const Layout& layout) {
  return model.buffers == MessageBuffers::pytorch && layout.devices > 1 ? reserved_sends + reserved_receives : 0;
}

bool keeps_gradients(const LayerModel& model) {
  return std::ranges::any_of(model.layers, [&](const Layer& layer) {
    return layer.gradient_memory != 0 || (model.buffers == MessageBuffers::pytorch && layer.output_memory != 0);
  });
}

}  // namespace pipeplan
