#include "partition/stages.h"

#include <algorithm>

#include "partition/buffers.h"
#include "partition/recompute.h"
#include "pipeplan/timing.h"
#include "runtimes/pytorch/send_limit.h"

namespace pipeplan {
namespace {

/// Durations are positive, so a stage whose layers have none takes the least there is.
Decimal stage_duration(Decimal work, Decimal speed) { return std::max(work / speed, Decimal(1, Decimal::max_places)); }

StageSpec stage_of(const Layer& sum, DeviceId device, Decimal speed, Backwards backwards) {
  StageSpec stage{.devices = {device}, .forward = stage_duration(sum.forward, speed)};
  if (backwards == Backwards::none) return stage;
  stage.memory = sum.memory;
  if (backwards == Backwards::full) {
    stage.backward = stage_duration(sum.gradient + sum.weight, speed);
    return stage;
  }
  stage.backward_input = stage_duration(sum.gradient, speed);
  stage.backward_weight = stage_duration(sum.weight, speed);
  if (const Decimal kept = sum.weight_memory + sum.gradient_memory; kept != sum.memory) stage.weight_memory = kept;
  return stage;
}

void recompute_in(Layer& sum, const Layer& block) {
  const Recomputed instead = block.recomputed.value_or(Recomputed());
  sum.gradient += instead.time;
  sum.memory += instead.memory - block.memory;
  sum.weight_memory += instead.memory - block.weight_memory;
  sum.working_memory = std::max(sum.working_memory, instead.working_memory);
}

}  // namespace

Layer total_costs(const LayerModel& model, std::uint32_t from, std::uint32_t to) {
  Layer sum;
  for (std::uint32_t index = from; index < to; ++index) {
    const Layer& layer = model.layers[index];
    sum.forward += layer.forward;
    sum.gradient += layer.gradient;
    sum.weight += layer.weight;
    sum.memory += layer.memory;
    sum.weight_memory += layer.weight_memory;
    sum.static_memory += layer.static_memory;
    sum.working_memory = std::max(sum.working_memory, layer.working_memory);
    sum.gradient_memory += layer.gradient_memory;
    sum.uses_tied_weights = sum.uses_tied_weights || layer.uses_tied_weights;
  }
  return sum;
}

Backwards get_stage_backwards(const LayerModel& model, const Layout& layout) {
  return layout.kind->backwards == Backwards::full && keeps_gradients(model) ? Backwards::full : model.backwards;
}

WorkloadSpec StagedModel::workload() const {
  WorkloadSpec spec = settings;
  spec.ops = expand_stages(stages);
  return spec;
}

StagedModel stage_model(const LayerModel& model, const Layout& layout, const Cuts& cuts,
                        const RecomputeCounts& chosen) {
  const std::uint32_t frozen = frozen_layers(model, layout.kind->backwards);
  const auto frozen_stages = static_cast<std::uint32_t>(std::ranges::upper_bound(cuts, frozen) - cuts.begin() - 1);
  const Backwards stage_backwards = get_stage_backwards(model, layout);
  const auto backwards = [&](std::uint32_t stage) {
    if (layout.kind->backwards == Backwards::none || stage < frozen_stages) return Backwards::none;
    return stage > 0 && stage == frozen_stages ? Backwards::full : stage_backwards;
  };
  const auto output = [&](std::uint32_t cut) { return cut == 0 ? Decimal() : model.layers[cut - 1].output_memory; };
  const RecomputeOrder order(model, layout.kind->backwards);
  StagedModel staged{.settings = model.settings, .reserves = std::vector<Reserve>(layout.devices)};
  std::vector<bool> holds_tied_weights(layout.devices);
  std::vector<Decimal> largest_messages(layout.devices);
  for (std::uint32_t stage = 0; stage < layout.stages(); ++stage) {
    const DeviceId device = layout.device_of(stage);
    const std::uint32_t from = cuts[stage];
    const std::uint32_t to = cuts[stage + 1];
    Layer sum = total_costs(model, from, to);
    staged.recomputed.push_back(order.recomputed(from, to, chosen.empty() ? 0 : chosen[stage]));
    for (const std::uint32_t index : staged.recomputed.back()) recompute_in(sum, model.layers[index]);
    const StageBuffers buffers = count_stage_buffers(model, layout, stage, frozen_stages);
    sum.memory += buffers.after_forward.get_size(output(from), output(to));
    sum.weight_memory += buffers.before_weight.get_size(output(from), output(to));
    staged.stages.push_back(stage_of(sum, device, model.speeds[device], backwards(stage)));
    std::vector<std::string>& names = staged.stages.back().layers;
    for (std::uint32_t index = from; index < to; ++index) {
      names.insert(names.end(), model.layers[index].names.begin(), model.layers[index].names.end());
    }
    staged.settings.devices[device].static_memory += sum.static_memory;
    if (sum.uses_tied_weights) holds_tied_weights[device] = true;
    Reserve& reserve = staged.reserves[device];
    reserve.working_memory = std::max(reserve.working_memory, sum.working_memory);
    const Decimal resident_size = buffers.resident.get_size(output(from), output(to));
    reserve.buffers += resident_size;
    if (buffers.is_resident_per_microbatch && resident_size != 0)
      staged.settings.max_microbatches = model.settings.microbatches.value_or(1);
    const Decimal sent = stage + 1 < layout.stages() ? output(to) : 0;
    largest_messages[device] = std::max({largest_messages[device], output(from), sent});
  }
  for (std::uint32_t device = 0; device < layout.devices; ++device) {
    const Decimal shared_size = largest_messages[device] * count_device_buffers(model, layout);
    staged.reserves[device].buffers += shared_size;
    if (shared_size != 0) staged.settings.max_outstanding_sends = reserved_sends;
    staged.settings.devices[device].static_memory +=
        staged.reserves[device].total() + (holds_tied_weights[device] ? model.tied_memory : 0);
  }
  return staged;
}

Timetable timed_split(const Workload& workload, const Layout& layout) {
  return time_order(workload, layout.order(workload)).timetable;
}

}  // namespace pipeplan
