#pragma once

#include <string_view>

#include "pipeplan/decimal.h"

namespace pipeplan::calibration {

/// Reads numbers as a spreadsheet of any country saves them: 1182.87, 1,182.87, 1 182,87. What the mark in 1,182
/// means is told by the file's other numbers, so it must see them first.
class SheetNumbers {
 public:
  explicit SheetNumbers(char delimiter) : delimiter_(delimiter) {}

  void notice(std::string_view number);
  /// Whether a number has shown the decimal mark, so that no later one changes it.
  bool is_mark_known() const { return decimal_mark_ != 0; }
  bool has_seen_mark() const { return has_comma_ || has_point_; }
  /// Whether `read` takes a comma for the decimal mark, given the numbers so far.
  bool uses_decimal_comma() const;
  /// Throws InputError for what is no number, or could be either of two.
  Decimal read(std::string_view number) const;

 private:
  char delimiter_;
  char decimal_mark_ = 0;  ///< 0 until a number has shown it.
  bool has_comma_ = false;
  bool has_point_ = false;
};

}  // namespace pipeplan::calibration
