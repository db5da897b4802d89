#pragma once

#include <cstdint>
#include <vector>

#include "estimate/layers.h"
#include "generators/layout.h"
#include "partition/pieces.h"
#include "pipeplan/kinds.h"
#include "pipeplan/timetable.h"

namespace pipeplan {

/// How many blocks each stage recomputes, where the search chooses that. Empty for none.
using RecomputeCounts = std::vector<std::uint32_t>;

/// What a device needs beside its weights and activations.
struct Reserve {
  Decimal working_memory;  ///< The largest of its layers'.
  Decimal buffers;         ///< For the messages that no micro-batch in flight accounts for.

  Decimal total() const { return working_memory + buffers; }
};

/// A split as the two parts of a workload file.
struct StagedModel {
  WorkloadSpec settings;  ///< Each device's static memory includes its layers', and its reserve.
  std::vector<StageSpec> stages;
  std::vector<std::vector<std::uint32_t>> recomputed;  ///< Per stage, ascending indices of the model's layers.
  std::vector<Reserve> reserves;                       ///< Per device.

  WorkloadSpec workload() const;
};

/// The costs of the layers from `from` up to `to`, as one layer without names.
Layer total_costs(const LayerModel& model, std::uint32_t from, std::uint32_t to);

/// The form in which stages give their backwards. Where an I adds memory that a full backward never holds, a kind that
/// splits nothing gets full backwards.
Backwards get_stage_backwards(const LayerModel& model, const Layout& layout);

/// A stage of frozen layers alone has no backward. The next has a full one, as PyTorch gives no gradients to a stage
/// that splits its backward when its input needs none. `chosen` counts only where the model leaves that to the search.
StagedModel stage_model(const LayerModel& model, const Layout& layout, const Cuts& cuts,
                        const RecomputeCounts& chosen = {});

/// The layout's order for a split's workload, timed, whether or not it fits.
Timetable timed_split(const Workload& workload, const Layout& layout);

}  // namespace pipeplan
