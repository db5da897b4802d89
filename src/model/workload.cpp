#include "pipeplan/workload.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <ranges>
#include <utility>

#include "model/channels.h"
#include "model/lists.h"
#include "model/memory.h"
#include "pipeplan/error.h"
#include "pipeplan/limits.h"
#include "support/escape.h"
#include "support/text.h"
#include "support/wide.h"

namespace pipeplan {
namespace {

/// Fills in what other fields stand in for, so that those who read a workload's spec need not look at both.
void settle(WorkloadSpec& spec) {
  for (LinkSpec& link : spec.links) {
    if (!link.has_own_delay) link.delay = spec.comm_delay;
  }
  for (OpSpec& op : spec.ops) {
    std::ranges::sort(op.devices, std::less<>());
    if (!op.durations.empty()) op.duration = largest_in_size(op.durations);
    if (!op.memories.empty()) op.memory = largest_in_size(op.memories);
  }
}

std::vector<std::int64_t> in_ticks(const std::vector<Decimal>& list, Scale scale) {
  std::vector<std::int64_t> ticks(list.size());
  std::ranges::transform(list, ticks.begin(), [&](Decimal entry) { return scale.ticks(entry); });
  return ticks;
}

Scale time_scale_of(const WorkloadSpec& spec, Scale scale) {
  scale.admit(spec.comm_delay);
  for (const LinkSpec& link : spec.links) {
    scale.admit(link.delay);
    scale.admit(link.transfer);
  }
  for (const OpSpec& op : spec.ops) {
    scale.admit(op.duration);
    for (const Decimal entry : op.durations) scale.admit(entry);
    for (const EdgeSpec& edge : op.after) scale.admit(edge.delay.value_or(0));
  }
  return scale;
}

Scale memory_scale_of(const WorkloadSpec& spec) {
  Scale scale;
  scale.admit(spec.memory_limit.value_or(0));
  for (const DeviceSpec& device : spec.devices) {
    scale.admit(device.memory_limit.value_or(0));
    scale.admit(device.static_memory);
  }
  for (const OpSpec& op : spec.ops) {
    scale.admit(op.memory);
    for (const Decimal entry : op.memories) scale.admit(entry);
  }
  return scale;
}

/// The delay on an edge that names none of its own.
class UsualDelays {
 public:
  UsualDelays(const WorkloadSpec& spec, Scale scale)
      : usual_(scale.ticks(spec.comm_delay)), links_(spec.devices.size()) {
    for (const LinkSpec& link : spec.links) {
      links_[link.first].emplace_back(link.second, scale.ticks(link.delay));
      links_[link.second].emplace_back(link.first, scale.ticks(link.delay));
    }
  }

  Ticks between(const Op& producer, const Op& consumer) const {
    const auto produces = [&](DeviceId d) {
      return std::binary_search(producer.devices.begin(), producer.devices.end(), d);
    };
    Ticks delay = 0;
    for (const DeviceId device : consumer.devices) {
      if (produces(device)) continue;
      std::size_t linked = 0;
      for (const auto& [peer, link_delay] : links_[device]) {
        if (!produces(peer)) continue;
        ++linked;
        delay = std::max(delay, link_delay);
      }
      if (linked < producer.devices.size()) delay = std::max(delay, usual_);
    }
    return delay;
  }

