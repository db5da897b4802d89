#include <algorithm>
#include <map>
#include <set>

#include "model/findings.h"
#include "model/lists.h"
#include "pipeplan/limits.h"
#include "pipeplan/workload_spec.h"
#include "support/escape.h"
#include "support/names.h"
#include "support/text.h"

namespace pipeplan {
namespace {

class Validator {
 public:
  explicit Validator(const WorkloadSpec& spec) : spec_(spec) {}

  std::vector<Finding> run() {
    check_sizes();
    if (findings_.has_errors()) return findings_.take();
    check_devices();
    check_delays();
    for (std::size_t i = 0; i < spec_.ops.size(); ++i) check_op(i);
    check_edges();
    check_acyclic();
    check_lists();
    if (!findings_.has_errors()) check_crossings();
    return findings_.take();
  }

 private:
  void fault(std::string message, Offset offset = {}, Rule rule = Rule::syntax) {
    findings_.add({.rule = rule, .message = std::move(message), .offset = offset});
  }

  void check_sizes() {
    if (spec_.devices.empty()) fault("the workload has no devices");
    if (spec_.ops.empty()) fault("the workload has no stages or ops");
    if (spec_.devices.size() > limits::devices) {
      fault(formatted("{} devices exceed the limit of {}", spec_.devices.size(), limits::devices), {}, Rule::limit);
    }
    if (spec_.ops.size() > limits::ops) {
      fault(formatted("{} ops exceed the limit of {}", spec_.ops.size(), limits::ops), {}, Rule::limit);
    }
  }

  void check_devices() {
    if (spec_.memory_limit.value_or(0) < 0) fault("the memory limit is negative");
    if (spec_.max_outstanding_sends == 0U) fault("'max_outstanding_sends' must be positive, not 0");
    std::set<std::string_view> names;
    for (std::size_t d = 0; d < spec_.devices.size(); ++d) {
      const DeviceSpec& device = spec_.devices[d];
      if (!device.name.empty() && !names.insert(device.name).second) {
        fault(formatted("two devices are named {}", quote(device.name)));
      }
      if (device.memory_limit.value_or(0) < 0 || device.static_memory < 0) {
        fault(formatted("device {} has a negative memory limit or static memory", d));
      }
    }
  }

  void check_delays() {
    if (spec_.comm_delay < 0) fault("the communication delay is negative");
    std::set<std::pair<std::uint32_t, std::uint32_t>> linked;
    for (const LinkSpec& link : spec_.links) {
      const auto [low, high] = std::minmax(link.first, link.second);
      const std::string name = formatted("the link between devices {} and {}", low, high);
      if (high >= spec_.devices.size() || low == high) {
        fault(name + " needs two different, existing devices", {}, Rule::placement);
      }
      if (!linked.emplace(low, high).second) fault(name + " is given twice");
      if (link.delay < 0) fault(name + " has a negative delay");
      if (link.transfer < 0) fault(name + " has a negative transfer time");
    }
  }

  void check_op(std::size_t i) {
    const OpSpec& op = spec_.ops[i];
    if (op.name.empty()) fault("an op has an empty name", op.offset);
    if (!numbers_.emplace(op.name, i).second) fault(formatted("two ops are named {}", quote(op.name)), op.offset);
    if ((op.durations.empty() ? op.duration : std::ranges::min(op.durations)) <= 0)
      fault(formatted("op {} needs a positive duration", quote(op.name)), op.offset);
    // A stage's ops share their devices, so one finding speaks for them all.
    if (i > 0 && spec_.ops[i - 1].stage == op.stage && spec_.ops[i - 1].devices == op.devices) return;
    std::vector<DeviceId> devices = op.devices;
    std::ranges::sort(devices, std::less<>());
    const auto misplaced = [&](const std::string& how) {
      fault(formatted("op {} of stage {} {}", quote(op.name), op.stage, how), op.offset, Rule::placement);
    };
    if (devices.empty()) {
      misplaced("has no device; list at least one under 'devices'");
    } else if (devices.back() >= spec_.devices.size()) {
      misplaced(formatted("is on device {}, but the devices are 0 to {}", devices.back(), spec_.devices.size() - 1));
    } else if (const auto twice = std::ranges::adjacent_find(devices); twice != devices.end()) {
      misplaced(formatted("lists device {} twice", *twice));
    }
  }

