#include "engine/resolved.h"
#include "model/memory.h"
#include "model/placement.h"
#include "model/run_options.h"
#include "pipeplan/limits.h"
#include "runtimes/pytorch/pytorch.h"
#include "runtimes/pytorch/rules/rules.h"
#include "support/escape.h"

namespace pipeplan {
namespace {

/// How the file's stage departs from the workload's; empty when it does not.
std::string stage_mismatch(const Program& program, std::uint32_t stage, const Workload& workload,
                           const ChainStage& ops) {
  const std::string theirs = formatted("the workload's ({})", quote(workload.op(ops.forward).name));
  if (program.rank_of(stage) != ops.device) {
    return formatted("stage {} is on rank {}, but {} is on {}", stage, program.rank_of(stage), theirs,
                     workload.label(ops.device));
  }
  if (ops.gradient && !ops.weight && !program.all(stage, ActionKind::backward_weight).empty()) {
    return formatted("stage {} splits its backwards, but {} has no 'backward_input' and 'backward_weight'", stage,
                     theirs);
  }
  return {};
}

std::string workload_mismatch(const Program& program, const Workload& workload) {
  const Chain chain = chain_of(workload);
  if (!chain.is_single()) {
    return formatted("a CSV holds one chain of stages, but in the workload {}",
                     chain.obstacle.empty() ? "there are several" : chain.obstacle);
  }
  if (program.rank_count() != workload.device_count() || program.stage_count() != chain.stages.size()) {
    return formatted("the file has {} on {}, but the workload has {} on {}", count_of(program.stage_count(), "stage"),
                     count_of(program.rank_count(), "rank"), chain.stages.size(), workload.device_count());
  }
  if (program.trains() != chain.trains())
    return formatted("the file has {}, unlike the workload", program.trains() ? "backwards" : "no backward");
  for (std::uint32_t stage = 0; stage < program.stage_count(); ++stage) {
    if (std::string fault = stage_mismatch(program, stage, workload, chain.stages[stage]); !fault.empty()) return fault;
  }
  return {};
}

}  // namespace

WorkloadSpec chain_from_flags(const Program& program, const WorkloadOptions& run) {
  std::vector<DeviceId> ranks(program.stage_count());
  for (std::uint32_t stage = 0; stage < ranks.size(); ++stage) ranks[stage] = DeviceId(program.rank_of(stage));
  const Backwards backwards = program.splits()   ? Backwards::split
                              : program.trains() ? Backwards::full
                                                 : Backwards::none;
  return {.devices = std::vector<DeviceSpec>(program.rank_count()),
          .ops = expand_stages(equal_stages(ranks, run, backwards))};
}

bool within_limits(const Program& program, Findings& findings) {
  const Action& highest = *program.highest();
  const std::uint64_t ops = std::uint64_t{program.stage_count()} * (program.splits() ? 3 : program.trains() ? 2 : 1);
  const std::uint64_t blocks = ops * (highest.microbatch + std::uint64_t{1});
  if (ops <= limits::ops && blocks <= limits::blocks) return true;
  const std::string stages = count_of(program.stage_count(), "stage");
  if (ops > limits::ops) {
    const std::uint32_t last = program.stage_count() - 1;
    report_at(findings, Rule::limit, program.rank_of(last), program.first_of(last),
              "{} make {} ops, which exceeds the limit of {}", stages, ops, limits::ops);
  } else {
    findings.add({.rule = Rule::limit,
                  .message = formatted("{} and {} make {} blocks, which exceeds the limit of {}", highest, stages,
                                       blocks, limits::blocks),
                  .offset = highest.offset});
  }
  return false;
}

std::optional<Workload> run_workload(const Program& program, const WorkloadOptions& run, Findings& findings) {
  WorkloadSpec spec = run.workload ? *run.workload : chain_from_flags(program, run);
  apply_overrides(spec, run);
  Workload workload(std::move(spec));
  if (const std::string fault = run.workload ? workload_mismatch(program, workload) : ""; !fault.empty()) {
    findings.add({.rule = Rule::workload_mismatch,
                  .message = formatted("{}; generate the schedule anew for this workload", fault)});
    return {};
  }
  if (std::string excess = describe_excess_microbatches(workload.spec(), program.microbatches()); !excess.empty()) {
    findings.add({.rule = Rule::workload_mismatch, .message = std::move(excess)});
    return {};
  }
  // Without a cost for each of its blocks the file cannot be timed.
  if (workload.has_lists() && !matches_count(program.microbatches(), run, findings)) return {};
  matches_shape(workload.spec(), run, findings);  // Another shape does not stand in the way of the other rules.
  return workload;
}

}  // namespace pipeplan
