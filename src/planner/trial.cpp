#include "planner/trial.h"

#include <algorithm>
#include <cmath>

#include "partition/pieces.h"
#include "partition/split_search.h"
#include "planner/layouts.h"
#include "planner/outlook.h"

namespace pipeplan {

SettledRun::SettledRun(const RunRequest& request, const RunSettings& settings)
    : request_(&request),
      setup_(request.setup(settings)),
      costs_(request.kinds->costs(setup_)),
      layers_(request.kinds->layers(costs_, setup_)),
      layout_(request.layout(settings)) {
  const double shared = std::ranges::max(costs_, {}, &ModuleCost::shared_memory).shared_memory;
  const Layer& block = *std::ranges::find(layers_.layers, LayerRole::block, &Layer::role);
  layers_.settings.devices.assign(
      settings.pp, {.memory_limit = request.memory_limit, .static_memory = Decimal::from_double(std::round(shared))});
  layers_.settings.microbatches = settings.microbatches;
  layers_.settings.comm_delay = Decimal::from_double(pipeline_delay(setup_, block.output_memory.to_double()));
  layers_.speeds.assign(settings.pp, 1);
  layers_.backwards = layout_.kind->backwards;
  layers_.made_for = request.format().format;
  layers_.recompute = settings.recompute == RecomputeMethod::full           ? Recompute::all
                      : settings.recompute == RecomputeMethod::first_blocks ? Recompute::first_blocks
                                                                            : Recompute::none;
  layers_.recomputed_blocks = settings.recomputed_blocks;
  request.format().adapt(layers_);
  // An empty stage gains little here, and is a path that few runs have taken.
  if (layout_.stages() < cut_places(layers_).size()) layers_.allows_empty_stages = false;
}

std::optional<Cuts> SettledRun::split(Work effort, Work& spent, Cancellation& cancellation) const {
  const Architecture& model = *request_->model;
  const Choices& fixed = request_->fixed;
  if (!fixed.layout.empty()) return cuts_of(fixed.layout, model);
  if (fixed.even_layout || layout_.stages() == 1) return cuts_of(even_layout(model, layout_.stages()), model);
  if (!Pieces(layers_, layout_).ranges().admit_a_split()) return {};
  WorkMeter meter([&] { return cancellation.poll(); });
  Cuts cuts = search_layout(layers_, layout_, meter, Wanted::shortest, effort).cuts;
  spent += meter.spent();
  return cuts;
}

Trial SettledRun::trial(const Cuts& cuts) const {
  const StagedModel staged = stages(cuts);
  return trial(cuts, staged, timed_split(Workload(staged.workload()), layout_));
}

Trial SettledRun::trial(const Cuts& cuts, const StagedModel& staged, const Timetable& timetable) const {
  const RunSettings& settings = setup_.run;
  const Workload& workload = timetable.workload;
  Trial trial{.settings = settings,
              .cuts = cuts,
              .kind = std::string(layout_.kind->name),
              .makespan = workload.time_scale().value(timetable.makespan()).to_double()};
  struct Rank {
    Parameters trained;
    double tied = 0;
    double work = 0;
  };
  std::vector<Rank> ranks(settings.pp);
  const double share = static_cast<double>(settings.microbatches) / settings.pp;
  for (std::uint32_t stage = 0; stage < layout_.stages(); ++stage) {
    Rank& rank = ranks[layout_.device_of(stage)];
    for (std::uint32_t layer = cuts[stage]; layer < cuts[stage + 1]; ++layer) {
      const ModuleCost& cost = costs_[request_->kinds->kind_of(layer)];
      for (const Times& times : {cost.forward, cost.gradient, cost.weight}) trial.busy.add(times, share);
      trial.operations += cost.operations;
      rank = {{rank.trained.dense + cost.trained.dense, rank.trained.expert + cost.trained.expert},
              std::max(rank.tied, cost.tied_parameters),
              rank.work + cost.time()};
    }
    for (const std::uint32_t layer : staged.recomputed[stage]) {
      const double again = layers_.layers[layer].recomputed.value_or(Recomputed()).time.to_double();
      trial.recomputing += share * again;
      rank.work += again;
    }
  }

  const bool shares_tied = std::ranges::count_if(ranks, [](const Rank& rank) { return rank.tied > 0; }) > 1;
  const std::vector<Memory> peaks = timetable.peak_memory();
  for (std::uint32_t index = 0; index < settings.pp; ++index) {
    const Rank& rank = ranks[index];
    const StepEnd end =
        step_end({rank.trained.dense + rank.tied, rank.trained.expert}, shares_tied ? rank.tied : 0, rank.work, setup_);
    if (end.total() > trial.end.total()) trial.end = end;
    const Decimal reserve = staged.reserves[index].total() + layers_.settings.devices[index].static_memory;
    trial.memory.push_back(
        {staged.settings.devices[index].static_memory - reserve, reserve, workload.memory_scale().value(peaks[index])});
    trial.peak = std::max(trial.peak, trial.memory.back().peak);
  }
  trial.fits = trial.peak <= request_->memory_limit;
  return trial;
}

}  // namespace pipeplan
