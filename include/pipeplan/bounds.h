#pragma once

#include <cstdint>

#include "pipeplan/workload.h"

namespace pipeplan {

/// No schedule of this many micro-batches is shorter. At least the busiest device's work, and quick at any size.
Ticks lower_bound(const Workload& workload, std::uint32_t microbatches);

}  // namespace pipeplan
