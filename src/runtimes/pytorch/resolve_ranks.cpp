#include <algorithm>

#include "engine/drawing.h"
#include "pipeplan/timing.h"
#include "runtimes/pytorch/compute_blocks.h"
#include "runtimes/pytorch/execution.h"
#include "runtimes/pytorch/pytorch.h"
#include "runtimes/pytorch/rules/rules.h"

namespace pipeplan {
namespace {

/// Timing takes memory for every block that the numbers claim, which a file must earn by having most of them.
bool is_worth_timing(const Order& order, const Workload& workload) {
  std::size_t steps = 0;
  for (const std::vector<Step>& device : order.devices) steps += device.size();
  return std::size_t{workload.op_count()} * order.microbatches <= std::max<std::size_t>(4 * steps, 1024);
}

void report_deadlock(const Program& program, const ComputeBlocks& blocks, const Hang& hang, Findings& findings) {
  Finding finding = cycle_finding(program, hang.cycle);
  for (const Stall& stall : hang.cycle) {
    for (const Action* action : {stall.at, stall.needs}) {
      const std::optional<Block> block = blocks.block_of(*action);
      if (block && (finding.blocks.empty() || finding.blocks.back() != block)) finding.blocks.push_back(*block);
    }
  }
  findings.add(std::move(finding));
}

/// A frozen stage's backwards take no time, but PyTorch waits at them as at any other.
Hang hang_among_computes(const Program& program, const ComputeBlocks& blocks, const Timing& timing) {
  if (!blocks.drops_backwards()) return blocks.hang_of(timing);
  const Workload own(chain_from_flags(program, {}));
  const ComputeBlocks all(program, own);
  return all.hang_of(time_order(own, all.order()));
}

/// What the rules that need no times have found.
struct Soundness {
  bool complete = false;           ///< Every compute is there exactly once.
  bool computes_in_order = false;  ///< None precedes its input on its own rank.
  bool messages_in_order = false;  ///< Nor does a message or a wait, and each pair of ranks agrees on their order.
  bool messages = false;           ///< They are in order, and each is there exactly once.
};

/// Also reports blocking-send, unless the messages or the computes have other faults, which would explain it.
Hang hang_among_messages(const Program& program, const Soundness& sound, bool computes_finish, Target target,
                         Findings& findings) {
  // What finishes when sends block also finishes when only their waits do, so a sound file takes one run.
  const Hang if_blocking = run_messages(program, SenderBlocks::at_send);
  // A misplaced message would explain a cycle through a wait.
  const SenderBlocks sender_blocks = sound.messages_in_order ? SenderBlocks::at_wait : SenderBlocks::never;
  Hang hang = if_blocking.cycle.empty() ? Hang() : run_messages(program, sender_blocks);
  if (hang.cycle.empty() && sound.messages && computes_finish)
    check_blocking_sends(program, if_blocking, target, findings);
  return hang;
}

Soundness check_actions(const Program& program, Findings& findings) {
  Soundness sound{.complete = check_computes(program, findings)};
  const std::size_t errors = findings.error_count();
  sound.computes_in_order = check_local_order(program, findings);
  if (program.form() == Format::torch_comms_csv) {
    check_message_order(program, findings);
    sound.messages_in_order = findings.error_count() == errors;
    check_message_pairs(program, findings);
    sound.messages = findings.error_count() == errors;
    for (const auto rule : comms_rules) rule(program, findings);
  }
  for (const auto rule : order_rules) rule(program, findings);
  return sound;
}

Resolved resolved_from(Timing timing, const ComputeBlocks& blocks, bool complete) {
  Resolved resolved{.timetable = std::move(timing.timetable), .partial = !timing.deadlock.empty()};
  const Timetable& timetable = resolved.timetable;
  // What is missing or repeated has been reported in the file's own words; the memory rule still applies.
  const std::size_t lacking =
      std::size_t{timetable.workload.op_count()} * timetable.microbatches - timetable.blocks.size();
  if (!complete) resolved.unread_blocks = std::max<std::size_t>(1, lacking);
  resolved.offsets.reserve(timetable.blocks.size());
  for (const TimedBlock& block : timetable.blocks) resolved.offsets.push_back(blocks.action_of(block.block())->offset);
  return resolved;
}

}  // namespace

std::optional<Resolved> resolve_ranks(const Document& document, const CheckOptions& options, Findings& findings) {
  if (!document.ranks) return {};
  const Program program(*document.ranks, document.format.value());
  if (program.highest() == nullptr) {
    if (findings.has_errors()) return {};
    findings.add({.rule = Rule::missing_block, .message = "the file has no forward, such as 0F0", .offset = 0});
    return {};
  }
  if (!within_limits(program, findings) || !check_placement(program, findings)) return {};
  const Soundness sound = check_actions(program, findings);

  const std::optional<Workload> workload = run_workload(program, options.run, findings);
  if (!workload) return {};
  const ComputeBlocks blocks(program, *workload);
  const Order order = blocks.order();
  if (!is_worth_timing(order, *workload)) return {};
  Timing timing = time_order(*workload, order);
  check_split_after_frozen(program, blocks.chain(), findings);

  Hang hang = hang_among_computes(program, blocks, timing);
  // A compute ahead of its own input stalls its rank too, and has been reported.
  const bool is_news = sound.computes_in_order || hang.cycle.empty();
  if (program.form() == Format::torch_comms_csv && is_news) {
    // A cycle of messages is the better one to show, as it names the sends that must move.
    Hang among_messages = hang_among_messages(program, sound, hang.cycle.empty(), options.target, findings);
    if (!among_messages.cycle.empty()) hang = std::move(among_messages);
  }
  if (!hang.cycle.empty() && is_news) report_deadlock(program, blocks, hang, findings);

  const bool keeps_messages = !options.ignores_message_timing && !options.retime && sound.complete && sound.messages;
  if (keeps_messages && hang.cycle.empty()) check_pending_sends(program.ranks(), timing.timetable, findings);
  const bool times_messages = keeps_messages && may_delay_messages(program);
  const bool draws_faults = findings.has_errors() && !options.skips_drawing;
  if (!draws_faults && !times_messages) return resolved_from(std::move(timing), blocks, sound.complete);
  // Repeated cells add to the totals that the workload was checked for. A B may be two blocks.
  std::size_t action_count = 0;
  for (const Row& row : program.ranks()) action_count += row.size();
  if (!sound.complete && !has_safe_totals(*workload, 2 * action_count)) return {};

  auto [timetable, context] = execute_rows(program, blocks, *workload, findings.get_listed());
  if (times_messages && context.stalls.empty()) timing.timetable = timetable;
  Resolved resolved = resolved_from(std::move(timing), blocks, sound.complete);
  cover_all_microbatches(timetable, context);
  resolved.executed = std::move(timetable);
  resolved.fault_context = std::move(context);
  return resolved;
}

}  // namespace pipeplan
