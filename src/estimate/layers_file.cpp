#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "estimate/layers.h"
#include "io/workload_json.h"
#include "support/escape.h"
#include "support/text.h"

namespace pipeplan {
namespace {

/// Version 2 adds `role` and `keep_with_next`. Version 3 adds `working_memory`, `output_memory`, `trainable` and a
/// `weight_memory` above `memory`.
constexpr int newest_layers_version = 3;

/// In the order of LayerRole.
constexpr std::array<std::string_view, 5> role_names = {"embedding", "block", "mtp", "head", "other"};

/// The name counts with the number that its last copy gets.
void require_short_name(const JsonValue& name, std::int64_t copies,
                        const std::map<std::string, std::uint32_t>& numbered) {
  const auto run = numbered.find(name.string());
  const std::int64_t last = copies - 1 + (run != numbered.end() ? run->second : 0);
  const std::size_t bytes = name.string().size() + (last > 0 ? formatted(".{}", last).size() : 0);
  if (bytes <= limits::layer_name_bytes) return;
  name.fail(formatted("a layer's name may have {} bytes, and this one has {}{}", limits::layer_name_bytes, bytes,
                      last > 0 ? " with its number" : ""),
            Rule::limit);
}

/// Reads a layer's backward costs, and returns the form in which it gives them.
Backwards read_backward(const JsonValue& entry, Layer& layer) {
  const JsonValue* whole = entry.given("backward");
  const bool split = entry.given("backward_input") != nullptr || entry.given("backward_weight") != nullptr;
  if (whole != nullptr && split) whole->fail("give 'backward' or 'backward_input' and 'backward_weight', not both");
  if (whole != nullptr) layer.gradient = whole->non_negative();
  if (!split) return whole != nullptr ? Backwards::full : Backwards::none;
  layer.gradient = entry.at("backward_input").non_negative();
  layer.weight = entry.at("backward_weight").non_negative();
  return Backwards::split;
}

void read_memory(const JsonValue& entry, Backwards backwards, Layer& layer) {
  if (const JsonValue* value = entry.given("static_memory")) layer.static_memory = value->non_negative_memory();
  if (const JsonValue* value = entry.given("working_memory")) layer.working_memory = value->non_negative_memory();
  if (const JsonValue* value = entry.given("output_memory")) layer.output_memory = value->non_negative_memory();
  const JsonValue* memory = entry.given("memory");
  layer.memory = memory != nullptr ? memory->non_negative_memory() : 1;
  layer.weight_memory = layer.memory;
  if (const JsonValue* value = entry.given("weight_memory")) {
    layer.weight_memory = std::min(value->non_negative_memory(), layer.memory);
    layer.gradient_memory = value->non_negative_memory() - layer.weight_memory;
    if (backwards != Backwards::split) value->fail("'weight_memory' needs 'backward_input' and 'backward_weight'");
  }
  if (backwards == Backwards::none) layer.memory = layer.weight_memory = 0;
}

bool has_static_memory(const JsonValue& entry) {
  const JsonValue* value = entry.type == JsonValue::Type::object ? entry.given("static_memory") : nullptr;
  return value != nullptr && value->non_negative_memory() != 0;
}

/// Adds the entry's copies of `layer`. Those of a name are numbered on from where its last run stopped.
void add_copies(const JsonValue& entry, Layer layer, std::map<std::string, std::uint32_t>& numbered,
                std::vector<Layer>& layers) {
  const JsonValue* repeat = entry.given("repeat");
  const std::int64_t copies = repeat != nullptr ? repeat->whole(1, max_layers) : 1;
  if (layers.size() + copies > max_layers) entry.fail(formatted("more than {} layers", max_layers), Rule::limit);
  const JsonValue* name = entry.given("name");
  if (name != nullptr) require_short_name(*name, copies, numbered);
  for (std::int64_t copy = 0; copy < copies; ++copy) {
    std::string text = name != nullptr ? name->string() : formatted("{}", layers.size());
    if (name != nullptr && (copies > 1 || numbered.contains(text))) append(text, ".{}", numbered[name->string()]++);
    layer.names = {text};
    layers.push_back(layer);
  }
}

bool mentions(const Layer& layer, std::initializer_list<std::string_view> words) {
  std::string name = layer.names.front();
  name = lower_case(name);
  return std::ranges::any_of(words, [&](std::string_view word) { return name.find(word) != std::string::npos; });
}

/// A layer without a role is a block, unless it is at one of the model's two ends and named like what belongs there.
void guess_roles(std::vector<Layer>& layers, const std::vector<bool>& stated) {
  std::size_t first = 0;
  for (; first < layers.size(); ++first) {
    if (!stated[first] && mentions(layers[first], {"emb", "wte", "wpe"})) layers[first].role = LayerRole::embedding;
    if (layers[first].role != LayerRole::embedding && layers[first].role != LayerRole::other) break;
  }
  for (std::size_t last = layers.size(); last-- > first;) {
    Layer& layer = layers[last];
    if (!stated[last] && mentions(layer, {"head", "loss", "output", "norm", "ln_f"})) layer.role = LayerRole::head;
    if (layer.role != LayerRole::head && layer.role != LayerRole::other) break;
  }
}

std::vector<Decimal> read_speeds(const JsonValue& object, std::size_t devices) {
  std::vector<Decimal> speeds(devices, 1);
  const JsonValue* list = object.given("devices");
  for (std::size_t device = 0; list != nullptr && device < list->items.size(); ++device) {
    const JsonValue& entry = list->items[device];
    const JsonValue* speed = entry.type == JsonValue::Type::object ? entry.given("speed") : nullptr;
    if (speed != nullptr) speeds[device] = speed->positive();
  }
  return speeds;
}

}  // namespace

std::string_view role_name(LayerRole role) { return role_names.at(static_cast<std::size_t>(role)); }

LayerRole read_role(const JsonValue& value) { return read_enumerator<LayerRole>(value, "role", role_names); }

LayerModel parse_layers_file(const JsonValue& object) {
  object.allow_only(
      {"format", "version", "devices", "memory_limit", "comm_delay", "links", "microbatches", "time_unit", "layers"});
  require_format(object, "pipeplan-layers", newest_layers_version);
  LayerModel model{.settings = parse_settings(object, "speed"), .backwards = Backwards::none};
  model.speeds = read_speeds(object, model.settings.devices.size());

  const JsonValue& entries = object.at("layers");
  if (entries.array().empty()) entries.fail("'layers' is empty");
  std::map<std::string, std::uint32_t> numbered;
  std::vector<bool> role_is_stated;
  const bool states_static_memory = std::ranges::any_of(entries.array(), has_static_memory);
  for (const JsonValue& entry : entries.array()) {
    entry.allow_only({"name", "forward", "backward", "backward_input", "backward_weight", "memory", "weight_memory",
                      "static_memory", "working_memory", "output_memory", "trainable", "repeat", "role",
                      "keep_with_next"});
    Layer layer{.forward = entry.at("forward").positive()};
    const Backwards backwards = read_backward(entry, layer);
    if (backwards == Backwards::none && model.backwards != Backwards::none) {
      entry.fail(
          formatted("this layer needs a 'backward', as gradients pass through it to {}; if it is frozen, give the time "
                    "of its input's gradient",
                    quote(model.layers.back().names.front())));
    }
    if (model.backwards != Backwards::full) model.backwards = backwards;
    read_memory(entry, backwards, layer);
    const bool may_train =
        (layer.static_memory != 0 || !states_static_memory) && (backwards != Backwards::split || layer.weight != 0);
    const JsonValue* trainable = entry.given("trainable");
    layer.is_trainable = trainable != nullptr ? trainable->boolean() : may_train;
    const JsonValue* role = entry.given("role");
    if (role != nullptr) layer.role = read_role(*role);
    if (const JsonValue* keep = entry.given("keep_with_next")) layer.keep_with_next = keep->boolean();
    add_copies(entry, layer, numbered, model.layers);
    role_is_stated.resize(model.layers.size(), role != nullptr);
    model.roles_are_guessed = model.roles_are_guessed || role == nullptr;
  }
  // One layer that gives its backward whole makes every stage's whole.
  if (model.backwards == Backwards::full) {
    for (Layer& layer : model.layers) layer.gradient += std::exchange(layer.weight, 0);
  }
  for (Layer& layer : std::span(model.layers).first(frozen_layers(model, model.backwards))) layer.is_trainable = false;
  guess_roles(model.layers, role_is_stated);
  return model;
}

}  // namespace pipeplan
