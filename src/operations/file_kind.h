#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "pipeplan/source.h"

namespace pipeplan {

/// What pipeplan reads a file as. A file is replaced only by one of the same kind, unless its kind is `unknown`.
enum class FileKind : std::uint8_t {
  unknown,  ///< pipeplan does not read it. This includes the pictures that it writes.
  schedule,
  workload,
  model_config,
  model,
  layers,
  hardware,
  launch_arguments,
  torchtitan_settings,
  torchtitan_parts,
  check_config,
  timeline,
  trace,
};

/// The kind of a file, from its first head_bytes. The file need not be valid.
FileKind identify_content(const Source& head);
/// The kind of the regular file at `path`, plain or gzipped; `unknown` if there is none or it cannot be read.
FileKind identify_file(const std::string& path);

/// Throws Error unless a file of `kind` may be written to `path`: the path is writable, and has no file of another
/// kind.
void require_replaceable(const std::string& path, FileKind kind);
/// The same for the kind of `text`.
void require_replaceable(const std::string& path, std::string_view text);

/// write_file, after require_replaceable.
void save_text(const std::string& path, std::string_view text);

}  // namespace pipeplan
