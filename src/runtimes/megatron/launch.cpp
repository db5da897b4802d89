#include "runtimes/megatron/launch.h"

#include <algorithm>
#include <utility>

#include "engine/rules/rules.h"
#include "model/run_options.h"
#include "pipeplan/error.h"
#include "runtimes/global_batch.h"
#include "runtimes/megatron/faults.h"
#include "runtimes/megatron/order.h"
#include "support/text.h"

namespace pipeplan::megatron {
namespace {

constexpr std::string_view expansion_remedy =
    "let the script print its arguments: printf '%s\\n' \"${ARGS[@]}\" | pipeplan check - --target megatron --gpus N";

/// An op must take some time, so a stage without layers costs this much of one.
Decimal empty_stage_cost() { return {1, 3}; }

/// The run's workload, or else a chain in which each layer has the costs of the flags.
Workload launch_workload(const std::vector<std::uint64_t>& layers, std::uint32_t ranks, const WorkloadOptions& run) {
  WorkloadSpec spec = run.workload.value_or(WorkloadSpec());
  if (!run.workload) {
    std::vector<StageSpec> stages;
    for (const std::uint64_t count : layers) {
      const auto cost = [&](OpKind kind) {
        return std::max(flag_cost(run, kind) * (count > 0 ? count : empty_stage_cost()),
                        Decimal(1, Decimal::max_places));
      };
      stages.push_back({.devices = {DeviceId(stages.size() % ranks)},
                        .forward = cost(OpKind::forward),
                        .backward = cost(OpKind::backward)});
    }
    spec.devices.resize(ranks);
    spec.ops = expand_stages(stages);
  }
  apply_overrides(spec, run);
  return Workload(std::move(spec));
}

/// The rules for schedules advise making another, which a launch cannot load.
void add_with_remedy(std::vector<Finding> found, std::string_view remedy, Findings& findings) {
  for (Finding& finding : found) {
    finding.message.resize(std::min(finding.message.rfind("; "), finding.message.size()));
    const bool is_note = finding.severity == Severity::note;
    findings.add(std::move(finding), is_note ? "" : remedy);
  }
}

/// Holds the launch to --devices, --chunks and --microbatches.
void hold_to_run(const Settings& settings, const Launch& launch, const WorkloadOptions& run, Findings& findings) {
  const auto hold = [&](std::string_view what, std::optional<std::uint64_t> own, std::optional<std::uint32_t> wanted,
                        Offset offset) {
    if (!own || !wanted || *own == *wanted) return;
    findings.add({Rule::workload_mismatch, Severity::error,
                  formatted("the launch's count of {} is {}, but the run's is {}", what, *own, *wanted), offset});
  };
  hold("pipeline ranks", settings[Flag::pipeline], run.devices, settings.place({Flag::pipeline}));
  hold("chunks", launch.chunks, run.chunks, settings.place({Flag::layout, Flag::chunks, Flag::chunk_layers}));
  hold("micro-batches", launch.microbatches, run.microbatch_count(), settings.place({Flag::global_batch}));
}

/// Nothing passes in silence: says what could not be checked, which is an error if the options rest on it.
void report_gaps(const Settings& settings, const CheckOptions& options, Findings& findings) {
  const auto gap = [&](bool is_missing, std::string_view message) {
    if (is_missing) findings.add({Rule::launch, Severity::warning, std::string(message)});
  };
  gap(!settings.has(Flag::layers), "there is no --num-layers, so the count of layers is not checked");
  gap(!settings.has(Flag::micro_batch), "there is no --micro-batch-size, so the batch is not checked");
  gap(!options.gpus, "without --gpus, the degrees and the count of micro-batches are not checked; give the job's GPUs");
}

/// Without --gpus the limit is unknown, and the launch is not timed.
void check_batch_limit(const Settings& settings, Findings& findings) {
  const auto size = settings[Flag::global_batch];
  const auto gpu_count = settings[Flag::gpus];
  if (!size || !gpu_count) return;
  std::string message = describe_oversized_batch({*size, *gpu_count, settings[Flag::sequence], name(Flag::sequence)},
                                                 name(Flag::global_batch));
  if (!message.empty())
    findings.add({Rule::limit, Severity::error, std::move(message), settings.place({Flag::global_batch})});
}

std::optional<Schedule> time_launch(const Settings& settings, const Launch& launch, const CheckOptions& options,
                                    Findings& findings) {
  const WorkloadOptions& run = options.run;
  const auto layers =
      launch.chunks && launch.microbatches ? stage_layers(settings, *launch.chunks) : std::vector<std::uint64_t>();
  if (layers.empty()) {
    if (options.max_bubble || options.max_makespan || run.memory_limit || run.workload ||
        (run.microbatches && !launch.microbatches) || (run.chunks && !launch.chunks)) {
      throw InputError(Rule::launch,
                       "the launch cannot be held to the run or its budgets while its stages or its count of "
                       "micro-batches are unknown");
    }
    return {};
  }
  const auto ranks = static_cast<std::uint32_t>(*settings[Flag::pipeline]);
  const Workload workload = launch_workload(layers, ranks, run);
  if (workload.device_count() != ranks || megatron_stage_count(workload) != layers.size()) {
    throw InputError(Rule::workload_mismatch,
                     formatted("the launch is a chain of {} with stage s on device s mod {}, but the workload is not",
                               count_of(layers.size(), "stage"), ranks));
  }
  workload.require_within_limits(*launch.microbatches);
  try {
    Schedule schedule(workload, megatron_order(workload, *launch.microbatches, launch.group));
    Findings budgets;
    check_budgets(schedule, options, budgets);
    add_with_remedy(budgets.take(), "even out the stages, change the virtual stages or the batch, or raise the budget",
                    findings);
    return schedule;
  } catch (const InvalidSchedule& invalid) {
    add_with_remedy(invalid.report().findings,
                    "Megatron-LM's warm-up takes no account of memory; try fewer virtual stages or smaller groups",
                    findings);
    return {};
  }
}

}  // namespace

Verdict check_launch(const Source& source, const CheckOptions& options) {
  Findings findings;
  Verdict verdict;
  try {
    Settings settings(source, findings);
    if (settings.is_empty()) {
      throw InputError(Rule::launch,
                       "this is no schedule, and has none of Megatron-LM's flags for layers, degrees or the batch, "
                       "such as --num-layers",
                       0);
    }
    settings.set(Flag::gpus, options.gpus);
    const Launch launch = launch_of(settings);
    settings.report_unknown_values(findings, expansion_remedy);
    for (const Fault& fault : launch.faults)
      findings.add({Rule::launch, Severity::error, fault.message, fault.offset}, remedy_for(fault, settings, launch));
    check_batch_limit(settings, findings);
    hold_to_run(settings, launch, options.run, findings);
    report_gaps(settings, options, findings);
    if (!findings.has_errors()) verdict.schedule = time_launch(settings, launch, options, findings);
  } catch (const InputError& error) {
    findings.add(error.finding());
  }
  if (verdict.schedule) verdict.timetable = CheckedSchedule::timetable_of(*verdict.schedule);
  verdict.report = make_report(source, "megatron", findings.take());
  return verdict;
}

}  // namespace pipeplan::megatron
