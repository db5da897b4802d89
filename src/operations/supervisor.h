#pragma once

#include <functional>
#include <optional>

#include "pipeplan/optimize.h"
#include "solver/search.h"

namespace pipeplan {

/// The part of the effort, or of the time limit, that one search gets.
struct SearchShare {
  double from = 0;
  double to = 1;
  std::optional<Work> work;  ///< In place of its part of the effort.
  /// Reported in place of the search's own makespan and bound, which are another problem's.
  std::optional<SearchProgress> standing;
};

/// Searches run on other threads, so that this one is free to watch the clock and call the callbacks.
class Supervisor {
 public:
  /// Throws Error when the options cannot be used. They must outlive this.
  explicit Supervisor(const OptimizeOptions& options);

  /// `scale` is that of the search's times.
  void run(const SearchShare& share, Scale scale,
           const std::function<void(const solver::Settings&, solver::Monitor&)>& search);
  /// Empty with a time limit.
  std::optional<unsigned> effort() const;
  bool was_cancelled() const { return was_cancelled_; }

 private:
  const OptimizeOptions& options_;
  const solver::Clock::time_point began_ = solver::Clock::now();
  const solver::Settings settings_;
  bool was_cancelled_ = false;
};

}  // namespace pipeplan
