#include <algorithm>
#include <ranges>
#include <vector>

#include "runtimes/pytorch/rules/rules.h"

namespace pipeplan {
namespace {

/// The stage's last B or W, or null.
const Action* last_accumulation(const Program& program, std::uint32_t stage) {
  const Action* last = nullptr;
  for (const ActionKind kind : {ActionKind::backward, ActionKind::backward_weight}) {
    for (const Action* action : program.all(stage, kind)) {
      if (accumulates(action->kind) && (last == nullptr || action > last)) last = action;
    }
  }
  return last;
}

/// PyTorch's loader requires one wait between each REDUCE_GRAD and the rank's next one, which is `next` or null.
void check_reduction_wait(const Program& program, const Action& reduction, const Action* next, Findings& findings) {
  const Program::Actions waits = program.all(reduction.stage, ActionKind::wait_reduce_grad);
  const Action wait = with_kind(reduction, ActionKind::wait_reduce_grad);
  const auto report = [&](const Action& at, const std::string& fault) {
    const std::uint32_t rank = program.rank_of(reduction.stage);
    report_at(findings, Rule::grad_reduction, rank, at,
              "rank {} {}, which PyTorch refuses; put exactly one {} after {}, before the rank's next REDUCE_GRAD",
              rank, fault, wait, reduction);
  };
  if (waits.empty()) {
    if (!program.has_lost_cells(reduction.stage)) report(reduction, formatted("never waits for {}", reduction));
  } else if (waits.size() > 1) {
    report(*waits[1], formatted("runs {} {} times", wait, waits.size()));
  } else if (waits.front() < &reduction) {
    report(*waits.front(), formatted("runs {} before {}", wait, reduction));
  } else if (next != nullptr && next < waits.front()) {
    report(*next, formatted("starts {} while {} is pending", *next, reduction));
  }
}

/// Skips a stage whose REDUCE_GRAD is missing or repeated, which has been reported.
void check_reduction_waits(const Program& program, Findings& findings) {
  std::vector<std::vector<const Action*>> reductions_by_rank(program.rank_count());
  for (std::uint32_t stage = 0; stage < program.stage_count(); ++stage) {
    if (const Action* reduction = program.find({.kind = ActionKind::reduce_grad, .stage = stage}))
      reductions_by_rank[program.rank_of(stage)].push_back(reduction);
  }
  for (std::vector<const Action*>& reductions : reductions_by_rank) {
    std::ranges::sort(reductions);
    reductions.push_back(nullptr);
    for (const auto& [reduction, next] : reductions | std::views::pairwise)
      check_reduction_wait(program, *reduction, next, findings);
  }
}

}  // namespace

void check_grad_reduction(const Program& program, Findings& findings) {
  if (program.has_waits()) check_reduction_waits(program, findings);
  for (std::uint32_t stage = 0; stage < program.stage_count(); ++stage) {
    const Action* last = last_accumulation(program, stage);
    if (last == nullptr) continue;
    const Program::Actions reductions = program.all(stage, ActionKind::reduce_grad);
    const Action reduction{.kind = ActionKind::reduce_grad, .stage = stage};
    const auto report = [&](const Action& at, const std::string& fault) {
      const std::uint32_t rank = program.rank_of(stage);
      report_at(
          findings, Rule::grad_reduction, rank, at,
          "rank {}{}, so the gradients of stage {} would be scaled wrongly, with no error; put exactly one after {}",
          rank, fault, stage, *last);
    };
    if (reductions.empty()) {
      if (!program.has_lost_cells(stage)) report(*last, formatted(" has no {}", reduction));
    } else if (reductions.size() > 1) {
      report(*reductions.front(), formatted(" runs {} {} times", reduction, reductions.size()));
    } else if (reductions.front() < last) {
      report(*reductions.front(), formatted(" runs {} before {}", reduction, *last));
    }
  }
}

}  // namespace pipeplan
