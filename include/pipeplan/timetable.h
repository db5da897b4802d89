#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "pipeplan/ids.h"
#include "pipeplan/workload.h"

namespace pipeplan {

/// A block that occupies [start, start + its duration).
struct TimedBlock {
  Ticks start = 0;
  OpId op;
  std::uint32_t microbatch = 0;
  Join join = Join::none;

  Block block() const { return {op, microbatch}; }
  friend bool operator==(const TimedBlock&, const TimedBlock&) = default;
};

/// The order of blocks in schedules and files: by start, op and micro-batch.
inline bool starts_before(const TimedBlock& left, const TimedBlock& right) {
  if (left.start != right.start) return left.start < right.start;
  return left.op != right.op ? left.op < right.op : left.microbatch < right.microbatch;
}

/// The half-open interval [from, to).
struct Window {
  Ticks from = 0;
  Ticks to = 0;

  friend bool operator==(const Window&, const Window&) = default;
};

/// Blocks with start times, valid or not: some may overlap, come early or be missing.
/// Those that the library hands out are sorted by starts_before, and name only ops of the workload.
struct Timetable {
  Workload workload;
  std::uint32_t microbatches = 0;
  std::vector<TimedBlock> blocks;
  /// The steady state: the blocks that start in this window.
  std::optional<Window> repetend;
  /// The feed order: micro-batch k, in the blocks and in the workload's lists, is micro-batch microbatch_order[k] of
  /// the workload that `optimize` was given. It is empty unless `optimize` was asked to reorder.
  std::vector<std::uint32_t> microbatch_order;

  Ticks end(const TimedBlock& block) const { return block.start + workload.duration(block.block()); }
  Ticks makespan() const;
  /// Per device, static memory included. The blocks must be sorted.
  std::vector<Memory> peak_memory() const;
  void sort();
};

}  // namespace pipeplan
