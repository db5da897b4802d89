#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "pipeplan/error.h"
#include "support/text.h"

namespace pipeplan {

/// Whether at most `distance` insertions, deletions and substitutions make the two equal, ignoring case.
bool is_within_edit_distance(std::string_view left, std::string_view right, std::size_t distance);

/// The candidate that `word` is a likely slip for, or an empty string.
std::string nearest(std::string_view word, const std::vector<std::string_view>& candidates);

/// "unknown kind '1f1c'; did you mean '1f1b'?", or the choices when none is near.
std::string unknown_name(std::string_view what, std::string_view word, const std::vector<std::string_view>& known);

/// unknown_name for a file that may have thousands of unknown names and of known ones. Once it has compared many, it
/// suggests no more, so that the work stays linear in the file.
class KnownNames {
 public:
  explicit KnownNames(std::vector<std::string_view> names) : names_(std::move(names)) {}

  std::string unknown(std::string_view what, std::string_view word);

 private:
  std::vector<std::string_view> names_;
  std::size_t compared_ = 0;
};

/// The `name` of each row of a table.
template <typename Table>
std::vector<std::string_view> names_of(const Table& table) {
  std::vector<std::string_view> names;
  names.reserve(std::size(table));
  for (const auto& row : table) names.emplace_back(row.name);
  return names;
}

/// The row with that `name`. Throws Error, with the nearest name, when there is none.
template <typename Table>
const auto& find_named(const Table& table, std::string_view what, std::string_view name) {
  for (const auto& row : table) {
    if (row.name == name) return row;
  }
  throw Error(unknown_name(what, name, names_of(table)));
}

/// Whether row i of the table is that of enumerator i, so that it can be looked up by position.
template <typename Table, typename Member>
constexpr bool follows_enumeration(const Table& table, Member member) {
  for (std::size_t i = 0; i < std::size(table); ++i) {
    if (static_cast<std::size_t>(table[i].*member) != i) return false;
  }
  return true;
}

}  // namespace pipeplan
