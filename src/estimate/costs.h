#pragma once

#include <cstdint>
#include <vector>

#include "estimate/architecture.h"
#include "estimate/layers.h"
#include "estimate/part_costs.h"
#include "estimate/run.h"

// The estimator that `partition` and `plan` share: parts, degrees and hardware give times and memory.
namespace pipeplan {

/// Milliseconds, by what they are spent on. Communication counts where no compute hides it.
struct Times {
  double compute = 0;
  double tensor = 0;
  double context = 0;
  double expert = 0;
  double data = 0;

  double total() const { return compute + tensor + context + expert + data; }
  void add(const Times& other, double factor = 1);
};

/// What a module takes of one GPU, for one micro-batch.
struct ModuleCost {
  Times forward;
  Times gradient;         ///< The backward, but for ...
  Times weight;           ///< ... the gradients of its own weights.
  double operations = 0;  ///< Of all three, for one sequence on all GPUs, with nothing recomputed.
  PartMemory memory;
  double output_memory = 0;
  double tied_module_memory = 0;
  double static_memory = 0;  ///< Without the tied table, like `trained`.
  Parameters trained;
  double tied_parameters = 0;
  double shared_memory = 0;  ///< Of buffers that all modules use in turn, so that a GPU needs only the largest.
  bool can_be_recomputed = false;

  double time() const { return forward.total() + gradient.total() + weight.total(); }
};

/// A model's modules, those that cost the same taken together.
class ModuleKinds {
 public:
  /// Keeps a reference to the model.
  explicit ModuleKinds(const Architecture& model);

  const Architecture& model() const { return *model_; }
  std::uint32_t kind_of(std::size_t module) const { return kind_of_[module]; }
  /// The first module of a kind, and how many there are.
  const Module& example(std::size_t kind) const { return model_->modules[first_[kind]]; }
  std::uint32_t count(std::size_t kind) const { return counts_[kind]; }

  /// For each kind.
  std::vector<ModuleCost> costs(const Setup& setup) const;
  /// With those costs, in milliseconds and bytes. It has no devices.
  LayerModel layers(const std::vector<ModuleCost>& costs, const Setup& setup) const;

 private:
  const Architecture* model_;
  std::uint32_t frozen_ = 0;  ///< So many at the start need no backward.
  bool rotary_ = true;
  std::vector<std::uint32_t> kind_of_;
  std::vector<std::uint32_t> first_;
  std::vector<std::uint32_t> counts_;
};

/// The layers' costs on plain hardware, as Transformers' modules in eager PyTorch. `seq_len` must be set.
LayerModel estimate_layers(const Architecture& architecture, const EstimateOptions& options,
                           std::uint32_t microbatch_size);

/// Replaces the default bytes per parameter with what `plan` counts for a pipeline with this `zero` and one replica.
/// Does nothing unless `model.has_default_state`.
void set_framework_state(LayerModel& model, std::uint32_t zero);

}  // namespace pipeplan
