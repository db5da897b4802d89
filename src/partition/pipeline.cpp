#include "partition/pipeline.h"

#include <algorithm>
#include <span>

#include "partition/buffers.h"
#include "pipeplan/timing.h"

namespace pipeplan {
namespace {

Workload unit_workload(const Layout& layout, const WorkloadSpec& settings, std::uint32_t frozen) {
  StagedModel unit{settings, equal_stages(stage_devices(layout.kind->placement, layout.devices, layout.chunks), {},
                                          layout.kind->backwards)};
  for (std::uint32_t index = 0; frozen > 0 && index <= frozen; ++index) {
    StageSpec& stage = unit.stages[index];
    stage.backward_input = stage.backward_weight = std::nullopt;
    stage.backward = index == frozen ? std::optional<Decimal>(2) : std::nullopt;
  }
  return Workload(unit.workload());
}

std::uint32_t cost_index(const Op& op) {
  return amount_count * op.stage + (op.kind == OpKind::forward           ? forward_time
                                    : op.kind == OpKind::backward_weight ? weight_time
                                                                         : gradient_time);
}

/// Turns the order's blocks into nodes, a bundle at a time.
class NodeWriter {
 public:
  NodeWriter(const Workload& workload, Pipeline& pipeline)
      : workload_(&workload), pipeline_(&pipeline), ends_(std::size_t{workload.op_count()} * pipeline.microbatches) {}

  bool has(Block block) { return end_of(block) != 0; }

  void add(DeviceId device, std::span<const Step> bundle) {
    std::vector<Pipeline::Node>& nodes = pipeline_->nodes;
    std::uint32_t& last = pipeline_->devices[device].last_node;
    const auto push = [&](Pipeline::Node node) {
      node.previous = last;
      last = static_cast<std::uint32_t>(nodes.size());
      nodes.push_back(node);
    };
    // All of a bundle's inputs come before its first block. Those from this device are implied by its order.
    Pipeline::Node next{.cost = amount_count * pipeline_->layout.stages()};
    for (const Step& step : bundle) {
      for (const Edge& edge : workload_->op(step.op).predecessors) {
        if (workload_->op(edge.op).devices.front() == device) continue;
        if (next.input != 0) push(next);
        next.input = end_of({edge.op, step.microbatch});
        next.delay = millionths(workload_->time_scale().value(edge.delay));
      }
    }
    for (const Step& step : bundle) {
      next.cost = cost_index(workload_->op(step.op));
      push(next);
      next = {};
    }
    for (const Step& step : bundle) end_of(step.block()) = last;
  }

 private:
  std::uint32_t& end_of(Block block) {
    return ends_[std::size_t{block.op} * pipeline_->microbatches + block.microbatch];
  }

  const Workload* workload_;
  Pipeline* pipeline_;
  std::vector<std::uint32_t> ends_;  ///< Per block, the node at whose end its result leaves.
};

void add_nodes(const Workload& workload, const Order& order, Pipeline& pipeline) {
  const Timing timing = time_order(workload, order);
  pipeline.nodes.reserve(timing.timetable.blocks.size() + 1);
  pipeline.nodes.emplace_back();
  NodeWriter writer(workload, pipeline);
  std::vector<std::size_t> positions(order.devices.size());
  for (const TimedBlock& block : timing.timetable.blocks) {
    if (writer.has(block.block())) continue;
    const DeviceId device = workload.op(block.op).devices.front();
    const auto rest = std::span(order.devices[device]).subspan(positions[device]);
    const std::size_t length = std::ranges::find(rest, Join::none, &Step::join) - rest.begin() + 1;
    writer.add(device, rest.first(length));
    positions[device] += length;
  }
}

/// Whether `high` holds at least as much as `low` whatever the costs. What W frees is part of what F takes, unless I
/// leaves gradients as well.
bool holds_no_less(const Pipeline::Peak& high, const Pipeline::Peak& low, bool keeps_gradients) {
  return std::ranges::equal(high, low, [&](const Amounts& above, const Amounts& below) {
    const double more = above[held_part] - below[held_part];
    return more >= 0 && above[weight_part] + (keeps_gradients ? 0 : more) >= below[weight_part];
  });
}

std::vector<Pipeline::Peak> peaks_of(const Workload& workload, const std::vector<Step>& steps, const Pipeline& pipeline,
                                     bool keeps_gradients) {
  const auto covers = [&](const auto& high, const auto& low) { return holds_no_less(high, low, keeps_gradients); };
  const Layout& layout = pipeline.layout;
  Amounts at_rest{};
  at_rest[static_part] = 1;
  Pipeline::Peak now(layout.chunks, at_rest);
  std::vector<Pipeline::Peak> peaks = {now};
  if (layout.kind->backwards == Backwards::none) return peaks;
  for (const Step& step : steps) {
    const Op& op = workload.op(step.op);
    if (op.stage < pipeline.frozen_stages) continue;
    Amounts& held = now[op.stage / layout.devices];
    if (op.kind == OpKind::backward_weight) {
      --held[weight_part];
    } else if (op.kind != OpKind::forward) {
      --held[held_part];
      if (op.kind == OpKind::backward_input) ++held[weight_part];
    } else {
      ++held[held_part];
    }
    if (op.kind != OpKind::forward && (!keeps_gradients || op.kind != OpKind::backward_input)) continue;
    if (std::ranges::any_of(peaks, [&](const auto& peak) { return covers(peak, now); })) continue;
    std::erase_if(peaks, [&](const auto& peak) { return covers(now, peak); });
    peaks.push_back(now);
  }
  return peaks;
}

}  // namespace

double millionths(Decimal value) {
  auto result = static_cast<double>(value.digits());
  for (int place = value.places(); place < Decimal::max_places; ++place) result *= 10;
  return result;
}

Pipeline::Pipeline(const Layout& shape, const LayerModel& model, std::uint32_t frozen)
    : Pipeline(shape, model, unit_workload(shape, model.settings, frozen)) {}

Pipeline::Pipeline(const Layout& shape, const LayerModel& model, const Workload& workload)
    : layout(shape), microbatches(workload.spec().microbatches.value_or(1)), devices(shape.devices) {
  const auto backward = std::ranges::find_if(workload.ops(), [](const Op& op) { return op.kind != OpKind::forward; });
  if (backward != workload.ops().end()) frozen_stages = backward->stage;
  const Order order = layout.order(workload);
  add_nodes(workload, order, *this);
  for (std::uint32_t stage = 0; stage < layout.stages(); ++stage) {
    devices[layout.device_of(stage)].stages.push_back(stage);
  }
  const bool has_gradients = layout.kind->backwards == Backwards::split && keeps_gradients(model);
  for (std::uint32_t device = 0; device < layout.devices; ++device) {
    if (workload.devices()[device].memory_limit) {
      devices[device].peaks = peaks_of(workload, order.devices[device], *this, has_gradients);
    }
  }
}

}  // namespace pipeplan
