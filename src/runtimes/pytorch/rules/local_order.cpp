#include <algorithm>
#include <set>

#include "runtimes/pytorch/rules/rules.h"

namespace pipeplan {
namespace {

/// The action of the same stage that an action follows from: a send's compute, a wait's send, a W's I, a backward's
/// forward.
const Action* find_stage_predecessor(const Program& program, const Action& action) {
  using enum ActionKind;
  if (action.kind == wait_send_forward) return program.find(with_kind(action, send_forward));
  if (action.kind == wait_send_backward) return program.find(with_kind(action, send_backward));
  if (action.kind == send_forward || passes_gradient(action.kind)) return program.find(with_kind(action, forward));
  if (action.kind != send_backward && action.kind != backward_weight) return nullptr;
  const Action* gradient = program.find(with_kind(action, backward));
  const bool is_second_backward = action.kind == backward_weight && gradient != nullptr && gradient->kind == backward;
  return is_second_backward ? nullptr : gradient;
}

/// What brings a compute its input on its own rank: the receive, or the neighbouring stage's compute.
const Action* local_input(const Program& program, const Action& action) {
  const std::optional<Transfer> input = action.is_compute() ? input_of(action, program.stage_count()) : std::nullopt;
  if (!input) return nullptr;
  return program.find(program.crosses_ranks(input) ? input->receive() : input->producer());
}

}  // namespace

bool check_local_order(const Program& program, Findings& findings) {
  bool computes_in_order = true;
  std::set<const Action*> blamed;  // An action that is late for two others is one fault.
  for (std::uint32_t rank = 0; rank < program.rank_count(); ++rank) {
    for (const Action& action : program.ranks()[rank]) {
      if (program.rank_of(action.stage) != rank) continue;
      const Action* own = find_stage_predecessor(program, action);
      const Action* needed = own != nullptr && own > &action ? own : local_input(program, action);
      if (needed == nullptr || needed < &action || !program.is_sound(action)) continue;
      if (action.is_compute() && needed->is_compute()) computes_in_order = false;
      if (!blamed.insert(needed).second) continue;
      report_at(findings, Rule::dependency, rank, action,
                "rank {} runs {} before {}, which it needs; move {} behind {}", rank, action, *needed, action, *needed);
    }
  }
  return computes_in_order;
}

void check_loss_order(const Program& program, Findings& findings) {
  const std::uint32_t last_stage = program.stage_count() - 1;
  const Action* previous = nullptr;
  for (const Action* forward : program.all(last_stage, ActionKind::forward)) {
    if (!program.is_sound(*forward)) continue;
    if (previous != nullptr && forward < previous) {
      report_at(findings, Rule::loss_order, program.rank_of(last_stage), *forward,
                "the last stage runs {} before {}, so PyTorch would pair the losses with the wrong micro-batches; run "
                "this stage's forwards in micro-batch order",
                *forward, *previous);
    }
    previous = forward;
  }
}

}  // namespace pipeplan
