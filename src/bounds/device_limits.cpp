#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "bounds/quick_bound.h"

namespace pipeplan {
namespace {

/// The states of one micro-batch on one device: the sets of its ops there that are closed under predecessors.
class DeviceStates {
 public:
  DeviceStates(const Problem& problem, const Problem::Device& device)
      : problem_(problem), device_(device), ancestors_(problem.ancestors_on(device)) {}

  /// Admits the device's next op, unless that makes too many states.
  bool grow() {
    if (admitted_ == ancestors_.size() || sets_.size() > bound_caps::states) return false;
    const Problem::Op& op = problem_.ops[device_.ops[admitted_]];
    for (std::size_t i = 0, count = sets_.size(); i < count; ++i) {
      if ((ancestors_[admitted_] & ~sets_[i]) != 0) continue;
      sets_.push_back(sets_[i] | only(admitted_));
      advances_.push_back({advances_[i].work + op.duration, advances_[i].memory + op.memory});
    }
    ++admitted_;
    return true;
  }

  bool is_complete() const { return admitted_ == device_.ops.size(); }
  const std::vector<OpSet>& sets() const { return sets_; }
  const std::vector<Advance>& advances() const { return advances_; }
  bool precedes(std::size_t first, std::size_t second) const { return (ancestors_[second] & only(first)) != 0; }

  /// The least memory of a state that has all of `done` and none of `undone`.
  Memory least_memory(OpSet done, OpSet undone) const {
    Memory least = Problem::unlimited;
    for (std::size_t i = 0; i < sets_.size(); ++i) {
      if ((sets_[i] & (done | undone)) == done) least = std::min(least, advances_[i].memory);
    }
    return least;
  }

 private:
  const Problem& problem_;
  const Problem::Device& device_;
  std::vector<OpSet> ancestors_;
  std::size_t admitted_ = 0;
  std::vector<OpSet> sets_ = {0};
  std::vector<Advance> advances_ = {Advance{}};
};

/// Per op, the longest path from the start of `source` to its end; negative where there is none.
std::vector<Ticks> paths_from(const Problem& problem, OpId source) {
  std::vector<Ticks> length(problem.ops.size(), -1);
  length[source] = problem.ops[source].duration;
  for (const OpId id : problem.order) {
    if (length[id] < 0) continue;
    for (const Edge& edge : problem.ops[id].successors) {
      length[edge.op] = std::max(length[edge.op], length[id] + edge.delay + problem.ops[edge.op].duration);
    }
  }
  return length;
}

/// The device that frees memory last. What it takes until then must fit all at once, which also holds back the
/// devices that it feeds, even after they have freed memory of their own.
class Gate {
 public:
  explicit Gate(const Problem& problem) : problem_(problem), takes_(problem.ops.size()) {
    for (const Problem::Device& device : problem.devices) {
      const Ticks opens = problem.first_release(device);
      if (!device.is_limited() || opens == never || opens <= opens_) continue;
      device_ = &device;
      opens_ = opens;
    }
    for (std::size_t i = 0; device_ != nullptr && i < std::min(device_->ops.size(), op_set_size); ++i) {
      if (problem.ops[device_->ops[i]].memory > 0) follow(i);
    }
  }

  /// Until then, each block on `device` follows only takes from before the first release; 0 if none follows any.
  Ticks holds_until(const Problem::Device& device) const {
    Ticks lag = never;
    for (const OpId id : device.ops) lag = std::min(lag, lags_[id]);
    return lag == never || &device == device_ ? 0 : opens_ + lag;
  }

  /// As most_work, of states that are charged for the takes that they follow.
  Ticks most_work_of(const Problem::Device& device, const DeviceStates& states, Budget& budget) const {
    std::vector<Advance> advances = states.advances();
    for (std::size_t i = 0; i < advances.size(); ++i) {
      OpSet taken = 0;
      for (OpSet left = states.sets()[i]; left != 0; left &= left - 1)
        taken |= takes_[device.ops[std::countr_zero(left)]];
      advances[i].memory = 0;
      for (; taken != 0; taken &= taken - 1)
        advances[i].memory += problem_.ops[device_->ops[std::countr_zero(taken)]].memory;
    }
    budget.spend(advances.size() * device.ops.size());
    return most_work(std::move(advances), problem_.microbatches, device_->room, budget);
  }

 private:
  void follow(std::size_t position) {
    const std::vector<Ticks> paths = paths_from(problem_, device_->ops[position]);
    for (OpId id; id < problem_.op_count(); ++id) {
      if (paths[id] < 0) continue;
      takes_[id] |= only(position);
      lags_[id] = std::min(lags_[id], paths[id] - problem_.ops[id].duration);
    }
  }

