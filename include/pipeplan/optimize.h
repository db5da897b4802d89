#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "pipeplan/decimal.h"
#include "pipeplan/plan.h"
#include "pipeplan/schedule_input.h"
#include "pipeplan/workload_options.h"

namespace pipeplan {

/// How far a search has come, in the user's units.
struct SearchProgress {
  Decimal makespan;     ///< Of the best schedule so far.
  Decimal lower_bound;  ///< No schedule is shorter.
  double done = 0;      ///< The share of the effort or of the time limit that is spent, from 0 to 1.
};

struct OptimizeOptions {
  static constexpr std::uint32_t default_effort = 10;

  /// From flags, stage s is on device s mod p, and backwards are split when a split cost is given.
  WorkloadOptions run;
  /// A budget of work, from 1. With the same effort and seed the result is the same on any machine, whatever
  /// `threads` is. Unset for `default_effort`.
  std::optional<std::uint32_t> effort;
  /// Seconds to search for, in place of `effort`. The search still ends as soon as it has proved the optimum.
  std::optional<double> time_limit;
  std::uint64_t seed = 0;
  unsigned threads = 0;  ///< 0 for all cores.
  /// A schedule to start from, which also supplies what `run` leaves out. The result is never longer.
  std::optional<ScheduleInput> from;
  /// Also chooses the order in which unequal micro-batches are fed; see Figures::microbatch_order.
  bool reorder = false;

  /// Called now and then, on the thread that called optimize.
  std::function<void(const SearchProgress&)> on_progress;
  /// Polled many times a second, on the thread that called optimize. Once it returns true, the search ends and
  /// the best schedule so far is the result.
  std::function<bool()> cancelled;
};

/// The shortest schedule that the search finds within the memory limits, with a lower bound in its figures.
/// The status is `nothing_fits` when the limits cannot be kept, and `invalid` when `from` is. Throws Error when
/// the options cannot be used.
Plan optimize(const OptimizeOptions& options);

}  // namespace pipeplan
