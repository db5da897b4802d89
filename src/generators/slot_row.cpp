#include "generators/slot_row.h"

#include <algorithm>

namespace pipeplan {

std::uint32_t SlotRow::State::weights_before(std::uint32_t slot) const { return std::min(waiting, slot - next_slot); }

SlotRow::State SlotRow::State::after(std::uint32_t slot, bool forward) const {
  const std::uint32_t weights = weights_before(slot);
  return {slot + 1, held - weights + (forward ? 1 : 0), waiting - weights + (forward ? 0 : 1)};
}

bool SlotRow::keeps_limit(std::size_t index, std::uint32_t slot, bool forward) const {
  State state = state_before(index).after(slot, forward);
  for (; state.held <= limit_ && index < entries_.size(); ++index) {
    state = state.after(entries_[index].slot, entries_[index].forward);
  }
  return state.held <= limit_;
}

void SlotRow::insert(std::size_t index, const Entry& entry) {
  entries_.insert(entries_.begin() + static_cast<std::ptrdiff_t>(index), entry);
  for (; index < entries_.size(); ++index) {
    entries_[index].state = state_before(index).after(entries_[index].slot, entries_[index].forward);
  }
}

std::uint32_t SlotRow::place(std::uint32_t stage, bool forward, std::uint32_t earliest, std::uint32_t latest) {
  std::size_t index = entries_.size();
  while (index > 0 && entries_[index - 1].slot >= earliest) --index;
  std::uint32_t slot = earliest;
  while (slot < latest) {
    const std::uint32_t taken = index < entries_.size() ? entries_[index].slot : latest;
    if (slot == taken) {
      ++index;
      ++slot;
    } else if (keeps_limit(index, slot, forward)) {
      break;
    } else {
      // Once no W waits, the rest of the gap frees no memory.
      const State before = state_before(index);
      slot = before.weights_before(slot) == before.waiting ? taken : slot + 1;
    }
  }
  insert(index, {slot, stage, forward, {}});
  return slot;
}

void SlotRow::write(OrderBuilder& order, std::uint32_t device) const {
  State state;
  for (const Entry& entry : entries_) {
    order.drain_weights(device, state.waiting - state.weights_before(entry.slot));
    if (entry.forward) {
      order.forward(entry.stage);
    } else {
      order.input_gradient(entry.stage);
    }
    state = entry.state;
  }
}

}  // namespace pipeplan
