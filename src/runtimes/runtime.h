#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/resolved.h"
#include "estimate/layers.h"
#include "generators/layout.h"
#include "io/timed_reader.h"
#include "pipeplan/formats.h"
#include "runtimes/trainer.h"

namespace pipeplan {

/// A file format for schedules. All but `info` are optional.
struct ScheduleFormat {
  FormatInfo info;

  /// For JSON: whether the keys so far, and a block if there is one, show a file to be in it; and its reader.
  bool (*claims)(const JsonValue& root, const JsonValue* block) = nullptr;
  std::unique_ptr<TimedReader> (*json_reader)(const Source& source) = nullptr;
  /// For other text, which `info.read` is tried on: whether what it made of a file cannot be another program's.
  bool (*is_unmistakable)(const Document& document) = nullptr;

  AddEdges add_edges = nullptr;
  /// For a format that gives no times: applies its own rules, and times it. Empty when the findings say why not.
  std::optional<Resolved> (*resolve)(const Document& document, const CheckOptions& options,
                                     Findings& findings) = nullptr;
  /// Its runtime repeats the repetend up to the run's micro-batches.
  bool is_extended = false;

  /// What the user should know about a schedule in this format.
  std::vector<std::string> (*export_notes)(const Schedule& schedule) = nullptr;
  /// The rules whose faults go when `convert` keeps only the blocks, and what it says of doing so.
  std::span<const Rule> mended_by_convert;
  std::string_view convert_note;
};

/// A format for a model's split, and what the program that loads it does with one. A split is timed and fitted as that
/// program will run it. All after `write` are optional.
struct SplitFormat {
  PartitionFormat format;
  std::string_view name;  ///< As `--to` takes it.
  std::string (*write)(const Partition& partition);

  /// Why it cannot express the layers, or does not run stages that are placed so; empty when it can.
  std::string (*layers_obstacle)(const LayerModel& model) = nullptr;
  std::string (*layout_obstacle)(const Layout& layout, std::uint32_t microbatches) = nullptr;
  /// Forbids the cuts that it cannot make, and puts each cost where it incurs it.
  void (*place)(LayerModel& model) = [](LayerModel& /*model*/) {};
  /// The layout with the order that it runs.
  Layout (*as_run)(Layout layout) = [](Layout layout) { return layout; };
  /// What goes wrong there with split backwards, if anything.
  std::string_view harm_of_split_backwards;
  std::vector<std::string> (*export_notes)(const Partition& partition, const Layout& layout) = nullptr;

  MessageBuffers buffers = MessageBuffers::pytorch;
  bool allows_empty_stages = false;
  /// The policy that recomputes as needed there.
  Recompute as_needed = Recompute::automatic;
  /// How to have some blocks recomputed there, and not others. Empty if `export_notes` says so.
  std::string_view way_to_recompute = "give their names to pipeplan.torch.recompute";
  /// Why it cannot run these stages, though it could run others of the same layout.
  std::string (*split_obstacle)(const Partition& partition) = nullptr;

  /// Makes the model as that program runs it.
  void adapt(LayerModel& model) const;

  /// "cannot export to NAME: " and the obstacle; empty when there is none.
  std::string refusal(const LayerModel& model) const;
  std::string refusal(const Layout& layout, std::uint32_t microbatches) const;
};

/// A file as `check --target` hands it to a runtime, once it has a timetable.
struct TargetFile {
  const Document& document;  ///< Without its timed content.
  const Resolved& resolved;  ///< Its places; `schedule` has the timetable.
  const Schedule* schedule;  ///< At the file's own count of micro-batches. Null unless the blocks are valid.
};

/// All that pipeplan knows of one program that runs pipelines. Each has a folder here, and a row in table.cpp.
struct Runtime {
  std::string_view name;
  Target target = Target::none;
  /// Reports why it could not run the file, or else its export. Needed with a `target`.
  void (*check)(const TargetFile& file, Findings& findings) = nullptr;
  std::span<const ScheduleFormat> schedule_formats;
  const SplitFormat* split_format = nullptr;
  /// For one that is set up by launch arguments: checks a file of them. The schedule is the order that it would run.
  Verdict (*check_launch)(const Source& source, const CheckOptions& options) = nullptr;
  const Trainer* trainer = nullptr;  ///< For one that `plan --for` takes. It needs a `target` and a `split_format`.
};

/// What `--target` takes.
std::vector<std::string_view> target_names();
/// Null for Target::none.
const Runtime* runtime_of(Target target);
/// In the order of their enumerations.
std::span<const ScheduleFormat> schedule_formats();
std::span<const SplitFormat> split_formats();
const ScheduleFormat& schedule_format(Format format);
const SplitFormat& split_format(PartitionFormat format);

/// A file of any content, parsed once.
struct FileContent {
  /// Whose file it is. Damaged or empty text may not tell.
  enum class Owner : std::uint8_t { ours, other, untold };

  Owner owner = Owner::ours;
  Document document;                 ///< For what is no schedule, one finding that says what it is instead.
  std::optional<JsonFile> workload;  ///< Set for a workload file.
};

FileContent read_content(const Source& source);
/// Source::read for any file that `check` takes: a schedule, a workload or launch arguments.
Source read_checked_source(const std::string& path);
/// FormatInfo::read of a format that has a `json_reader`.
Document read_json_as(Format format, const Source& source);

/// For the formats that name modules: empty unless two layers have one name.
std::string repeated_name(const LayerModel& model);

}  // namespace pipeplan
