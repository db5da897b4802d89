#include "runtimes/pytorch/ranks.h"

#include <fmt/format.h>

#include "support/text.h"

namespace pipeplan {

std::vector<Action> actions_by_op(const Workload& workload, const Chain& chain) {
  std::vector<Action> actions(workload.op_count());
  for (std::uint32_t stage = 0; stage < chain.stages.size(); ++stage) {
    const auto& [device, forward, gradient, weight, follows_frozen] = chain.stages[stage];
    actions[forward] = {.kind = ActionKind::forward, .stage = stage};
    if (gradient)
      actions[*gradient] = {.kind = weight ? ActionKind::backward_input : ActionKind::backward, .stage = stage};
    if (weight) actions[*weight] = {.kind = ActionKind::backward_weight, .stage = stage};
  }
  return actions;
}

Ranks ranks_of(const Timetable& timetable, const Chain& chain, std::span<const std::size_t> offsets) {
  const Workload& workload = timetable.workload;
  const std::vector<Action> by_op = actions_by_op(workload, chain);
  Ranks ranks(workload.device_count());
  for (DeviceId device; device < ranks.size(); ++device) {
    ranks[device].reserve(workload.device(device).ops.size() * timetable.microbatches);
  }
  for (std::size_t i = 0; i < timetable.blocks.size(); ++i) {
    const TimedBlock& block = timetable.blocks[i];
    Action action = by_op[block.op];
    Row& row = ranks[chain.stages[action.stage].device];
    if (action.kind == ActionKind::backward_weight && !row.empty() && row.back().kind == ActionKind::backward &&
        row.back().stage == action.stage && row.back().microbatch == block.microbatch) {
      row.back().overlaps_next = block.join != Join::none;  // The second half of that B.
      continue;
    }
    if (block.join == Join::backward) action.kind = ActionKind::backward;
    action.overlaps_next = block.join != Join::none;
    action.microbatch = block.microbatch;
    action.offset = offsets.empty() ? 0 : offsets[i];
    row.push_back(action);
  }
  return ranks;
}

void append_action(std::string& text, const Action& action) {
  const auto append_number = [&](std::uint32_t number) {
    const fmt::format_int digits(number);
    text.append(digits.data(), digits.size());
  };
  append_number(action.stage);
  text += action_words.at(static_cast<std::size_t>(action.kind));
  if (has_microbatch(action.kind)) append_number(action.microbatch);
}

}  // namespace pipeplan

auto fmt::formatter<pipeplan::Action>::format(const pipeplan::Action& action, format_context& context) const
    -> format_context::iterator {
  std::string text;
  pipeplan::append_action(text, action);
  return fmt::format_to(context.out(), "{}", text);
}
