#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "pipeplan/limits.h"
#include "pipeplan/report.h"

namespace pipeplan {

/// A file's text as UTF-8, also if it was saved as UTF-16 with a byte-order mark, and the name to report it under.
/// Cheap to copy.
class Source {
 public:
  enum class Encoding : std::uint8_t { utf8, utf8_bom, utf16 };

  Source() = default;
  Source(std::string path, std::string bytes);
  /// Reads a file, or standard input for "-". Throws Error, suggesting a near name when the file is missing, and
  /// InputError for a file that exceeds `limit`, or that exceeds limits::unrecognized_bytes and is not text.
  static Source read(const std::string& path, const limits::FileSize& limit = limits::schedule_file);

  const std::string& path() const { return path_; }
  /// Without any byte-order mark.
  std::string_view text() const { return text_; }
  Encoding encoding() const { return encoding_; }
  /// Takes time in proportion to `offset`.
  Place place(std::size_t offset) const;
  /// "path:line:column", or the path alone.
  std::string where(Offset offset) const;

 private:
  std::string path_;
  std::shared_ptr<const std::string> storage_;
  std::string_view text_;
  Encoding encoding_ = Encoding::utf8;
};

}  // namespace pipeplan
