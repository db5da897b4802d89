#include "present/text_layout.h"

#include <fmt/color.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>
#include <set>

#include "support/escape.h"
#include "support/text.h"

namespace pipeplan {
namespace {

/// How many columns text takes once its colour codes have had their effect.
std::size_t visible_width(std::string_view text) {
  std::size_t width = 0;
  for (std::size_t code = text.find('\x1b'); code != std::string_view::npos; code = text.find('\x1b')) {
    width += display_width(text.substr(0, code));
    text.remove_prefix(text.find('m', code) + 1);
  }
  return width + display_width(text);
}

std::string padding(std::string_view text, std::size_t width) {
  return formatted("{:{}}", "", width - std::min(width, visible_width(text)));
}

std::vector<std::size_t> column_widths(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const auto& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], display_width(row[column]));
  }
  return widths;
}

/// The longest suffix of `text` that takes at most `width` columns.
std::string_view get_suffix(std::string_view text, std::size_t width) {
  for (std::size_t used = display_width(text); used > width;) {
    const std::size_t bytes = character_length(text);
    used -= display_width(text.substr(0, bytes));
    text.remove_prefix(bytes);
  }
  return text;
}

/// The size in bytes of the prefix that all names wider than `width` share. It ends at a separator where one is near.
std::size_t get_shared_prefix_size(const std::vector<std::string>& names, std::size_t width) {
  std::optional<std::string_view> shared;
  for (const std::string_view name : names) {
    if (display_width(name) <= width) continue;
    shared = shared ? std::string_view(name.begin(), std::ranges::mismatch(name, *shared).in1) : name;
  }
  const std::string_view prefix = shared.value_or("");
  const std::size_t word_start = prefix.find_last_of(" -_./:") + 1;
  if (prefix.size() - word_start <= width / 3) return word_start;
  // The prefix may end within a character, so its last one is kept.
  std::size_t size = prefix.size() - 1;
  while (size > 0 && (static_cast<unsigned char>(prefix[size]) & 0xC0U) == 0x80U) --size;
  return size;
}

}  // namespace

std::size_t usable_width(const TerminalOptions& options) { return std::clamp<std::size_t>(options.width, 40, 1000); }

std::string styled(Style style, std::string_view text, bool colour) {
  using enum fmt::terminal_color;
  const fmt::text_style bold = fmt::emphasis::bold;
  const std::array<fmt::text_style, 7> styles{bold,
                                              fmt::emphasis::faint,
                                              bold | fg(red),
                                              bold | fg(magenta),
                                              bold | fg(cyan),
                                              fg(green),
                                              bold | fg(bright_white) | bg(red)};
  return formatted("{}", fmt::styled(text, colour ? styles.at(static_cast<std::size_t>(style)) : fmt::text_style()));
}

std::string shortened(std::string_view text, std::size_t width) {
  if (display_width(text) <= width) return std::string(text);
  std::size_t length = 0;
  for (std::size_t used = 0;;) {
    const std::size_t bytes = character_length(text.substr(length));
    used += display_width(text.substr(length, bytes));
    if (used >= width) return formatted("{}…", text.substr(0, length));
    length += bytes;
  }
}

std::string elide_middle(std::string_view text, std::size_t width) {
  if (display_width(text) <= width) return std::string(text);
  return formatted("{}{}", shortened(text, width - width / 2), get_suffix(text, width / 2));
}

std::vector<std::string> abbreviate_names(std::vector<std::string> names, std::size_t width) {
  if (std::ranges::all_of(names, [&](const std::string& name) { return display_width(name) <= width; })) return names;
  const auto cut_each = [&](auto cut) {
    std::vector<std::string> labels = names;
    for (std::size_t index = 0; index < labels.size(); ++index) {
      if (display_width(names[index]) > width) labels[index] = cut(index, std::string_view(names[index]));
    }
    return labels;
  };
  const auto are_distinct = [](const std::vector<std::string>& labels) {
    return std::set<std::string_view>(labels.begin(), labels.end()).size() == labels.size();
  };
  auto labels = cut_each([&](std::size_t, std::string_view name) { return elide_middle(name, width); });
  if (are_distinct(labels)) return labels;
  const std::size_t prefix_size = get_shared_prefix_size(names, width);
  labels = cut_each([&](std::size_t, std::string_view name) {
    return formatted("{}{}", prefix_size > 0 ? "…" : "", elide_middle(name.substr(prefix_size), width - 1));
  });
  if (are_distinct(labels)) return labels;
  return cut_each([&](std::size_t index, std::string_view name) {
    const std::string number = formatted("{}:", index);
    return number + elide_middle(name, width - number.size());
  });
}

std::string pad_left(std::string_view text, std::size_t width) { return formatted("{}{}", padding(text, width), text); }

std::string pad_right(std::string_view text, std::size_t width) {
  return formatted("{}{}", text, padding(text, width));
}

std::string wrapped(std::string_view heading, const std::vector<std::string>& items, std::string_view separator,
                    std::size_t width) {
  std::string out;
  std::string line(heading);
  std::string_view between;
  for (const std::string& item : items) {
    if (!between.empty() && visible_width(line) + between.size() + visible_width(item) > width) {
      append(out, "{}\n", line);
      line = padding("", visible_width(heading));
      between = {};
    }
    append(line, "{}{}", between, item);
    between = separator;
  }
  return formatted("{}{}\n", out, line);
}

std::string wrapped(std::string_view heading, std::string_view text, std::size_t width) {
  std::vector<std::string> words;
  for (std::size_t first = 0; first < text.size();) {
    const std::size_t last = std::min(text.size(), text.find_first_of(" \n", first));
    if (last > first) words.push_back(elide_middle(text.substr(first, last - first), width - visible_width(heading)));
    first = last + 1;
  }
  return wrapped(heading, words, " ", width);
}

std::size_t table_width(const std::vector<std::vector<std::string>>& rows) {
  const std::vector<std::size_t> widths = column_widths(rows);
  return std::accumulate(widths.begin(), widths.end(), 2 * (widths.size() - 1));
}

std::string text_table(const std::vector<std::vector<std::string>>& rows, std::string_view alignment,
                       const TerminalOptions& options) {
  constexpr std::size_t least_last_width = 12;
  const std::vector<std::size_t> widths = column_widths(rows);
  std::string out;
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t column = 0; column + 1 < row.size(); ++column) {
      append(line, "{}  ", (alignment[column] == 'l' ? pad_right : pad_left)(row[column], widths[column]));
    }
    const std::size_t used = display_width(line);
    line += shortened(alignment.back() == 'l' ? row.back() : pad_left(row.back(), widths.back()),
                      std::max(usable_width(options), used + least_last_width) - used);
    line.erase(line.find_last_not_of(' ') + 1);
    append(out, "{}\n", styled(Style::bold, line, options.colour && out.empty()));
  }
  return out;
}

}  // namespace pipeplan
