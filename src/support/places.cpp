#include "support/places.h"

#include <algorithm>
#include <string>

#include "support/escape.h"

namespace pipeplan {
namespace {

bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }

std::string shown(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace(spaced, '\t', ' ');
  return printable(spaced);
}

}  // namespace

Place PlaceFinder::at(std::size_t offset) {
  offset = std::min(offset, text_.size());
  if (offset < offset_) *this = PlaceFinder(text_);
  for (; offset_ < offset; ++offset_) {
    const char byte = text_[offset_];
    if (byte == '\n' || (byte == '\r' && text_.substr(offset_ + 1, 1) != "\n")) {
      ++line_;
      column_ = 1;
      line_start_ = offset_ + 1;
    } else if (!continues_character(byte)) {
      ++column_;
    }
  }

  // A whole schedule may be one line, so only the bytes around the position are shown.
  constexpr std::size_t most_before = 40;
  constexpr std::size_t most_shown = 120;
  const std::size_t to_line_end = text_.substr(offset, most_shown + 1).find_first_of("\r\n");
  const std::size_t line_end = std::min(text_.size(), offset + std::min(to_line_end, most_shown + 1));
  std::size_t from =
      line_end - line_start_ <= most_shown ? line_start_ : offset - std::min(offset - line_start_, most_before);
  std::size_t to = std::min(line_end, from + most_shown);
  while (from < offset && continues_character(text_[from])) ++from;
  while (to > offset && to < line_end && continues_character(text_[to])) --to;

  const std::string before = (from > line_start_ ? "..." : "") + shown(text_.substr(from, offset - from));
  const std::string after = shown(text_.substr(offset, to - offset)) + (to < line_end ? "..." : "");
  return {.line = line_, .column = column_, .excerpt = before + after, .caret = display_width(before)};
}

}  // namespace pipeplan
