#include <vector>

#include "runtimes/pytorch/rules/rules.h"

namespace pipeplan {
namespace {

/// Why a send, its wait or a receive should not be there; empty when it should.
std::string needlessness(const Program& program, const Action& message) {
  const std::uint32_t stages = program.stage_count();
  const std::optional<Transfer> transfer =
      is_receive(message.kind) ? input_of(message, stages) : output_of(message, stages);
  if (!transfer) return formatted("has no peer: the chain of {} ends there", count_of(stages, "stage"));
  if (!program.crosses_ranks(transfer))
    return formatted("has no peer: stages {} and {} are on the same rank, which needs no message", transfer->from,
                     transfer->to);
  if (!transfer->forward && !program.trains()) return "carries a gradient, but the schedule has no backward";
  if (message.microbatch > program.highest()->microbatch) return std::string("is for a micro-batch that no stage runs");
  if (program.copies(message).front() == &message) return {};
  return is_send_wait(message.kind) ? "waits for the same send again" : "is posted more than once";
}

void require_message(const Program& program, std::uint32_t rank, const Action& compute, const Action& message,
                     Findings& findings) {
  if (!program.copies(message).empty() || program.has_lost_cells(compute.stage) || !program.is_sound(compute)) return;
  const bool sends = is_send(message.kind);
  report_at(findings, Rule::unmatched_message, rank, compute,
            "rank {} never posts {}, so the {}{}{}{}, or let `pipeplan convert` write the messages", rank, message,
            sends ? "output of " : "input of ", compute,
            sends ? " never leaves; add it after " : " never arrives; add it before ", compute);
}

void require_send_wait(const Program& program, std::uint32_t rank, const Action& send, Findings& findings) {
  const Action wait = output_of(send, program.stage_count()).value().send_wait();
  if (!program.copies(wait).empty() || program.has_lost_cells(send.stage)) return;
  report_at(findings, Rule::unmatched_message, rank, send,
            "rank {} has no {}, and PyTorch refuses a send without its wait; add it at the end of the row, or let "
            "`pipeplan convert` write the messages",
            rank, wait);
}

}  // namespace

void check_message_pairs(const Program& program, Findings& findings) {
  for (std::uint32_t rank = 0; rank < program.rank_count(); ++rank) {
    for (const Action& action : program.ranks()[rank]) {
      if (program.rank_of(action.stage) != rank) continue;
      if (is_message(action.kind) || is_send_wait(action.kind)) {
        if (const std::string fault = needlessness(program, action); !fault.empty()) {
          report_at(findings, Rule::unmatched_message, rank, action,
                    "{} on rank {} {}; remove it, or let `pipeplan convert` write the messages", action, rank, fault);
        } else if (is_send(action.kind) && program.has_waits()) {
          require_send_wait(program, rank, action, findings);
        }
        continue;
      }
      const std::optional<Transfer> input = input_of(action, program.stage_count());
      const std::optional<Transfer> output = output_of(action, program.stage_count());
      if (program.crosses_ranks(input)) require_message(program, rank, action, input->receive(), findings);
      if (program.crosses_ranks(output)) require_message(program, rank, action, output->send(), findings);
    }
  }
}

void check_message_order(const Program& program, Findings& findings) {
  struct Message {
    const Action* send = nullptr;
    const Action* receive = nullptr;
  };
  std::vector<Message> latest;  // Per peer.
  for (std::uint32_t rank = 0; rank < program.rank_count(); ++rank) {
    latest.assign(program.rank_count(), {});
    for (const Action& send : program.ranks()[rank]) {
      if (!is_send(send.kind) || !program.is_sound(send)) continue;
      const std::optional<Transfer> transfer = output_of(send, program.stage_count());
      const Action* receive = program.crosses_ranks(transfer) ? program.find(transfer->receive()) : nullptr;
      if (receive == nullptr) continue;
      const std::uint32_t peer = program.rank_of(transfer->to);
      if (const Message& before = latest[peer]; before.send != nullptr && receive < before.receive) {
        report_at(findings, Rule::message_order, rank, *before.send,
                  "rank {} posts {} before {}, but rank {} posts {} before {}; messages carry no tag, so each would "
                  "get the other's data; give both ranks the same order, or let `pipeplan convert` write the messages",
                  rank, *before.send, send, peer, *receive, *before.receive);
      }
      latest[peer] = {&send, receive};
    }
  }
}

}  // namespace pipeplan
