#include <utility>

#include "runtimes/pytorch/rules/rules.h"

namespace pipeplan {
namespace {

void warn_of_hang(const Program& program, const Action& at, std::string_view why, Findings& findings) {
  findings.add({.rule = Rule::blocking_send,
                .severity = Severity::warning,
                .message = formatted("this may hang on NCCL, {}; let `pipeplan convert` write the messages, which "
                                     "posts each send together with its receive",
                                     why),
                .offset = at.offset,
                .device = DeviceId(program.rank_of(at.stage))});
}

/// The receive that meets a send, or the send that meets a receive.
const Action* counterpart(const Program& program, const Action& message) {
  const bool sends = is_send(message.kind);
  const std::optional<Transfer> transfer = (sends ? output_of : input_of)(message, program.stage_count());
  return program.crosses_ranks(transfer) ? program.find(sends ? transfer->receive() : transfer->send()) : nullptr;
}

/// Reports, for each pair of ranks, the first two messages that they post in opposite orders. False if there are any.
bool pairs_agree(const Program& program, Findings& findings) {
  struct Latest {
    const Action* ours = nullptr;
    const Action* theirs = nullptr;
    bool reported = false;
  };
  bool agree = true;
  std::vector<Latest> latest;  // Per peer.
  for (std::uint32_t rank = 0; rank < program.rank_count(); ++rank) {
    latest.assign(program.rank_count(), {});
    for (const Action& ours : program.ranks()[rank]) {
      const Action* theirs = is_message(ours.kind) && program.is_sound(ours) ? counterpart(program, ours) : nullptr;
      const std::uint32_t peer = theirs != nullptr ? program.rank_of(theirs->stage) : rank;
      if (peer <= rank || latest[peer].reported) continue;
      const Latest before = std::exchange(latest[peer], {&ours, theirs});
      if (before.ours == nullptr || before.theirs < theirs) continue;
      warn_of_hang(program, *before.ours,
                   formatted("which runs all messages between two ranks in the order posted: rank {} posts {} before "
                             "{}, but rank {} posts {} before {}",
                             rank, *before.ours, ours, peer, *theirs, *before.theirs),
                   findings);
      latest[peer].reported = true;
      agree = false;
    }
  }
  return agree;
}

}  // namespace

void check_blocking_sends(const Program& program, const Hang& if_blocking, Target target, Findings& findings) {
  // torchtitan sets pipeline_per_edge_p2p, which gives each direction between two ranks its own process group.
  const bool directions_share_order = target != Target::torchtitan;
  // Where both ranks of each pair agree, a message never waits for an earlier one, but only for its counterpart.
  if ((directions_share_order && !pairs_agree(program, findings)) || if_blocking.cycle.empty()) return;
  warn_of_hang(program, *if_blocking.cycle.front().at,
               formatted("where a send waits for its receive: {}", describe_cycle(program, if_blocking.cycle)),
               findings);
}

}  // namespace pipeplan
