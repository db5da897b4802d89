#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "engine/resolved.h"
#include "model/lists.h"
#include "model/run_options.h"
#include "support/escape.h"
#include "support/text.h"

namespace pipeplan {
namespace {

bool mismatch(Findings& findings, std::string_view what, Offset offset = {}) {
  findings.add({.rule = Rule::workload_mismatch,
                .message = formatted("{}; generate it again for this run", what),
                .offset = offset});
  return false;
}

/// All that tells ops apart in a file without names.
using Looks = std::tuple<OpKind, std::vector<DeviceId>, std::vector<Decimal>>;

/// One for each micro-batch, or one for all if they are equal.
std::vector<Decimal> distinct_durations(const OpSpec& op) {
  if (op.durations.empty()) return {op.duration};
  const bool varies = std::ranges::adjacent_find(op.durations, std::not_equal_to()) != op.durations.end();
  return varies ? op.durations : std::vector{op.durations.front()};
}

std::string duration_text(const OpSpec& op) {
  constexpr std::size_t most_shown = 8;
  std::vector<Decimal> durations = distinct_durations(op);
  if (durations.size() == 1) return durations.front().to_string();
  const bool is_cut = durations.size() > most_shown;
  if (is_cut) durations.resize(most_shown);
  return formatted("[{}{}]", join(durations), is_cut ? ", ..." : "");
}

Looks looks_of(const OpSpec& op, bool any_duration) {
  return {op.kind, op.devices, any_duration ? std::vector<Decimal>() : distinct_durations(op)};
}

std::string looks_text(const OpSpec& op) {
  return formatted("{} of duration {} on {}{}", letter(op.kind), duration_text(op),
                   op.devices.size() == 1 ? "device " : "devices ", join(op.devices));
}

/// Names the first micro-batch in which two lists differ, which may be past those that looks_text shows.
std::string difference_text(const OpSpec& own, const OpSpec& given) {
  if (own.durations.size() != given.durations.size() || own.durations == given.durations) {
    return formatted("op {} is {}, but in the workload {}", quote(own.name), looks_text(own), looks_text(given));
  }
  const auto [ours, theirs] = std::ranges::mismatch(own.durations, given.durations);
  return formatted("op {} takes {} for micro-batch {}, but in the workload {}", quote(own.name), *ours,
                   ours - own.durations.begin(), *theirs);
}

bool flags_set_cost(const WorkloadOptions& run, OpKind kind) {
  if (kind == OpKind::forward) return run.forward.has_value();
  return run.backward || (run.backward_input && kind != OpKind::backward_weight) ||
         (run.backward_weight && kind != OpKind::backward_input);
}

}  // namespace

bool matches_shape(const WorkloadSpec& workload, const WorkloadOptions& run, Findings& findings) {
  const std::size_t devices = workload.devices.size();
  const std::size_t wanted = run.workload ? run.workload->devices.size() : run.devices.value_or(devices);
  if (devices != wanted)
    return mismatch(findings, formatted("the file is for {}, but the run has {}", count_of(devices, "device"), wanted));
  std::set<std::uint32_t> stages;
  for (const OpSpec& op : workload.ops) stages.insert(op.stage);
  if (!run.chunks || stages.size() == *run.chunks * devices) return true;
  return mismatch(findings,
                  formatted("the file has {} on {}, but the run has {} on each", count_of(stages.size(), "stage"),
                            count_of(devices, "device"), count_of(*run.chunks, "chunk")));
}

bool matches_count(std::uint32_t microbatches, const WorkloadOptions& run, Findings& findings) {
  const std::uint32_t wanted = run.microbatch_count().value_or(microbatches);
  return microbatches == wanted ||
         mismatch(findings, formatted("the file has {}, but the run has {}",
                                      count_of(microbatches, "micro-batch", "micro-batches"), wanted));
}

bool matches_feed_order(const Workload& own, const Workload& fed, std::span<const std::uint32_t> order,
                        Findings& findings) {
  std::optional<std::vector<std::uint32_t>> needed_order = reordering(own, fed);
  if (!needed_order || std::ranges::is_sorted(*needed_order)) return true;
  if (!order.empty()) {
    for (std::uint32_t& microbatch : *needed_order) microbatch = order[microbatch];
  }
  findings.add(
      {.rule = Rule::workload_mismatch,
       .message = formatted("the file is for the workload's micro-batches fed in an order that it does not state; "
                            "if the run feeds them so, give the file \"microbatch_order\": [{}]",
                            join(*needed_order))});
  return false;
}

std::optional<std::vector<OpId>> match_ops(const Workload& own, const Workload& given, bool by_name, bool any_duration,
                                           Findings& findings) {
  if (own.op_count() != given.op_count()) {
    mismatch(findings, formatted("the file has {} for each micro-batch, but the workload has {}",
                                 count_of(own.op_count(), "op"), given.op_count()));
    return {};
  }
  by_name = by_name && std::ranges::all_of(own.ops(), [&](const Op& op) { return given.find_op(op.name).has_value(); });
  std::multimap<std::pair<std::string_view, Looks>, OpId> unmatched;  // Equal keys stay in order of depth.
  const auto key_of = [&](const OpSpec& op) {
    return std::pair(by_name ? std::string_view(op.name) : "", looks_of(op, any_duration));
  };
  for (const OpId id : given.by_depth()) unmatched.emplace(key_of(given.spec().ops[id]), id);

  std::vector<OpId> matches(own.op_count());
  for (const OpId id : own.by_depth()) {
    const OpSpec& op = own.spec().ops[id];
    const auto [first, last] = unmatched.equal_range(key_of(op));
    if (first == last) {
      mismatch(findings,
               by_name ? difference_text(op, given.spec().ops[*given.find_op(op.name)])
                       : formatted("op {} is {}, but the workload has no such op", quote(op.name), looks_text(op)),
               op.offset);
      return {};
    }
    matches[id] = first->second;
    unmatched.erase(first);
  }
  return matches;
}

void apply_cost_flags(WorkloadSpec& own, const WorkloadOptions& run, bool retime, Findings& findings) {
  for (OpSpec& op : own.ops) {
    if (!flags_set_cost(run, op.kind)) continue;
    const Decimal cost = flag_cost(run, op.kind);
    if (!retime && distinct_durations(op) != std::vector{cost}) {
      return findings.add({.rule = Rule::workload_mismatch,
                           .message = formatted("op {} takes {}, but the run's costs give it {}; `convert --retime` "
                                                "keeps the order and times it with them",
                                                quote(op.name), duration_text(op), cost),
                           .offset = op.offset});
    }
    op.duration = cost;
    op.durations.clear();
  }
}

}  // namespace pipeplan
