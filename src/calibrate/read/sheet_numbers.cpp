#include "calibrate/read/sheet_numbers.h"

#include <algorithm>
#include <array>
#include <string>

#include "pipeplan/error.h"
#include "support/escape.h"
#include "support/text.h"

namespace pipeplan::calibration {
namespace {

constexpr auto no_mark = std::string_view::npos;

/// Whether just three digits begin the text.
bool begins_group(std::string_view text) { return std::min(text.find_first_not_of("0123456789"), text.size()) == 3; }

/// The length of what sets thousands apart at the start of the text, or 0.
std::size_t separator_length(std::string_view text, char group_mark) {
  const std::array<std::string_view, 6> separators{{{&group_mark, 1}, " ", "'", "\u00A0", "\u202F", "\u2019"}};
  for (const std::string_view separator : separators) {
    if (text.starts_with(separator) && begins_group(text.substr(separator.size()))) return separator.size();
  }
  return 0;
}

}  // namespace

void SheetNumbers::notice(std::string_view number) {
  const std::size_t first = number.find_first_of(".,");
  if (decimal_mark_ != 0 || first == no_mark) return;
  const std::size_t last = number.find_last_of(".,");
  const char mark = number[last];
  (mark == ',' ? has_comma_ : has_point_) = true;
  const std::string_view whole = number.substr(0, first).substr(number.starts_with('-') ? 1 : 0);
  if (first != last) {
    decimal_mark_ = number[first] != mark ? mark : mark == ',' ? '.' : ',';
  } else if (whole.empty() || whole.size() > 3 || whole[0] == '0' || number.size() - last != 4) {
    decimal_mark_ = mark;
  }
}

bool SheetNumbers::uses_decimal_comma() const {
  // Semicolons part the fields where commas are taken.
  return decimal_mark_ == ',' || (decimal_mark_ == 0 && delimiter_ == ';' && has_comma_ && !has_point_);
}

Decimal SheetNumbers::read(std::string_view number) const {
  const bool is_comma = uses_decimal_comma();
  if (decimal_mark_ == 0 && !is_comma && number.find(',') != no_mark) {
    throw InputError(Rule::syntax, formatted("the comma in {} may mark decimals or thousands; save the numbers with "
                                             "a decimal point and no other mark",
                                             quote(number)));
  }
  std::string plain;
  bool in_fraction = false;
  for (std::string_view rest = number; !rest.empty();) {
    const bool may_group = !in_fraction && !plain.empty() && plain != "0";
    const std::size_t skipped = may_group ? separator_length(rest, is_comma ? '.' : ',') : 0;
    if (skipped == 0 && is_comma && rest[0] == '.') {
      throw InputError(Rule::syntax, formatted("{} has a decimal point, but other rows have commas", quote(number)));
    }
    if (skipped == 0) plain += is_comma && rest[0] == ',' ? '.' : rest[0];
    in_fraction = in_fraction || plain.ends_with('.');
    rest.remove_prefix(std::max<std::size_t>(1, skipped));
  }
  return Decimal::parse(plain);
}

}  // namespace pipeplan::calibration
