#include <algorithm>

#include "io/json_writer.h"
#include "io/workload_json.h"
#include "pipeplan/workload_file.h"

namespace pipeplan {
namespace {

void add_if_set(JsonObject& object, std::string_view key, const std::optional<Decimal>& value) {
  if (value) object.add(key, *value);
}

std::string devices_json(const std::vector<DeviceSpec>& devices, std::size_t indent) {
  const bool any_static =
      std::ranges::any_of(devices, [](const DeviceSpec& device) { return device.static_memory != 0; });
  std::vector<std::string> entries;
  for (const DeviceSpec& device : devices) {
    JsonObject entry;
    if (!device.name.empty()) entry.add_string("name", device.name);
    add_if_set(entry, "memory_limit", device.memory_limit);
    if (any_static) entry.add("static_memory", device.static_memory);
    entries.push_back(entry.text());
  }
  const bool plain = std::ranges::all_of(entries, [](const std::string& entry) { return entry == "{}"; });
  return plain ? formatted("{}", devices.size()) : json_lines(entries, indent);
}

void add_settings(JsonObject& object, const WorkloadSpec& spec, std::size_t indent) {
  object.add("devices", devices_json(spec.devices, indent));
  add_if_set(object, "memory_limit", spec.memory_limit);
  if (spec.comm_delay != 0) object.add("comm_delay", spec.comm_delay);
  std::vector<std::string> links;
  for (const LinkSpec& link : spec.links) {
    if (!link.has_own_delay && link.transfer == 0) continue;
    JsonObject entry;
    entry.add("between", formatted("[{}, {}]", link.first, link.second));
    if (link.has_own_delay) entry.add("delay", link.delay);
    if (link.transfer != 0) entry.add("transfer", link.transfer);
    links.push_back(entry.text());
  }
  if (!links.empty()) object.add("links", json_lines(links, indent));
  if (!spec.time_unit.empty()) object.add_string("time_unit", spec.time_unit);
  if (spec.max_microbatches) object.add("max_microbatches", *spec.max_microbatches);
  if (spec.max_outstanding_sends) object.add("max_outstanding_sends", *spec.max_outstanding_sends);
}

std::string cost_json(Decimal value, const std::vector<Decimal>& list) {
  return list.empty() ? value.to_string() : json_array(list);
}

std::string ops_json(const std::vector<OpSpec>& ops, std::size_t indent) {
  std::vector<std::string> entries;
  for (const OpSpec& op : ops) {
    std::vector<std::string> after;
    after.reserve(op.after.size());
    for (const EdgeSpec& edge : op.after) {
      after.push_back(edge.delay ? JsonObject().add_string("op", edge.op).add("delay", *edge.delay).text()
                                 : json_string(edge.op));
    }
    JsonObject entry;
    entry.add_string("name", op.name).add_string("kind", formatted("{}", letter(op.kind))).add("stage", op.stage);
    entry.add("devices", json_array(op.devices))
        .add("duration", cost_json(op.duration, op.durations))
        .add("memory", cost_json(op.memory, op.memories))
        .add("after", json_array(after));
    if (!op.layers.empty()) entry.add("layers", json_strings(op.layers));
    if (!op.recomputed.empty()) entry.add("recomputed", json_strings(op.recomputed));
    entries.push_back(entry.text());
  }
  return json_lines(entries, indent);
}

template <typename Spec>
bool has_recomputed_layers(const std::vector<Spec>& specs) {
  return std::ranges::any_of(specs, [](const Spec& spec) { return !spec.recomputed.empty(); });
}

std::string workload_file(const WorkloadSpec& settings, int version, std::string_view key, const std::string& entries) {
  JsonObject object;
  object.add_string("format", "pipeplan-workload").add("version", version);
  add_settings(object, settings, 2);
  if (settings.microbatches) object.add("microbatches", *settings.microbatches);
  return object.add(key, entries).lines() + '\n';
}

}  // namespace

int version_for(const WorkloadSpec& workload) {
  if (has_recomputed_layers(workload.ops) || workload.max_microbatches || workload.max_outstanding_sends) return 3;
  const bool queues = std::ranges::any_of(workload.links, [](const LinkSpec& link) { return link.transfer != 0; });
  return queues || workload.listed_microbatches() ? 2 : 1;
}

std::string stage_json(const StageSpec& stage) {
  JsonObject entry;
  if (!stage.name.empty()) entry.add_string("name", stage.name);
  entry.add("devices", json_array(stage.devices)).add("forward", stage.forward);
  add_if_set(entry, "backward", stage.backward);
  add_if_set(entry, "backward_input", stage.backward_input);
  add_if_set(entry, "backward_weight", stage.backward_weight);
  entry.add("memory", stage.memory);
  add_if_set(entry, "weight_memory", stage.weight_memory);
  if (stage.inputs) entry.add("inputs", json_strings(*stage.inputs));
  if (!stage.layers.empty()) entry.add("layers", json_strings(stage.layers));
  if (!stage.recomputed.empty()) entry.add("recomputed", json_strings(stage.recomputed));
  return entry.text();
}

std::string embedded_workload_json(const WorkloadSpec& workload) {
  JsonObject object;
  add_settings(object, workload, 4);
  return object.add("ops", ops_json(workload.ops, 4)).lines(2);
}

std::string to_text(const WorkloadSpec& workload) {
  return workload_file(workload, version_for(workload), "ops", ops_json(workload.ops, 2));
}

std::string to_text(const WorkloadSpec& settings, const std::vector<StageSpec>& stages) {
  std::vector<std::string> entries;
  entries.reserve(stages.size());
  for (const StageSpec& stage : stages) entries.push_back(stage_json(stage));
  WorkloadSpec without_ops = settings;
  without_ops.ops.clear();
  return workload_file(without_ops, has_recomputed_layers(stages) ? 3 : version_for(without_ops), "stages",
                       json_lines(entries, 2));
}

}  // namespace pipeplan
