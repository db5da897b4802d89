#include "support/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <deque>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <optional>
#include <ranges>
#include <system_error>
#include <utility>
#include <vector>

#include "pipeplan/error.h"
#include "support/escape.h"
#include "support/text.h"

namespace pipeplan {
namespace {

using Writer = std::function<void(std::ostream&)>;

[[noreturn]] void cannot_write(std::string_view path, int code) {
  throw Error(formatted("cannot write {}: {}", is_standard_output(path) ? "to standard output" : quote(path),
                        std::generic_category().message(code)));
}

void write_to(std::streambuf* buffer, const std::string& path, const Writer& write) {
  try {
    std::ostream out(buffer);
    out.exceptions(std::ios::badbit);
    write(out);
    out.flush();
  } catch (const std::ios::failure&) {
    cannot_write(path, errno);
  }
}

void append_to(const std::string& name, const std::string& path, const Writer& write) {
  std::filebuf file;
  write_to(file.open(name, std::ios::app | std::ios::binary), path, write);
}

/// Where the links lead, even if no file is there yet.
std::filesystem::path follow_links(const std::string& path) {
  std::filesystem::path target = path;
  for (int hops = 0; hops < 40; ++hops) {
    std::error_code not_a_link;
    const std::filesystem::path next = std::filesystem::read_symlink(target, not_a_link);
    if (not_a_link) return target;
    target = target.parent_path() / next;
  }
  cannot_write(path, ELOOP);
}

/// Defers the calling thread's signals until it is destroyed.
class SignalBlocker {
 public:
  SignalBlocker() {
    sigset_t all_signals;
    ::sigfillset(&all_signals);
    ::pthread_sigmask(SIG_BLOCK, &all_signals, &previous_mask_);
  }
  SignalBlocker(const SignalBlocker&) = delete;
  SignalBlocker& operator=(const SignalBlocker&) = delete;
  ~SignalBlocker() { ::pthread_sigmask(SIG_SETMASK, &previous_mask_, nullptr); }

 private:
  sigset_t previous_mask_{};
};

/// Calls `create` with hidden names in the directory of `target` until one is free, and returns that name. `create`
/// returns a negative number on failure, and sets errno.
std::string create_hidden_file(const std::filesystem::path& target, const std::string& path,
                               const std::function<int(const char* name)>& create) {
  for (unsigned serial = 0;; ++serial) {
    std::string name = (target.parent_path() / formatted(".pipeplan-{}-{}.tmp", ::getpid(), serial)).string();
    if (create(name.c_str()) >= 0) return name;
    if (errno != EEXIST) cannot_write(path, errno);
  }
}

void rename_file(const std::string& from, const std::string& to, const std::string& path) {
  if (std::rename(from.c_str(), to.c_str()) != 0) cannot_write(path, errno);
}

/// The next content of the file at `path`. It has no name until `commit`, so no signal can leave it behind. NFS and
/// Lustre lack O_TMPFILE; there it has a hidden name, and signals wait until it is committed or removed.
class TemporaryFile {
 public:
  explicit TemporaryFile(const std::string& path)
      : path_(path),
        target_(follow_links(path)),
        descriptor_(::open((target_.parent_path() / ".").c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666)) {
    if (descriptor_ >= 0) return;
    blocker_.emplace();
    name_ = create_hidden_file(target_, path_, [&](const char* name) {
      return descriptor_ = ::open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    });
  }
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() {
    ::close(descriptor_);
    if (!name_.empty()) ::unlink(name_.c_str());
  }

  void write_content(const Writer& write) const {
    struct stat old{};
    const bool exists = ::stat(path_.c_str(), &old) == 0;
    if (exists && ::access(path_.c_str(), W_OK) != 0) cannot_write(path_, errno);
    // Some file systems have no permissions to keep, so a refusal here is no failure.
    if (exists) static_cast<void>(::fchmod(descriptor_, old.st_mode & 0777));
    append_to(name_.empty() ? get_descriptor_path() : name_, path_, write);
    if (::fsync(descriptor_) != 0 && errno != EINVAL) cannot_write(path_, errno);
  }

