#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "planner/cancellation.h"
#include "planner/run_request.h"

// The settings that can go together.
namespace pipeplan {

/// Every combination of degrees and micro-batch size that the framework runs and the user's choices leave, each with
/// the fewest chunks and, unless that is fixed, no recomputation.
///
/// Sharding more is never slower or larger here, so `zero` is the framework's own unless it is fixed, and sequence
/// parallelism is on wherever it can be.
std::vector<RunSettings> shapes_of(const RunRequest& request);

/// Whether a node's border cuts through some of the tensor-parallel groups. Such a tp is not searched.
bool straddles_nodes(const RunRequest& request, std::uint32_t tp);

/// The most chunks that are worth trying for one of them.
std::uint32_t most_chunks(const RunRequest& request, const RunSettings& shape);
/// Empty if the request allows these settings, which differ from a shape only in chunks and recomputation.
std::string obstacle_to(const RunRequest& request, const RunSettings& settings);

/// For a request without shapes: why, with the numbers, and the nearest settings that work.
std::string why_no_shape(const RunRequest& request, Cancellation& cancellation);

}  // namespace pipeplan
