#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "bounds/quick_bound.h"
#include "support/budget.h"
#include "support/random.h"

namespace pipeplan::solver {

/// When each block can run. Windows narrowed against a deadline hold for the schedules that meet it.
struct Windows {
  Windows(const Problem& problem, std::span<const Quota> quotas);

  /// Carries heads forwards and tails backwards along dependencies, each op's micro-batches and the waits that
  /// quotas force. Returns the longest head plus tail.
  Ticks propagate(const Problem& problem);
  /// Makes each window hold the other's too.
  void widen(const Windows& other);

  std::vector<Ticks> heads;  ///< Per block, its least start.
  std::vector<Ticks> tails;  ///< Per block, the least time from its start to the makespan.

 private:
  /// An op's block starts at least `gap` after that of `source` which is `behind` micro-batches older.
  struct Precedence {
    OpId op;
    OpId source;
    std::uint32_t behind = 0;
    Ticks gap = 0;
  };

  std::vector<Precedence> precedences_;  ///< By the topological order of `op`.
};

/// Raises the lower bound by proving deadlines impossible. Under a deadline each device narrows its blocks' windows,
/// which narrows those of their neighbours on other devices, until one device has no order left.
/// Returns a lower bound, from `bound` to `makespan`. Unless it `is_patient`, it gives up on a device as soon as its
/// orders look too many, and leaves the work to other methods.
Ticks deadline_bound(const Problem& problem, const DeviceLimits& limits, const Windows& windows, Ticks bound,
                     Ticks makespan, bool is_patient, Random& random, Budget& budget);

}  // namespace pipeplan::solver
