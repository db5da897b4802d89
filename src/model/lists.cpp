#include "model/lists.h"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "support/text.h"

namespace pipeplan {

std::optional<std::uint32_t> WorkloadSpec::listed_microbatches() const {
  for (const OpSpec& op : ops) {
    if (const std::size_t length = std::max(op.durations.size(), op.memories.size()); length > 0)
      return static_cast<std::uint32_t>(length);
  }
  return {};
}

Decimal largest_in_size(std::span<const Decimal> list) {
  const auto [least, most] = std::ranges::minmax(list);
  return -least > most ? least : most;
}

bool microbatches_differ(const Workload& workload) {
  const auto varies = [](const std::vector<std::int64_t>& list) {
    return std::ranges::adjacent_find(list, std::not_equal_to()) != list.end();
  };
  return std::ranges::any_of(workload.ops(), [&](const Op& op) { return varies(op.durations) || varies(op.memories); });
}

bool needs_feed_order(const Timetable& timetable) {
  return !std::ranges::is_sorted(timetable.microbatch_order) && microbatches_differ(timetable.workload);
}

Error make_feed_order_error() {
  return Error{
      "only pipeplan's JSON holds the feed order that --reorder chooses, and in another order the schedule may exceed "
      "the memory limit; save it as .json and run it with pipeplan.torch.schedule and pipeplan.torch.feed, or if the "
      "data loader keeps that order, export the .json with `convert --drop-feed-order`"};
}

bool is_feed_order(std::span<const std::uint32_t> order, std::uint32_t microbatch_count) {
  if (order.size() != microbatch_count) return false;
  std::vector<bool> is_listed(microbatch_count);
  for (const std::uint32_t microbatch : order) {
    if (microbatch >= microbatch_count || is_listed[microbatch]) return false;
    is_listed[microbatch] = true;
  }
  return true;
}

std::string wrong_count_text(std::uint32_t listed, std::uint64_t wanted) {
  return formatted("the workload lists the costs of {}, so it cannot be run with {}; correct the count or the lists",
                   count_of(listed, "micro-batch", "micro-batches"), wanted);
}

Workload with_microbatches(const Workload& workload, std::span<const std::uint32_t> chosen) {
  WorkloadSpec spec = workload.spec();
  for (OpSpec& op : spec.ops) {
    for (std::vector<Decimal>* list : {&op.durations, &op.memories}) {
      if (list->empty()) continue;
      const std::vector<Decimal> given = std::exchange(*list, {});
      for (const std::uint32_t microbatch : chosen) list->push_back(given[microbatch]);
    }
  }
  if (spec.microbatches) spec.microbatches = static_cast<std::uint32_t>(chosen.size());
  return Workload(std::move(spec), workload.time_scale());
}

WorkloadSpec all_like(const Workload& workload, std::uint32_t microbatch) {
  WorkloadSpec spec = workload.spec();
  for (OpSpec& op : spec.ops) {
    op.duration = duration_of(op, microbatch);
    op.memory = memory_of(op, microbatch);
    op.durations.clear();
    op.memories.clear();
  }
  return spec;
}

std::optional<std::vector<std::uint32_t>> reordering(const Workload& own, const Workload& given) {
  const std::optional<std::uint32_t> count = given.spec().listed_microbatches();
  if (!count || own.spec().listed_microbatches() != count) return {};
  std::vector<const OpSpec*> own_ops;
  std::vector<const OpSpec*> given_ops;
  for (const OpSpec& op : given.spec().ops) {
    const std::optional<OpId> same = own.find_op(op.name);
    if (!same) return {};
    own_ops.push_back(&own.spec().ops[*same]);
    given_ops.push_back(&op);
  }
  const auto costs = [](const std::vector<const OpSpec*>& ops, std::uint32_t microbatch) {
    std::vector<Decimal> all;
    for (const OpSpec* op : ops) all.insert(all.end(), {duration_of(*op, microbatch), memory_of(*op, microbatch)});
    return all;
  };
  std::multimap<std::vector<Decimal>, std::uint32_t> unmatched;
  for (std::uint32_t k = 0; k < *count; ++k) unmatched.emplace(costs(given_ops, k), k);
  std::vector<std::uint32_t> order;
  for (std::uint32_t k = 0; k < *count; ++k) {
    const auto [first, last] = unmatched.equal_range(costs(own_ops, k));
    if (first == last) return {};
    order.push_back(first->second);
    unmatched.erase(first);
  }
  return order;
}

}  // namespace pipeplan
