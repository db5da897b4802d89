#include <set>

#include "estimate/architecture.h"
#include "estimate/part_json.h"
#include "io/workload_json.h"
#include "support/escape.h"
#include "support/text.h"

namespace pipeplan {
namespace {

std::vector<std::string> strings_of(const JsonValue* list) {
  std::vector<std::string> texts;
  if (list == nullptr) return texts;
  for (const JsonValue& item : list->array()) texts.push_back(item.string());
  return texts;
}

/// Reads layers, and holds each to those before it.
class ModuleReader {
 public:
  Module read(const JsonValue& entry) {
    entry.allow_only({"names", "role", "parts", "tokens", "width", "frozen", "keep_with_next"});
    Module module{.names = strings_of(&entry.at("names")),
                  .role = read_role(entry.at("role")),
                  .tokens = size_of(entry, "tokens", 1, max_vocabulary),
                  .width = size_of(entry, "width", 1, max_width),
                  .frozen = flag_of(entry, "frozen"),
                  .keep_with_next = flag_of(entry, "keep_with_next")};
    if (module.names.empty()) entry.at("names").fail("'names' is empty");
    for (const JsonValue& name : entry.at("names").items) take_name(name);
    for (const JsonValue& part : entry.at("parts").array()) module.parts.push_back(take_part(part));
    return module;
  }

 private:
  void take_name(const JsonValue& name) {
    if (name.text.empty()) name.fail("a layer's name is empty");
    if (name.text.size() > limits::layer_name_bytes) {
      name.fail(formatted("a layer's name may have {} bytes, and this one has {}", limits::layer_name_bytes,
                          name.text.size()),
                Rule::limit);
    }
    if (!names_.insert(name.text).second) name.fail(formatted("two modules are called {}", quote(name.text)));
  }

  Part take_part(const JsonValue& entry) {
    if (++parts_ > max_parts) entry.fail(formatted("the model exceeds the limit of {} parts", max_parts), Rule::limit);
    const Part part = read_part(entry);
    const std::int64_t size = tied_parameters_of(part);
    if (tied_size_ == 0) tied_size_ = size;
    if (size != 0 && size != tied_size_) {
      entry.fail(
          formatted("tied parts share one table, but this one has {} weights and an earlier one {}", size, tied_size_));
    }
    return part;
  }

  std::set<std::string_view> names_;
  std::size_t parts_ = 0;
  std::int64_t tied_size_ = 0;
};

}  // namespace

Architecture parse_model_file(const JsonValue& object) {
  constexpr int newest_version = 2;  // It adds an attention's `capped`.
  require_format(object, "pipeplan-model", newest_version);
  object.allow_only(
      {"format", "version", "model_type", "hidden_size", "has_encoder", "pinned_modules", "notes", "layers"});
  Architecture model{.hidden_size = object.at("hidden_size").whole(1, max_width)};
  model.facts.model_type = object.at("model_type").string();
  model.facts.has_encoder = flag_of(object, "has_encoder");
  model.facts.pinned_modules = strings_of(object.given("pinned_modules"));
  for (const std::string& note : strings_of(object.given("notes"))) model.notes.push_back(printable(note));
  const JsonValue& layers = object.at("layers");
  if (layers.array().empty()) layers.fail("'layers' is empty");
  ModuleReader reader;
  for (const JsonValue& entry : layers.array()) model.modules.push_back(reader.read(entry));
  require_within_limits(model, layers);
  model.facts.parameters = model.parameters();
  return model;
}

}  // namespace pipeplan
