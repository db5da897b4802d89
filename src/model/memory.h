#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "pipeplan/timetable.h"
#include "pipeplan/workload.h"

namespace pipeplan {

/// Each device's memory as blocks start one after the other, static memory included.
class MemoryLevels {
 public:
  explicit MemoryLevels(const Workload& workload);
  /// Once these blocks have started.
  MemoryLevels(const Workload& workload, std::span<const TimedBlock> blocks);

  void start(Block block) {
    const Memory change = workload_->memory(block);
    for (const DeviceId device : workload_->op(block.op).devices)
      peaks_[device] = std::max(peaks_[device], levels_[device] += change);
  }

  Memory operator[](DeviceId device) const { return levels_[device]; }
  const std::vector<Memory>& peaks() const { return peaks_; }
  /// Whether the device's peak so far exceeds its limit.
  bool exceeds(DeviceId device) const {
    return peaks_[device] > workload_->device(device).memory_limit.value_or(peaks_[device]);
  }

 private:
  const Workload* workload_;
  std::vector<Memory> levels_;
  std::vector<Memory> peaks_;
};

bool has_memory_limit(const Workload& workload);

/// Why the workload's memory figures do not hold for `microbatch_count`. Empty if it is within `max_microbatches`.
std::string describe_excess_microbatches(const WorkloadSpec& spec, std::uint64_t microbatch_count);

/// For messages; see the memory_text of a Decimal.
std::string memory_text(const Workload& workload, Memory amount);

/// The device that is furthest over its memory limit; among equals, the first.
struct Shortfall {
  DeviceId device;
  Memory peak = 0;
  Memory limit = 0;
  std::uint32_t devices_over = 0;  ///< All that exceed their limits, this one included.
};

/// `peaks` has one entry per device.
Shortfall worst_shortfall(const Workload& workload, std::span<const Memory> peaks);

}  // namespace pipeplan
