#include <algorithm>
#include <limits>
#include <span>
#include <utility>

#include "pipeplan/error.h"
#include "pipeplan/timing.h"
#include "support/text.h"

namespace pipeplan {
namespace {

/// Runs each device's sequence as far as it can, and resumes a device when the block it waits for has run.
class Clock {
 public:
  Clock(const Workload& workload, const Order& order)
      : workload_(workload),
        order_(order),
        fronts_(workload.device_count()),
        arrived_(workload.op_count()),
        channel_free_at_(workload.channels().size()) {
    if (order.devices.size() != workload.device_count()) throw Error("an order needs one sequence per device");
    workload.require_within_limits(order.microbatches);
    output_at_.assign(std::size_t{order.microbatches} * workload.op_count(), absent);
    blocks_.reserve(mark_listed());
    if (!channel_free_at_.empty()) delivered_at_.resize(output_at_.size());
  }

  Timing run() && {
    for (DeviceId device; device < fronts_.size(); ++device) arrive(device);
    while (!awake_.empty()) {
      const DeviceId device = awake_.back();
      awake_.pop_back();
      try_front(device);
    }
    std::vector<Wait> cycle = find_cycle();
    Timing timing{{workload_, order_.microbatches, std::move(blocks_)}, std::move(cycle)};
    timing.timetable.sort();
    return timing;
  }

 private:
  // States of a block that has not run. Once it has, `output_at_` holds the end of its bundle.
  static constexpr Ticks absent = -3;
  static constexpr Ticks pending = -2;
  static constexpr Ticks in_front = -1;  ///< In a bundle under examination, ahead of the member being looked at.
  static constexpr std::size_t nothing = std::numeric_limits<std::size_t>::max();

  /// A device's next bundle. The first of a bundle's devices examines it for all of them.
  struct Front {
    std::size_t position = 0;
    Ticks free_at = 0;
    std::size_t member = 0;  ///< With `edge`: how far its inputs are known to have run.
    std::size_t edge = 0;
    Ticks ready_at = 0;
    std::size_t awaited = nothing;
  };

  std::size_t key(OpId op, std::uint32_t microbatch) const {
    return std::size_t{microbatch} * workload_.op_count() + op;
  }
  const Op& op_of(const Step& step) const { return workload_.op(step.op); }
  const Step* front(DeviceId device) const {
    const std::vector<Step>& steps = order_.devices[device];
    return fronts_[device].position < steps.size() ? &steps[fronts_[device].position] : nullptr;
  }

  /// Returns the number of blocks.
  std::size_t mark_listed() {
    std::vector<std::uint16_t> listed(output_at_.size());
    std::size_t count = 0;
    std::size_t unlisted = 0;
    for (DeviceId device; device < fronts_.size(); ++device) {
      for (const Step& step : order_.devices[device]) {
        if (step.op >= workload_.op_count() || step.microbatch >= order_.microbatches) {
          throw Error(formatted("the order of device {} has an unknown op or micro-batch", device));
        }
        const std::vector<DeviceId>& devices = op_of(step).devices;
        const std::size_t turn = listed[key(step.op, step.microbatch)]++;
        if (turn >= devices.size() || devices[turn] != device) {
          throw Error(formatted("{} is not listed exactly once on each of its devices", workload_.label(step.block())));
        }
        if (turn == 0) ++count;
        unlisted = turn == 0 ? unlisted + devices.size() - 1 : unlisted - 1;
        output_at_[key(step.op, step.microbatch)] = pending;
      }
    }
    if (unlisted > 0) throw Error("a block on several devices is missing from the order of one of them");
    return count;
  }

  void arrive(DeviceId device) {
    const Step* step = front(device);
    if (step == nullptr) return;
    const std::vector<DeviceId>& devices = op_of(*step).devices;
    if (++arrived_[step->op] == devices.size()) awake_.push_back(devices[0]);
  }

  /// The first of the step's devices whose front is another block.
  std::optional<DeviceId> lagging_device(const Step& step) const {
    for (const DeviceId device : op_of(step).devices) {
      if (front(device) == nullptr || front(device)->block() != step.block()) return device;
    }
    return {};
  }

  std::span<const Step> bundle_at(DeviceId device) const {
    const std::span<const Step> rest = std::span(order_.devices[device]).subspan(fronts_[device].position);
    std::size_t size = 1;
    for (; rest[size - 1].join != Join::none; ++size) {
      if (size == rest.size() || op_of(rest[size]).devices != op_of(rest[0]).devices) {
        throw Error(formatted("{} joins no next block on the same devices", workload_.label(rest[size - 1].block())));
      }
    }
    return rest.first(size);
  }

