#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "pipeplan/ids.h"

namespace pipeplan {

/// One device's free time within a period that repeats without end.
class ModuloRow {
 public:
  explicit ModuloRow(Ticks period) : period_(period) {}

  /// Takes [start, start + duration) of every period. False, with no change, when it is not free.
  bool take(Ticks start, Ticks duration);
  /// Appends the first times from `ready` on at which a task would touch either end of a gap.
  void append_snug_starts(Ticks ready, Ticks duration, std::vector<Ticks>& starts) const;
  /// Whether these durations, longest first, each find a gap.
  bool has_room_for(std::span<const Ticks> durations) const;
  std::size_t gap_count() const { return gaps_.size(); }

 private:
  struct Gap {
    Ticks start = 0;
    Ticks length = 0;  ///< It may wrap around the period's end.
  };

  Ticks phase(Ticks time) const { return (time % period_ + period_) % period_; }

  Ticks period_;
  bool untouched_ = true;
  std::vector<Gap> gaps_;
};

}  // namespace pipeplan
