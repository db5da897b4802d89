#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/chain.h"
#include "pipeplan/action.h"
#include "pipeplan/timetable.h"
#include "support/text.h"

// PyTorch's view of a schedule: a chain of stages, and a row of actions per rank.
namespace pipeplan {

using Row = std::vector<Action>;
using Ranks = std::vector<Row>;

inline constexpr std::size_t action_kind_count = static_cast<std::size_t>(ActionKind::unreadable);
/// As in a cell, in the order of ActionKind.
inline constexpr std::array<std::string_view, action_kind_count> action_words = {
    "F",      "B",           "I",           "W",       "SEND_F",  "RECV_F",      "SEND_B",
    "RECV_B", "WAIT_SEND_F", "WAIT_SEND_B", "UNSHARD", "RESHARD", "REDUCE_GRAD", "WAIT_REDUCE_GRAD"};
inline constexpr std::string_view bundle_suffix = "OVERLAP_F_B";
/// The default of PyTorch's option of this name: how many stages its lowering keeps unsharded on a rank.
inline constexpr std::uint32_t max_active_stages = 3;

/// The cell that starts at `position`: one action, or a bundle's members.
inline std::span<const Action> cell_at(const Row& row, std::size_t position) {
  std::size_t end = position;
  while (row[end].overlaps_next) ++end;
  return {&row[position], end - position + 1};
}

inline bool is_send(ActionKind kind) { return kind == ActionKind::send_forward || kind == ActionKind::send_backward; }
inline bool is_receive(ActionKind kind) {
  return kind == ActionKind::receive_forward || kind == ActionKind::receive_backward;
}
inline bool is_message(ActionKind kind) { return is_send(kind) || is_receive(kind); }
inline bool is_send_wait(ActionKind kind) {
  return kind == ActionKind::wait_send_forward || kind == ActionKind::wait_send_backward;
}
inline bool has_microbatch(ActionKind kind) { return kind < ActionKind::unshard; }
/// B or I: it takes a gradient from the next stage and passes one to the previous.
inline bool passes_gradient(ActionKind kind) {
  return kind == ActionKind::backward || kind == ActionKind::backward_input;
}
/// B or W: it adds to the gradient of the stage's weights.
inline bool accumulates(ActionKind kind) { return kind == ActionKind::backward || kind == ActionKind::backward_weight; }

/// The action of another kind for the same stage and micro-batch.
inline Action with_kind(const Action& action, ActionKind kind) {
  return {.kind = kind, .stage = action.stage, .microbatch = action.microbatch};
}

/// One micro-batch's activation or gradient, on its way between two neighbouring stages.
struct Transfer {
  bool forward;
  std::uint32_t from;
  std::uint32_t to;
  std::uint32_t microbatch;

  /// A B stands for an I as well.
  Action producer() const { return on(from, ActionKind::forward, ActionKind::backward); }
  Action consumer() const { return on(to, ActionKind::forward, ActionKind::backward); }
  Action send() const { return on(from, ActionKind::send_forward, ActionKind::send_backward); }
  Action send_wait() const { return on(from, ActionKind::wait_send_forward, ActionKind::wait_send_backward); }
  Action receive() const { return on(to, ActionKind::receive_forward, ActionKind::receive_backward); }
  /// Its place in an array with two entries for each stage and micro-batch.
  std::size_t index(std::uint32_t microbatches) const {
    return (std::size_t{from} * 2 + (forward ? 0 : 1)) * microbatches + microbatch;
  }

 private:
  Action on(std::uint32_t stage, ActionKind there, ActionKind back) const {
    return {.kind = forward ? there : back, .stage = stage, .microbatch = microbatch};
  }
};

/// What a compute produces, a send carries or a send's wait completes. Empty for other kinds, and past the end of a
/// chain of `stages`.
inline std::optional<Transfer> output_of(const Action& action, std::uint32_t stages) {
  using enum ActionKind;
  const auto [kind, overlaps, stage, microbatch, offset] = action;
  if ((kind == forward || kind == send_forward || kind == wait_send_forward) && stage + 1 < stages) {
    return Transfer{true, stage, stage + 1, microbatch};
  }
  if ((passes_gradient(kind) || kind == send_backward || kind == wait_send_backward) && stage > 0) {
    return Transfer{false, stage, stage - 1, microbatch};
  }
  return {};
}

/// What a compute consumes or a receive takes; likewise.
inline std::optional<Transfer> input_of(const Action& action, std::uint32_t stages) {
  const auto [kind, overlaps, stage, microbatch, offset] = action;
  if ((kind == ActionKind::forward || kind == ActionKind::receive_forward) && stage > 0) {
    return Transfer{true, stage - 1, stage, microbatch};
  }
  if ((passes_gradient(kind) || kind == ActionKind::receive_backward) && stage + 1 < stages) {
    return Transfer{false, stage + 1, stage, microbatch};
  }
  return {};
}

/// Appends the action as in a cell: "2SEND_F5". It is faster than formatting, which matters in an export.
void append_action(std::string& text, const Action& action);

/// Per op of a chain, its action for micro-batch 0.
std::vector<Action> actions_by_op(const Workload& workload, const Chain& chain);

/// The computes of a sorted timetable whose workload is `chain`. `offsets` has one place per block, or none.
Ranks ranks_of(const Timetable& timetable, const Chain& chain, std::span<const std::size_t> offsets = {});

}  // namespace pipeplan

/// As in a cell: "2SEND_F5".
template <>
struct fmt::formatter<pipeplan::Action> : pipeplan::PlainFormatter {
  format_context::iterator format(const pipeplan::Action& action, format_context& context) const;
};
