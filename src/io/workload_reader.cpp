#include <map>
#include <utility>

#include "io/cost_lists.h"
#include "io/workload_json.h"
#include "model/op_kinds.h"
#include "pipeplan/limits.h"
#include "pipeplan/workload.h"
#include "pipeplan/workload_file.h"
#include "support/escape.h"
#include "support/names.h"
#include "support/text.h"

namespace pipeplan {
namespace {

/// Reads references to devices, by number or by name.
class DeviceFinder {
 public:
  explicit DeviceFinder(const std::vector<DeviceSpec>& devices) : count_(devices.size()) {
    for (std::size_t d = 0; d < devices.size(); ++d) {
      if (!devices[d].name.empty()) numbers_.emplace(devices[d].name, d);
    }
    std::vector<std::string_view> names;
    names.reserve(numbers_.size());
    for (const auto& [name, number] : numbers_) names.push_back(name);
    known_ = KnownNames(std::move(names));
  }

  /// `owner` is what the devices are listed for, such as "stage 'head'".
  std::vector<DeviceId> list(const JsonValue& references, const std::string& owner) const {
    std::vector<DeviceId> devices;
    for (const JsonValue& reference : references.array()) devices.push_back(find(reference, owner));
    if (devices.empty()) references.fail(formatted("{} has no device; list at least one", owner), Rule::placement);
    return devices;
  }

 private:
  DeviceId find(const JsonValue& reference, const std::string& owner) const {
    if (reference.type == JsonValue::Type::string) {
      if (const auto found = numbers_.find(reference.text); found != numbers_.end()) return found->second;
      reference.fail(formatted("{} is on an {}", owner, known_.unknown("device", reference.text)), Rule::placement);
    }
    const std::int64_t number = reference.whole(-limits::ticks, limits::ticks);
    if (number < 0 || static_cast<std::size_t>(number) >= count_) {
      reference.fail(formatted("{} is on device {}, but the devices are 0 to {}", owner, number, count_ - 1),
                     Rule::placement);
    }
    return DeviceId(number);
  }

