#include "bounds/problem.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace pipeplan {

Problem::Problem(Workload source, std::uint32_t count)
    : workload(std::move(source)), microbatches(count), order(workload.by_depth().begin(), workload.by_depth().end()) {
  ops.reserve(workload.op_count());
  for (const pipeplan::Op& op : workload.ops()) {
    ops.push_back({op.duration, op.memory, 0, 0, op.devices, op.predecessors, op.successors});
    grain = std::gcd(grain, op.duration);
    for (const Edge& edge : op.predecessors) grain = std::gcd(grain, edge.delay);
    size += 1 + op.devices.size() + op.predecessors.size();
  }
  for (const pipeplan::Device& given : workload.devices()) {
    Device& device = devices.emplace_back();
    Memory taken = 0;
    for (const OpId op : given.ops) {
      device.net_memory += ops[op].memory;
      taken += std::max<Memory>(ops[op].memory, 0);
    }
    if (given.memory_limit && *given.memory_limit - given.static_memory < taken * microbatches) {
      device.room = *given.memory_limit - given.static_memory;
    }
  }
  derive();
}

Problem Problem::mirrored() const {
  Problem mirror = *this;
  mirror.is_mirror = !is_mirror;
  for (Op& op : mirror.ops) {
    std::swap(op.predecessors, op.successors);
    op.memory = -op.memory;
  }
  for (Device& device : mirror.devices) {
    if (device.is_limited()) device.room -= device.net_memory * microbatches;
    device.net_memory = -device.net_memory;
  }
  std::ranges::reverse(mirror.order);
  mirror.derive();
  return mirror;
}

Problem Problem::without_barriers() const {
  Problem relaxed = *this;
  for (Op& op : relaxed.ops) {
    if (is_barrier(op)) op.duration = 0;
    for (Edge& edge : op.predecessors) edge.delay = 0;
    for (Edge& edge : op.successors) edge.delay = 0;
  }
  relaxed.derive();
  return relaxed;
}

Ticks Problem::busiest_load() const { return std::ranges::max_element(devices, {}, &Device::load)->load; }

Ticks Problem::first_release(const Device& device) const {
  Ticks first = never;
  for (const OpId id : device.ops) {
    if (ops[id].memory < 0) first = std::min(first, ops[id].head + ops[id].duration);
  }
  return first;
}

double Problem::mean_duration() const {
  Ticks total = 0;
  for (const Op& op : ops) total += op.duration;
  return static_cast<double>(total) / op_count();
}

std::vector<OpSet> Problem::ancestors_on(const Device& device) const {
  std::vector<OpSet> ancestors;
  std::vector<OpSet> reached(ops.size());
  for (const OpId id : order) {
    if (ancestors.size() == device.ops.size() || ancestors.size() == op_set_size) break;
    for (const Edge& edge : ops[id].predecessors) reached[id] |= reached[edge.op];
    if (id != device.ops[ancestors.size()]) continue;
    ancestors.push_back(reached[id]);
    reached[id] |= only(ancestors.size() - 1);
  }
  return ancestors;
}

void Problem::derive() {
  for (const OpId id : order) {
    Op& op = ops[id];
    op.head = 0;
    for (const Edge& edge : op.predecessors) {
      op.head = std::max(op.head, ops[edge.op].head + ops[edge.op].duration + edge.delay);
    }
  }
  for (std::size_t i = order.size(); i-- > 0;) {
    Op& op = ops[order[i]];
    op.tail = 0;
    for (const Edge& edge : op.successors) {
      op.tail = std::max(op.tail, edge.delay + ops[edge.op].duration + ops[edge.op].tail);
    }
  }
  std::ranges::stable_sort(order, {}, [&](OpId id) { return ops[id].head; });
  for (Device& device : devices) {
    device.ops.clear();
    device.load = 0;
  }
  for (const OpId id : order) {
    for (const DeviceId device : ops[id].devices) {
      devices[device].ops.push_back(id);
      devices[device].load += ops[id].duration;
    }
  }
}

}  // namespace pipeplan
