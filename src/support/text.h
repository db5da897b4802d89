#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "pipeplan/decimal.h"
#include "pipeplan/ids.h"

namespace pipeplan {

/// The base of the formatter of a type that takes no format specification.
struct PlainFormatter {
  constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
};

void append_formatted(std::string& out, fmt::string_view format, fmt::format_args arguments);

/// fmt::format_to and fmt::format, but with fmt's engine compiled in one file and not in each that calls them.
template <typename... Values>
void append(std::string& out, fmt::format_string<Values...> format, Values&&... values) {
  append_formatted(out, format, fmt::make_format_args(values...));
}

template <typename... Values>
std::string formatted(fmt::format_string<Values...> format, Values&&... values) {
  std::string out;
  append_formatted(out, format, fmt::make_format_args(values...));
  return out;
}

template <typename Range>
std::string join(const Range& items, std::string_view separator = ", ") {
  return formatted("{}", fmt::join(items, separator));
}

std::string lower_case(std::string_view text);

/// "1 block", "2 blocks"; `many` where adding an s is wrong.
std::string count_of(std::uint64_t count, std::string_view one, std::string_view many = {});

/// Reads a flag's whole number. Throws Error.
std::uint32_t parse_count(std::string_view word, std::uint32_t least = 1);

/// From a million up, an amount of memory is taken for bytes.
bool is_bytes(Decimal amount);
/// "6 GiB", to two places.
std::string bytes_text(Decimal amount, bool round_up = false);
/// An exact amount of memory, and for bytes also its size: "6442450944 (6 GiB)".
std::string memory_text(Decimal amount);

}  // namespace pipeplan

template <>
struct fmt::formatter<pipeplan::Decimal> : pipeplan::PlainFormatter {
  auto format(const pipeplan::Decimal& number, format_context& context) const {
    const std::string text = number.to_string();
    return std::copy(text.begin(), text.end(), context.out());
  }
};

template <typename Tag>
struct fmt::formatter<pipeplan::Index<Tag>> : fmt::formatter<pipeplan::Decimal> {
  auto format(pipeplan::Index<Tag> index, format_context& context) const {
    return fmt::formatter<pipeplan::Decimal>::format(std::uint32_t{index}, context);
  }
};
