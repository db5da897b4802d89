#include <algorithm>
#include <utility>

#include "engine/resolved.h"
#include "engine/rules/rules.h"
#include "model/lists.h"
#include "model/run_options.h"
#include "pipeplan/error.h"

namespace pipeplan {
namespace {

/// A workload that sets no memory limit leaves them to the file.
void inherit_limits(WorkloadSpec& given, const WorkloadSpec& own) {
  const auto is_limited = [](const DeviceSpec& device) { return device.memory_limit.has_value(); };
  if (given.memory_limit || std::ranges::any_of(given.devices, is_limited)) return;
  given.memory_limit = own.memory_limit;
  for (std::size_t d = 0; d < given.devices.size(); ++d) given.devices[d].memory_limit = own.devices[d].memory_limit;
}

bool has_op_of(const WorkloadSpec& workload, OpKind kind) {
  return std::ranges::find(workload.ops, kind, &OpSpec::kind) != workload.ops.end();
}

/// Turns each B into a bundle of I and W. Of the times, only their order survives.
void split_backwards(TimedContent& content) {
  std::vector<OpSpec>& ops = content.workload.ops;
  std::vector<OpId> weights(ops.size());
  for (std::size_t i = 0; i < weights.size(); ++i) {
    if (ops[i].kind != OpKind::backward) continue;
    ops[i].kind = OpKind::backward_input;
    weights[i] = OpId(ops.size());
    ops.push_back({ops[i].name + ".W",
                   OpKind::backward_weight,
                   ops[i].stage,
                   ops[i].devices,
                   ops[i].duration,
                   0,
                   {{ops[i].name}}});
  }
  std::vector<Ticks> starts;
  starts.reserve(content.blocks.size());
  for (const TimedBlock& block : content.blocks) starts.push_back(block.start);
  std::ranges::sort(starts);
  for (std::size_t i = 0; i < starts.size(); ++i) {
    TimedBlock& block = content.blocks[i];
    block.start = 2 * (std::ranges::lower_bound(starts, block.start) - starts.begin());
    if (ops[block.op].kind != OpKind::backward_input) continue;
    const TimedBlock weight{block.start + 1, weights[block.op], block.microbatch,
                            std::exchange(block.join, Join::backward)};
    content.blocks.push_back(weight);
    if (!content.offsets.empty()) content.offsets.push_back(content.offsets[i]);
  }
}

/// The run's workload, with its lists in the file's feed order. A workload whose lists are in that order already, such
/// as the file's own, is fed as it stands, and the feed order then says so.
Workload apply_feed_order(const Workload& given, const Workload& own, std::vector<std::uint32_t>& order,
                          Findings& findings) {
  if (std::ranges::is_sorted(order) || given.spec().listed_microbatches() != order.size()) return given;
  const auto has_own_costs = [&](const Workload& workload) {
    const std::optional<std::vector<std::uint32_t>> permutation = reordering(own, workload);
    return permutation && std::ranges::is_sorted(*permutation);
  };
  Workload fed = with_microbatches(given, order);
  if (has_own_costs(fed) || !has_own_costs(given)) return fed;
  std::ranges::sort(order);
  findings.add(
      {.rule = Rule::workload_mismatch,
       .severity = Severity::note,
       .message = "the workload lists its micro-batches in the file's feed order already, so feed them as listed"});
  return given;
}

/// Puts the run's workload in place of the file's own. False after a workload-mismatch that leaves none.
bool adopt_run(TimedContent& content, AddEdges add_edges, const CheckOptions& options, Findings& findings) {
  const WorkloadOptions& run = options.run;
  const bool same_shape = matches_shape(content.workload, run, findings);
  if (run.workload) {
    if (!same_shape) return false;
    const bool only_the_run_splits =
        !has_op_of(content.workload, OpKind::backward_input) && has_op_of(*run.workload, OpKind::backward_input);
    if (options.retime && only_the_run_splits && !has_op_of(*run.workload, OpKind::backward)) split_backwards(content);
    const Workload stored(content.workload);
    const Workload fed = apply_feed_order(Workload(*run.workload), stored, content.microbatch_order, findings);
    if (!options.retime && !matches_feed_order(stored, fed, content.microbatch_order, findings)) return false;
    const auto ops = match_ops(stored, fed, add_edges == nullptr, options.retime, findings);
    if (!ops) return false;
    for (TimedBlock& block : content.blocks) block.op = ops->at(block.op);
    const WorkloadSpec own = std::exchange(content.workload, fed.spec());
    inherit_limits(content.workload, own);
  } else {
    if (add_edges != nullptr) add_edges(content, findings);
    apply_cost_flags(content.workload, run, options.retime, findings);
  }
  apply_overrides(content.workload, run);
  return true;
}

void rescale(Timetable& timetable, Scale from) {
  const Scale to = timetable.workload.time_scale();
  if (from.places() == to.places()) return;
  for (TimedBlock& block : timetable.blocks) block.start = to.ticks(from.value(block.start));
  if (std::optional<Window>& window = timetable.repetend)
    window = {to.ticks(from.value(window->from)), to.ticks(from.value(window->to))};
}

std::optional<Resolved> retimed(Resolved old, Findings& findings) {
  const std::size_t errors_before = findings.error_count();
  std::vector<std::uint32_t> incomplete;
  const BlockIndex index = check_block_set(old, incomplete, findings);
  if (findings.error_count() > errors_before || old.unread_blocks > 0) return {};
  Timing timing = [&] {
    try {
      return time_order(old.timetable.workload, order_of(old.timetable));
    } catch (const Error& broken_bundle) {
      throw InputError(Rule::dependency, broken_bundle.what(), old.blocks_offset);
    }
  }();
  if (!timing.deadlock.empty()) {
    const Block stuck = timing.deadlock[0].block;
    findings.add(
        deadlock_finding(timing, old.offsets.empty() ? Offset() : old.offsets[index.find(stuck.op, stuck.microbatch)]));
  }
  timing.timetable.microbatch_order = std::move(old.timetable.microbatch_order);
  return Resolved{.timetable = std::move(timing.timetable), .partial = !timing.deadlock.empty()};
}

}  // namespace

std::optional<Resolved> resolve_timed(TimedContent content, AddEdges add_edges, const CheckOptions& options,
                                      Findings& findings) {
  const std::vector<Finding> faults = validate(content.workload);
  for (const Finding& fault : faults) findings.add(fault);
  try {
    if (!faults.empty() || !adopt_run(content, add_edges, options, findings)) return {};
    const Workload workload(std::move(content.workload), content.time_scale);
    workload.require_within_limits(content.microbatches);
    Resolved resolved{.timetable = {workload, content.microbatches, std::move(content.blocks), content.repetend,
                                    std::move(content.microbatch_order)},
                      .offsets = std::move(content.offsets),
                      .unread_blocks = content.unread_blocks,
                      .repetend_offset = content.repetend_offset,
                      .blocks_offset = content.blocks_offset,
                      .fault_context = {.omitted_block_count = content.unread_blocks}};
    rescale(resolved.timetable, content.time_scale);
    return options.retime ? retimed(std::move(resolved), findings) : std::move(resolved);
  } catch (const InputError& error) {
    findings.add(error.finding());
    return {};
  }
}

}  // namespace pipeplan
