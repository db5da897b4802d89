#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "pipeplan/decimal.h"
#include "pipeplan/schedule.h"

namespace pipeplan {

/// What a schedule costs, in the user's units.
struct Figures {
  std::uint32_t devices = 0;
  std::uint32_t microbatches = 0;
  std::uint64_t blocks = 0;
  Decimal makespan;
  Decimal bubble;       ///< 1 - busy time / (devices x makespan).
  Decimal span_bubble;  ///< 1 - the busiest device's work / the longest first-start-to-last-end span of a device.
  std::vector<Decimal> peak_memory;
  Decimal lower_bound;
  bool optimal = false;  ///< Whether the makespan equals the lower bound.
  /// The schedule's feed order, if it has one; see Timetable::microbatch_order.
  std::vector<std::uint32_t> microbatch_order;
};

/// `proven_bound` is a lower bound that the caller has established; it counts where it beats lower_bound().
Figures figures_of(const Schedule& schedule, Ticks proven_bound = 0);

/// One JSON object on one line.
std::string to_json(const Figures& figures);

}  // namespace pipeplan