  const Problem& problem_;
  const Problem::Device* device_ = nullptr;
  Ticks opens_ = 0;           ///< The earliest end of a block that frees memory there.
  std::vector<OpSet> takes_;  ///< Per op, those of the gate's ops that take memory and that it follows,
  std::vector<Ticks> lags_ =
      std::vector<Ticks>(problem_.ops.size(), never);  ///< and the least time after their starts.
};

/// Keeps a ramp only if it forces more idle time than those before it, which hold for more amounts of work.
std::vector<Ramp> steepest(std::vector<Ramp> ramps) {
  std::ranges::sort(ramps, {}, [](const Ramp& ramp) { return std::pair(ramp.work, -ramp.time); });
  std::vector<Ramp> kept;
  for (const Ramp& ramp : ramps) {
    if (kept.empty() || ramp.time - ramp.work > kept.back().time - kept.back().work) kept.push_back(ramp);
  }
  return kept;
}

/// Before an op's head, only the ops with smaller heads can run, and only as many as fit in memory. Without
/// `states`, or past those it can hold, memory is ignored.
std::vector<Ramp> ramps_of(const Problem& problem, const Problem::Device& device, const Gate& gate,
                           DeviceStates* states, Budget& budget) {
  const Ticks held_until = gate.holds_until(device);
  std::vector<Ramp> ramps;
  Ticks earlier_work = 0;
  Ticks last_head = -1;
  for (const OpId id : device.ops) {
    const Problem::Op& op = problem.ops[id];
    if (op.head > last_head) {
      ramps.push_back({op.head, states != nullptr
                                    ? most_work(states->advances(), problem.microbatches, device.room, budget)
                                    : earlier_work * problem.microbatches});
      if (states != nullptr && earlier_work > 0 && held_until > last_head) {
        ramps.push_back({std::min(op.head, held_until), gate.most_work_of(device, *states, budget)});
      }
    }
    last_head = op.head;
    earlier_work += op.duration;
    if (states != nullptr && !states->grow()) states = nullptr;
  }
  return steepest(std::move(ramps));
}

void add_quotas(const Problem& problem, const Problem::Device& device, const DeviceStates& states,
                std::vector<Quota>& quotas, Budget& budget) {
  // A micro-batch in a state of negative memory would make room for others.
  if (!states.is_complete() || states.least_memory(0, 0) < 0) return;
  for (std::size_t first = 0; first < device.ops.size(); ++first) {
    const OpId take = device.ops[first];
    if (problem.ops[take].memory <= 0) continue;
    const std::vector<Ticks> paths = paths_from(problem, take);
    budget.spend(problem.size + device.ops.size() * states.advances().size());
    for (std::size_t second = first + 1; second < device.ops.size(); ++second) {
      const OpId release = device.ops[second];
      if (problem.ops[release].memory >= 0 || !states.precedes(first, second)) continue;
      const Memory each = states.least_memory(only(first), only(second));
      const Memory count = each > 0 ? device.room / each : 0;
      if (count > 0 && count < problem.microbatches) {
        quotas.push_back({take, release, static_cast<std::uint32_t>(count), paths[release]});
      }
    }
  }
}

}  // namespace

DeviceLimits DeviceLimits::mirrored() const {
  DeviceLimits mirror{cool_down, warm_up, quotas};
  for (Quota& quota : mirror.quotas) std::swap(quota.take, quota.release);
  return mirror;
}

DeviceLimits device_limits(const Problem& problem, const Problem& mirror, Work max_work) {
  const std::size_t count = problem.devices.size();
  std::vector<std::size_t> busiest_first(count);
  std::iota(busiest_first.begin(), busiest_first.end(), 0);
  std::ranges::stable_sort(busiest_first, std::greater{}, [&](std::size_t d) { return problem.devices[d].load; });

  DeviceLimits limits;
  limits.warm_up.resize(count);
  limits.cool_down.resize(count);
  Budget budget(max_work);
  const Gate gate(problem);
  const Gate mirror_gate(mirror);
  for (const std::size_t d : busiest_first) {
    const Problem::Device& device = problem.devices[d];
    if (!device.is_limited() || budget.left() < 0) {
      limits.warm_up[d] = ramps_of(problem, device, gate, nullptr, budget);
      limits.cool_down[d] = ramps_of(mirror, mirror.devices[d], mirror_gate, nullptr, budget);
      continue;
    }
    DeviceStates states(problem, device);
    DeviceStates mirror_states(mirror, mirror.devices[d]);
    budget.spend(2 * problem.size);
    limits.warm_up[d] = ramps_of(problem, device, gate, &states, budget);
    limits.cool_down[d] = ramps_of(mirror, mirror.devices[d], mirror_gate, &mirror_states, budget);
    add_quotas(problem, device, states, limits.quotas, budget);
  }
  return limits;
}

}  // namespace pipeplan
