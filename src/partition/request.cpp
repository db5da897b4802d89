#include "partition/request.h"

#include <algorithm>
#include <set>

#include "estimate/costs.h"
#include "model/run_options.h"
#include "pipeplan/error.h"
#include "runtimes/runtime.h"
#include "support/escape.h"
#include "support/names.h"
#include "support/text.h"

namespace pipeplan {
namespace {

/// Half precision.
constexpr int bytes_per_weight = 2;

/// The search keeps a table of every place that every cut can have.
constexpr std::uint64_t max_cut_places = 1 << 23;

void require_estimable(const EstimateOptions& options) {
  if (!options.seq_len) throw Error("a config needs --seq-len, the tokens in a sequence, to estimate time and memory");
  if (options.seq_len == 0U) throw Error("--seq-len must be at least 1");
  if (options.microbatch_size == 0U) throw Error("--microbatch-size must be at least 1");
  if (options.microbatch_size && options.largest_microbatch) throw Error("give a micro-batch size or 'max', not both");
  if (options.tflops && *options.tflops <= 0) throw Error("--tflops must be positive");
  if (options.bytes_per_parameter && *options.bytes_per_parameter <= 0) {
    throw Error("--bytes-per-parameter must be positive");
  }
}

void require_no_estimates(const EstimateOptions& options) {
  const char* flag = options.seq_len                                         ? "--seq-len"
                     : options.microbatch_size || options.largest_microbatch ? "--microbatch-size"
                     : options.tflops                                        ? "--tflops"
                     : options.bytes_per_parameter                           ? "--bytes-per-parameter"
                     : options.recompute != RecomputeMode::none              ? "--recompute"
                     : options.mtp_layers > 0U                               ? "--mtp-layers"
                                                                             : nullptr;
  if (flag != nullptr)
    throw Error(formatted("{} is for a Hugging Face config; a layers file states its own costs", flag));
}

bool devices_differ(const LayerModel& model) {
  const auto has_own = [](const DeviceSpec& device) { return device.memory_limit || device.static_memory != 0; };
  return !model.settings.links.empty() || std::ranges::any_of(model.settings.devices, has_own) ||
         std::ranges::any_of(model.speeds, [](Decimal speed) { return speed != 1; });
}

/// Keeps the file's devices of these names, in this order. Returns false, changing nothing, if one is not there.
bool select_devices(LayerModel& model, const std::vector<std::string>& names) {
  std::vector<DeviceSpec> devices;
  std::vector<Decimal> speeds;
  std::vector<std::optional<DeviceId>> moved(model.speeds.size());
  for (const std::string& name : names) {
    const auto found = std::ranges::find(model.settings.devices, name, &DeviceSpec::name);
    if (found == model.settings.devices.end()) return false;
    const std::size_t index = found - model.settings.devices.begin();
    moved[index] = DeviceId(devices.size());
    devices.push_back(*found);
    speeds.push_back(model.speeds[index]);
  }
  std::vector<LinkSpec> links;
  for (const LinkSpec& link : model.settings.links) {
    const std::optional<DeviceId> first = moved.at(link.first);
    const std::optional<DeviceId> second = moved.at(link.second);
    if (first && second) links.push_back({*first, *second, link.delay});
  }
  model.settings.devices = devices;
  model.settings.links = links;
  model.speeds = speeds;
  return true;
}

void apply_devices(LayerModel& model, const PartitionOptions& options) {
  const std::vector<std::string>& names = options.device_names;
  if (options.devices && !names.empty()) throw Error("give --devices a count or names, not both");
  const std::size_t listed = model.settings.devices.size();
  const std::size_t count = options.devices.value_or(names.empty() ? listed : names.size());
  if (count == 0) throw Error("give the devices with --devices N or --devices NAME,NAME,...");
  if (count > limits::devices)
    throw Error(formatted("{} devices are more than the limit of {}", count, limits::devices));
  std::set<std::string_view> seen;
  for (const std::string& name : names) {
    if (name.empty()) throw Error("--devices has an empty name");
    if (!seen.insert(name).second) throw Error(formatted("--devices names {} twice", quote(name)));
  }
  if (!names.empty() && select_devices(model, names)) return;
  if (count != listed) {
    if (devices_differ(model)) {
      throw Error(
          formatted("--devices asks for {}, but the file describes {} one by one; edit its 'devices', or choose among "
                    "them by name",
                    count, count_of(listed, "device")));
    }
    model.settings.devices.assign(count, {});
    model.speeds.assign(count, 1);
  }
  for (std::size_t device = 0; device < names.size(); ++device) model.settings.devices[device].name = names[device];
}

void apply_run(LayerModel& model, const PartitionOptions& options) {
  WorkloadSpec& settings = model.settings;
  const WorkloadOptions run{.devices = static_cast<std::uint32_t>(settings.devices.size()),
                            .chunks = options.chunks,
                            .microbatches = options.microbatches,
                            .comm_delay = options.comm_delay,
                            .memory_limit = options.memory_limit};
  require_usable(run);
  if (options.memory_limit && options.memory_limit->is_size() && !model.config) {
    Decimal largest;
    for (const Layer& layer : model.layers) largest = std::max({largest, layer.memory, layer.static_memory});
    require_sizes(largest, *options.memory_limit, "give the layers sizes under 'memory' and 'static_memory'");
  }
  apply_overrides(settings, run);
  if (!settings.microbatches) throw Error("give the number of micro-batches with --microbatches");
  for (DeviceSpec& device : settings.devices) {
    if (!device.memory_limit) device.memory_limit = settings.memory_limit;
  }
  settings.memory_limit.reset();
}

/// Empty when the model, whose layers stay together in `pieces` runs, can be split for the layout; otherwise why not.
std::string layout_obstacle(const LayerModel& model, std::size_t pieces, const Layout& layout) {
  const Kind& kind = *layout.kind;
  if (kind.placement == Placement::two_way) {
    return formatted(
        "{} runs two copies of the model in opposite directions; partition takes one-way kinds, such as dualpipe-v",
        kind.name);
  }
  if (const std::uint32_t fixed = info(kind.placement).chunks; fixed != 0 && layout.chunks != fixed) {
    return formatted("{} has {} on each device, not {}", kind.name, count_of(fixed, "chunk"), layout.chunks);
  }
  if (kind.backwards != Backwards::none && model.backwards == Backwards::none) {
    return formatted("{} needs a 'backward' for the layers; for forwards alone, use --kind inference", kind.name);
  }
  if (kind.backwards == Backwards::split && model.backwards != Backwards::split) {
    return formatted("{} splits backwards, so every layer needs 'backward_input' and 'backward_weight'", kind.name);
  }
  const std::uint64_t stages = std::uint64_t{layout.devices} * layout.chunks;
  if ((model.allows_empty_stages ? std::max<std::uint64_t>(layout.devices, std::min<std::uint64_t>(stages, 2))
                                 : stages) > pieces) {
    const char* counting = pieces < model.layers.size() ? ", counting as one those that must stay together"
                           : model.config               ? ", embedding and head included"
                                                        : "";
    return formatted("{} with {} each make {} stages, more than the model's layers ({}{}); use fewer devices or chunks",
                     count_of(layout.devices, "device"), count_of(layout.chunks, "chunk"), stages, pieces, counting);
  }
  if (const std::uint32_t trainable = model.needs_trainable_stages ? count_trainable_pieces(model) : layout.stages();
      trainable < stages) {
    return formatted(
        "no split for {} exists: it needs trainable parameters in each of the {}, but the model has only {} with "
        "any{}; "
        "use fewer devices{}",
        split_format(model.made_for).name, count_of(stages, "stage"), count_of(trainable, "layer"),
        pieces < model.layers.size() ? ", counting as one those that must stay together" : "",
        model.config ? "" : ", or give 'static_memory' or 'trainable' to the other layers that have parameters");
  }
  if (stages * (model.allows_empty_stages ? pieces : pieces - stages + 1) <= max_cut_places) return {};
  return formatted("{} layers in {} stages are past the search's limit; merge small layers", pieces, stages);
}

std::vector<Layout> choose_layouts(const LayerModel& model, const PartitionOptions& options) {
  const auto devices = static_cast<std::uint32_t>(model.settings.devices.size());
  const std::uint32_t microbatches = model.settings.microbatches.value_or(1);
  const std::size_t pieces = cut_places(model).size() - 1;
  const SplitFormat& format = split_format(options.format);
  // Layers that the format cannot express may be kept together in any way, so that is said first.
  if (const std::string cause = format.refusal(model); !cause.empty()) throw Error(cause);
  const auto obstacle = [&](const Layout& layout) {
    const std::string cause = layout_obstacle(model, pieces, layout);
    return cause.empty() ? format.refusal(layout, microbatches) : cause;
  };
  if (options.kind != "best") {
    const Kind& kind = find_kind(options.kind);
    const Layout layout{&kind, devices, options.chunks.value_or(kind.default_chunks)};
    if (const std::string cause = obstacle(layout); !cause.empty()) throw Error(cause);
    return {format.as_run(layout)};
  }
  std::vector<Layout> layouts;
  const std::uint32_t fewest = options.chunks.value_or(1);
  for (std::uint32_t more = 0; more < (options.chunks ? 1 : tuning::max_tried_chunks); ++more) {
    if (more > 0 && std::uint64_t{3} * devices * (fewest + more) * microbatches > limits::blocks) break;
    // Where stages may be empty, a whole chunk of them gains nothing.
    if (more > 0 && std::uint64_t{devices} * (fewest + more - 1) >= pieces) break;
    for (const Kind& kind : kinds()) {
      const Layout layout{&kind, devices, fewest + more};
      if (kind.backwards == Backwards::none || !obstacle(layout).empty()) continue;
      if (!split_backward_hazard(format, model.recompute == Recompute::all, layout).empty()) continue;
      if (const Layout run = format.as_run(layout); run.kind == &kind) layouts.push_back(run);
    }
  }
  // What stops the plainest kind stops them all.
  if (layouts.empty()) throw Error(obstacle({&find_kind("1f1b"), devices, fewest}));
  return layouts;
}

Recompute recompute_policy(const PartitionOptions& options) {
  if (options.estimate.recompute == RecomputeMode::as_needed) return split_format(options.format).as_needed;
  return options.estimate.recompute == RecomputeMode::all ? Recompute::all : Recompute::none;
}

bool is_inference(const PartitionOptions& options) {
  return std::ranges::any_of(
      kinds(), [&](const Kind& kind) { return kind.name == options.kind && kind.backwards == Backwards::none; });
}

}  // namespace

PartitionRequest::PartitionRequest(const ModelLayers& layers, const PartitionOptions& options)
    : estimate_(options.estimate),
      architecture_(layers.content().architecture),
      base_(layers.content().layers),
      is_inference_(is_inference(options)) {
  if (architecture_) {
    require_estimable(estimate_);
    if (is_inference_) estimate_.bytes_per_parameter = estimate_.bytes_per_parameter.value_or(bytes_per_weight);
    architecture_ = with_multi_token_layers(*architecture_, estimate_.mtp_layers.value_or(0));
    base_ = estimate_layers(*architecture_, estimate_, 1);
    notes_ = architecture_->notes;
  } else {
    require_no_estimates(estimate_);
  }
  apply_devices(base_, options);
  apply_run(base_, options);
  base_.made_for = options.format;
  base_.recompute = recompute_policy(options);
  base_.recomputes_split_backwards = options.kind != "best";
  layouts_ = choose_layouts(model(1), options);
  if (const std::string_view run = layouts_.front().kind->name; options.kind != "best" && run != options.kind) {
    notes_.push_back(formatted("{} runs only its own order, so the split is timed and fitted for {}, not {}",
                               split_format(options.format).name, run, options.kind));
  }
}

LayerModel PartitionRequest::given_model(std::uint32_t microbatch_size) const {
  if (!architecture_) return base_;
  LayerModel sized = estimate_layers(*architecture_, estimate_, microbatch_size);
  sized.settings = base_.settings;
  sized.speeds = base_.speeds;
  sized.made_for = base_.made_for;
  sized.recompute = base_.recompute;
  sized.recomputes_split_backwards = base_.recomputes_split_backwards;
  if (is_inference_) {
    // What a forward makes is then freed as it returns, and no backward needs room.
    for (Layer& layer : sized.layers) layer.working_memory = layer.memory;
  }
  return sized;
}

LayerModel PartitionRequest::model(std::uint32_t microbatch_size) const {
  LayerModel placed = given_model(microbatch_size);
  split_format(base_.made_for).adapt(placed);
  return placed;
}

}  // namespace pipeplan
