#include "partition/evaluator.h"

#include <algorithm>
#include <cmath>
#include <span>

namespace pipeplan {
namespace {

Scale memory_scale_of(const LayerModel& model) {
  Scale scale;
  scale.admit(model.tied_memory);
  for (const DeviceSpec& device : model.settings.devices) {
    scale.admit(device.memory_limit.value_or(0));
    scale.admit(device.static_memory);
  }
  for (const Layer& layer : model.layers) {
    const Recomputed instead = layer.recomputed.value_or(Recomputed());
    for (const Decimal amount : {layer.static_memory, layer.memory, layer.weight_memory, layer.working_memory,
                                 layer.gradient_memory, layer.output_memory, instead.memory, instead.working_memory})
      scale.admit(amount);
  }
  return scale;
}

/// Each peak's weights, summed over the device's stages.
std::vector<Amounts> summed_peaks(const Pipeline::Device& device) {
  std::vector<Amounts> sums;
  for (const Pipeline::Peak& peak : device.peaks) {
    Amounts sum = {};
    for (const Amounts& weights : peak) sum = sum + weights;
    if (std::ranges::find(sums, sum) == sums.end()) sums.push_back(sum);
  }
  return sums;
}

}  // namespace

double LinearBound::value(const Loads& loads) const {
  double sum = constant;
  for (std::uint32_t stage = 0; stage < loads.size(); ++stage) sum += term(stage, loads[stage]);
  return sum;
}

Evaluator::Evaluator(const LayerModel& model, const Pipeline& pipeline, WorkMeter& meter)
    : Evaluator(model, pipeline, meter, memory_scale_of(model)) {}

Evaluator::Evaluator(const LayerModel& model, const Pipeline& pipeline, WorkMeter& meter, Scale scale)
    : pipeline_(&pipeline),
      meter_(&meter),
      backwards_(get_stage_backwards(model, pipeline.layout)),
      pieces_(model, pipeline.layout),
      ranges_(pieces_.ranges(pipeline.frozen_stages)),
      order_(model, pipeline.layout.kind->backwards),
      sums_(model, order_, scale),
      chooses_(model.recompute == Recompute::automatic && order_.blocks() > 0),
      blocks_are_fixed_(!chooses_ && (order_.blocks_are_alike() || model.recompute == Recompute::all)),
      device_buffers_(count_device_buffers(model, pipeline.layout)),
      outputs_(pieces_.count() + 1),
      costs_(amount_count * stages() + 1),
      ends_(pipeline.nodes.size()) {
  const auto ticks = [&](Decimal amount) { return static_cast<double>(scale.ticks(amount)); };
  tied_memory_ = ticks(model.tied_memory);
  for (std::uint32_t stage = 0; stage < stages(); ++stage)
    buffers_.push_back(count_stage_buffers(model, pipeline.layout, stage, pipeline.frozen_stages));
  outputs_.back() = ticks(model.layers.back().output_memory);
  if (model.buffers != MessageBuffers::none && pieces_.count() > 1) {
    for (std::uint32_t cut = 1; cut < pieces_.count(); ++cut) {
      outputs_[cut] = ticks(model.layers[pieces_.first_layer(cut) - 1].output_memory);
    }
    const auto [least, most] = std::ranges::minmax(std::span(outputs_).subspan(1, pieces_.count() - 1));
    least_output_ = least;
    outputs_are_alike_ = least == most;
  }
  for (std::size_t index = 0; index < model.settings.devices.size(); ++index) {
    const DeviceSpec& device = model.settings.devices[index];
    devices_.push_back({.speed = millionths(model.speeds[index]),
                        .room = ticks(device.memory_limit.value_or(0)) - ticks(device.static_memory),
                        .uniform_peaks = summed_peaks(pipeline.devices[index])});
  }
}

std::uint32_t Evaluator::choices(std::uint32_t from, std::uint32_t to) const {
  return chooses_ ? sums_.blocks(pieces_.first_layer(from), pieces_.first_layer(to)) : 0;
}

StageLoad Evaluator::load(std::uint32_t stage, std::uint32_t from, std::uint32_t to, std::uint32_t chosen) const {
  const std::uint32_t most = order_.allowance(chosen);
  if (most > 0) meter_->spend(6 * order_.groups().size());
  return on_device(stage, sums_.of(pieces_.first_layer(from), pieces_.first_layer(to), most), outputs_[from],
                   outputs_[to]);
}

StageLoad Evaluator::least_load(std::uint32_t stage, std::uint32_t from, std::uint32_t to) const {
  const std::uint32_t first = pieces_.first_layer(from);
  const std::uint32_t end = pieces_.first_layer(to);
  return on_device(stage, blocks_are_fixed_ ? sums_.of(first, end, order_.allowance(0)) : sums_.least_of(first, end),
                   least_output_, least_output_);
}

StageLoad Evaluator::on_device(std::uint32_t stage, StageLoad load, double input, double output) const {
  meter_->spend(10);
  const bool is_last = stage + 1 == stages();
  load.message_memory = device_buffers_ * std::max(input, is_last ? 0 : output);
  if (is_last) output = outputs_.back();
  const StageBuffers& buffers = buffers_[stage];
  load.memory[static_part] += buffers.resident.get_size(input, output);
  load.memory[held_part] += buffers.after_forward.get_size(input, output);
  load.memory[weight_part] += buffers.before_weight.get_size(input, output);
  // Joined and rounded as stage_model does it.
  auto& [forward, gradient, weight] = load.time;
  const std::uint32_t frozen = pipeline_->frozen_stages;
  const bool whole = backwards_ != Backwards::split || (stage > 0 && stage == frozen);
  if (whole) gradient += weight;
  const double speed = devices_[pipeline_->layout.device_of(stage)].speed;
  for (double& time : load.time) time = std::max(1.0, speed == 1e6 ? time : std::floor(time * 1e6 / speed + 0.5));
  if (whole) weight = 0;
  const Backwards run = stage < frozen ? Backwards::none : pipeline_->layout.kind->backwards;
  if (run != Backwards::split) {
    gradient = run == Backwards::full ? gradient + weight : 0;
    weight = 0;
  }
  return load;
}

Loads Evaluator::loads(const Cuts& cuts, const RecomputeCounts& chosen) const {
  Loads result(stages());
  for (std::uint32_t stage = 0; stage < stages(); ++stage) {
    result[stage] = load(stage, cuts[stage], cuts[stage + 1], chosen.empty() ? 0 : chosen[stage]);
  }
  return result;
}

Loads Evaluator::loads(const Cuts& cuts) const {
  Loads result = loads(cuts, {});
  for (DeviceId device(0); chooses_ && device < devices_.size(); ++device) settle(device, cuts, result);
  return result;
}

Evaluator::Fullest Evaluator::fullest(DeviceId device, const Loads& loads) const {
  const Pipeline::Device& shape = pipeline_->devices[device];
  Fullest most;
  if (shape.peaks.empty()) return most;
  meter_->spend(shape.peaks.size() * (1 + shape.stages.size()));
  for (const Pipeline::Peak& peak : shape.peaks) {
    double held = 0;
    for (std::size_t chunk = 0; chunk < peak.size(); ++chunk)
      held += dot(peak[chunk], loads[shape.stages[chunk]].memory);
    if (held > most.excess) most = {&peak, held};
  }
  double working = 0;
  double messages = 0;
  bool tied = false;
  for (const std::uint32_t stage : shape.stages) {
    working = std::max(working, loads[stage].working_memory);
    messages = std::max(messages, loads[stage].message_memory);
    tied = tied || loads[stage].uses_tied_weights;
  }
  most.excess += working + messages + (tied ? tied_memory_ : 0) - devices_[device].room;
  return most;
}

double Evaluator::excess(DeviceId device, const Loads& loads) const { return fullest(device, loads).excess; }

double Evaluator::uniform_excess(DeviceId device, const StageLoad& load) const {
  double most = -unbounded;
  for (const Amounts& weights : devices_[device].uniform_peaks) most = std::max(most, dot(weights, load.memory));
  return most + load.working_memory + load.message_memory + (load.uses_tied_weights ? tied_memory_ : 0) -
         devices_[device].room;
}

double Evaluator::shortfall(const Loads& loads) const {
  double most = 0;
  for (DeviceId device(0); device < devices_.size(); ++device) most = std::max(most, excess(device, loads));
  return most;
}

LinearBound Evaluator::fullest_moment(const Loads& loads) const {
  DeviceId worst(0);
  for (DeviceId device(1); device < devices_.size(); ++device) {
    if (excess(device, loads) > excess(worst, loads)) worst = device;
  }
  const std::vector<std::uint32_t>& own = pipeline_->devices[worst].stages;
  const Pipeline::Peak& peak = *fullest(worst, loads).peak;
  // The tied weights are left out: they are no sum over the stages, and the bound holds without them.
  LinearBound bound{&StageLoad::memory, device_buffers_ * least_output_ - devices_[worst].room,
                    std::vector<Amounts>(stages()),
                    std::ranges::max(own, {}, [&](std::uint32_t stage) { return loads[stage].working_memory; })};
  for (std::size_t chunk = 0; chunk < peak.size(); ++chunk) bound.weights[own[chunk]] = peak[chunk];
  return bound;
}

double Evaluator::makespan(const Loads& loads) {
  const std::vector<Pipeline::Node>& nodes = pipeline_->nodes;
  meter_->spend(nodes.size() + loads.size());
  for (std::size_t stage = 0; stage < loads.size(); ++stage)
    std::ranges::copy(loads[stage].time, &costs_[amount_count * stage]);
  for (std::size_t index = 1; index < nodes.size(); ++index) {
    const Pipeline::Node& node = nodes[index];
    ends_[index] = std::max(ends_[node.previous], ends_[node.input] + node.delay) + costs_[node.cost];
  }
  return ends_[last_to_end()];
}

std::uint32_t Evaluator::last_to_end() const {
  const auto end = [&](const Pipeline::Device& device) { return ends_[device.last_node]; };
  return std::ranges::max_element(pipeline_->devices, {}, end)->last_node;
}

LinearBound Evaluator::critical_path() const {
  LinearBound path{.weights = std::vector<Amounts>(stages())};
  for (std::uint32_t index = last_to_end(); index != 0;) {
    meter_->spend(4);
    const Pipeline::Node& node = pipeline_->nodes[index];
    if (node.cost / amount_count < stages()) ++path.weights[node.cost / amount_count][node.cost % amount_count];
    const bool waited = ends_[node.input] + node.delay > ends_[node.previous];
    if (waited) path.constant += node.delay;
    index = waited ? node.input : node.previous;
  }
  return path;
}

}  // namespace pipeplan
