#include <set>

#include "runtimes/pytorch/rules/rules.h"

namespace pipeplan {
namespace {

void report_misplaced(const Program& program, std::uint32_t rank, const Action& action, Findings& findings) {
  const std::uint32_t home = program.rank_of(action.stage);
  const std::string where = home == Program::no_rank ? formatted("no rank computes stage {}", action.stage)
                                                     : formatted("stage {} is on rank {}", action.stage, home);
  report_at(findings, Rule::placement, rank, action, "rank {} has {}, but {}; {}", rank, action, where,
            is_message(action.kind) || is_send_wait(action.kind)
                ? "the number in front of a send, its wait or a receive is the rank's own stage"
                : "all of a stage's actions belong in one row");
}

/// False if there are any.
bool report_absent_stages(const Program& program, Findings& findings) {
  std::uint32_t expected = 0;
  bool complete = true;
  for (std::uint32_t stage = 0; stage < program.stage_count(); ++stage) {
    const std::uint32_t rank = program.rank_of(stage);
    if (rank == Program::no_rank) continue;
    complete &= stage == expected;
    if (stage > expected && !findings.overflows(Rule::missing_block)) {
      const Action& first = program.first_of(stage);
      const std::string absent =
          stage == expected + 1 ? formatted("stage {}", expected) : formatted("stages {} to {}", expected, stage - 1);
      report_at(findings, Rule::missing_block, rank, first,
                "{} belongs to stage {}, but no rank computes {}; stages are numbered from 0, with no gaps", first,
                stage, absent);
    }
    expected = stage + 1;
  }
  return complete;
}

}  // namespace

bool check_placement(const Program& program, Findings& findings) {
  bool all_ranks_compute = true;
  for (std::uint32_t rank = 0; rank < program.rank_count(); ++rank) {
    std::set<std::uint32_t> foreign;
    bool has_stage = false;
    for (const Action& action : program.ranks()[rank]) {
      if (action.kind == ActionKind::unreadable) continue;
      if (program.rank_of(action.stage) == rank) {
        has_stage = true;
      } else if (foreign.insert(action.stage).second) {
        report_misplaced(program, rank, action, findings);
      }
    }
    all_ranks_compute &= has_stage;
  }
  // A row with no stage of its own has been reported, and may be where the absent stages were meant to be.
  return all_ranks_compute && report_absent_stages(program, findings);
}

}  // namespace pipeplan
