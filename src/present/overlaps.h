#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "pipeplan/timetable.h"

namespace pipeplan {

/// Assigns blocks that overlap on a device to separate tracks of its row, so that none hides another.
class Overlaps {
 public:
  static constexpr std::uint32_t max_track_count = 4;

  /// For a timetable that is known to have no overlap.
  Overlaps() = default;
  /// The timetable must be sorted, and must outlive this.
  explicit Overlaps(const Timetable& timetable);

  /// 1 if no blocks overlap.
  std::uint32_t get_track_count() const { return track_count_; }
  /// The blocks that found every track occupied, and share the last one.
  std::size_t get_covered_count() const { return covered_count_; }

  // `block` must be an element of the timetable.

  bool is_overlapped(const TimedBlock& block) const { return !slots_.empty() && slots_[&block - first_].is_overlapped; }
  std::uint32_t get_track(const TimedBlock& block) const { return slots_.empty() ? 0 : slots_[&block - first_].track; }

 private:
  struct Slot {
    std::uint8_t track = 0;
    bool is_overlapped = false;
  };

  const TimedBlock* first_ = nullptr;
  std::vector<Slot> slots_;
  std::uint32_t track_count_ = 1;
  std::size_t covered_count_ = 0;
};

}  // namespace pipeplan
