#pragma once

#include <cstdint>

#include "estimate/layers.h"
#include "generators/layout.h"

// The tensors that a runtime holds for the messages between stages. Those that live as long as a micro-batch count in
// the stage's ops, and the rest in static memory, so that a workload's peaks hold for other orders, and for any count
// up to its `max_microbatches`.
namespace pipeplan {

/// A number of tensors of the size of a stage's input, and a number of the size of its output.
struct TensorCounts {
  std::uint32_t inputs = 0;
  std::uint32_t outputs = 0;

  template <typename Size>
  Size get_size(Size input_size, Size output_size) const {
    return input_size * inputs + output_size * outputs;
  }
};

struct StageBuffers {
  TensorCounts resident;       ///< For the whole step.
  TensorCounts after_forward;  ///< For each micro-batch, from F to B or I.
  TensorCounts before_weight;  ///< For each micro-batch, from I to W.
  /// Whether `resident` grows with the micro-batch count.
  bool is_resident_per_microbatch = false;
};

/// For a split whose first `frozen_stages` stages have no backward.
StageBuffers count_stage_buffers(const LayerModel& model, const Layout& layout, std::uint32_t stage,
                                 std::uint32_t frozen_stages);
/// The buffers that a device's stages share, each of the size of its largest message.
std::uint32_t count_device_buffers(const LayerModel& model, const Layout& layout);

/// Whether a stage may hold more after its I than before.
bool keeps_gradients(const LayerModel& model);

}  // namespace pipeplan
