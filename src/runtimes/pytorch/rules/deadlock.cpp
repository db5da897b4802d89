#include <algorithm>
#include <numeric>
#include <vector>

#include "runtimes/pytorch/rules/rules.h"

namespace pipeplan {
namespace {

class MessageRun {
 public:
  MessageRun(const Program& program, SenderBlocks sender_blocks)
      : program_(program), sender_blocks_(sender_blocks), awaited_(program.rank_count()), ready_(program.rank_count()) {
    for (const Row& row : program.ranks()) fronts_.push_back(row.data());
    std::iota(ready_.begin(), ready_.end(), 0);
  }

  Hang run() {
    while (!ready_.empty()) {
      const std::uint32_t rank = ready_.back();
      ready_.pop_back();
      advance(rank);
    }
    const auto stalled = std::ranges::find_if(awaited_, [](const Action* action) { return action != nullptr; });
    if (stalled == awaited_.end()) return {};
    // Following the waits for as many steps as there are ranks ends inside the cycle.
    auto rank = static_cast<std::uint32_t>(stalled - awaited_.begin());
    for (std::uint32_t i = 0; i < program_.rank_count(); ++i) rank = awaited_rank(rank);
    std::vector<Stall> cycle;
    for (; cycle.empty() || fronts_[rank] != cycle.front().at; rank = awaited_rank(rank))
      cycle.push_back({fronts_[rank], awaited_[rank]});
    const auto stalled_rank = [&](const Stall& stall) { return program_.rank_of(stall.at->stage); };
    std::rotate(cycle.begin(), std::ranges::min_element(cycle, {}, stalled_rank), cycle.end());
    return {std::move(cycle)};
  }

 private:
  std::uint32_t awaited_rank(std::uint32_t rank) const { return program_.rank_of(awaited_[rank]->stage); }

  /// The other rank's action that must have run before this one can: for a compute the send of its input, and for a
  /// blocking send or a send's wait the receive.
  const Action* remote_need(const Action& action) const {
    if (action.is_compute()) {
      const std::optional<Transfer> input = input_of(action, program_.stage_count());
      return program_.crosses_ranks(input) && program_.is_sound(action) ? program_.find(input->send()) : nullptr;
    }
    const bool blocks = is_send(action.kind) ? sender_blocks_ == SenderBlocks::at_send
                                             : is_send_wait(action.kind) && sender_blocks_ == SenderBlocks::at_wait;
    if (!blocks) return nullptr;
    const std::optional<Transfer> output = output_of(action, program_.stage_count());
    return program_.crosses_ranks(output) && program_.is_sound(action) ? program_.find(output->receive()) : nullptr;
  }

  void wake_peer(const Action& message) {
    const std::uint32_t stages = program_.stage_count();
    const bool sends = is_send(message.kind);
    const std::optional<Transfer> transfer = sends ? output_of(message, stages) : input_of(message, stages);
    const std::uint32_t peer = transfer ? program_.rank_of(sends ? transfer->to : transfer->from) : Program::no_rank;
    if (peer == Program::no_rank || awaited_[peer] != &message) return;
    awaited_[peer] = nullptr;
    ready_.push_back(peer);
  }

  void advance(std::uint32_t rank) {
    const Row& row = program_.ranks()[rank];
    for (const Action*& front = fronts_[rank]; front != row.data() + row.size(); ++front) {
      const Action* need = remote_need(*front);
      if (need != nullptr && need >= fronts_[program_.rank_of(need->stage)]) {
        awaited_[rank] = need;
        return;
      }
      if (is_message(front->kind)) wake_peer(*front);
    }
  }

  const Program& program_;
  SenderBlocks sender_blocks_;
  std::vector<const Action*> fronts_;   ///< Per rank, its next action.
  std::vector<const Action*> awaited_;  ///< Per rank; null unless it is stalled.
  std::vector<std::uint32_t> ready_;
};

std::string describe_cycle_remedy(std::span<const Stall> cycle) {
  const auto wait = std::ranges::find_if(cycle, [](const Stall& stall) { return is_send_wait(stall.at->kind); });
  if (wait != cycle.end())
    return formatted("{} blocks until {} is posted, so move it later in its row", *wait->at, *wait->needs);
  if (!is_send(cycle.front().needs->kind)) return "on one of them, move the awaited action ahead of the waiting one";
  return "on one of them, move the awaited send, and the compute that it follows, ahead of the waiting action; then "
         "let `pipeplan convert` put the receives in the same order";
}

}  // namespace

Hang run_messages(const Program& program, SenderBlocks sender_blocks) {
  return MessageRun(program, sender_blocks).run();
}

std::string describe_cycle(const Program& program, std::span<const Stall> cycle) {
  std::string text;
  for (std::size_t i = 0; i < cycle.size(); ++i) {
    const auto [at, needs] = cycle[i];
    const Action* next = cycle[(i + 1) % cycle.size()].at;
    append(text, "{}rank {} waits at {} for {}", i == 0 ? "" : "; ", program.rank_of(at->stage), *at, *needs);
    if (needs == next) continue;
    // A cell's members wait together, so one that is ahead of the stalled member is stalled too.
    append(text, ", which rank {}{}{}", program.rank_of(needs->stage), needs > next ? " runs after " : " bundles with ",
           *next);
  }
  return text;
}

Finding cycle_finding(const Program& program, std::span<const Stall> cycle) {
  const Action& first = *cycle.front().at;
  return {.rule = Rule::deadlock,
          .message = formatted("the ranks would wait for ever: {}; {}", describe_cycle(program, cycle),
                               describe_cycle_remedy(cycle)),
          .offset = first.offset,
          .device = DeviceId(program.rank_of(first.stage))};
}

}  // namespace pipeplan
