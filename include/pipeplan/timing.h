#pragma once

#include <cstddef>
#include <vector>

#include "pipeplan/order.h"
#include "pipeplan/timetable.h"

namespace pipeplan {

/// A device that is stuck: the block at `position` of its sequence cannot start until `needs` has run.
struct Wait {
  DeviceId device;
  std::size_t position = 0;
  Block block;  ///< The block at `position`, or the member of its bundle that lacks an input.
  Block needs;
};

struct Timing {
  /// The blocks that can run, sorted: all of the order's, unless it deadlocks. Memory limits are not enforced.
  Timetable timetable;
  /// Empty, or a cycle: each wait needs a block that the next one's device holds at or behind its position.
  std::vector<Wait> deadlock;
};

/// Starts every block as early as its devices and inputs allow. An input that the order lacks is not waited for.
/// Throws Error when a step is unknown, repeated, or not listed on exactly its op's devices.
Timing time_order(const Workload& workload, const Order& order);

}  // namespace pipeplan
