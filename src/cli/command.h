#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pipeplan/decimal.h"
#include "pipeplan/memory_limit.h"

namespace CLI {
class App;
}

namespace pipeplan::cli {

/// One subcommand's flags. It keeps CLI11 to one file, and reads numbers with the code that reads them in files.
/// Each target must live until the command has run.
class Flags {
 public:
  explicit Flags(CLI::App& app) : app_(&app) {}

  void required_positional(const std::string& name, std::string& target, const std::string& help);
  void positionals(const std::string& name, std::vector<std::string>& target, const std::string& help);

  /// `names` is "--long" or "-s,--long"; `value` is the word that stands for the value in the help.
  void text(const std::string& names, const std::string& value, std::optional<std::string>& target,
            const std::string& help);
  void count(const std::string& names, const std::string& value, std::optional<std::uint32_t>& target,
             const std::string& help, std::uint32_t least = 1);
  void number(const std::string& names, const std::string& value, std::optional<Decimal>& target,
              const std::string& help);
  /// A number, or a size such as 80GiB.
  void memory(const std::string& names, const std::string& value, std::optional<MemoryLimit>& target,
              const std::string& help);
  void toggle(const std::string& names, bool& target, const std::string& help);
  /// A toggle that may be written `--flag=WORD` instead, which `set` is told. It never takes the next argument.
  void toggle(const std::string& names, const std::string& word,
              const std::function<void(bool is_on, bool has_word)>& set, const std::string& help);
  /// Any other value. An Error thrown by `read` is reported with the flag's name.
  void custom(const std::string& names, const std::string& value, const std::function<void(const std::string&)>& read,
              const std::string& help);

  /// The heading in the help for the flags that follow.
  void group(std::string heading) { group_ = std::move(heading); }
  /// Text at the end of the help: examples.
  void footer(const std::string& text);

 private:
  CLI::App* app_;
  std::string group_ = "Options";
};

/// Runs a command whose flags have been parsed, and returns its exit status. An Error it throws is exit status 2.
using Runner = std::function<int()>;

/// A subcommand. Defining one at namespace scope, in its own file, adds it to the program.
struct Command {
  Command(int place, std::string_view word, std::string_view purpose, Runner (*declare_flags)(Flags&)) noexcept;

  int position;  ///< In the help.
  std::string_view name;
  std::string_view summary;
  Runner (*declare)(Flags& flags);
};

/// Parses the command line, runs the command that it names, and returns the exit status. Throws Error.
int run_program(int argc, const char* const* argv);

}  // namespace pipeplan::cli
