#pragma once

#include <cstddef>
#include <string>
#include <utility>

#include "pipeplan/error.h"
#include "pipeplan/limits.h"
#include "pipeplan/source.h"

namespace pipeplan {

/// The size of a file's head: the part from which its kind is told.
inline constexpr std::size_t head_bytes = 1 << 17;

/// Thrown for input past limits::unrecognized_bytes whose head is not of the expected kind.
class UnrecognizedInput : public InputError {
 public:
  UnrecognizedInput(const std::string& message, Source head)
      : InputError(Rule::limit, message), head_(std::move(head)) {}

  const Source& get_head() const { return head_; }

 private:
  Source head_;
};

/// Source::read, with `is_expected` as the test that the head of a large input must pass.
Source read_input(const std::string& path, const limits::FileSize& limit, bool (*is_expected)(const Source& head));

/// The error for the input at `path`, which exceeds `limit`.
InputError make_size_error(const std::string& path, const limits::FileSize& limit);

/// The name under which messages report the input at `path`.
std::string get_input_name(const std::string& path);

}  // namespace pipeplan