  std::size_t count_;
  std::map<std::string_view, DeviceId> numbers_;
  mutable KnownNames known_{{}};
};

std::optional<Decimal> optional_member(const JsonValue& object, std::string_view key,
                                       Decimal (JsonValue::*read)() const) {
  const JsonValue* member = object.given(key);
  return member == nullptr ? std::nullopt : std::optional((member->*read)());
}

std::optional<std::uint32_t> parse_optional_count(const JsonValue* count) {
  if (count == nullptr) return {};
  return static_cast<std::uint32_t>(count->whole(1, limits::blocks));
}

std::vector<std::string> parse_names(const JsonValue* list) {
  std::vector<std::string> names;
  if (list == nullptr) return names;
  for (const JsonValue& name : list->array()) names.push_back(name.string());
  return names;
}

const std::vector<JsonValue>& filled_list(const JsonValue& list) {
  if (list.array().empty()) list.fail(formatted("{} is empty", quote(list.key)));
  return list.items;
}

std::vector<DeviceSpec> parse_devices(const JsonValue& value, std::string_view extra_key) {
  if (value.type != JsonValue::Type::array) return std::vector<DeviceSpec>(value.whole(1, limits::devices));
  std::vector<DeviceSpec> devices;
  for (const JsonValue& entry : filled_list(value)) {
    entry.allow_only({"name", "memory_limit", "static_memory", extra_key});
    const JsonValue* name = entry.given("name");
    devices.push_back({name == nullptr ? "" : name->string(),
                       optional_member(entry, "memory_limit", &JsonValue::non_negative_memory),
                       optional_member(entry, "static_memory", &JsonValue::non_negative_memory).value_or(0)});
  }
  return devices;
}

LinkSpec parse_link(const JsonValue& entry, const DeviceFinder& finder, bool may_queue) {
  entry.allow_only({"between", "delay", "transfer"});
  if (const JsonValue* transfer = entry.given("transfer"); transfer != nullptr && !may_queue) {
    transfer->fail(
        "a link's 'transfer' time is for workloads, as the search over splits does not model queues; add it to "
        "the 'delay' here, then give it in the resulting workload and run `optimize`");
  }
  const std::vector<DeviceId> ends = finder.list(entry.at("between"), "a link");
  if (ends.size() != 2 || ends[0] == ends[1]) entry.at("between").fail("'between' must list two different devices");
  const Decimal transfer = optional_member(entry, "transfer", &JsonValue::non_negative).value_or(0);
  if (may_queue && entry.given("delay") == nullptr) return {ends[0], ends[1], 0, transfer, false};
  return {ends[0], ends[1], entry.at("delay").non_negative(), transfer};
}

WorkloadSpec settings_in(const JsonValue& object, std::string_view extra_device_key, bool may_queue) {
  WorkloadSpec spec;
  if (const JsonValue* devices = object.given("devices")) spec.devices = parse_devices(*devices, extra_device_key);
  spec.memory_limit = optional_member(object, "memory_limit", &JsonValue::non_negative_memory);
  spec.comm_delay = optional_member(object, "comm_delay", &JsonValue::non_negative).value_or(0);
  spec.microbatches = parse_optional_count(object.given("microbatches"));
  if (const JsonValue* unit = object.given("time_unit")) spec.time_unit = unit->string();
  if (const JsonValue* links = object.given("links")) {
    if (spec.devices.empty()) links->fail("'links' needs 'devices'");
    const DeviceFinder finder(spec.devices);
    for (const JsonValue& link : links->array()) spec.links.push_back(parse_link(link, finder, may_queue));
  }
  return spec;
}

StageSpec parse_stage(const JsonValue& entry, std::size_t number, const DeviceFinder& finder, CostReader& costs,
                      ListsOfStage& lists) {
  entry.allow_only({"name", "devices", "forward", "backward", "backward_input", "backward_weight", "memory",
                    "weight_memory", "inputs", "layers", "recomputed"});
  StageSpec stage{.offset = entry.offset};
  if (const JsonValue* name = entry.given("name")) stage.name = name->string();
  const std::string owner = formatted("stage {}", stage.name.empty() ? formatted("{}", number) : quote(stage.name));
  if (entry.given("devices") == nullptr)
    entry.fail(formatted("{} has no device; list at least one under 'devices'", owner), Rule::placement);
  stage.devices = finder.list(entry.at("devices"), owner);
  const auto read = [&](const JsonValue* member, Decimal (JsonValue::*each)() const, std::vector<Decimal>& list) {
    Cost cost = costs.read(member, each, owner);
    list = std::move(cost.list);
    return cost.value;
  };
  stage.forward = read(&entry.at("forward"), &JsonValue::positive, lists.forward).value();
  stage.backward = read(entry.given("backward"), &JsonValue::positive, lists.backward);
  stage.backward_input = read(entry.given("backward_input"), &JsonValue::positive, lists.backward_input);
  stage.backward_weight = read(entry.given("backward_weight"), &JsonValue::positive, lists.backward_weight);
  stage.memory = read(entry.given("memory"), &JsonValue::non_negative_memory, lists.memory).value_or(1);
  stage.weight_memory = read(entry.given("weight_memory"), &JsonValue::non_negative_memory, lists.weight_memory);
  if (const JsonValue* inputs = entry.given("inputs")) stage.inputs = parse_names(inputs);
  stage.layers = parse_names(entry.given("layers"));
  stage.recomputed = parse_names(entry.given("recomputed"));
  return stage;
}

EdgeSpec parse_edge(const JsonValue& entry) {
  if (entry.type != JsonValue::Type::object) return {entry.string()};
  entry.allow_only({"op", "delay"});
  return {entry.at("op").string(), optional_member(entry, "delay", &JsonValue::non_negative)};
}

OpSpec parse_op(const JsonValue& entry, const DeviceFinder& finder, CostReader& costs) {
  entry.allow_only({"name", "kind", "stage", "devices", "duration", "memory", "after", "layers", "recomputed"});
  OpSpec op{.name = entry.at("name").string(), .offset = entry.offset};
  const JsonValue& kind = entry.at("kind");
  const auto* known = std::ranges::find(op_kinds, kind.string(),
                                        [](const OpKindInfo& row) { return std::string(1, letter(row.kind)); });
  if (known == op_kinds.end()) kind.fail(formatted("'kind' must be F, B, I or W, not {}", quote(kind.text)));
  op.kind = known->kind;
  op.stage = static_cast<std::uint32_t>(entry.at("stage").whole(0, limits::ops - 1));
  const std::string owner = formatted("op {}", quote(op.name));
  op.devices = finder.list(entry.at("devices"), owner);
  Cost duration = costs.read(&entry.at("duration"), &JsonValue::positive, owner);
  Cost memory = costs.read(entry.given("memory"), &JsonValue::memory, owner);
  op.duration = duration.value.value();
  op.memory = memory.value.value_or(0);
  op.durations = std::move(duration.list);
  op.memories = std::move(memory.list);
  if (const JsonValue* after = entry.given("after")) {
    for (const JsonValue& edge : after->array()) op.after.push_back(parse_edge(edge));
  }
  op.layers = parse_names(entry.given("layers"));
  op.recomputed = parse_names(entry.given("recomputed"));
  return op;
}

/// The workload in one of our schedule files, with the schedule's micro-batch count and its lists in feed order.
WorkloadSpec parse_embedded_workload(const JsonValue& schedule) {
  require_format(schedule, "pipeplan-schedule", format_version);
  WorkloadSpec spec = parse_workload(schedule.at("workload"));
  spec.microbatches = static_cast<std::uint32_t>(schedule.at("microbatches").whole(1, limits::blocks));
  return spec;
}

}  // namespace

void require_format(const JsonValue& object, std::string_view name, int newest) {
  if (const JsonValue* format = object.given("format"); format != nullptr && format->string() != name) {
    format->fail(formatted("the format is {}, where {} is needed", quote(format->text), quote(name)));
  }
  if (const JsonValue* version = object.given("version");
      version != nullptr && version->whole(1, limits::ticks) > newest) {
    version->fail(
        formatted("this is version {} of the format, and this pipeplan reads up to version {}; upgrade pipeplan",
                  version->decimal(), newest));
  }
}

bool is_workload_json(const JsonValue& root) {
  if (root.has("format") && root.at("format").text == "pipeplan-workload") return true;
  if (root.has("devices") && (root.has("stages") || root.has("ops"))) return true;
  // It is known by its stages even when a top-level key is misspelt. The figures of `partition` have some too.
  const auto is_stage = [](const JsonValue& entry) {
    return entry.has("devices") && (entry.has("forward") || entry.has("duration"));
  };
  return root.type == JsonValue::Type::object && !root.has("makespan") &&
         std::ranges::any_of(root.items,
                             [&](const JsonValue& member) { return std::ranges::any_of(member.items, is_stage); });
}

WorkloadSpec parse_settings(const JsonValue& object, std::string_view extra_device_key) {
  return settings_in(object, extra_device_key, false);
}

WorkloadSpec parse_workload(const JsonValue& object, Findings* faults) {
  require_format(object, "pipeplan-workload", format_version);
  object.allow_only({"format", "version", "devices", "memory_limit", "comm_delay", "links", "microbatches", "time_unit",
                     "max_microbatches", "max_outstanding_sends", "stages", "ops"});
  WorkloadSpec spec = settings_in(object, "comment", true);
  spec.max_microbatches = parse_optional_count(object.given("max_microbatches"));
  spec.max_outstanding_sends = parse_optional_count(object.given("max_outstanding_sends"));
  if (spec.devices.empty()) object.fail("a workload needs 'devices': a count, or a list");
  const JsonValue* stages = object.given("stages");
  const JsonValue* ops = object.given("ops");
  if ((stages == nullptr) == (ops == nullptr)) object.fail("a workload needs either 'stages' or 'ops'");

  const DeviceFinder finder(spec.devices);
  CostReader costs(object.given("microbatches"));
  std::vector<StageSpec> parsed;
  std::vector<ListsOfStage> lists;
  for (const JsonValue& entry : filled_list(stages != nullptr ? *stages : *ops)) {
    try {
      if (stages != nullptr) {
        parsed.emplace_back();
        parsed.back() = parse_stage(entry, parsed.size() - 1, finder, costs, lists.emplace_back());
      } else {
        spec.ops.push_back(parse_op(entry, finder, costs));
      }
    } catch (const InputError& error) {
      if (faults == nullptr) throw;
      faults->add(error.finding());
    }
  }
  if (faults != nullptr && faults->has_errors()) return spec;
  if (const std::optional<std::uint32_t> listed = costs.length()) spec.microbatches = listed;
  if (stages == nullptr) return spec;
  spec.ops = expand_stages(parsed);
  spread_lists(parsed, lists, spec.ops);
  return spec;
}

WorkloadSpec read_workload(const Source& source) {
  try {
    const JsonStream skipped_blocks{"blocks", [](const JsonValue&, const JsonValue&) {},
                                    [](std::string_view) { return true; }};
    const JsonFile file = parse_json_file(source.text(), &skipped_blocks);
    if (file.fault) throw InputError(*file.fault);
    const bool is_schedule = file.root.has("workload") && !is_workload_json(file.root);
    WorkloadSpec spec = Workload(is_schedule ? parse_embedded_workload(file.root) : parse_workload(file.root)).spec();
    // These places are in this file, not in any schedule that the workload is later held against.
    for (OpSpec& op : spec.ops) op.offset.reset();
    return spec;
  } catch (const InputError& error) {
    throw LocatedError(source, error);
  }
}

}  // namespace pipeplan