  void check_edges() {
    KnownNames known(names_of(spec_.ops));
    inputs_.resize(spec_.ops.size());
    for (std::size_t i = 0; i < spec_.ops.size(); ++i) {
      const OpSpec& op = spec_.ops[i];
      for (const EdgeSpec& edge : op.after) {
        if (const auto found = numbers_.find(edge.op); found != numbers_.end()) {
          inputs_[i].push_back(found->second);
        } else if (!findings_.overflows(Rule::syntax)) {
          fault(formatted("op {} comes after an {}", quote(op.name), known.unknown("op", edge.op)), op.offset);
        }
        if (edge.delay.value_or(0) < 0) fault(formatted("op {} has a negative delay", quote(op.name)), op.offset);
      }
    }
  }

  void check_lists() {
    const std::optional<std::uint32_t> listed = spec_.listed_microbatches();
    if (!listed) return;
    for (const OpSpec& op : spec_.ops) {
      for (const std::size_t length : {op.durations.size(), op.memories.size()}) {
        if (length == 0 || length == *listed) continue;
        return fault(formatted("op {} has a list of {}, but another has {}; give each an entry for every micro-batch",
                               quote(op.name), count_of(length, "entry", "entries"), *listed),
                     op.offset);
      }
    }
    if (spec_.microbatches.value_or(*listed) != *listed)
      fault(wrong_count_text(*listed, *spec_.microbatches), {}, Rule::workload_mismatch);
  }

  /// Which of an op's devices would send, or when it would have received, is not modelled.
  void check_crossings() {
    std::vector<std::vector<DeviceId>> peers(spec_.devices.size());
    for (const LinkSpec& link : spec_.links) {
      if (link.transfer == 0) continue;
      peers[link.first].push_back(link.second);
      peers[link.second].push_back(link.first);
    }
    if (std::ranges::all_of(peers, &std::vector<DeviceId>::empty)) return;
    for (std::size_t i = 0; i < spec_.ops.size(); ++i) {
      for (const std::size_t input : inputs_[i]) {
        if (report_crossing(spec_.ops[input], spec_.ops[i], peers)) return;
      }
    }
  }

  bool report_crossing(const OpSpec& producer, const OpSpec& consumer,
                       const std::vector<std::vector<DeviceId>>& peers) {
    const bool sends = producer.devices.size() > 1;
    if (!sends && consumer.devices.size() == 1) return false;
    const std::set<DeviceId> senders(producer.devices.begin(), producer.devices.end());
    for (const DeviceId device : consumer.devices) {
      if (senders.contains(device)) continue;
      const auto peer = std::ranges::find_if(peers[device], [&](DeviceId other) { return senders.contains(other); });
      if (peer == peers[device].end()) continue;
      const OpSpec& shared = sends ? producer : consumer;
      fault(formatted("op {} is on {} devices at once, so it cannot {} {} across the link between devices {} and {}, "
                      "which has a 'transfer' time; give that link only a 'delay', or put the op on one device",
                      quote(shared.name), shared.devices.size(), sends ? "send to" : "receive from",
                      quote((sends ? consumer : producer).name), std::min(*peer, device), std::max(*peer, device)),
            shared.offset, Rule::placement);
      return true;
    }
    return false;
  }

  /// A depth-first search that reports the first cycle, whole.
  void check_acyclic() {
    enum class State : std::uint8_t { unseen, on_path, done };
    std::vector<State> states(inputs_.size(), State::unseen);
    std::vector<std::size_t> next_input(inputs_.size());
    for (std::size_t root = 0; root < inputs_.size(); ++root) {
      for (std::vector<std::size_t> path{root}; !path.empty();) {
        const std::size_t op = path.back();
        states[op] = next_input[op] == inputs_[op].size() ? State::done : State::on_path;
        if (states[op] == State::done) {
          path.pop_back();
          continue;
        }
        const std::size_t input = inputs_[op][next_input[op]++];
        if (states[input] == State::unseen) path.push_back(input);
        if (states[input] != State::on_path) continue;
        std::string cycle;
        for (auto member = std::ranges::find(path, input); member != path.end(); ++member) {
          append(cycle, "{} needs ", quote(spec_.ops[*member].name));
        }
        return fault(formatted("the ops form a cycle: {}{}", cycle, quote(spec_.ops[input].name)),
                     spec_.ops[input].offset);
      }
    }
  }

  const WorkloadSpec& spec_;
  Findings findings_;
  std::map<std::string_view, std::size_t> numbers_;
  std::vector<std::vector<std::size_t>> inputs_;
};

}  // namespace

std::vector<Finding> validate(const WorkloadSpec& spec) { return Validator(spec).run(); }

}  // namespace pipeplan
