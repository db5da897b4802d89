#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "estimate/architecture.h"
#include "estimate/run.h"

// What any framework needs of a model's blocks in order to share them out. Each obstacle is empty when there is none.
namespace pipeplan {

/// Each different part once, from the blocks and the multi-token layers.
struct BlockParts {
  explicit BlockParts(const Architecture& model);

  std::vector<Attention> attentions;
  std::vector<Activation> activations;  ///< Of dense networks and shared experts.
  std::vector<Experts> experts;
  std::uint32_t blocks = 0;
  std::uint32_t mtp_layers = 0;
};

/// A note on the multi-token layers that the model's config has and the plan lacks; empty if there are none.
std::string describe_omitted_mtp_layers(const Architecture& model);

/// Tensor parallelism gives each device whole query heads, and an equal share of each feed-forward network.
std::string tensor_obstacle(const BlockParts& parts, std::uint32_t tp);

/// Context parallelism deals out two pieces of a sequence to each device, which evens out causal attention. Sequence
/// parallelism divides that share again.
std::string sequence_obstacle(std::string_view framework, const Job& job, const RunSettings& settings);

/// The kernels for 8-bit products take only multiples of 16.
std::string fp8_obstacle(const Architecture& model, const BlockParts& parts, const Job& job,
                         const RunSettings& settings);

}  // namespace pipeplan
