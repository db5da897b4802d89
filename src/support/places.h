#pragma once

#include <cstddef>
#include <string_view>

#include "pipeplan/report.h"

namespace pipeplan {

/// Turns offsets into places. Asked in ascending order, it reads the text only once.
class PlaceFinder {
 public:
  explicit PlaceFinder(std::string_view text) : text_(text) {}

  Place at(std::size_t offset);

 private:
  std::string_view text_;
  std::size_t offset_ = 0;
  std::size_t line_start_ = 0;
  std::size_t line_ = 1;
  std::size_t column_ = 1;
};

}  // namespace pipeplan
