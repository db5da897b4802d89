#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "pipeplan/error.h"
#include "pipeplan/timetable.h"
#include "pipeplan/workload.h"

// Costs that are given for each micro-batch.
namespace pipeplan {

inline Decimal duration_of(const OpSpec& op, std::size_t microbatch) {
  return op.durations.empty() ? op.duration : op.durations[microbatch];
}

inline Decimal memory_of(const OpSpec& op, std::size_t microbatch) {
  return op.memories.empty() ? op.memory : op.memories[microbatch];
}

/// The entry that is furthest from 0, which stands for a list where one number is wanted. There must be one.
Decimal largest_in_size(std::span<const Decimal> list);

/// Whether some list has entries that differ.
bool microbatches_differ(const Workload& workload);

/// Whether the timetable's figures hold only if the micro-batches are fed in another order than the given one.
bool needs_feed_order(const Timetable& timetable);

/// The error for an export of such a timetable to a format that cannot hold the feed order.
Error make_feed_order_error();

/// Whether `order` has each of the micro-batches from 0 to `microbatch_count` - 1 exactly once.
bool is_feed_order(std::span<const std::uint32_t> order, std::uint32_t microbatch_count);

/// Says that the lists are for another count than `wanted`.
std::string wrong_count_text(std::uint32_t listed, std::uint64_t wanted);

/// The workload whose micro-batch k is this one's `chosen[k]`.
Workload with_microbatches(const Workload& workload, std::span<const std::uint32_t> chosen);

/// The workload without lists in which every micro-batch is like this one.
WorkloadSpec all_like(const Workload& workload, std::uint32_t microbatch);

/// The order that with_microbatches needs to give `given` the costs of `own`, if there is one. Ops match by name.
std::optional<std::vector<std::uint32_t>> reordering(const Workload& own, const Workload& given);

}  // namespace pipeplan
