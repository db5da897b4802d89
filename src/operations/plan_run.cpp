#include <algorithm>
#include <cmath>
#include <iterator>

#include "partition/request.h"
#include "pipeplan/optimize.h"
#include "pipeplan/run_plan.h"
#include "pipeplan/timing.h"
#include "planner/details.h"
#include "planner/layouts.h"
#include "planner/run_search.h"
#include "planner/shapes.h"
#include "planner/shortage.h"
#include "runtimes/block_parts.h"
#include "runtimes/global_batch.h"
#include "runtimes/megatron/layer_layout.h"
#include "runtimes/megatron/order.h"
#include "support/escape.h"
#include "support/text.h"

namespace pipeplan {
namespace {

/// Each of the best plans goes through `optimize`, so its effort is the least.
constexpr std::uint32_t plan_order_effort = 1;
/// With more micro-batches the bubble is too small to be worth it.
constexpr std::uint32_t most_optimized_microbatches = 1024;

RunPlan figures_of_trial(const RunRequest& request, const Trial& trial) {
  const RunSettings& run = trial.settings;
  const double seconds = trial.step() / 1000;
  const double sequences =
      static_cast<double>(run.microbatches) * run.microbatch_size * run.dp / request.job.gpus / seconds;
  RunPlan plan{run.tp,
               run.pp,
               run.cp,
               run.ep,
               run.dp,
               run.zero,
               run.sequence_parallel,
               run.microbatch_size,
               run.microbatches,
               trial.kind,
               run.chunks,
               short_layout(layout_of(trial.cuts, *request.model)),
               recompute_text(run),
               Decimal::from_double(seconds),
               Decimal::from_double(sequences * request.job.seq_len),
               Decimal::from_double(sequences * trial.operations / (request.hardware.tflops * 1e12))};
  for (const RankMemory& rank : trial.memory) plan.peak_memory.push_back(rank.peak);
  plan.fits = trial.fits;
  return plan;
}

Trial given_trial(const RunRequest& request, const GivenRun& given) {
  RunRequest own = request;
  own.fixed = {};
  const SettledRun run(own, given.settings);
  const Cuts cuts = cuts_of(given.layout, *request.model);
  const StagedModel staged = run.stages(cuts);
  const Workload workload(staged.workload());
  workload.require_within_limits(given.settings.microbatches);
  return run.trial(cuts, staged,
                   time_order(workload, megatron_order(workload, given.settings.microbatches, given.group)).timetable);
}

/// The given run as one more candidate, if it is one that the request asks for.
void offer_given(const RunRequest& request, const Trial& given, std::vector<Trial>& trials) {
  const RunSettings& run = given.settings;
  if (request.fixed != Choices() || run.microbatches * run.microbatch_size * run.dp != request.job.global_batch ||
      !obstacle_to(request, run).empty())
    return;
  const Trial trial = SettledRun(request, run).trial(given.cuts);
  if (trial.fits && (trials.empty() || trial.step() < trials.front().step())) trials.insert(trials.begin(), trial);
}

std::optional<Trial> best_with_degrees_of(RunRequest request, const RunSettings& run, Cancellation& cancellation) {
  request.fixed = {.tp = run.tp, .pp = run.pp, .cp = run.cp, .ep = run.ep};
  const std::vector<Trial> trials = search_runs(request, shapes_of(request), {}, cancellation).trials;
  return trials.empty() || cancellation.was_requested() ? std::nullopt : std::optional(trials.front());
}

/// Gives the trial a shorter order with full backwards, if the search finds one, and returns that.
std::optional<Schedule> optimize_order(const RunRequest& request, Trial& trial, Cancellation& cancellation) {
  if (request.insists_on_optimize) trial.kind = optimized_kind;
  if (trial.settings.pp == 1 || !trial.fits || trial.settings.microbatches > most_optimized_microbatches ||
      cancellation.poll())
    return {};
  const SettledRun run(request, trial.settings);
  const StagedModel staged = run.stages(trial.cuts);
  const Workload workload(staged.workload());
  const Plan plan =
      optimize({.effort = plan_order_effort, .from = Schedule(timed_split(workload, run.layout())), .cancelled = [&] {
                  return cancellation.poll();
                }});
  if (!plan.schedule || plan.figures.makespan.to_double() >= trial.makespan) return {};
  trial = run.trial(trial.cuts, staged, plan.schedule->timetable());
  trial.kind = optimized_kind;
  return plan.schedule;
}

void add_notes(const RunPlans::Details& details, std::vector<std::string>& notes) {
  const RunRequest& request = details.request;
  const RunSettings& best = details.best.settings;
  notes.insert(notes.begin(), request.model->notes.begin(), request.model->notes.end());
  notes.push_back(describe_omitted_mtp_layers(*request.model));
  notes.push_back(split_backward_hazard(request.format(), best.recompute != RecomputeMethod::none, request.layout(best),
                                        "leaving out --kind"));
  if (best.recompute == RecomputeMethod::selective && !request.job.plain_attention)
    notes.emplace_back("flash attention keeps no scores, so --recompute selective costs time and frees nothing");
  if (request.memory_limit.to_double() > request.hardware.memory) {
    notes.push_back(formatted("--memory-limit exceeds the hardware's {}, so a plan that fits may still run out",
                              bytes_text(Decimal::from_double(request.hardware.memory))));
  }
  if (const std::string obstacle = request.trainer().launch_obstacle(*request.model, request.job); !obstacle.empty())
    notes.push_back(formatted("-o refuses this plan: {}", obstacle));
  if (straddles_nodes(request, best.tp))
    notes.push_back(formatted("with --tp {} some groups straddle two nodes, and are slower than estimated", best.tp));
  std::erase(notes, "");
}

}  // namespace

RunPlans plan_run(const ModelLayers& model, const RunPlanOptions& options) {
  const auto details = std::make_shared<RunPlans::Details>(RunPlans::Details{RunRequest(model, options)});
  const RunRequest& request = details->request;
  RunPlans result{.parameters = request.model->facts.parameters, .details = details};
  details->inputs = {model.content().path, options.hardware, options.from ? options.from->path() : ""};
  Cancellation cancellation(options.cancelled);
  const std::vector<RunSettings> shapes = shapes_of(request);
  if (shapes.empty()) throw Error(why_no_shape(request, cancellation));
  if (options.from) {
    if (request.trainer().read == nullptr)
      throw Error(
          formatted("--from reads Megatron-LM's arguments, so it cannot go with --for {}", request.runtime->name));
    const GivenRun given = request.trainer().read(*options.from, *request.model, request.job);
    Job given_job = request.job;
    given_job.global_batch = given.global_batch;
    require_batch_within_limit(given_job, formatted("{}: the global batch", printable(options.from->path())));
    details->given = given_trial(request, given);
    result.given = figures_of_trial(request, *details->given);
    result.notes = given.notes;
    if (given.global_batch != request.job.global_batch) {
      result.notes.push_back(
          formatted("the given run has a global batch of {}, not {}, so compare their tokens a second",
                    given.global_batch, request.job.global_batch));
    }
  }

  const std::size_t top = options.top.value_or(options.default_top);
  RunSearchResult found = search_runs(request, shapes, {.top = top, .on_progress = options.on_progress}, cancellation);
  std::vector<Trial>& trials = found.trials;
  if (details->given) offer_given(request, *details->given, trials);
  if (trials.empty()) {
    const std::optional<Trial> nearest = nearest_miss(request, shapes, cancellation);
    if (!nearest)
      throw Error(
          "the model's layers that must stay together cannot fill the stages; try a lower --pp or fewer --chunks");
    trials.push_back(*nearest);
  }
  trials.resize(std::min(trials.size(), top));
  if (!trials.front().fits) {
    result.status = Status::nothing_fits;
    result.message =
        (found.is_complete ? "" : "stopped early: ") + shortage_text(request, trials.front(), cancellation);
  }

  for (std::size_t index = 0; index < trials.size(); ++index) {
    std::optional<Schedule> schedule =
        request.optimizes ? optimize_order(request, trials[index], cancellation) : std::nullopt;
    result.plans.push_back(figures_of_trial(request, trials[index]));
    if (index > 0 && trials[index].step() >= details->best.step()) continue;
    details->best = trials[index];
    details->schedule = std::move(schedule);
  }
  std::ranges::stable_sort(result.plans, {}, &RunPlan::step_seconds);
  if (details->given && found.is_complete)
    details->same_degrees = best_with_degrees_of(request, details->given->settings, cancellation);
  if (result.status == Status::ok && (!found.is_complete || cancellation.was_requested()))
    result.notes.emplace_back("the search ended early; these are the best plans so far");
  result.notes.push_back(describe_suspect_batch(request.job));
  add_notes(*details, result.notes);
  return result;
}

}  // namespace pipeplan