  bool inputs_have_run(Front& state, const Step* first) {
    for (;; ++state.member, state.edge = 0) {
      const Step& step = first[state.member];
      for (const std::vector<Edge>& inputs = op_of(step).predecessors; state.edge < inputs.size(); ++state.edge) {
        const std::size_t input = key(inputs[state.edge].op, step.microbatch);
        const Ticks at = output_at_[input];
        // The output of a waiting bundle's member is available only to the later members of that bundle.
        if (at == pending ||
            (at == in_front && workload_.op(inputs[state.edge].op).devices[0] != op_of(step).devices[0])) {
          state.awaited = input;
          return false;
        }
        if (at >= 0) state.ready_at = std::max(state.ready_at, at + inputs[state.edge].delay);
      }
      if (!delivered_at_.empty())
        state.ready_at = std::max(state.ready_at, delivered_at_[key(step.op, step.microbatch)]);
      if (step.join == Join::none) return true;
      if (state.member == 0) bundle_at(op_of(step).devices[0]);
      output_at_[key(step.op, step.microbatch)] = in_front;
    }
  }

  void try_front(DeviceId device) {
    const Step& first = *front(device);
    const std::vector<DeviceId>& devices = op_of(first).devices;
    if (devices.size() > 1 && lagging_device(first)) return;
    if (!inputs_have_run(fronts_[device], &first)) return;

    const std::span<const Step> bundle(&first, fronts_[device].member + 1);
    Ticks now = fronts_[device].ready_at;
    for (const DeviceId each : devices) now = std::max(now, fronts_[each].free_at);
    for (const Step& step : bundle) {
      blocks_.push_back({now, step.op, step.microbatch, step.join});
      now += workload_.duration(step.block());
    }
    for (const DeviceId each : devices) {
      if (each != device && !std::ranges::equal(bundle, bundle_at(each))) {
        throw Error(formatted("the bundle of {} differs between its devices", workload_.label(first.block())));
      }
      fronts_[each] = {.position = fronts_[each].position + bundle.size(), .free_at = now};
    }
    arrived_[first.op] = 0;
    for (const DeviceId each : devices) arrive(each);
    for (const Step& step : bundle) publish(step, now);
    if (!delivered_at_.empty()) send_messages(bundle, now);
  }

  /// A channel has one sender, whose blocks are timed in their order, so these are the next in their queues.
  void send_messages(std::span<const Step> bundle, Ticks at) {
    outbox_.clear();
    for (const Step& step : bundle) {
      for (const Send& send : op_of(step).sends) outbox_.emplace_back(send, step.microbatch);
    }
    if (bundle.size() > 1)
      std::ranges::stable_sort(outbox_, {}, [](const auto& entry) { return entry.first.consumer; });
    for (const auto& [send, microbatch] : outbox_) {
      Ticks& free_at = channel_free_at_[send.channel];
      free_at = std::max(free_at, at) + workload_.channels()[send.channel].transfer;
      Ticks& delivered = delivered_at_[key(send.consumer, microbatch)];
      delivered = std::max(delivered, free_at + send.delay);
    }
  }

  void publish(const Step& step, Ticks at) {
    const std::size_t output = key(step.op, step.microbatch);
    output_at_[output] = at;
    for (const Edge& edge : op_of(step).successors) {
      const DeviceId device = workload_.op(edge.op).devices[0];
      if (fronts_[device].awaited != output) continue;
      fronts_[device].awaited = nothing;
      awake_.push_back(device);
    }
  }

  /// What a stuck device waits for, and the device to ask next.
  std::pair<Wait, DeviceId> wait_of(DeviceId device) const {
    const Step& first = *front(device);
    const std::size_t position = fronts_[device].position;
    if (const auto other = lagging_device(first))
      return {{device, position, first.block(), front(*other)->block()}, *other};
    const Front& state = fronts_[op_of(first).devices[0]];
    const Step& member = order_.devices[op_of(first).devices[0]][state.position + state.member];
    const Block needed{op_of(member).predecessors[state.edge].op, member.microbatch};
    return {{device, position, member.block(), needed}, workload_.op(needed.op).devices[0]};
  }

  std::vector<Wait> find_cycle() const {
    DeviceId device;
    while (device < fronts_.size() && front(device) == nullptr) ++device;
    if (device == fronts_.size()) return {};
    std::vector<Wait> path;
    std::vector<std::size_t> met_at(fronts_.size(), nothing);
    while (met_at[device] == nothing) {
      met_at[device] = path.size();
      const auto [wait, next] = wait_of(device);
      path.push_back(wait);
      device = next;
    }
    return {path.begin() + static_cast<std::ptrdiff_t>(met_at[device]), path.end()};
  }

  const Workload& workload_;
  const Order& order_;
  std::vector<Front> fronts_;
  std::vector<std::uint32_t> arrived_;  ///< Per op: how many devices have one of its blocks in front.
  std::vector<Ticks> output_at_;
  std::vector<Ticks> channel_free_at_;
  std::vector<Ticks> delivered_at_;  ///< Per block: when its messages so far arrive. Empty when there is no channel.
  std::vector<std::pair<Send, std::uint32_t>> outbox_;
  std::vector<DeviceId> awake_;
  std::vector<TimedBlock> blocks_;
};

}  // namespace

Timing time_order(const Workload& workload, const Order& order) { return Clock(workload, order).run(); }

}  // namespace pipeplan
