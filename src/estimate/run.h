#pragma once

#include <cstdint>
#include <optional>

#include "estimate/hardware.h"

namespace pipeplan {

/// What all plans for a model have in common.
struct Job {
  std::uint32_t gpus = 1;
  std::uint32_t global_batch = 1;  ///< Sequences in a step.
  std::uint32_t seq_len = 1;
  bool plain_attention = false;  ///< The scores are written out, where a flash kernel would not.
  bool fp8 = false;              ///< For the blocks' matrix products.
  /// The largest tp whose messages the hardware can hide behind the products: a node's GPUs, or 0 if it hides none.
  std::uint32_t largest_overlapped_tp = UINT32_MAX;
  GpuGeneration generation = GpuGeneration::unknown;
  bool splits_backwards = false;  ///< In a pipeline, torchtitan then needs its plain loss in place of the chunked one.

  /// Whether it can for this tp: no group may straddle two nodes.
  bool can_overlap(std::uint32_t tp) const {
    return tp <= largest_overlapped_tp && (gpus <= largest_overlapped_tp || largest_overlapped_tp % tp == 0);
  }
};

/// `selective` is each attention's core; `first_blocks` some blocks at the start of each stage.
enum class RecomputeMethod : std::uint8_t { none, selective, first_blocks, full };

/// One way to run a job, but for the pipeline's split and order.
struct RunSettings {
  std::uint32_t tp = 1;
  std::uint32_t pp = 1;
  std::uint32_t cp = 1;
  std::uint32_t ep = 1;  ///< Over a pipeline rank's tp x cp x dp GPUs, each expert whole.
  std::uint32_t dp = 1;
  /// What the replicas shard: 1 the optimiser, 2 also the gradients, 3 also the weights while they are not in use.
  std::uint32_t zero = 0;
  bool sequence_parallel = false;
  std::uint32_t microbatch_size = 1;
  std::uint32_t microbatches = 1;
  std::uint32_t chunks = 1;
  RecomputeMethod recompute = RecomputeMethod::none;
  std::uint32_t recomputed_blocks = 0;  ///< For `first_blocks`.
};

/// Whether Transformer Engine can overlap tensor-parallel traffic, in modules without latent attention.
inline bool may_overlap_tensor_traffic(const Job& job, const RunSettings& settings) {
  return settings.sequence_parallel && settings.tp > 1 && job.can_overlap(settings.tp);
}

/// Whose code runs the parts: Transformers' modules as they are, a framework's own on PyTorch, or fused kernels.
enum class Kernels : std::uint8_t { eager, pytorch, transformer_engine };

/// All that a cost depends on, beside the model.
struct Setup {
  const Hardware* hardware = nullptr;
  Job job;
  RunSettings run;
  Kernels kernels = Kernels::eager;
  std::optional<double> bytes_per_parameter;  ///< In place of what the settings make it.
};

}  // namespace pipeplan
