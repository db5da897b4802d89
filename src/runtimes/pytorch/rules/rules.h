#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <utility>

#include "model/findings.h"
#include "pipeplan/check.h"
#include "pipeplan/document.h"
#include "runtimes/pytorch/program.h"
#include "support/text.h"

// What PyTorch requires of a schedule file, a rule or a family of rules to a source file. Each passes over the faults
// that belong to another, so that one slip is one finding.
namespace pipeplan {

/// An error at one of a rank's actions, worded only if the rule is not yet at its cap.
template <typename... Values>
void report_at(Findings& findings, Rule rule, std::uint32_t rank, const Action& action,
               fmt::format_string<Values...> message, Values&&... values) {
  if (findings.overflows(rule)) return;
  findings.add({.rule = rule,
                .message = formatted(message, std::forward<Values>(values)...),
                .offset = action.offset,
                .device = DeviceId(rank)});
}

/// False when the stages are not a chain 0, 1, ... over all the ranks, which the other rules need.
bool check_placement(const Program& program, Findings& findings);
/// missing-block and duplicate-block. True when every compute is there exactly once.
bool check_computes(const Program& program, Findings& findings);
/// Within each rank: inputs before computes, computes before their sends, and sends before their waits. True when any
/// faults are the messages' alone.
bool check_local_order(const Program& program, Findings& findings);
void check_loss_order(const Program& program, Findings& findings);
/// The sound orders that PyTorch's loader refuses all the same.
void check_loader(const Program& program, Findings& findings);
/// How to run inference on a chain with stage s on `stage_ranks[s]`, given that PyTorch's loader needs backwards.
std::string describe_inference_remedy(std::span<const std::uint32_t> stage_ranks);
/// `chain` is the workload's, and has the program's stages.
void check_split_after_frozen(const Program& program, const Chain& chain, Findings& findings);
/// The stage's I of the lowest micro-batch, or null.
const Action* first_split_backward(const Program& program, std::uint32_t stage);

// The rest are for the comms form.

/// Reports the form of PyTorch 2.13, which has no WAIT_ cell. The other rules require waits only of a file that has
/// one.
void check_has_waits(const Program& program, Findings& findings);
void check_message_pairs(const Program& program, Findings& findings);
void check_message_order(const Program& program, Findings& findings);
void check_grad_reduction(const Program& program, Findings& findings);
void check_sharding(const Program& program, Findings& findings);
/// Reports `memory` for each rank that exceeds the workload's `max_outstanding_sends`. `computes` times the ranks.
void check_pending_sends(const Ranks& ranks, const Timetable& computes, Findings& findings);

// A rule that needs only the actions is run by its row here.

/// For every CSV, and for every export before it is written.
inline constexpr std::array order_rules{check_loss_order, check_loader};
/// For the comms form, after the rules on messages.
inline constexpr std::array comms_rules{check_has_waits, check_grad_reduction, check_sharding};

/// A rank that cannot get past one action until another has run.
struct Stall {
  const Action* at;
  const Action* needs;
};

/// How the ranks come to wait for ever.
struct Hang {
  std::vector<Stall> cycle;  ///< Each stall needs the rank of the next. Empty when every rank finishes.
};

/// Where a rank blocks until its peer has posted the receive.
enum class SenderBlocks : std::uint8_t { never, at_wait, at_send };

/// Runs each rank as far as its messages allow; a compute needs the peer's send. A message that is missing or repeated
/// is not waited for.
Hang run_messages(const Program& program, SenderBlocks sender_blocks);
/// For messages that have no other fault. `if_blocking` is their run with SenderBlocks::at_send.
void check_blocking_sends(const Program& program, const Hang& if_blocking, Target target, Findings& findings);

/// "rank 0 waits at 0B0 for 1B0, which rank 1 runs after 1F1; ...".
std::string describe_cycle(const Program& program, std::span<const Stall> cycle);
Finding cycle_finding(const Program& program, std::span<const Stall> cycle);

}  // namespace pipeplan
