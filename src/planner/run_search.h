#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "planner/trial.h"

namespace pipeplan {

struct RunSearchOptions {
  std::size_t top = 1;
  bool takes_any_fit = false;  ///< Ends with the first plan that fits.
  std::function<void(const RunPlanProgress&)> on_progress;
};

struct RunSearchResult {
  /// Those that fit, fastest first, and the best for each set of degrees unless there is only one set.
  std::vector<Trial> trials;
  bool is_complete = true;  ///< Or else it was stopped, or ran out of effort.
};

/// Tries the candidates in the order of their outlooks, until none that is left could be among the best.
RunSearchResult search_runs(const RunRequest& request, const std::vector<RunSettings>& shapes,
                            const RunSearchOptions& options, Cancellation& cancellation);

}  // namespace pipeplan
