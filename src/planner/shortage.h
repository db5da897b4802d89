#pragma once

#include <optional>
#include <string>
#include <vector>

#include "planner/trial.h"

// When no plan fits.
namespace pipeplan {

/// The trial with the lowest peak that it finds. None when the layers fill no shape's stages.
std::optional<Trial> nearest_miss(const RunRequest& request, const std::vector<RunSettings>& shapes,
                                  Cancellation& cancellation);

/// By how much the nearest miss exceeds the limit, and what would help: other settings, or the fewest GPUs that do.
/// After a cancellation it names no remedy.
std::string shortage_text(const RunRequest& request, const Trial& nearest, Cancellation& cancellation);

}  // namespace pipeplan
