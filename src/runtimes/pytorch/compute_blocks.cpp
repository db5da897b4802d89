#include "runtimes/pytorch/compute_blocks.h"

#include <algorithm>
#include <array>

namespace pipeplan {

ComputeBlocks::ComputeBlocks(const Program& program, const Workload& workload)
    : program_(program), chain_(chain_of(workload)), by_op_(actions_by_op(workload, chain_)) {}

bool ComputeBlocks::drops_backwards() const {
  return program_.trains() &&
         std::ranges::any_of(chain_.stages, [](const ChainStage& stage) { return !stage.gradient; });
}

Order ComputeBlocks::order() const {
  Order order{program_.microbatches()};
  for (const Row& row : program_.ranks()) {
    std::vector<Step>& steps = order.devices.emplace_back();
    for (std::size_t position = 0; position < row.size();) {
      const std::span<const Action> cell = cell_at(row, position);
      for (const Action& action : cell) {
        const bool repeats_backward = action.kind == ActionKind::backward_weight && full_backward_of(action) != nullptr;
        if (action.is_compute() && program_.is_sound(action) && !repeats_backward) append_steps(steps, action);
      }
      if (!steps.empty()) steps.back().join = Join::none;
      position += cell.size();
    }
  }
  return order;
}

Action ComputeBlocks::get_key(Block block) const {
  Action key = by_op_[block.op];
  key.microbatch = block.microbatch;
  return key;
}

const Action* ComputeBlocks::action_of(Block block) const {
  const Action key = get_key(block);
  const Action* gradient = key.kind == ActionKind::backward_weight ? full_backward_of(key) : nullptr;
  return gradient != nullptr ? gradient : program_.find(key);
}

std::optional<Block> ComputeBlocks::block_of(const Action& action) const {
  using enum ActionKind;
  const ChainStage& stage = chain_.stages[action.stage];
  const bool is_forward =
      std::ranges::contains(std::array{forward, send_forward, wait_send_forward, receive_forward}, action.kind);
  const std::optional<OpId> op = is_forward                       ? stage.forward
                                 : action.kind == backward_weight ? stage.weight
                                                                  : stage.gradient;
  return op ? std::optional(Block{*op, action.microbatch}) : std::nullopt;
}

Hang ComputeBlocks::hang_of(const Timing& timing) const {
  Hang hang;
  for (const Wait& wait : timing.deadlock) hang.cycle.push_back({action_of(wait.block), action_of(wait.needs)});
  return hang;
}

const Action* ComputeBlocks::full_backward_of(const Action& weight) const {
  const Action* gradient = program_.find(with_kind(weight, ActionKind::backward));
  return gradient != nullptr && gradient->kind == ActionKind::backward ? gradient : nullptr;
}

void ComputeBlocks::append_steps(std::vector<Step>& steps, const Action& action) const {
  if (action.kind == ActionKind::backward)
    return append_full_backward(steps, chain_.stages[action.stage], action.microbatch, Join::overlap);
  if (const std::optional<Block> block = block_of(action))
    steps.push_back({block->op, block->microbatch, Join::overlap});
}

}  // namespace pipeplan
