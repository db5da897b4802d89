#include <algorithm>
#include <array>
#include <set>

#include "estimate/costs.h"
#include "io/workload_json.h"
#include "runtimes/runtime.h"
#include "support/escape.h"
#include "support/names.h"

namespace pipeplan {

// NOLINTBEGIN(readability-redundant-declaration): only in a unity build.
extern const Runtime accelerate_runtime, deepspeed_runtime, megatron_runtime, nnscaler_runtime, pytorch_runtime,
    torchtitan_runtime;
// NOLINTEND(readability-redundant-declaration)

namespace {

constexpr ScheduleFormat own_schedules{
    .info = {Format::json, "json", ".json", "pipeplan's own, with the workload inside",
             [](const Source& source) { return read_json_as(Format::json, source); }, write_schedule_json},
    .claims = is_schedule_json,
    .json_reader = schedule_json_reader};
constexpr SplitFormat own_splits{PartitionFormat::workload, "workload", [](const Partition& partition) {
                                   return to_text(partition.workload, partition.stages);
                                 }};
constexpr Runtime own_runtime{.name = "pipeplan", .schedule_formats = {&own_schedules, 1}, .split_format = &own_splits};

constexpr std::array runtime_table{&own_runtime,      &pytorch_runtime,   &torchtitan_runtime, &nnscaler_runtime,
                                   &megatron_runtime, &deepspeed_runtime, &accelerate_runtime};

/// The runtimes' formats, each kind in the order of its enumeration.
struct FormatTables {
  std::vector<ScheduleFormat> schedules;
  std::vector<FormatInfo> infos;
  std::vector<SplitFormat> splits;

  FormatTables() {
    for (const Runtime* runtime : runtime_table) {
      schedules.insert(schedules.end(), runtime->schedule_formats.begin(), runtime->schedule_formats.end());
      if (runtime->split_format != nullptr) splits.push_back(*runtime->split_format);
    }
    std::ranges::sort(schedules, {}, [](const ScheduleFormat& format) { return format.info.format; });
    std::ranges::sort(splits, {}, &SplitFormat::format);
    for (const ScheduleFormat& format : schedules) infos.push_back(format.info);
  }
};

const FormatTables& format_tables() {
  // Never destroyed: a daemon thread may use it while the process exits.
  static const auto* const tables = new FormatTables();
  return *tables;
}

std::string refusal_by(const SplitFormat& format, const std::string& obstacle) {
  return obstacle.empty() ? obstacle : formatted("cannot export to {}: {}", format.name, obstacle);
}

}  // namespace

std::span<const ScheduleFormat> schedule_formats() { return format_tables().schedules; }
std::span<const FormatInfo> formats() { return format_tables().infos; }
std::span<const SplitFormat> split_formats() { return format_tables().splits; }

const ScheduleFormat& schedule_format(Format format) {
  return format_tables().schedules.at(static_cast<std::size_t>(format));
}
const FormatInfo& info(Format format) { return format_tables().infos.at(static_cast<std::size_t>(format)); }
const SplitFormat& split_format(PartitionFormat format) {
  return format_tables().splits.at(static_cast<std::size_t>(format));
}

const FormatInfo& find_format(std::string_view name) { return find_named(formats(), "format", name); }
PartitionFormat find_partition_format(std::string_view name) {
  return find_named(split_formats(), "format", name).format;
}

std::vector<std::string_view> target_names() {
  std::vector<std::string_view> names;
  for (const Runtime* runtime : runtime_table) {
    if (runtime->target != Target::none) names.push_back(runtime->name);
  }
  return names;
}

Target find_target(std::string_view name) {
  for (const Runtime* runtime : runtime_table) {
    if (runtime->target != Target::none && runtime->name == name) return runtime->target;
  }
  throw Error(unknown_name("target", name, target_names()));
}

const Runtime* runtime_of(Target target) {
  const auto* found = std::ranges::find(runtime_table, target, &Runtime::target);
  return target == Target::none || found == runtime_table.end() ? nullptr : *found;
}

void SplitFormat::adapt(LayerModel& model) const {
  model.buffers = buffers;
  model.allows_empty_stages = allows_empty_stages;
  // The model's output counts in the last layer's working memory, unless it is among the buffers.
  if (Layer& last = model.layers.back(); buffers == MessageBuffers::pytorch)
    last.working_memory = std::max<Decimal>(last.working_memory - last.output_memory, 0);
  for (const Runtime* runtime : runtime_table) {
    if (runtime->split_format != nullptr && runtime->split_format->format == format && runtime->trainer != nullptr)
      set_framework_state(model, runtime->trainer->zero);
  }
  place(model);
}

std::string SplitFormat::refusal(const LayerModel& model) const {
  return layers_obstacle == nullptr ? "" : refusal_by(*this, layers_obstacle(model));
}

std::string SplitFormat::refusal(const Layout& layout, std::uint32_t microbatches) const {
  return layout_obstacle == nullptr ? "" : refusal_by(*this, layout_obstacle(layout, microbatches));
}

std::string repeated_name(const LayerModel& model) {
  std::set<std::string_view> seen;
  for (const Layer& layer : model.layers) {
    const std::string& name = layer.names.front();
    if (!seen.insert(name).second) return formatted("it names modules, and two layers are called {}", quote(name));
  }
  return {};
}

}  // namespace pipeplan
