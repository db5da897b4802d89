#pragma once

#include <cstddef>
#include <vector>

#include "pipeplan/fault_context.h"
#include "pipeplan/timetable.h"

// Timetables that are only drawn may have blocks that the checker's do not: repeated ones, and ones past the count.
namespace pipeplan {

/// Whether the times and the memory of any `block_count` blocks of the workload add up to at most limits::ticks.
bool has_safe_totals(const Workload& workload, std::size_t block_count);

/// Raises `timetable.microbatches` to cover all of its blocks and those of the stalls, and keeps the former count in
/// `context`.
void cover_all_microbatches(Timetable& timetable, FaultContext& context);

/// Adds the blocks that the checker removed, and sorts. Those without a valid op or duration are counted in `context`.
void restore_blocks(Timetable& timetable, const std::vector<TimedBlock>& removed_blocks, FaultContext& context);

}  // namespace pipeplan
