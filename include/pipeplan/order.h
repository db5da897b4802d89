#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "pipeplan/ids.h"
#include "pipeplan/timetable.h"
#include "pipeplan/workload.h"

namespace pipeplan {

struct Step {
  OpId op;
  std::uint32_t microbatch = 0;
  Join join = Join::none;

  Block block() const { return {op, microbatch}; }
  friend bool operator==(const Step&, const Step&) = default;
};

/// Each device's sequence of blocks, without times. A block on several devices is listed on each.
struct Order {
  std::uint32_t microbatches = 0;
  std::vector<std::vector<Step>> devices;

  /// Appends the step on each of its op's devices.
  void append(const Workload& workload, Step step) {
    for (const DeviceId device : workload.op(step.op).devices) devices[device].push_back(step);
  }
};

/// The order in which a sorted timetable's devices run their blocks.
Order order_of(const Timetable& timetable);

}  // namespace pipeplan
