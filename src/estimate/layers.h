#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/json_value.h"
#include "pipeplan/kinds.h"
#include "pipeplan/limits.h"
#include "pipeplan/partition.h"
#include "pipeplan/workload_spec.h"

namespace pipeplan {

inline constexpr std::uint32_t max_layers = limits::ops;

/// In the order in which a language model has them; `other` may come anywhere.
enum class LayerRole : std::uint8_t { embedding, block, mtp, head, other };

/// As a layers file spells it.
std::string_view role_name(LayerRole role);
/// Throws InputError.
LayerRole read_role(const JsonValue& value);

/// What a layer costs instead when it keeps only its input, and runs its forward again in the backward.
struct Recomputed {
  Decimal time;  ///< Added to `gradient`.
  Decimal memory;
  Decimal working_memory;  ///< Counts where it exceeds the layer's own.
};

/// Which of the layers that can be recomputed are.
enum class Recompute : std::uint8_t {
  none,
  all,
  first_blocks,         ///< The first `recomputed_blocks` of each stage, as in Megatron-LM's `block` method.
  automatic,            ///< The search chooses for each stage.
  fewest_first_blocks,  ///< As `first_blocks`, but the search chooses the one number.
};

inline bool is_left_to_search(Recompute policy) {
  return policy == Recompute::automatic || policy == Recompute::fewest_first_blocks;
}

/// Whose rules say how long the tensors that pass between stages are kept.
enum class MessageBuffers : std::uint8_t {
  none,  ///< No longer than the layers keep them.
  deepspeed,
  pytorch,
};

/// What a stage boundary never cuts through. Times are for one micro-batch on a device of speed 1.
struct Layer {
  std::vector<std::string> names;  ///< Several where modules must stay together, as a final norm and its head do.
  LayerRole role = LayerRole::block;
  Decimal forward;
  Decimal gradient;  ///< The whole backward, or its input part where `weight` is the rest.
  Decimal weight;
  Decimal memory;
  Decimal weight_memory;
  Decimal static_memory;  ///< Without the tied weights.
  bool uses_tied_weights = false;
  Decimal tied_module_memory;            ///< The part of `memory` that the module with the tied weights keeps.
  bool keep_with_next = false;           ///< No stage ends here, unless the model does.
  bool is_trainable = true;              ///< It has parameters that an optimizer updates, or may have.
  Decimal working_memory;                ///< On top of `memory`, while it runs.
  Decimal gradient_memory;               ///< On top of `weight_memory`, between the two halves of a split backward.
  Decimal output_memory;                 ///< Of the message that a stage sends if it ends here.
  std::optional<Recomputed> recomputed;  ///< Only estimates have it.
};

/// What only a config tells.
struct ConfigFacts {
  std::string model_type;
  std::int64_t parameters = 0;
  bool has_encoder = false;
  std::uint32_t frozen_layers = 0;  ///< At the start.
  /// What a device map puts on the first device: the modules that share its embedding, and those without weights.
  std::vector<std::string> pinned_modules;
};

/// A model as a chain of layers, and the devices that it is to run on.
struct LayerModel {
  WorkloadSpec settings;        ///< Without ops. By the time of the search, each device has its own limit.
  std::vector<Decimal> speeds;  ///< One per device.
  std::vector<Layer> layers;
  Backwards backwards = Backwards::split;
  Decimal tied_memory;  ///< Held once on each device that has a layer using it.
  std::optional<ConfigFacts> config;
  bool has_default_state = false;  ///< Static memory is estimated with the default bytes per parameter.
  bool roles_are_guessed = false;  ///< From the names, for at least one layer.
  PartitionFormat made_for = PartitionFormat::workload;

  Recompute recompute = Recompute::none;
  std::uint32_t recomputed_blocks = 0;
  bool recomputes_split_backwards = true;  ///< Otherwise the search chooses no blocks under a kind that splits them.
  MessageBuffers buffers = MessageBuffers::none;
  bool allows_empty_stages = false;     ///< But for the first and the last, and any after a multi-token layer.
  bool needs_trainable_stages = false;  ///< Each stage must have a trainable layer.
};

/// A split: stage s has the layers from cuts[s] up to cuts[s + 1]. They ascend from 0 to the layer count, and
/// repeat only at an empty stage.
using Cuts = std::vector<std::uint32_t>;

/// How many layers at the start need no backward, under a kind with these backwards. The last layer never counts.
std::uint32_t frozen_layers(const LayerModel& model, Backwards backwards);

/// Each stage's layers, of the partition's model.
std::vector<std::span<const Layer>> layers_by_stage(const Partition& partition);

/// Throws InputError.
LayerModel parse_layers_file(const JsonValue& object);

}  // namespace pipeplan
