#pragma once

#include <cstdint>
#include <optional>

#include "pipeplan/schedule.h"
#include "pipeplan/timetable.h"

namespace pipeplan {

/// The period of a sorted timetable's repetend. Empty unless it has one, with exactly one block per op and at
/// least one per device.
std::optional<Ticks> repetend_period(const Timetable& timetable);

/// The window with the shortest period, near the middle, along which a valid, sorted timetable extends validly.
std::optional<Window> find_repetend(const Timetable& timetable);

/// Adds micro-batches as nnScaler does, along the schedule's repetend or else one that find_repetend gives.
/// Throws Error when there is none or `microbatches` is fewer than it has, and InvalidSchedule if the result is.
Schedule extend(const Schedule& schedule, std::uint32_t microbatches);

}  // namespace pipeplan