 private:
  Ticks usual_;
  std::vector<std::vector<std::pair<DeviceId, Ticks>>> links_;
};

/// Keeps one edge from each predecessor, the slowest.
void merge_repeated(std::vector<Edge>& edges) {
  std::ranges::sort(edges, {}, [](const Edge& edge) { return std::pair<std::uint32_t, Ticks>(edge.op, -edge.delay); });
  const auto same_op = [](const Edge& left, const Edge& right) { return left.op == right.op; };
  edges.erase(std::unique(edges.begin(), edges.end(), same_op), edges.end());
}

/// Sets each op's depth, head and tail, and returns the ops by depth.
std::vector<OpId> measure_paths(std::vector<Op>& ops) {
  std::vector<OpId> order;
  std::vector<std::size_t> waiting;
  for (const Op& op : ops) {
    if (op.predecessors.empty()) order.emplace_back(waiting.size());
    waiting.push_back(op.predecessors.size());
  }
  for (std::size_t i = 0; i < order.size(); ++i) {
    const Op& op = ops[order[i]];
    for (const Edge& edge : op.successors) {
      ops[edge.op].depth = std::max(ops[edge.op].depth, op.depth + 1);
      ops[edge.op].head = std::max(ops[edge.op].head, op.head + op.duration + edge.delay);
      if (--waiting[edge.op] == 0) order.push_back(edge.op);
    }
  }
  for (const OpId id : std::views::reverse(order)) {
    for (const Edge& edge : ops[id].successors) {
      ops[id].tail = std::max(ops[id].tail, edge.delay + ops[edge.op].duration + ops[edge.op].tail);
    }
  }
  std::ranges::sort(order, {}, [&](OpId id) { return std::pair<std::uint32_t, std::uint32_t>(ops[id].depth, id); });
  return order;
}

}  // namespace

Workload::Workload(WorkloadSpec spec, Scale finest_time) {
  if (const std::vector<Finding> faults = validate(spec); !faults.empty()) {
    throw InputError(faults[0].rule, faults[0].message, faults[0].offset);
  }
  // The lookups and limits below already work on the part that is filled in.
  const auto data = std::make_shared<Data>();
  data_ = data;
  settle(spec);
  data->listed_microbatches = spec.listed_microbatches();
  data->time_scale = time_scale_of(spec, finest_time);
  data->memory_scale = memory_scale_of(spec);

  for (const DeviceSpec& given : spec.devices) {
    Device& device = data->devices.emplace_back();
    device.name = given.name;
    device.static_memory = memory_scale().ticks(given.static_memory);
    if (const auto& limit = given.memory_limit ? given.memory_limit : spec.memory_limit) {
      device.memory_limit = memory_scale().ticks(*limit);
    }
  }
  for (const OpSpec& op : spec.ops) {
    data->by_name.emplace_back(data->ops.size());
    data->ops.push_back(
        {op.name, op.kind, op.stage, op.devices, time_scale().ticks(op.duration), memory_scale().ticks(op.memory)});
    data->ops.back().durations = in_ticks(op.durations, time_scale());
    data->ops.back().memories = in_ticks(op.memories, memory_scale());
  }
  std::ranges::sort(data->by_name, {}, [&](OpId id) -> std::string_view { return op(id).name; });

  const UsualDelays delays(spec, time_scale());
  for (OpId id; id < op_count(); ++id) {
    Op& consumer = data->ops[id];
    for (const EdgeSpec& edge : spec.ops[id].after) {
      const OpId producer = *find_op(edge.op);
      consumer.predecessors.push_back(
          {producer, edge.delay ? time_scale().ticks(*edge.delay) : delays.between(op(producer), consumer)});
    }
    merge_repeated(consumer.predecessors);
    for (const Edge& edge : consumer.predecessors) data->ops[edge.op].successors.push_back({id, edge.delay});
  }

  data->channels = connect_channels(spec, time_scale(), data->ops);

  require_within_limits(data->listed_microbatches.value_or(1));
  for (OpId id; id < op_count(); ++id) {
    for (const Send& send : op(id).sends) data->channels[send.channel].load += channels()[send.channel].transfer;
    for (const DeviceId device : op(id).devices) {
      data->devices[device].ops.push_back(id);
      data->devices[device].load += op(id).duration;
    }
  }
  data->by_depth = measure_paths(data->ops);
  data->spec = std::move(spec);
}

Ticks Workload::work(DeviceId id, std::uint32_t microbatches) const {
  Ticks total = 0;
  for (const OpId each : device(id).ops) {
    const std::vector<Ticks>& list = op(each).durations;
    total += list.empty() ? op(each).duration * microbatches : std::reduce(list.begin(), list.end());
  }
  return total;
}

std::optional<OpId> Workload::find_op(std::string_view name) const {
  const auto found =
      std::ranges::lower_bound(data_->by_name, name, {}, [&](OpId id) -> std::string_view { return op(id).name; });
  if (found == data_->by_name.end() || op(*found).name != name) return {};
  return *found;
}

std::optional<OpId> Workload::weight_op(OpId input) const {
  if (op(input).kind != OpKind::backward_input) return {};
  for (const Edge& edge : op(input).successors) {
    const Op& next = op(edge.op);
    if (next.kind != OpKind::backward_weight || next.stage != op(input).stage || next.devices != op(input).devices)
      continue;
    if (next.predecessors.size() == 1 && edge.delay == 0) return edge.op;
  }
  return {};
}

std::string Workload::label(DeviceId id) const {
  return device(id).name.empty() ? formatted("device {}", id)
                                 : formatted("device {} ({})", id, printable(device(id).name));
}

std::string Workload::label(Block block) const {
  return formatted("{}#{}", printable(op(block.op).name), block.microbatch);
}

void Workload::require_within_limits(std::uint64_t microbatches) const {
  if (const std::optional<std::uint32_t> listed = data_->listed_microbatches; listed && *listed != microbatches)
    throw InputError(Rule::workload_mismatch, wrong_count_text(*listed, microbatches));
  if (const std::string excess = describe_excess_microbatches(spec(), microbatches); !excess.empty())
    throw InputError(Rule::workload_mismatch, excess);
  if (Wide{microbatches} * op_count() > limits::blocks) {
    throw InputError(Rule::limit, formatted("{} micro-batches of {} exceed the limit of {} blocks", microbatches,
                                            count_of(op_count(), "op"), limits::blocks));
  }
  Wide time = 0;
  Wide memory = 0;
  for (const Op& each : ops()) {
    Ticks delay = 0;
    for (const Edge& edge : each.predecessors) delay = std::max(delay, edge.delay);
    time += Wide{each.duration} + delay;
    for (const Send& send : each.sends) time += Wide{channels()[send.channel].transfer} + send.delay;
    memory += std::abs(each.memory);
  }
  if (std::max(time, memory) * microbatches > limits::ticks) {
    throw InputError(
        Rule::limit,
        formatted(
            "the total {} of {} exceeds the limit of 64-bit arithmetic; use a coarser unit or fewer decimal places",
            time > memory ? "time" : "memory", count_of(microbatches, "micro-batch", "micro-batches")));
  }
}

Workload Workload::without_memory_limits() const {
  const auto data = std::make_shared<Data>(*data_);
  data->spec.memory_limit.reset();
  for (DeviceSpec& each : data->spec.devices) each.memory_limit.reset();
  for (Device& each : data->devices) each.memory_limit.reset();
  Workload unlimited = *this;
  unlimited.data_ = data;
  return unlimited;
}

}  // namespace pipeplan
