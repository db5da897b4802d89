#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "pipeplan/order.h"
#include "pipeplan/timetable.h"

namespace pipeplan {

/// A timetable that is valid: every block once, no overlap, inputs in time, memory within its limits.
/// Immutable and cheap to copy.
class Schedule {
 public:
  /// Sorts and checks the blocks and the repetend. Throws InvalidSchedule.
  explicit Schedule(Timetable timetable);
  /// Times an order, finds its repetend if it has one, and checks it. Throws InvalidSchedule.
  Schedule(const Workload& workload, const Order& order);

  const Timetable& timetable() const { return *timetable_; }
  const Workload& workload() const { return timetable_->workload; }
  std::uint32_t microbatches() const { return timetable_->microbatches; }
  /// Sorted by start, op and micro-batch.
  std::span<const TimedBlock> blocks() const { return timetable_->blocks; }
  const std::optional<Window>& repetend() const { return timetable_->repetend; }
  Ticks makespan() const { return makespan_; }

 private:
  friend struct CheckedSchedule;
  explicit Schedule(std::shared_ptr<const Timetable> checked);

  std::shared_ptr<const Timetable> timetable_;
  Ticks makespan_ = 0;
};

}  // namespace pipeplan
