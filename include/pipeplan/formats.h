#pragma once

#include <functional>
#include <iosfwd>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pipeplan/document.h"
#include "pipeplan/schedule.h"
#include "pipeplan/source.h"
#include "pipeplan/workload_file.h"
#include "pipeplan/workload_spec.h"

namespace pipeplan {

struct FormatInfo {
  Format format;
  std::string_view name;    ///< As `--to` takes it.
  std::string_view ending;  ///< Of file names.
  std::string_view summary;
  Document (*read)(const Source& source);
  /// Throws Error, before it writes anything, when the format or its runtime cannot take the schedule.
  void (*write)(const Schedule& schedule, std::ostream& out);
};

std::span<const FormatInfo> formats();
const FormatInfo& info(Format format);
/// Throws Error, with the nearest name, when there is no such format.
const FormatInfo& find_format(std::string_view name);
/// The format that a file name's ending stands for; ours for any other. Throws Error for a picture's ending.
Format format_for_path(std::string_view path);

/// Source::read for a schedule: when the file is missing, the message also says how to generate one.
Source read_schedule_source(const std::string& path);
/// Source::read for a workload file.
Source read_workload_source(const std::string& path);

/// Reads a schedule file, telling the format from the content. Faults are findings, never exceptions.
Document read_document(const Source& source);

/// Throws Error when the format cannot take the schedule.
std::string to_text(const Schedule& schedule, Format format = Format::json);
/// Writes the file whole or not at all; "-" is standard output. Throws Error, also when `path` is a file that
/// pipeplan reads as something other than a schedule.
void save(const Schedule& schedule, const std::string& path, std::optional<Format> format = {});

/// What the user should know about the schedule in this format.
std::vector<std::string> export_notes(const Schedule& schedule, Format format);

}  // namespace pipeplan
