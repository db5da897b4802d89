#include "estimate/costs.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "estimate/network.h"
#include "estimate/replicas.h"

namespace pipeplan {
namespace {

/// A backward moves so many times the bytes of its forward.
constexpr double backward_traffic = 1.5;

PartCost summed_parts(const Module& module, const PartPlace& place, const Setup& setup, double& norm_memory) {
  PartCost sum;
  for (const Part& part : module.parts) {
    const PartCost cost = part_cost(part, place, setup);
    for (const auto member :
         {&PartCost::operations, &PartCost::forward, &PartCost::gradient, &PartCost::weight, &PartCost::traffic,
          &PartCost::tensor, &PartCost::context, &PartCost::expert, &PartCost::waiting}) {
      sum.*member += cost.*member;
    }
    sum.memory.kept += cost.memory.kept;
    sum.memory.working = std::max(sum.memory.working, cost.memory.working);
    sum.memory.gradients += cost.memory.gradients;
    sum.parameters = {sum.parameters.dense + cost.parameters.dense, sum.parameters.expert + cost.parameters.expert};
    sum.tied_parameters = std::max(sum.tied_parameters, cost.tied_parameters);
    if (std::holds_alternative<Norm>(part)) norm_memory += cost.memory.kept;
  }
  return sum;
}

/// Transformer Engine runs a sequence-parallel block's collectives beside its products, but not under latent attention.
double exposed_tensor_share(const Module& module, const Setup& setup) {
  const auto is_latent = [](const Part& part) {
    const auto* core = std::get_if<Attention>(&part);
    return core != nullptr && core->is_latent();
  };
  const bool overlaps = setup.kernels == Kernels::transformer_engine &&
                        may_overlap_tensor_traffic(setup.job, setup.run) &&
                        std::ranges::none_of(module.parts, is_latent);
  return overlaps ? 1 - setup.hardware->tensor_overlap : 1;
}

void set_times(const Module& module, const PartCost& sum, const Setup& setup, ModuleCost& cost) {
  const Hardware& hardware = *setup.hardware;
  const double traffic = sum.traffic * (setup.kernels == Kernels::pytorch ? hardware.unfused_traffic : 1) /
                         (hardware.memory_gb_per_s * hardware.memory_efficiency * 1e6);
  const double tensor = sum.tensor * exposed_tensor_share(module, setup);
  cost.forward = {sum.forward + traffic, tensor, sum.context, sum.expert};
  // The ring of a backward carries the gradients of the keys and values too.
  cost.gradient = {sum.gradient + backward_traffic * traffic, tensor, 2 * sum.context, sum.expert};
  cost.weight = {module.frozen ? 0 : sum.weight};

  // A GPU cannot run ahead of the host that launches its kernels.
  const double launching = hardware.launch_us / 1000 * static_cast<double>(module.parts.size());
  cost.forward.compute += std::max(0.0, launching - cost.forward.total()) + sum.waiting;
  cost.gradient.compute += std::max(0.0, 2 * launching - cost.gradient.total() - cost.weight.total()) + sum.waiting;

  if (!gathers_each_microbatch(setup.run)) return;
  const double gathering = replica_time({sum.parameters.dense + sum.tied_parameters, sum.parameters.expert}, 2, setup);
  const double again = (setup.run.zero == 3 ? 1 : 0) + (module.frozen ? 0 : 2);  // The gradients are twice as wide.
  cost.forward.data = exposed_time(hardware, gathering, cost.forward.total());
  cost.gradient.data = exposed_time(hardware, again * gathering, cost.gradient.total() + cost.weight.total());
}

/// What a framework needs beside the state and the activations.
void add_buffers(const Module& module, const PartCost& sum, const Setup& setup, ModuleCost& cost) {
  const double dense = sum.parameters.dense + sum.tied_parameters;
  if (gathers_each_microbatch(setup.run)) {
    cost.shared_memory = 8 * (dense + sum.parameters.expert);  // Two modules' weights, and one's gradients.
  } else if (setup.kernels != Kernels::eager && !module.frozen) {
    // Gradients are made in 16 bits before they are added. Transformer Engine keeps a block's for the next.
    // The head's come once the loss has freed as much as it worked in.
    if (module.role == LayerRole::head)
      cost.memory.working = std::max(sum.memory.working, 2 * dense - sum.memory.working);
    if (module.role == LayerRole::block) cost.shared_memory = 2 * dense;
  }
}

/// An eager head returns its logits. A framework's head returns nothing that it does not keep anyway.
double get_output_width(const Module& module, const Architecture& model, const Setup& setup) {
  const Loss* loss = module.parts.empty() ? nullptr : std::get_if<Loss>(&module.parts.back());
  if (loss != nullptr) return setup.kernels == Kernels::eager ? static_cast<double>(loss->vocabulary) : 0;
  return static_cast<double>(module.width.value_or(model.hidden_size));
}

Decimal whole_bytes(double bytes) { return Decimal::from_double(std::round(bytes)); }

}  // namespace

void Times::add(const Times& other, double factor) {
  for (const auto member : {&Times::compute, &Times::tensor, &Times::context, &Times::expert, &Times::data})
    this->*member += factor * other.*member;
}

ModuleKinds::ModuleKinds(const Architecture& model) : model_(&model) {
  const std::vector<Module>& modules = model.modules;
  while (frozen_ + 1 < modules.size() && modules[frozen_].frozen) ++frozen_;
  for (std::uint32_t index = 0; index < modules.size(); ++index) {
    const Module& module = modules[index];
    for (const Part& part : module.parts) {
      if (const auto* table = std::get_if<Lookup>(&part)) rotary_ = rotary_ && (!table->positions || module.tokens);
    }
    const auto is_alike = [&](std::uint32_t first) {
      const Module& other = modules[first];
      return (first < frozen_) == (index < frozen_) && other.role == module.role && other.tokens == module.tokens &&
             other.width == module.width && other.frozen == module.frozen && other.parts == module.parts;
    };
    // Models repeat a short pattern, so looking only at the latest kinds loses nothing and keeps this linear.
    const auto recent = first_.end() - std::min<std::ptrdiff_t>(std::ssize(first_), 16);
    kind_of_.push_back(static_cast<std::uint32_t>(std::find_if(recent, first_.end(), is_alike) - first_.begin()));
    if (kind_of_.back() == first_.size()) first_.push_back(index);
    counts_.resize(first_.size());
    ++counts_[kind_of_.back()];
  }
}

std::vector<ModuleCost> ModuleKinds::costs(const Setup& setup) const {
  std::vector<ModuleCost> costs(first_.size());
  for (std::size_t kind = 0; kind < costs.size(); ++kind) {
    const Module& module = example(kind);
    const PartPlace place{.length = static_cast<double>(module.tokens.value_or(setup.job.seq_len)),
                          .in_block = module.role == LayerRole::block || module.role == LayerRole::mtp,
                          .rotary = rotary_};
    double norm_memory = 0;
    const PartCost sum = summed_parts(module, place, setup, norm_memory);
    const RunSettings& run = setup.run;
    const double own_tokens = place.length * run.microbatch_size / run.cp / (run.sequence_parallel ? run.tp : 1);
    const bool has_backward = first_[kind] >= frozen_;
    ModuleCost& cost = costs[kind];
    cost = {.operations = sum.operations * place.length *
                          (!has_backward   ? 1
                           : module.frozen ? 2
                                           : 3),
            .memory = sum.memory,
            .output_memory = 2 * own_tokens * get_output_width(module, *model_, setup),
            .tied_module_memory = sum.tied_parameters > 0 && has_backward ? sum.memory.kept - norm_memory : 0,
            .static_memory = state_memory(sum.parameters, !module.frozen, setup),
            .trained = module.frozen ? Parameters() : sum.parameters,
            .tied_parameters = sum.tied_parameters,
            .can_be_recomputed = has_backward && module.role == LayerRole::block};
    set_times(module, sum, setup, cost);
    add_buffers(module, sum, setup, cost);
    if (has_backward) continue;
    cost.gradient = {};
    cost.memory = {.working = sum.memory.kept + sum.memory.working};
  }
  return costs;
}

LayerModel ModuleKinds::layers(const std::vector<ModuleCost>& costs, const Setup& setup) const {
  LayerModel model{.config = model_->facts};
  model.config->frozen_layers = frozen_;
  model.settings.time_unit = "ms";
  std::vector<Layer> kinds;
  for (const ModuleCost& cost : costs) {
    Layer layer{.forward = Decimal::from_double(cost.forward.total()),
                .gradient = Decimal::from_double(cost.gradient.total()),
                .weight = Decimal::from_double(cost.weight.total()),
                .memory = whole_bytes(cost.memory.kept),
                .weight_memory = whole_bytes(cost.memory.kept),
                .static_memory = whole_bytes(cost.static_memory),
                .uses_tied_weights = cost.tied_parameters > 0,
                .tied_module_memory = whole_bytes(cost.tied_module_memory),
                .working_memory = whole_bytes(cost.memory.working),
                .gradient_memory = whole_bytes(cost.memory.gradients),
                .output_memory = whole_bytes(cost.output_memory)};
    // The weights that the backward gathers serve the second forward too.
    if (cost.can_be_recomputed) {
      layer.recomputed = {Decimal::from_double(cost.forward.total() - cost.forward.data), layer.output_memory,
                          layer.memory + layer.working_memory};
    }
    kinds.push_back(layer);
    model.tied_memory = std::max(model.tied_memory, whole_bytes(state_memory({cost.tied_parameters}, true, setup)));
  }
  model.layers.reserve(kind_of_.size());
  for (std::size_t index = 0; index < kind_of_.size(); ++index) {
    Layer& layer = model.layers.emplace_back(kinds[kind_of_[index]]);
    const Module& module = model_->modules[index];
    layer.names = module.names;
    layer.role = module.role;
    layer.keep_with_next = module.keep_with_next;
    layer.is_trainable = !module.frozen && (layer.static_memory != 0 || layer.uses_tied_weights);
  }
  return model;
}

LayerModel estimate_layers(const Architecture& architecture, const EstimateOptions& options,
                           std::uint32_t microbatch_size) {
  const Hardware hardware = plain_hardware(options.tflops.value_or(options.default_tflops).to_double());
  const Setup setup{
      .hardware = &hardware,
      .job = {.seq_len = options.seq_len.value_or(1)},
      .run = {.microbatch_size = microbatch_size},
      .bytes_per_parameter = options.bytes_per_parameter.value_or(options.default_bytes_per_parameter).to_double()};
  const ModuleKinds kinds(architecture);
  LayerModel model = kinds.layers(kinds.costs(setup), setup);
  model.has_default_state = !options.bytes_per_parameter;
  return model;
}

void set_framework_state(LayerModel& model, std::uint32_t zero) {
  if (!std::exchange(model.has_default_state, false)) return;
  const Setup estimated{.bytes_per_parameter = EstimateOptions::default_bytes_per_parameter};
  const Setup framework{.run = {.pp = 2, .zero = zero}};  // The state is the same for every pp above 1.
  const auto rescale_state = [&](Decimal& bytes, bool trains) {
    const Parameters parameters{bytes.to_double() / state_memory({1}, trains, estimated)};
    bytes = whole_bytes(state_memory(parameters, trains, framework));
  };
  for (Layer& layer : model.layers) rescale_state(layer.static_memory, layer.is_trainable);
  rescale_state(model.tied_memory, true);
}

}  // namespace pipeplan
