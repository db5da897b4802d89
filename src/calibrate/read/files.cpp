#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <memory>
#include <string_view>
#include <system_error>
#include <utility>

#include "calibrate/read/readers.h"
#include "pipeplan/error.h"
#include "support/escape.h"
#include "support/input_file.h"
#include "support/text.h"

namespace pipeplan::calibration {
namespace {

constexpr std::size_t block_bytes = head_bytes;

/// A file's bytes, unzipped if they are gzip's.
class Unzipped {
 public:
  explicit Unzipped(const std::string& path)
      : path_(path),
        file_(path == "-" ? ::gzdopen(::dup(STDIN_FILENO), "rb") : ::gzopen(path.c_str(), "rbe"), ::gzclose) {
    if (std::error_code failed; std::filesystem::is_directory(path, failed)) {
      throw Error(formatted("{} is a directory; name the traces in it, as in {}", quote(path),
                            quote((std::filesystem::path(path) / "*").string())));
    }
    if (file_) return;
    Source::read(path);  // For its message, which suggests a near name.
    throw Error(formatted("cannot read {}", quote(path)));
  }

  std::size_t read(std::span<char> buffer) {
    const int count = ::gzread(file_.get(), buffer.data(), static_cast<unsigned>(buffer.size()));
    int code = Z_OK;
    const std::string_view why = ::gzerror(file_.get(), &code);
    if (code == Z_BUF_ERROR) throw Error(formatted("{}: the gzip file is cut short; copy it again", printable(path_)));
    if (count < 0) throw Error(formatted("cannot read {}", printable(why)));
    return static_cast<std::size_t>(count);
  }

  /// Reads the next block into `block`. False at the end of the file.
  bool read_block(std::string& block) {
    block.resize(block_bytes);
    block.resize(read(block));
    return !block.empty();
  }

 private:
  std::string path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
};

/// Moves the front of `text` into the buffer.
std::size_t take_front(std::string_view& text, std::span<char> buffer) {
  const std::size_t count = text.copy(buffer.data(), buffer.size());
  text.remove_prefix(count);
  return count;
}

/// A file's text as Source decodes it, one block at a time.
class DecodedStream {
 public:
  explicit DecodedStream(const std::string& path) : file_(path) {
    std::string head;
    file_.read_block(head);
    if (Source({}, head.substr(0, 2)).encoding() == Source::Encoding::utf16) utf16_mark_ = head.substr(0, 2);
    decode_block(std::move(head));
  }

  /// The unread part of the current block, which before any read is the file's head.
  std::string_view get_buffered_text() const { return unread_; }

  std::size_t read(std::span<char> buffer) {
    if (unread_.empty()) {
      if (utf16_mark_.empty()) return file_.read(buffer);
      // Source ends the text with this byte at an invalid code unit.
      if (std::string bytes; !block_.text().ends_with('\xFF') && file_.read_block(bytes))
        decode_block(utf16_mark_ + bytes);
    }
    return take_front(unread_, buffer);
  }

 private:
  /// Extends a block of UTF-16 that ends inside a surrogate pair.
  void decode_block(std::string bytes) {
    if (!utf16_mark_.empty() && (bytes[bytes.size() - (utf16_mark_ == "\xFF\xFE" ? 1 : 2)] & 0xFC) == 0xD8) {
      std::array<char, 2> low_surrogate{};
      bytes.append(low_surrogate.data(), file_.read(low_surrogate));
    }
    block_ = Source({}, std::move(bytes));
    unread_ = block_.text();
  }

  Unzipped file_;
  std::string utf16_mark_;  ///< The byte-order mark. Empty for UTF-8.
  Source block_;
  std::string_view unread_;
};

/// Several times faster than std::count where the character is rare, as `find` is memchr.
std::size_t count_character(std::string_view text, char character) {
  std::size_t count = 0;
  for (std::size_t index = text.find(character); index != std::string_view::npos;
       index = text.find(character, index + 1))
    ++count;
  return count;
}

/// Holds a timeline to its limits on lines, one block at a time.
class TimelineMeter {
 public:
  explicit TimelineMeter(std::string path) : path_(std::move(path)) {}

  void add_block(std::string_view block) {
    // A line ends with either character, or with both.
    line_feed_count_ += count_character(block, '\n');
    carriage_return_count_ += count_character(block, '\r');
    if (std::max(line_feed_count_, carriage_return_count_) > limits::timeline_lines)
      refuse(formatted("the timeline exceeds the limit of {} lines", limits::timeline_lines));
    const std::size_t first_break = block.find_first_of("\r\n");
    line_length_ += std::min(first_break, block.size());
    if (line_length_ > limits::timeline_line_bytes)
      refuse(formatted("a line of the timeline exceeds the limit of {} bytes", limits::timeline_line_bytes));
    if (first_break != std::string_view::npos) line_length_ = block.size() - 1 - block.find_last_of("\r\n");
  }

 private:
  [[noreturn]] void refuse(std::string_view cause) const {
    throw InputError(Rule::limit, formatted("{}: {}", printable(get_input_name(path_)), cause));
  }

  std::string path_;
  std::size_t line_feed_count_ = 0;
  std::size_t carriage_return_count_ = 0;
  std::size_t line_length_ = 0;
};

/// The start of a trace, and not of a timeline whose title has a bracket.
bool opens_json(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos || text[first] != '[')
    return first != std::string_view::npos && text[first] == '{';
  const std::size_t second = text.find_first_not_of(" \t\r\n", first + 1);
  return second == std::string_view::npos || text[second] == '{' || text[second] == ']';
}

}  // namespace

Source read_decompressed_head(const std::string& path) {
  std::string head;
  Unzipped(path).read_block(head);
  return {path, std::move(head)};
}

Recording read_recording(const Source& source) {
  std::string_view rest = source.text();
  const ReadBytes read = [&](std::span<char> buffer) { return take_front(rest, buffer); };
  return opens_json(rest) ? read_profiler_trace(source.path(), read) : read_timeline(source.path(), read);
}

Recording read_recording(const std::string& path, const std::function<void()>& checkpoint) {
  checkpoint();
  DecodedStream stream(path);
  const std::string name = get_input_name(path);
  const bool is_trace = opens_json(stream.get_buffered_text());
  if (!is_trace) require_timeline_header(name, stream.get_buffered_text());
  const limits::FileSize& limit = is_trace ? limits::trace_file : limits::timeline_file;
  std::uint64_t byte_count = 0;
  TimelineMeter meter(path);
  const ReadBytes read = [&](std::span<char> buffer) {
    checkpoint();
    const std::size_t count = stream.read(buffer);
    byte_count += count;
    if (byte_count > limit.bytes) throw make_size_error(path, limit);
    if (!is_trace) meter.add_block({buffer.data(), count});
    return count;
  };
  return is_trace ? read_profiler_trace(name, read) : read_timeline(name, read);
}

}  // namespace pipeplan::calibration
