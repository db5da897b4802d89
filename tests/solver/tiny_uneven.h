#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "helpers/workloads.h"
#include "pipeplan/workload.h"
#include "support/text.h"

namespace pipeplan::test {

/// Stages with branches and a memory limit. Most have lists, and many a link with a transfer time.
inline WorkloadSpec random_uneven(std::mt19937& random, int most_ops, int microbatches) {
  const int devices = pick(random, 1, 3);
  const bool has_link = devices > 1 && pick(random, 0, 1) == 0;
  const bool has_lists = !has_link || pick(random, 0, 2) > 0;
  const auto cost = [&](int most) {
    std::vector<int> list(microbatches);
    for (int& entry : list) entry = pick(random, 1, most);
    return has_lists && pick(random, 0, 3) > 0 ? formatted("[{}]", join(list)) : formatted("{}", list[0]);
  };
  std::vector<std::string> stages;
  for (int ops = 0; ops < most_ops;) {
    const int backwards = std::min(most_ops - ops - 1, (pick(random, 0, 5) + 2) / 3);
    const bool is_shared = !has_link && devices > 1 && pick(random, 0, 4) == 0;
    std::string stage =
        formatted(R"({{"devices": [{}], "forward": {}, "memory": {})",
                  is_shared ? "0, 1" : formatted("{}", (std::ssize(stages) + pick(random, 0, 3) / 3) % devices),
                  cost(9), cost(4));
    if (backwards == 1) append(stage, R"(, "backward": {})", cost(9));
    if (backwards == 2)
      append(stage, R"(, "backward_input": {}, "backward_weight": {}, "weight_memory": {})", cost(9), cost(9), cost(3));
    if (stages.size() > 1 && pick(random, 0, 2) == 0) stage += R"(, "inputs": ["0"])";
    stages.push_back(stage + '}');
    ops += 1 + backwards;
  }
  const int delay = pick(random, 0, 2);
  const int limit = pick(random, 3, 12);
  const std::string link = has_link ? formatted(R"({{"between": [0, 1], "transfer": {}}})", pick(random, 1, 9)) : "";
  return workload_from(formatted(
      R"({{"devices": {}, "microbatches": {}, "comm_delay": {}, "memory_limit": {}, "links": [{}], "stages": [{}]}})",
      devices, microbatches, delay, limit, link, join(stages)));
}

/// Times every order of the blocks, with nothing of the engine or the solver.
class EveryOrder {
 public:
  /// With `keeps_feed`, the last stage's forwards run in micro-batch order.
  EveryOrder(const WorkloadSpec& spec, bool keeps_feed) : workload_(spec), keeps_feed_(keeps_feed) {
    for (OpId id; id < workload_.op_count(); ++id) {
      if (workload_.op(id).kind == OpKind::forward) last_forward_ = id;
    }
    const std::size_t blocks = std::size_t{workload_.op_count()} * spec.microbatches.value();
    const std::size_t devices = workload_.device_count();
    extend({std::vector<bool>(blocks), std::vector<Ticks>(blocks), std::vector<Ticks>(devices),
            std::vector<Memory>(devices)});
  }

  std::optional<Ticks> shortest() const { return shortest_; }

 private:
  struct State {
    std::vector<bool> done;
    std::vector<Ticks> ready, free;
    std::vector<Memory> held;
    std::map<std::pair<std::uint32_t, std::uint32_t>, Ticks> links;
    std::pair<Ticks, std::size_t> last{-1, 0};  ///< Blocks come by start, so that no schedule is built twice.
  };

  bool append_block(State& state, std::size_t block) const {
    const std::size_t first = block - block % workload_.op_count();
    const Block named{OpId(block - first), static_cast<std::uint32_t>(block / workload_.op_count())};
    const Op& op = workload_.op(named.op);
    if (keeps_feed_ && named.op == last_forward_ && first > 0 && !state.done[block - workload_.op_count()])
      return false;
    if (!std::ranges::all_of(op.predecessors, [&](const Edge& in) { return state.done[first + in.op]; })) return false;
    Ticks start = state.ready[block];
    for (const DeviceId device : op.devices) start = std::max(start, state.free[device]);
    if (std::pair(start, block) < std::exchange(state.last, {start, block})) return false;
    const Ticks end = start + workload_.duration(named);
    for (const DeviceId device : op.devices) {
      state.free[device] = end;
      state.held[device] += workload_.memory(named);
      if (state.held[device] > workload_.device(device).memory_limit) return false;
    }
    for (const Edge& out : op.successors) {
      const DeviceId to = workload_.op(out.op).devices[0];
      Ticks crossed = end;
      if (!workload_.spec().links.empty() && op.devices[0] + to == 1) {
        Ticks& link = state.links[{op.devices[0], to}];
        crossed = link = std::max(link, end) + workload_.spec().links[0].transfer.digits();
      }
      state.ready[first + out.op] = std::max(state.ready[first + out.op], crossed + out.delay);
    }
    state.done[block] = true;
    return !shortest_ || end < *shortest_;
  }

  void extend(const State& state) {
    if (std::ranges::count(state.done, false) == 0) shortest_ = std::ranges::max(state.free);
    for (std::size_t block = 0; block < state.done.size(); ++block) {
      if (state.done[block] || (shortest_ && std::ranges::max(state.free) >= *shortest_)) continue;
      if (State next = state; append_block(next, block)) extend(next);
    }
  }

  Workload workload_;
  bool keeps_feed_;
  OpId last_forward_;
  std::optional<Ticks> shortest_;
};

}  // namespace pipeplan::test
