#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "pipeplan/terminal.h"

// Printable text in columns.
namespace pipeplan {

/// With more devices than this, a terminal shows a sample.
inline constexpr std::uint32_t most_terminal_rows = 16;

/// The width, brought within what can be laid out.
std::size_t usable_width(const TerminalOptions& options);

enum class Style : std::uint8_t { bold, faint, alarm, caution, remark, success, faulty_block };
std::string styled(Style style, std::string_view text, bool colour);

/// Cut to `width` columns, with an ellipsis.
std::string shortened(std::string_view text, std::size_t width);
/// Cut to `width` columns, with an ellipsis in the middle: names often differ only at their ends.
std::string elide_middle(std::string_view text, std::size_t width);
/// The names, each cut to `width` columns (at least 8) such that no two are equal. As a last resort, each cut name
/// starts with its index and a colon.
std::vector<std::string> abbreviate_names(std::vector<std::string> names, std::size_t width);
std::string pad_left(std::string_view text, std::size_t width);
std::string pad_right(std::string_view text, std::size_t width);

/// Lines of at most `width` columns where the items allow, broken between items and indented like the first.
std::string wrapped(std::string_view heading, const std::vector<std::string>& items, std::string_view separator,
                    std::size_t width);
/// The same, broken between words.
std::string wrapped(std::string_view heading, std::string_view text, std::size_t width);

/// How wide text_table would be if nothing were cut.
std::size_t table_width(const std::vector<std::vector<std::string>>& rows);
/// A row of headings, then rows of cells. `alignment` has an 'l' or an 'r' for each column; the last column is cut
/// to fit the width.
std::string text_table(const std::vector<std::vector<std::string>>& rows, std::string_view alignment,
                       const TerminalOptions& options);

}  // namespace pipeplan
