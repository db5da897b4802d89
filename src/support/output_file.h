#pragma once

#include <functional>
#include <iosfwd>
#include <span>
#include <string>
#include <string_view>

namespace pipeplan {

/// Whether the path is "-" or another name for standard output.
bool is_standard_output(std::string_view path);

/// Writes a file whole or not at all: if `write` throws, the disk fills or a signal ends the process, the old file
/// survives and no temporary file is left.
/// Follows symbolic links; devices and pipes are written in place. Throws Error.
void write_file(const std::string& path, const std::function<void(std::ostream&)>& write);
void write_file(const std::string& path, std::string_view content);

struct FileText {
  std::string path;
  std::string_view text;
};

/// Writes the regular files `written` and removes the files `removed`, all or none. The old files are moved away last
/// to first, and then the new ones are moved in first to last, so that not even a crash leaves old beside new.
/// Throws Error.
void replace_files(std::span<const FileText> written, std::span<const std::string> removed);

/// Throws the Error that write_file would for a missing or read-only folder, before any work is done in vain.
void require_writable(const std::string& path);

/// Throws Error when `output` is the file `input` under any name. `what` is the kind of input, such as "workload".
void require_other_file(const std::string& output, const std::string& input, std::string_view what,
                        std::string_view flag = "-o");

/// For writers that build text in pieces: sends `buffer` to `out` once it is large, and empties it.
void drain_if_full(std::string& buffer, std::ostream& out);

}  // namespace pipeplan
