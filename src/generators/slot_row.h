#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "generators/order_builder.h"

namespace pipeplan {

/// One device's Fs and Is on a grid of unit slots. The Ws are implied: each free slot runs the oldest that waits.
class SlotRow {
 public:
  /// `limit` is how many activations the device may hold.
  explicit SlotRow(std::uint32_t limit) : limit_(limit) {}

  /// Takes the first free slot from `earliest` on that keeps the limit, or else `latest`, which must lie behind
  /// all that are taken. Returns the slot.
  std::uint32_t place(std::uint32_t stage, bool forward, std::uint32_t earliest, std::uint32_t latest);
  void write(OrderBuilder& order, std::uint32_t device) const;

 private:
  /// The device just after a block.
  struct State {
    std::uint32_t next_slot = 0;
    std::uint32_t held = 0;     ///< Activations.
    std::uint32_t waiting = 0;  ///< Ws.

    /// How many Ws run in the free slots before `slot`.
    std::uint32_t weights_before(std::uint32_t slot) const;
    State after(std::uint32_t slot, bool forward) const;
  };

  struct Entry {
    std::uint32_t slot;
    std::uint32_t stage;
    bool forward;
    State state;
  };

  State state_before(std::size_t index) const { return index == 0 ? State{} : entries_[index - 1].state; }
  bool keeps_limit(std::size_t index, std::uint32_t slot, bool forward) const;
  void insert(std::size_t index, const Entry& entry);

  std::uint32_t limit_;
  std::vector<Entry> entries_;  ///< By slot.
};

}  // namespace pipeplan
