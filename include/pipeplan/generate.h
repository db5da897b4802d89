#pragma once

#include <string_view>

#include "pipeplan/kinds.h"
#include "pipeplan/plan.h"
#include "pipeplan/workload_options.h"

namespace pipeplan {

/// The workload that the options describe: theirs with the overrides applied, or else a chain of equal stages
/// with the given placement and backwards. Its `microbatches` is always set. Throws Error.
Workload workload_for(const WorkloadOptions& options, Placement placement, Backwards backwards,
                      std::uint32_t default_chunks = 1);

/// A schedule of the named kind. Throws Error when the options or the workload do not suit it.
Plan generate(std::string_view kind, const WorkloadOptions& options);

}  // namespace pipeplan
