#include "support/input_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <memory>
#include <system_error>
#include <utility>
#include <vector>

#include "support/escape.h"
#include "support/names.h"
#include "support/text.h"

namespace pipeplan {
namespace {

std::string near_file(const std::filesystem::path& path) {
  std::vector<std::string> names;
  std::error_code failed;
  for (std::filesystem::directory_iterator entry(path.has_parent_path() ? path.parent_path() : ".", failed), end;
       !failed && entry != end; entry.increment(failed)) {
    if (entry->path().filename() != path.filename()) names.push_back(entry->path().filename().string());
  }
  std::ranges::sort(names);
  const std::string near = nearest(path.filename().string(), {names.begin(), names.end()});
  return near.empty() ? near : (path.parent_path() / near).string();
}

[[noreturn]] void cannot_read(const std::string& path, int code) {
  std::string message = formatted("cannot read {}: {}", quote(path), std::generic_category().message(code));
  if (code != ENOENT) throw Error(message);
  if (const std::string near = near_file(path); !near.empty()) append(message, "; did you mean {}?", quote(near));
  throw MissingFile(message);
}

/// Appends to `bytes` until it holds more than `byte_count` bytes or the input ends.
void read_past(int descriptor, const std::string& path, std::uint64_t byte_count, std::string& bytes) {
  std::array<char, 1 << 16> buffer;
  while (bytes.size() <= byte_count) {
    const ssize_t count = ::read(descriptor, buffer.data(), buffer.size());
    if (count == 0) return;
    if (count < 0 && errno != EINTR) cannot_read(path, errno);
    if (count > 0) bytes.append(buffer.data(), static_cast<std::size_t>(count));
  }
}

std::string size_text(std::uint64_t bytes) { return bytes_text(static_cast<std::int64_t>(bytes)); }

Source read_descriptor(int descriptor, const std::string& path, const limits::FileSize& limit,
                       bool (*is_expected)(const Source& head)) {
  // A pipe or a device has no size, and shows it only as it is read.
  struct stat status{};
  const bool has_size = ::fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
  const auto file_size = static_cast<std::uint64_t>(has_size ? status.st_size : 0);
  const std::uint64_t unchecked_size = std::min(limit.bytes, limits::unrecognized_bytes);
  const bool is_large_file = file_size > unchecked_size;

  std::string bytes;
  if (!is_large_file) bytes.reserve(file_size);
  read_past(descriptor, path, is_large_file ? head_bytes : unchecked_size, bytes);
  if (!is_large_file && bytes.size() <= unchecked_size) return {get_input_name(path), std::move(bytes)};

  if (const Source head(get_input_name(path), bytes.substr(0, head_bytes));
      limit.bytes > unchecked_size && !is_expected(head)) {
    throw UnrecognizedInput(formatted("{} does not begin like {}, and exceeds the limit of {} for unrecognized input",
                                      quote(head.path()), limit.description, size_text(unchecked_size)),
                            head);
  }
  if (file_size > limit.bytes) throw make_size_error(path, limit);
  bytes.reserve(file_size);
  read_past(descriptor, path, limit.bytes, bytes);
  if (bytes.size() > limit.bytes) throw make_size_error(path, limit);
  return {get_input_name(path), std::move(bytes)};
}

}  // namespace

Source read_input(const std::string& path, const limits::FileSize& limit, bool (*is_expected)(const Source& head)) {
  if (path == "-") return read_descriptor(STDIN_FILENO, path, limit, is_expected);
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) cannot_read(path, errno);
  const auto close = [](const int* open) { ::close(*open); };
  const std::unique_ptr<const int, decltype(close)> closer(&descriptor, close);
  return read_descriptor(descriptor, path, limit, is_expected);
}

InputError make_size_error(const std::string& path, const limits::FileSize& limit) {
  return {Rule::limit, formatted("{} exceeds the limit of {} for {}", quote(get_input_name(path)),
                                 size_text(limit.bytes), limit.description)};
}

std::string get_input_name(const std::string& path) { return path == "-" ? "<stdin>" : path; }

}  // namespace pipeplan
