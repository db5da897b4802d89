#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "pipeplan/report.h"
#include "pipeplan/source.h"

namespace pipeplan::cli {

enum class Stream : std::uint8_t { output, error };

bool is_terminal(Stream stream);
/// On a terminal, and without NO_COLOR.
bool wants_colour(Stream stream);
/// The terminal's width, else COLUMNS, else 100.
std::size_t output_width();

/// To standard output. Throws Error when the write fails.
void print(std::string_view text);
/// One line to standard error: "pipeplan: note: ...".
void print_message(Severity severity, std::string_view text);
/// A file's errors and warnings to standard error, as `check` words them.
void print_findings(const Report& report);

/// Watches over long work. While it lives, a first Ctrl-C only asks the work to end, and a terminal shows one line of
/// progress, which is rewritten in place and wiped at the end.
class Watch {
 public:
  Watch();
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

  /// Whether Ctrl-C has been pressed: an operation's `cancelled`.
  static bool interrupted();
  /// Does nothing unless standard error is a terminal.
  void show(std::string_view text);

 private:
  void (*previous_handler_)(int);
  std::string shown_;
};

}  // namespace pipeplan::cli
