#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "pipeplan/workload.h"

namespace pipeplan {

/// Later than any block ends, and still safe to add a time to.
inline constexpr Ticks never = std::numeric_limits<Ticks>::max() / 2;

/// Some of a device's first 64 ops, by their positions in its list.
using OpSet = std::uint64_t;
inline constexpr std::size_t op_set_size = 64;
constexpr OpSet only(std::size_t position) { return OpSet{1} << position; }

/// A workload and a count of micro-batches, cut down to what bounds and searches read. Unlike a Workload it can be
/// mirrored and relaxed.
///
/// Micro-batches are alike, so relabelling any schedule makes each op take them in order at no cost. Everything
/// built on a Problem assumes that they are, and a partial schedule is then one counter per op.
struct Problem {
  static constexpr Memory unlimited = std::numeric_limits<Memory>::max() / 2;

  struct Op {
    Ticks duration = 0;
    Memory memory = 0;
    Ticks head = 0;
    Ticks tail = 0;
    std::span<const DeviceId> devices;
    std::vector<Edge> predecessors;
    std::vector<Edge> successors;

    /// Adds so many of its blocks to each device's running total of memory.
    void hold(std::span<Memory> held, std::int64_t blocks = 1) const {
      for (const DeviceId device : devices) held[device] += memory * blocks;
    }
  };

  struct Device {
    /// What the blocks' running total may reach. `unlimited` also where no order could reach the limit.
    Memory room = unlimited;
    Memory net_memory = 0;  ///< What one micro-batch leaves behind.
    Ticks load = 0;
    std::vector<OpId> ops;  ///< By head, which is a topological order.

    bool is_limited() const { return room != unlimited; }
  };

  Problem(Workload source, std::uint32_t count);

  /// The same problem with time running backwards: its schedules are this one's, read from the end.
  Problem mirrored() const;
  /// The ops that occupy every device take no time, and no edge has a delay.
  Problem without_barriers() const;

  std::uint32_t op_count() const { return static_cast<std::uint32_t>(ops.size()); }
  std::size_t block_count() const { return ops.size() * microbatches; }
  /// Where a block is in an array with one entry per block.
  std::size_t index(OpId op, std::uint32_t microbatch) const { return microbatch * ops.size() + op; }
  bool is_barrier(const Op& op) const { return op.devices.size() == devices.size(); }
  bool has_shared_ops() const {
    return std::ranges::any_of(ops, [](const Op& op) { return op.devices.size() > 1; });
  }
  /// A lower bound may be rounded so, as the shortest makespan is a sum of durations and delays.
  Ticks round_up(Ticks time) const { return (time + grain - 1) / grain * grain; }
  Ticks busiest_load() const;
  double mean_duration() const;
  /// The earliest end of a block that frees memory on the device; `never` if none does.
  Ticks first_release(const Device& device) const;
  /// For each of the device's first 64 ops, those there that it depends on, by way of any device.
  std::vector<OpSet> ancestors_on(const Device& device) const;

  /// Whether the op has a next block with all of its inputs placed, given each op's blocks so far.
  bool is_ready(OpId id, std::span<const std::uint32_t> done) const {
    return done[id] < microbatches &&
           std::ranges::all_of(ops[id].predecessors, [&](const Edge& in) { return done[in.op] > done[id]; });
  }
  /// Whether a block of the op may start, given each device's running total of memory.
  bool fits(const Op& op, std::span<const Memory> held) const {
    return std::ranges::all_of(op.devices, [&](DeviceId d) { return held[d] + op.memory <= devices[d].room; });
  }

  Workload workload;  ///< Owns the device lists.
  std::uint32_t microbatches;
  std::vector<Op> ops;
  std::vector<Device> devices;
  std::vector<OpId> order;  ///< By head, which is a topological order.
  Ticks grain = 0;          ///< The greatest common divisor of the durations and delays.
  std::size_t size = 0;     ///< The steps in one visit to every op, its edges and its devices.
  bool is_mirror = false;

 private:
  /// Derives heads, tails, loads and orders from the ops and any topological `order`.
  void derive();
};

}  // namespace pipeplan
