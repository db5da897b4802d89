#include "pipeplan/source.h"

#include <iconv.h>

#include <cstdint>
#include <utility>

#include "pipeplan/error.h"
#include "support/escape.h"
#include "support/input_file.h"
#include "support/places.h"
#include "support/text.h"

namespace pipeplan {
namespace {

/// Where it is not valid, the text ends with a byte that is not UTF-8, for the reader to point at.
std::string from_utf16(std::string bytes) {
  std::string text(2 * bytes.size(), '\0');
  char* in = bytes.data();
  char* out = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  const auto converter = ::iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) == -1) throw Error("this system's iconv cannot read UTF-16");
  ::iconv(converter, &in, &unread, &out, &room);
  ::iconv_close(converter);
  text.resize(text.size() - room);
  return unread > 0 ? text + '\xFF' : text;
}

}  // namespace

Source::Source(std::string path, std::string bytes) : path_(std::move(path)) {
  if (bytes.starts_with("\xEF\xBB\xBF")) encoding_ = Encoding::utf8_bom;
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    encoding_ = Encoding::utf16;
    bytes = from_utf16(std::move(bytes));
  }
  storage_ = std::make_shared<const std::string>(std::move(bytes));
  text_ = std::string_view(*storage_).substr(encoding_ == Encoding::utf8_bom ? 3 : 0);
}

Source Source::read(const std::string& path, const limits::FileSize& limit) {
  return read_input(path, limit, [](const Source& head) { return !head.text().contains('\0'); });
}

Place Source::place(std::size_t offset) const { return PlaceFinder(text_).at(offset); }

std::string Source::where(Offset offset) const {
  if (!offset) return printable(path_);
  const Place found = place(*offset);
  return formatted("{}:{}:{}", printable(path_), found.line, found.column);
}

}  // namespace pipeplan
