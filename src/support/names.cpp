#include "support/names.h"

#include <algorithm>
#include <cctype>
#include <numeric>

#include "support/escape.h"

namespace pipeplan {
namespace {

/// Insertions, deletions and substitutions, ignoring case; or `too_many`, as soon as it is clear that they are.
std::size_t edit_distance(std::string_view left, std::string_view right, std::size_t too_many) {
  // Long names mostly share their start and their end, which need no edit.
  while (!left.empty() && right.starts_with(left.front())) left.remove_prefix(1), right.remove_prefix(1);
  while (!left.empty() && right.ends_with(left.back())) left.remove_suffix(1), right.remove_suffix(1);
  const auto lower = [](char c) { return std::tolower(static_cast<unsigned char>(c)); };
  std::vector<std::size_t> row(right.size() + 1);
  std::iota(row.begin(), row.end(), std::size_t{0});
  for (const char character : left) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t substituted = diagonal + (lower(character) == lower(right[j - 1]) ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({substituted, row[j] + 1, row[j - 1] + 1});
    }
    if (std::ranges::min(row) >= too_many) return too_many;
  }
  return row.back();
}

}  // namespace

bool is_within_edit_distance(std::string_view left, std::string_view right, std::size_t distance) {
  if (std::max(left.size(), right.size()) - std::min(left.size(), right.size()) > distance) return false;
  return edit_distance(left, right, distance + 1) <= distance;
}

std::string nearest(std::string_view word, const std::vector<std::string_view>& candidates) {
  constexpr std::size_t longest_compared = 256;
  if (word.size() > longest_compared) return {};
  std::size_t best = std::max<std::size_t>(word.size() < 4 ? 1 : 2, word.size() / 3) + 1;
  std::string_view found;
  for (const std::string_view candidate : candidates) {
    if (std::max(candidate.size(), word.size()) - std::min(candidate.size(), word.size()) >= best) continue;
    const std::size_t distance = edit_distance(word, candidate, best);
    if (distance < best) {
      best = distance;
      found = candidate;
    }
  }
  return std::string(found);
}

std::string unknown_name(std::string_view what, std::string_view word, const std::vector<std::string_view>& known) {
  constexpr std::size_t most_listed = 24;
  std::string message = formatted("unknown {} {}", what, quote(word));
  if (const std::string near = nearest(word, known); !near.empty()) {
    append(message, "; did you mean {}?", quote(near));
  } else if (!known.empty() && known.size() <= most_listed) {
    append(message, "; expected one of: {}", printable(join(known)));
  }
  return message;
}

std::string KnownNames::unknown(std::string_view what, std::string_view word) {
  constexpr std::size_t most_compared = 5000;
  if (compared_ >= most_compared) return unknown_name(what, word, {});
  compared_ += names_.size();
  return unknown_name(what, word, names_);
}

}  // namespace pipeplan
