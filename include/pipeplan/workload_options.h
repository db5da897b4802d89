#pragma once

#include <cstdint>
#include <optional>

#include "pipeplan/decimal.h"
#include "pipeplan/memory_limit.h"
#include "pipeplan/workload_spec.h"

namespace pipeplan {

/// The run that a command is about: the WORKLOAD flags. Beside a schedule file, the file supplies what is unset.
struct WorkloadOptions {
  /// Either a whole workload ...
  std::optional<WorkloadSpec> workload;
  /// ... or a chain of equal stages, each holding memory 1. Costs are per stage.
  std::optional<std::uint32_t> devices;
  std::optional<std::uint32_t> chunks;
  std::optional<Decimal> forward;
  std::optional<Decimal> backward;
  std::optional<Decimal> backward_input;
  std::optional<Decimal> backward_weight;

  /// These go with either, and beat what a file says.
  std::optional<std::uint32_t> microbatches;
  std::optional<Decimal> comm_delay;
  std::optional<MemoryLimit> memory_limit;

  bool has_costs() const { return forward || backward || backward_input || backward_weight; }
  /// `microbatches`, or else the workload's.
  std::optional<std::uint32_t> microbatch_count() const {
    if (microbatches || !workload) return microbatches;
    return workload->microbatches ? workload->microbatches : workload->listed_microbatches();
  }
};

}  // namespace pipeplan
