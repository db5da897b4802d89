#include <algorithm>
#include <array>

#include "io/workload_json.h"
#include "runtimes/runtime.h"
#include "support/escape.h"
#include "support/input_file.h"
#include "support/text.h"

namespace pipeplan {
namespace {

// The top-level keys of schedules and workloads: those that few other programs use, and the rest.
constexpr auto telling_keys =
    std::to_array<std::string_view>({"workload", "microbatches", "repetend", "blocks", "ndevs", "chain", "devices",
                                     "memory_limit", "comm_delay", "time_unit", "microbatch_order"});
constexpr auto common_keys =
    std::to_array<std::string_view>({"format", "version", "$schema", "comment", "stages", "ops", "links"});

bool is_telling(std::string_view key) { return std::ranges::count(telling_keys, key) > 0; }
bool is_known(std::string_view key) { return is_telling(key) || std::ranges::count(common_keys, key) > 0; }

/// Text that was pasted with its Markdown fence is told by what is inside.
bool opens_as_json(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\r\n", text.starts_with("```") ? text.find('\n') : 0);
  return first == std::string_view::npos || std::string_view("{[/").find(text[first]) != std::string_view::npos;
}

/// Parses a file, and hands its blocks to `reader`; if that is null, to the first format that claims the file.
JsonFile parse_for(std::unique_ptr<TimedReader>& reader, const Source& source) {
  const auto choose = [&](const JsonValue& root, const JsonValue* block) {
    for (const ScheduleFormat& format : schedule_formats()) {
      if (!reader && format.claims != nullptr && format.claims(root, block)) reader = format.json_reader(source);
    }
  };
  const auto take = [&](const JsonValue& root, const JsonValue& block) {
    if (!reader) choose(root, &block);
    if (reader) reader->take(block);
  };
  const JsonStream stream{"blocks", take, is_known};
  JsonFile file = parse_json_file(source.text(), &stream);
  choose(file.root, nullptr);
  return file;
}

/// Of JSON that no format claims.
FileContent::Owner owner_of(const JsonFile& file) {
  const std::vector<JsonValue>& members = file.root.items;
  if (!file.fault || file.root.type == JsonValue::Type::array ||
      !std::ranges::all_of(members, is_known, &JsonValue::key))
    return FileContent::Owner::other;
  return std::ranges::any_of(members, is_telling, &JsonValue::key) ? FileContent::Owner::ours
                                                                   : FileContent::Owner::untold;
}

Document no_schedule(const Source& source, const Finding& finding) { return {.source = source, .findings = {finding}}; }

FileContent read_text(const Source& source) {
  FileContent content{FileContent::Owner::untold};
  for (const ScheduleFormat& format : schedule_formats()) {
    if (format.is_unmistakable == nullptr) continue;
    content.document = format.info.read(source);
    if (!content.document.format) continue;
    content.owner = format.is_unmistakable(content.document) ? FileContent::Owner::ours : FileContent::Owner::other;
    break;
  }
  if (!content.document.format && source.text().find("--num-layers") != std::string_view::npos) {
    content.document = no_schedule(
        source, {.message = "these are launch arguments, not a schedule; check them with `--target megatron --gpus N`",
                 .offset = 0});
  }
  return content;
}

/// Keys such as "stages" and "comment" do not tell whose JSON it is, so it gets the benefit of the doubt.
bool opens_as_schedule_or_workload(const Source& head) {
  const FileContent content = read_content(head);
  if (content.document.format || content.owner == FileContent::Owner::ours) return true;
  return content.owner == FileContent::Owner::untold && opens_as_json(head.text()) && head.text().contains('"');
}

}  // namespace

FileContent read_content(const Source& source) {
  if (!opens_as_json(source.text())) return read_text(source);
  std::unique_ptr<TimedReader> reader;
  JsonFile file = parse_for(reader, source);
  if (reader) return {.document = reader->finish(file)};

  Finding finding{.offset = 0};
  if (is_workload_json(file.root)) {
    finding.message =
        "this is a workload, not a schedule; make one from it with `pipeplan generate KIND --workload FILE`";
    return {.document = no_schedule(source, finding), .workload = std::move(file)};
  }
  finding.message =
      "this JSON is no schedule: ours has 'workload' and 'blocks', Tessel's has 'ndevs' and 'blocks', and a workload "
      "has 'devices' and 'stages'";
  if (file.root.has("checks"))
    finding.message = "this is a list of files to check, not a schedule; run `pipeplan check --config FILE`";
  if (file.root.has("traceEvents"))
    finding.message = "this is a trace, not a schedule; `pipeplan calibrate` reads a run's traces, one for each rank";
  return {owner_of(file), no_schedule(source, file.fault ? file.fault->finding() : finding)};
}

Document read_document(const Source& source) { return read_content(source).document; }

Document read_json_as(Format format, const Source& source) {
  std::unique_ptr<TimedReader> reader = schedule_format(format).json_reader(source);
  const JsonFile file = parse_for(reader, source);
  return reader->finish(file);
}

Source read_checked_source(const std::string& path) {
  return read_input(path, limits::schedule_file, opens_as_schedule_or_workload);
}

Source read_workload_source(const std::string& path) {
  return read_input(path, limits::workload_file, opens_as_schedule_or_workload);
}

Source read_schedule_source(const std::string& path) {
  try {
    return read_checked_source(path);
  } catch (const MissingFile& error) {
    throw MissingFile(
        formatted("{}\nTo make it: pipeplan generate 1f1b --devices P --microbatches M -o {} (or --workload FILE in "
                  "place of --devices)",
                  error.what(), printable(path)));
  }
}

}  // namespace pipeplan
