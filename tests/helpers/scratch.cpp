#include <sys/wait.h>

#include <cstdlib>
#include <fstream>
#include <sstream>
#include <stdexcept>

#include "helpers/scratch.h"

namespace pipeplan::test {
namespace {

std::string content_at(const std::filesystem::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path.string());
  std::ostringstream content;
  content << file.rdbuf();
  return content.str();
}

}  // namespace

Scratch::Scratch() {
  std::string pattern = (std::filesystem::temp_directory_path() / "pipeplan-test-XXXXXX").string();
  if (::mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot make a scratch folder");
  folder_ = pattern;
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

std::string Scratch::write(std::string_view name, std::string_view content) const {
  std::filesystem::create_directories((folder_ / name).parent_path());
  std::ofstream(folder_ / name, std::ios::binary) << content;
  return path(name);
}

std::string Scratch::read(std::string_view name) const { return content_at(folder_ / name); }

Outcome Scratch::run(const std::string& line) const {
  const std::string script = "cd '" + folder_.string() +
                             "' && unset COLUMNS && pipeplan() { '" PIPEPLAN_COMMAND "' \"$@\"; } && { " + line +
                             "\n} >.out 2>.err </dev/null";
  const int status = std::system(script.c_str());  // NOLINT(bugprone-command-processor): the tests are shell lines.
  return {WEXITSTATUS(status), read(".out"), read(".err")};
}

std::string project_file(std::string_view name) {
  return content_at(std::filesystem::path(PIPEPLAN_SOURCE_DIR) / name);
}

}  // namespace pipeplan::test
