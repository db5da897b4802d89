#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pipeplan/decimal.h"
#include "pipeplan/ids.h"
#include "pipeplan/workload_spec.h"

namespace pipeplan {

/// One end of a dependency, with the delay in force on it.
struct Edge {
  OpId op;
  Ticks delay = 0;
};

/// One direction of a link with a transfer time. It carries one message at a time, in the order of sending.
struct Channel {
  DeviceId from;
  DeviceId to;
  Ticks transfer = 0;
  Ticks load = 0;  ///< One micro-batch's transfers here.
};

/// An edge that crosses a channel, seen from its producer.
struct Send {
  OpId consumer;
  std::uint32_t channel = 0;  ///< Its place in Workload::channels.
  Ticks delay = 0;            ///< The edge's, which follows the transfer.
};

/// Where micro-batches differ, `duration` and `memory` are the largest in size, and heads, tails and loads are made of
/// those. Ask the workload for a block's own.
struct Op {
  std::string name;
  OpKind kind = OpKind::forward;
  std::uint32_t stage = 0;
  std::vector<DeviceId> devices;  ///< Ascending and never empty; the op occupies all at once.
  Ticks duration = 0;
  Memory memory = 0;  ///< The change on each of its devices.
  std::vector<Edge> predecessors;
  std::vector<Edge> successors;
  std::uint32_t depth = 0;       ///< The most edges on any path that leads to it.
  Ticks head = 0;                ///< The longest path before it starts, delays included.
  Ticks tail = 0;                ///< The longest path after it ends, delays included.
  std::vector<Ticks> durations;  ///< Empty, or one for each micro-batch.
  std::vector<Memory> memories;  ///< Likewise.
  std::vector<Send> sends;       ///< By consumer.
};

struct Device {
  std::string name;  ///< May be empty.
  std::optional<Memory> memory_limit;
  Memory static_memory = 0;
  std::vector<OpId> ops;  ///< Ascending.
  Ticks load = 0;         ///< One micro-batch's work here.
};

/// The graph of ops that one micro-batch needs, and the devices: validated, in ticks, immutable and cheap to copy.
class Workload {
 public:
  /// Throws InputError for the first fault. `finest_time` serves times with more places than any cost has.
  explicit Workload(WorkloadSpec spec, Scale finest_time = {});

  const WorkloadSpec& spec() const { return data_->spec; }
  std::span<const Op> ops() const { return data_->ops; }
  std::span<const Device> devices() const { return data_->devices; }
  const Op& op(OpId id) const { return data_->ops[id]; }
  const Device& device(DeviceId id) const { return data_->devices[id]; }
  std::uint32_t op_count() const { return static_cast<std::uint32_t>(data_->ops.size()); }
  std::uint32_t device_count() const { return static_cast<std::uint32_t>(data_->devices.size()); }
  Scale time_scale() const { return data_->time_scale; }
  Scale memory_scale() const { return data_->memory_scale; }

  Ticks duration(Block block) const {
    const Op& its = op(block.op);
    return its.durations.empty() ? its.duration : its.durations[block.microbatch];
  }
  Memory memory(Block block) const {
    const Op& its = op(block.op);
    return its.memories.empty() ? its.memory : its.memories[block.microbatch];
  }
  /// The durations of all blocks on the device.
  Ticks work(DeviceId id, std::uint32_t microbatches) const;
  /// Whether any cost is given for each micro-batch.
  bool has_lists() const { return data_->listed_microbatches.has_value(); }

  /// Those that some edge crosses.
  std::span<const Channel> channels() const { return data_->channels; }
  /// How long the edge's message occupies its channel; 0 if it crosses none.
  Ticks transfer(OpId producer, OpId consumer) const;

  /// A topological order: by depth, ties in workload order.
  std::span<const OpId> by_depth() const { return data_->by_depth; }
  std::optional<OpId> find_op(std::string_view name) const;
  /// The W that completes an I: the one of its stage, on its devices, that needs nothing else.
  std::optional<OpId> weight_op(OpId input) const;

  /// "device 1" or "device 1 (npu:1)", safe to print.
  std::string label(DeviceId id) const;
  /// "embed.F#3", safe to print.
  std::string label(Block block) const;

  /// Throws InputError unless this many micro-batches stay within limits::blocks and limits::ticks, are as many
  /// as the lists have entries, and do not exceed `max_microbatches`.
  void require_within_limits(std::uint64_t microbatches) const;
  Workload without_memory_limits() const;

 private:
  struct Data {
    WorkloadSpec spec;
    Scale time_scale;
    Scale memory_scale;
    std::vector<Op> ops;
    std::vector<Device> devices;
    std::vector<OpId> by_depth;
    std::vector<OpId> by_name;
    std::vector<Channel> channels;
    std::optional<std::uint32_t> listed_microbatches;
  };

  std::shared_ptr<const Data> data_;
};

}  // namespace pipeplan
