#include <vector>

#include "runtimes/pytorch/rules/rules.h"

namespace pipeplan {
namespace {

/// Follows the parameters of the stages that use FSDP. A stage is dropped at its first fault, as what comes after
/// depends on how that is repaired.
class ShardingWatch {
 public:
  ShardingWatch(const Program& program, Findings& findings)
      : program_(program), findings_(findings), states_(program.stage_count()) {}

  void run() {
    for (std::uint32_t stage = 0; stage < states_.size(); ++stage) {
      const bool shards =
          !program_.all(stage, ActionKind::unshard).empty() || !program_.all(stage, ActionKind::reshard).empty();
      states_[stage] = shards && !program_.has_lost_cells(stage) ? State::sharded : State::unwatched;
    }
    for (const Row& row : program_.ranks()) {
      for (const Action& action : row) {
        if (action.stage < states_.size() && states_[action.stage] != State::unwatched) step(action);
      }
    }
    for (std::uint32_t stage = 0; stage < states_.size(); ++stage) {
      if (states_[stage] == State::unwatched || states_[stage] == State::sharded) continue;
      const Action& unshard = *program_.all(stage, ActionKind::unshard).back();
      if (states_[stage] == State::reduced) {
        warn_of_missing_reshard(unshard);
      } else if (states_[stage] == State::gathered) {
        fail(unshard, "has no compute after it; remove it");
      } else {
        fail(unshard, "has no RESHARD after it; add one after the stage's last compute");
      }
    }
  }

 private:
  /// `reduced` is `used` with a REDUCE_GRAD after the latest compute.
  enum class State : std::uint8_t { unwatched, sharded, gathered, used, reduced };

  void step(const Action& action) {
    State& state = states_[action.stage];
    if (action.is_compute()) {
      if (state == State::sharded) return fail(action, "runs while its stage is sharded; put an UNSHARD before it");
      state = State::used;
    } else if (action.kind == ActionKind::unshard) {
      if (state != State::sharded)
        return fail(action, "follows another UNSHARD with no RESHARD between them; remove one");
      state = State::gathered;
    } else if (action.kind == ActionKind::reshard) {
      if (state == State::sharded) return fail(action, "has no UNSHARD before it; remove it, or add one");
      if (state == State::gathered)
        return fail(action, "follows its UNSHARD with no compute between them; remove both");
      state = State::sharded;
    } else if (action.kind == ActionKind::reduce_grad && state == State::used) {
      state = State::reduced;
    }
  }

  /// REDUCE_GRAD reshards too, but eval() skips it.
  void warn_of_missing_reshard(const Action& unshard) {
    const std::uint32_t rank = program_.rank_of(unshard.stage);
    findings_.add({.rule = Rule::sharding,
                   .severity = Severity::warning,
                   .message = formatted("FSDP would crash on rank {} in the step after an eval(): {} has no RESHARD "
                                        "after it; add one after the stage's last compute",
                                        rank, unshard),
                   .offset = unshard.offset,
                   .device = DeviceId(rank)});
  }

  void fail(const Action& action, std::string_view fault) {
    const std::uint32_t rank = program_.rank_of(action.stage);
    report_at(findings_, Rule::sharding, rank, action, "FSDP would crash on rank {}: {} {}", rank, action, fault);
    states_[action.stage] = State::unwatched;
  }

  const Program& program_;
  Findings& findings_;
  std::vector<State> states_;
};

}  // namespace

void check_sharding(const Program& program, Findings& findings) { ShardingWatch(program, findings).run(); }

}  // namespace pipeplan
