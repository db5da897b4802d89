#pragma once

#include <cstddef>
#include <cstdint>

namespace pipeplan {

enum class ActionKind : std::uint8_t {
  forward,
  backward,
  backward_input,
  backward_weight,
  send_forward,
  receive_forward,
  send_backward,
  receive_backward,
  wait_send_forward,
  wait_send_backward,
  unshard,
  reshard,
  reduce_grad,
  wait_reduce_grad,
  unreadable,  ///< Stands for a row's cells that could not be read; findings say why.
};

/// One thing that a rank does in PyTorch's schedule files: a cell, or one member of an OVERLAP_F_B cell.
struct Action {
  ActionKind kind = ActionKind::forward;
  bool overlaps_next = false;  ///< The next action is in the same cell.
  std::uint32_t stage = 0;
  std::uint32_t microbatch = 0;  ///< 0 for the kinds that have none.
  std::size_t offset = 0;        ///< Its place in the text, if it was read from one.

  bool is_compute() const { return kind <= ActionKind::backward_weight; }
};

}  // namespace pipeplan
