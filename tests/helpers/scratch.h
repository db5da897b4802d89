#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace pipeplan::test {

struct Outcome {
  int status = 0;
  std::string out;
  std::string err;
};

/// A temporary folder, in which the command can be run.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  std::string path(std::string_view name) const { return (folder_ / name).string(); }
  /// Returns the file's path.
  std::string write(std::string_view name, std::string_view content) const;
  std::string read(std::string_view name) const;
  bool exists(std::string_view name) const { return std::filesystem::exists(folder_ / name); }
  /// Runs a shell line here, in which `pipeplan` is the command under test.
  Outcome run(const std::string& line) const;

 private:
  std::filesystem::path folder_;
};

/// A file of the project, by its path from the top.
std::string project_file(std::string_view name);

}  // namespace pipeplan::test
