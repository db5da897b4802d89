#include "pipeplan/partition.h"

#include <algorithm>
#include <cassert>
#include <cmath>

#include "generators/kind_names.h"
#include "model/memory.h"
#include "partition/buffers.h"
#include "partition/recompute.h"
#include "partition/request.h"
#include "pipeplan/repetend.h"
#include "runtimes/pytorch/send_limit.h"
#include "support/text.h"

namespace pipeplan {
namespace {

Decimal even_split_makespan(const LayerModel& model, const Layout& layout) {
  StagedModel even = stage_model(model, layout, even_split(model, layout.stages()));
  for (StageSpec& stage : even.stages) stage.layers.clear();  // Long names can outweigh all the rest.
  const Workload workload(even.workload());
  return workload.time_scale().value(timed_split(workload, layout).makespan());
}

/// "a, b and c", of two items or more.
std::string listed(std::span<const std::string> items, std::string_view last_word) {
  return formatted("{} {} {}", join(items.first(items.size() - 1)), last_word, items.back());
}

/// Whether some stage holds buffers or activations for all micro-batches at once.
bool holds_all_microbatches(const Timetable& timetable, bool trains) {
  return timetable.workload.spec().max_microbatches || (trains && runs_all_forwards_first(timetable));
}

std::string memory_remedy(const LayerModel& model, const PartitionOptions& options, const Timetable& nearest,
                          bool trains, bool weights_fit) {
  std::vector<std::string> ways = {"more devices", "a higher limit"};
  if (weights_fit && nearest.microbatches > 1 && holds_all_microbatches(nearest, trains))
    ways.emplace_back("fewer --microbatches");
  if (model.config && trains && !weights_fit)
    ways.emplace_back("a lower --bytes-per-parameter if the optimiser is sharded");
  if (model.config && weights_fit) {
    if (model.recompute == Recompute::none && trains) ways.emplace_back("--recompute=auto");
    ways.emplace_back(options.estimate.microbatch_size > 1U ? "--microbatch-size max" : "a shorter --seq-len");
  }
  if (weights_fit && trains && options.kind != "best") ways.emplace_back("--kind best");
  return "try " + listed(ways, "or");
}

/// Names the device that the nearest split takes furthest past its limit.
std::string memory_shortage(const Timetable& nearest, const std::vector<Reserve>& reserves, const Choice& choice,
                            const LayerModel& model, const PartitionOptions& options) {
  const Workload& workload = nearest.workload;
  const std::vector<Memory> peaks = nearest.peak_memory();
  const Shortfall worst = worst_shortfall(workload, peaks);
  const Scale scale = workload.memory_scale();
  const Reserve& reserve = reserves[worst.device];
  const Memory fixed = workload.device(worst.device).static_memory;
  const Memory weights = fixed - scale.ticks(reserve.total());
  const bool has_gradients = choice.layout.kind->backwards == Backwards::split && keeps_gradients(model);
  const std::string_view held_name = has_gradients ? "activations and their gradients" : "activations";
  std::vector<std::string> needs = {formatted("static memory {}", memory_text(workload, weights)),
                                    formatted("{} {}", held_name, memory_text(workload, worst.peak - fixed))};
  for (const auto& [name, amount] :
       {std::pair{"working memory", reserve.working_memory}, {"message buffers", reserve.buffers}}) {
    if (amount != 0) needs.push_back(formatted("{} {}", name, memory_text(amount)));
  }
  return formatted(
      "{}. The nearest, for {}, leaves {} short by {}: it needs {}, and its limit is {}; {}",
      choice.split.proven ? "no split fits in memory" : "the search found no split that fits in memory",
      choice.layout.kind->name, workload.label(worst.device), memory_text(workload, worst.peak - worst.limit),
      listed(needs, "and"), memory_text(workload, worst.limit),
      memory_remedy(model, options, nearest, choice.layout.kind->backwards != Backwards::none, weights <= worst.limit));
}

}  // namespace

Partition partition(const ModelLayers& model, const PartitionOptions& given_options) {
  PartitionOptions options = given_options;
  options.kind = resolve_kind_name(given_options.kind, {"best"});
  const PartitionRequest request(model, options);
  WorkMeter meter(options.cancelled, options.on_progress);
  const SizedChoice sized = options.estimate.largest_microbatch
                                ? largest_microbatch_size(request, meter)
                                : SizedChoice{options.estimate.microbatch_size.value_or(1)};
  const LayerModel layers = request.model(sized.microbatch_size);
  Choice choice = choose_split(layers, request.layouts(), meter);
  if (sized.fitting && sized.fitting->split.beats(choice.split)) choice = *sized.fitting;
  const bool stopped = meter.was_cancelled();
  if (stopped && options.estimate.largest_microbatch) choice.split.proven = false;
  const Layout& layout = choice.layout;

  StagedModel staged = stage_model(layers, layout, choice.split.cuts, choice.split.recomputed);
  for (std::size_t stage = 0; stage < staged.stages.size(); ++stage) {
    for (const std::uint32_t layer : staged.recomputed[stage])
      staged.stages[stage].recomputed.append_range(layers.layers[layer].names);
  }
  const Workload workload(staged.workload());
  Timetable timetable = timed_split(workload, layout);
  if (!choice.split.fits()) {
    return {.status = Status::nothing_fits,
            .message = formatted("{}{}", stopped ? "stopped early: " : "",
                                 memory_shortage(timetable, staged.reserves, choice, layers, options))};
  }
  timetable.repetend = find_repetend(timetable);
  const Plan plan = plan_of(Schedule(std::move(timetable)));
  // The evaluator's time for the split is the timing engine's, but for the rounding of a double.
  assert(std::abs(choice.split.makespan / millionths(plan.figures.makespan) - 1) < 1e-9);

  Partition result{.notes = request.notes(),
                   .kind = std::string(layout.kind->name),
                   .chunks = layout.chunks,
                   .stages = std::move(staged.stages),
                   .workload = workload.spec(),
                   .makespan = plan.figures.makespan,
                   .even_split_makespan = even_split_makespan(layers, layout),
                   .peak_memory = plan.figures.peak_memory,
                   .optimal = choice.split.proven,
                   .model = std::make_shared<const LayerModel>(
                       with_recomputed(request.given_model(sized.microbatch_size), staged.recomputed)),
                   .plan = plan};
  if (layers.config) {
    result.parameters = layers.config->parameters;
    result.microbatch_size = sized.microbatch_size;
  }
  for (const Layer& layer : result.model->layers) {
    if (layer.recomputed) result.recomputed.insert(result.recomputed.end(), layer.names.begin(), layer.names.end());
  }
  for (std::string& note : export_notes(result, options.format)) result.notes.push_back(std::move(note));
  if (!options.chunks && layout.chunks > 2 && result.workload.comm_delay == 0 && result.workload.links.empty()) {
    result.notes.push_back(
        formatted("{} chunks win because a hop between devices costs nothing here; give --comm-delay to count it",
                  layout.chunks));
  }
  if (stopped && !result.optimal) result.notes.emplace_back("the search was stopped; this is the best split so far");
  return result;
}

Partition partition(const Source& model, const PartitionOptions& options) {
  return partition(ModelLayers(model), options);
}

}  // namespace pipeplan
