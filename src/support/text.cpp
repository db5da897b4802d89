#include "support/text.h"

#include <array>
#include <cctype>
#include <cmath>
#include <limits>

#include "pipeplan/error.h"
#include "support/escape.h"

namespace pipeplan {

void append_formatted(std::string& out, fmt::string_view format, fmt::format_args arguments) {
  fmt::memory_buffer buffer;
  fmt::vformat_to(fmt::appender(buffer), format, arguments);
  out.append(buffer.data(), buffer.size());
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

std::string count_of(std::uint64_t count, std::string_view one, std::string_view many) {
  if (count == 1) return formatted("1 {}", one);
  return many.empty() ? formatted("{} {}s", count, one) : formatted("{} {}", count, many);
}

std::uint32_t parse_count(std::string_view word, std::uint32_t least) {
  const Decimal number = Decimal::parse(word);
  if (!number.is_whole() || number < least)
    throw Error(formatted("needs a whole number from {}, not {}", least, quote(word)));
  if (number > std::numeric_limits<std::uint32_t>::max()) throw Error(formatted("{} exceeds the limit", number));
  return static_cast<std::uint32_t>(number.digits());
}

bool is_bytes(Decimal amount) { return std::abs(amount.to_double()) >= 1e6; }

std::string bytes_text(Decimal amount, bool round_up) {
  constexpr std::array<std::string_view, 6> units{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double size = amount.to_double() / 1024;
  std::size_t unit = 0;
  while (std::abs(size) >= 1024) {
    size /= 1024;
    ++unit;
  }
  return formatted("{} {}", Decimal(std::llround(round_up ? std::ceil(size * 100) : size * 100), 2), units[unit]);
}

std::string memory_text(Decimal amount) {
  return is_bytes(amount) ? formatted("{} ({})", amount, bytes_text(amount)) : amount.to_string();
}

}  // namespace pipeplan