  /// Atomically replaces the file. The caller must block signals, as the temporary file has a name meanwhile.
  void commit() {
    if (name_.empty()) {
      name_ = create_hidden_file(target_, path_, [&](const char* name) {
        return ::linkat(AT_FDCWD, get_descriptor_path().c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW);
      });
    }
    rename_file(name_, target_, path_);
    name_.clear();
  }

  const std::filesystem::path& get_target() const { return target_; }

 private:
  std::string get_descriptor_path() const { return formatted("/proc/self/fd/{}", descriptor_); }

  std::optional<SignalBlocker> blocker_;
  std::string path_;
  std::filesystem::path target_;
  std::string name_;
  int descriptor_;
};

/// Renames the file at `path` to a hidden name, and returns that name.
std::string move_to_backup(const std::string& path) {
  std::string backup = create_hidden_file(path, path, [](const char* name) {
    const int descriptor = ::open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return descriptor < 0 ? descriptor : ::close(descriptor);
  });
  if (std::rename(path.c_str(), backup.c_str()) == 0) return backup;
  const int code = errno;
  ::unlink(backup.c_str());
  cannot_write(path, code);
}

}  // namespace

bool is_standard_output(std::string_view path) {
  return path == "-" || path == "/dev/stdout" || path == "/dev/fd/1" || path == "/proc/self/fd/1";
}

void write_file(const std::string& path, const Writer& write) {
  if (is_standard_output(path)) return write_to(std::cout.rdbuf(), path, write);

  struct stat old{};
  const bool exists = ::stat(path.c_str(), &old) == 0;
  if (exists && (!S_ISREG(old.st_mode) || path == "/dev/stderr" || path.starts_with("/dev/fd/")))
    return append_to(path, path, write);

  TemporaryFile file(path);
  file.write_content(write);
  const SignalBlocker blocker;
  file.commit();
}

void write_file(const std::string& path, std::string_view content) {
  write_file(path, [&](std::ostream& out) { out << content; });
}

void replace_files(std::span<const FileText> written, std::span<const std::string> removed) {
  // This is destroyed last, so it restores the signal mask in whatever order the temporary files restore theirs.
  const SignalBlocker blocker;
  std::deque<TemporaryFile> files;
  std::vector<std::string> old_paths;
  for (const FileText& file : written) {
    files.emplace_back(file.path).write_content([&](std::ostream& out) { out << file.text; });
    if (::access(file.path.c_str(), F_OK) == 0) old_paths.push_back(files.back().get_target());
  }
  old_paths.insert(old_paths.end(), removed.begin(), removed.end());

  std::vector<std::pair<std::string, std::string>> backups;
  std::size_t committed_count = 0;
  try {
    for (const std::string& path : std::views::reverse(old_paths)) backups.emplace_back(move_to_backup(path), path);
    for (; committed_count < files.size(); ++committed_count) files[committed_count].commit();
  } catch (...) {
    while (committed_count > 0) ::unlink(files[--committed_count].get_target().c_str());
    for (const auto& [backup, path] : backups) static_cast<void>(std::rename(backup.c_str(), path.c_str()));
    throw;
  }
  for (const auto& [backup, path] : backups) ::unlink(backup.c_str());
}

void require_writable(const std::string& path) {
  if (is_standard_output(path) || ::access(path.c_str(), W_OK) == 0) return;
  if (errno != ENOENT) cannot_write(path, errno);
  if (::access((follow_links(path).parent_path() / ".").c_str(), W_OK) != 0) cannot_write(path, errno);
}

void require_other_file(const std::string& output, const std::string& input, std::string_view what,
                        std::string_view flag) {
  std::error_code missing;
  const std::string given = input == "-" ? "/dev/stdin" : input;
  if (is_standard_output(output) || !std::filesystem::is_regular_file(output, missing) ||
      !std::filesystem::equivalent(output, given, missing))
    return;
  throw Error(formatted("{} {} would replace the {} that was given; choose another name", flag, quote(output), what));
}

void drain_if_full(std::string& buffer, std::ostream& out) {
  if (buffer.size() < 1 << 16) return;
  out << buffer;
  buffer.clear();
}

}  // namespace pipeplan
