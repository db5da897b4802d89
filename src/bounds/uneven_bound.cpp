#include "bounds/uneven_bound.h"

#include <algorithm>
#include <numeric>
#include <queue>
#include <ranges>
#include <span>
#include <utility>

#include "bounds/quick_bound.h"
#include "model/channels.h"
#include "model/lists.h"

namespace pipeplan {
namespace {

/// Jackson's rule: were blocks free to be interrupted, a device would do best to run, of those whose heads have passed,
/// the one with the longest tail.
Ticks preemptive_bound(const BlockPaths& paths, DeviceId device) {
  std::vector<std::size_t> arrivals;
  for (const OpId op : paths.workload.device(device).ops) {
    for (std::uint32_t k = 0; k < paths.microbatches; ++k) arrivals.push_back(paths.index(op, k));
  }
  std::ranges::sort(arrivals, {}, [&](std::size_t block) { return paths.heads[block]; });
  std::priority_queue<std::pair<Ticks, Ticks>> waiting;  // The tail, and the work that is left.
  Ticks now = 0;
  Ticks bound = 0;
  const auto run_until = [&](Ticks until) {
    while (!waiting.empty() && now < until) {
      const auto [tail, left] = waiting.top();
      waiting.pop();
      const Ticks done = std::min(left, until - now);
      now += done;
      bound = std::max(bound, now + tail);
      if (done < left) waiting.emplace(tail, left - done);
    }
    now = until;
  };
  for (const std::size_t block : arrivals) {
    run_until(paths.heads[block]);
    waiting.emplace(paths.tails[block], paths.durations[block]);
  }
  run_until(never);
  return bound;
}

Ticks listed_bound(const BlockPaths& paths, Work max_work) {
  Budget budget(max_work);
  Ticks bound = 0;
  for (DeviceId device; device < paths.workload.device_count(); ++device)
    bound = std::max({bound, preemptive_bound(paths, device), memory_area_bound(paths, device, budget)});
  return bound + paths.cut;
}

bool has_barrier(const Workload& workload) {
  return std::ranges::any_of(workload.ops(),
                             [&](const Op& op) { return op.devices.size() == workload.device_count(); });
}

/// Takes no notice of transfer times.
Ticks bound_without_queues(const Workload& workload, std::uint32_t microbatches, Work max_work) {
  if (!workload.has_lists()) return quick_bound({workload, microbatches}, max_work);
  if (!microbatches_differ(workload))
    return quick_bound({Workload(all_like(workload, 0), workload.time_scale()), microbatches}, max_work);
  Ticks bound = listed_bound({workload, microbatches, false}, max_work);
  if (has_barrier(workload)) bound = std::max(bound, listed_bound({workload, microbatches, true}, max_work));
  const Ticks grain = grain_of(workload);
  return (bound + grain - 1) / grain * grain;
}

}  // namespace

BlockPaths::BlockPaths(Workload source, std::uint32_t count, bool cuts_barriers)
    : workload(std::move(source)),
      microbatches(count),
      has_delays(!cuts_barriers),
      durations(std::size_t{count} * workload.op_count()),
      heads(durations.size()),
      tails(durations.size()) {
  const std::span<const OpId> order = workload.by_depth();
  for (std::uint32_t k = 0; k < microbatches; ++k) {
    for (const OpId id : order) {
      const Op& op = workload.op(id);
      const bool is_cut = cuts_barriers && op.devices.size() == workload.device_count();
      (is_cut ? cut : durations[index(id, k)]) += workload.duration({id, k});
      Ticks& head = heads[index(id, k)];
      for (const Edge& in : op.predecessors)
        head = std::max(head, heads[index(in.op, k)] + durations[index(in.op, k)] + delay(in));
    }
    for (const OpId id : std::views::reverse(order)) {
      Ticks& tail = tails[index(id, k)];
      for (const Edge& out : workload.op(id).successors)
        tail = std::max(tail, delay(out) + durations[index(out.op, k)] + tails[index(out.op, k)]);
    }
  }
}

Ticks grain_of(const Workload& workload) {
  Ticks grain = 0;
  for (const Op& op : workload.ops()) {
    grain = std::gcd(grain, op.duration);
    for (const Ticks duration : op.durations) grain = std::gcd(grain, duration);
    for (const Edge& edge : op.predecessors) grain = std::gcd(grain, edge.delay);
  }
  for (const Channel& channel : workload.channels()) grain = std::gcd(grain, channel.transfer);
  return grain;
}

Ticks uneven_bound(const Workload& workload, std::uint32_t microbatches, Work max_work) {
  if (workload.has_lists()) workload.require_within_limits(microbatches);
  const Ticks bound = bound_without_queues(without_channels(workload, microbatches), microbatches, max_work);
  // Beside the channels' devices, no op occupies all.
  const bool hides_barriers = !workload.channels().empty() && has_barrier(workload);
  return hides_barriers ? std::max(bound, bound_without_queues(workload, microbatches, max_work)) : bound;
}

}  // namespace pipeplan
