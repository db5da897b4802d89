#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "pipeplan/compare.h"
#include "pipeplan/comparison.h"
#include "pipeplan/workload_options.h"

namespace pipeplan {

/// A row for each one-way training kind that suits the run, then one for the best that `optimize` finds. Unsorted.
/// `cancelled` must be set, and stay true once it is.
Comparison compare_kinds(const CompareOptions& options);

/// The shell command that writes a row's schedule: the comparison's own flags, but for the limit, and `--row`.
std::string row_command(const CompareOptions& options, std::string_view row,
                        const std::optional<Decimal>& memory_limit);

// From flags, a comparison's costs and memory are those of a device's whole share, which a kind's chunks divide.
// A third has no decimal form, so a schedule is made in units that are `chunks` times smaller, in which each chunk
// has the whole share's numbers, and is divided only when it is finished.

/// The run of one chunk, in the smaller units. It has all four costs.
WorkloadOptions chunk_run(const WorkloadOptions& whole, std::uint32_t chunks);

/// A row that was made from chunk_run, in the units of `whole`. Its makespan and peaks are rounded once, to six
/// places, and its schedule has exactly those.
ComparisonRow in_shares(ComparisonRow row, const WorkloadOptions& whole, std::uint32_t chunks);

/// The limit of `limited` that `figures.peak_memory` exceeds by the most. Empty when all peaks fit.
std::optional<ExceededLimit> find_exceeded_limit(const Workload& limited, const Figures& figures);

}  // namespace pipeplan
