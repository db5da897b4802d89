#include "operations/file_kind.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "calibrate/recording.h"
#include "estimate/hardware.h"
#include "runtimes/runtime.h"
#include "support/escape.h"
#include "support/input_file.h"
#include "support/names.h"
#include "support/output_file.h"
#include "support/text.h"

namespace pipeplan {
namespace {

struct FileKindInfo {
  FileKind kind;
  std::string_view description;
  std::string_view format;  ///< The value of its key "format", if it has one.
};

constexpr auto file_kind_table = std::to_array<FileKindInfo>({
    {FileKind::unknown, "a file of another kind"},
    {FileKind::schedule, "a schedule", "pipeplan-schedule"},
    {FileKind::workload, "a workload", "pipeplan-workload"},
    {FileKind::model_config, "a model's config"},
    {FileKind::model, "a model file", "pipeplan-model"},
    {FileKind::layers, "a layers file", "pipeplan-layers"},
    {FileKind::hardware, "a hardware file", "pipeplan-hardware"},
    {FileKind::launch_arguments, "a launch file"},
    {FileKind::torchtitan_settings, "a torchtitan launch", "pipeplan-torchtitan"},
    {FileKind::torchtitan_parts, "a list of torchtitan's model parts"},
    {FileKind::check_config, "a list of files to check"},
    {FileKind::timeline, "a timeline"},
    {FileKind::trace, "a profiler trace"},
});
static_assert(follows_enumeration(file_kind_table, &FileKindInfo::kind));

std::string_view describe_file_kind(FileKind kind) {
  return file_kind_table.at(static_cast<std::size_t>(kind)).description;
}

bool has_any_key(const JsonValue& object, std::initializer_list<std::string_view> keys) {
  return std::ranges::any_of(keys, [&](std::string_view key) { return object.has(key); });
}

bool is_hardware_json(const JsonValue& root) {
  const auto is_hardware_key = [](std::string_view key) {
    return key == "tflops" || key == "gpus_per_node" || key.ends_with("_gb_per_s");
  };
  if (std::ranges::any_of(root.items, is_hardware_key, &JsonValue::key)) return true;
  try {
    return root.has("base") && !find_built_in_hardware(root.at("base").string()).name.empty();
  } catch (const Error&) {
    return false;
  }
}

FileKind identify_json_array(const JsonValue& root) {
  if (root.items.empty()) return FileKind::unknown;
  const JsonValue& first = root.items.front();
  if (first.has("ph")) return FileKind::trace;
  const bool lists_modules = first.type == JsonValue::Type::array && !first.items.empty() &&
                             first.items.front().type == JsonValue::Type::string;
  return lists_modules ? FileKind::torchtitan_parts : FileKind::unknown;
}

/// The kinds that a top-level key shows. `file` is parsed only up to a fault, or to the end of the head.
FileKind identify_json_object(const JsonFile& file, std::string_view text) {
  const JsonValue& root = file.root;
  if (const JsonValue* format = root.find("format"); format != nullptr && !format->text.empty()) {
    const auto* found = std::ranges::find(file_kind_table, format->text, &FileKindInfo::format);
    if (found != file_kind_table.end()) return found->kind;
  }
  // A config may have Python's `Infinity` ahead of its model type.
  if (has_any_key(root, {"model_type", "architectures"}) || (file.fault && text.contains("\"model_type\"")))
    return FileKind::model_config;
  if (has_any_key(root, {"traceEvents", "distributedInfo", "deviceProperties"})) {
    // The trace that `show` draws has only these two keys, and none of the spans that `calibrate` needs.
    const bool is_picture =
        root.items.size() == 2 && root.items.front().key == "displayTimeUnit" && !text.contains("\"PP:");
    return is_picture ? FileKind::unknown : FileKind::trace;
  }
  if (root.has("checks")) return FileKind::check_config;
  const auto has_cost = [](const JsonValue& layer) { return layer.has("forward"); };
  if (root.has("layers") && std::ranges::any_of(root.at("layers").items, has_cost)) return FileKind::layers;
  return is_hardware_json(root) ? FileKind::hardware : FileKind::unknown;
}

bool has_launch_flags(std::string_view text) {
  return std::ranges::any_of(std::array{"--num-layers", "-model-parallel-", "--micro-batch-size"},
                             [&](std::string_view flag) { return text.contains(flag); });
}

}  // namespace

FileKind identify_content(const Source& head) {
  const JsonFile json = parse_json_file(head.text(), nullptr);
  const bool is_object = json.root.type == JsonValue::Type::object;
  const bool is_array = json.root.type == JsonValue::Type::array;
  const FileKind kind = is_object  ? identify_json_object(json, head.text())
                        : is_array ? identify_json_array(json.root)
                                   : FileKind::unknown;
  if (kind != FileKind::unknown) return kind;
  if (!is_object && calibration::has_timeline_header(head.text())) return FileKind::timeline;
  const FileContent content = read_content(head);
  if (content.workload) return FileKind::workload;
  if (content.document.format && content.owner == FileContent::Owner::ours) return FileKind::schedule;
  // A page or a chart may quote a command line.
  const bool is_markup = head.text().starts_with('<');
  return !is_object && !is_markup && has_launch_flags(head.text()) ? FileKind::launch_arguments : FileKind::unknown;
}

FileKind identify_file(const std::string& path) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return FileKind::unknown;
  try {
    return identify_content(calibration::read_decompressed_head(path));
  } catch (const Error&) {
    return FileKind::unknown;
  }
}

void require_replaceable(const std::string& path, FileKind kind) {
  if (is_standard_output(path)) return;
  require_writable(path);
  const FileKind existing_kind = identify_file(path);
  if (existing_kind == FileKind::unknown || existing_kind == kind) return;
  throw Error(formatted("{} is {}, and would be replaced with {}; choose another name, or remove it first", quote(path),
                        describe_file_kind(existing_kind), describe_file_kind(kind)));
}

void require_replaceable(const std::string& path, std::string_view text) {
  if (is_standard_output(path) || identify_file(path) == FileKind::unknown) return require_writable(path);
  require_replaceable(path, identify_content(Source(path, std::string(text.substr(0, head_bytes)))));
}

void save_text(const std::string& path, std::string_view text) {
  require_replaceable(path, text);
  write_file(path, text);
}

}  // namespace pipeplan
