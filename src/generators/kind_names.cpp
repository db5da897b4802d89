#include "generators/kind_names.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "pipeplan/kinds.h"
#include "support/escape.h"
#include "support/names.h"
#include "support/text.h"

namespace pipeplan {
namespace {

/// PyTorch's schedule classes whose names differ from ours in more than letter case and punctuation.
constexpr auto pytorch_kind_names = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"Interleaved1F1B", "interleaved"},
    {"InterleavedZeroBubble", "interleaved-zb"},
    {"ZBVZeroBubble", "zb-v"},
    {"ForwardOnly", "inference"},
});

struct KindSpelling {
  std::string key;  ///< As normalize_kind_name returns it.
  std::string_view name;
  bool splits_backwards = false;
};

/// Lower case, without separators and without PyTorch's prefix "Schedule".
std::string normalize_kind_name(std::string_view word) {
  constexpr std::string_view prefix = "schedule";
  std::string key = lower_case(word);
  std::erase_if(key, [](char character) { return character == '-' || character == '_' || character == ' '; });
  return key.starts_with(prefix) ? key.substr(prefix.size()) : key;
}

std::vector<KindSpelling> list_kind_spellings(std::initializer_list<std::string_view> other_names) {
  std::vector<KindSpelling> spellings;
  for (const Kind& kind : kinds()) {
    const bool splits_backwards = kind.backwards == Backwards::split;
    spellings.push_back({normalize_kind_name(kind.name), kind.name, splits_backwards});
    for (const auto& [class_name, name] : pytorch_kind_names) {
      if (name == kind.name) spellings.push_back({normalize_kind_name(class_name), name, splits_backwards});
    }
  }
  for (const std::string_view name : other_names) spellings.push_back({normalize_kind_name(name), name});
  return spellings;
}

bool mentions_zero_bubble(std::string_view key) {
  return key.contains("zb") || key.contains("zero") || key.contains("bubble");
}

/// Split backwards lose gradients in some runtimes, so a typo must not lead to them. Unless `key` itself mentions zero
/// bubble, a kind with full backwards wins over a nearer split one, and no zero-bubble kind is suggested.
std::string_view suggest_kind_name(const std::string& key, const std::vector<KindSpelling>& spellings) {
  const auto find_nearest = [&](const auto& is_candidate) {
    std::vector<std::string_view> keys;
    for (const KindSpelling& spelling : spellings) {
      if (is_candidate(spelling)) keys.emplace_back(spelling.key);
    }
    const auto found = std::ranges::find(spellings, nearest(key, keys), &KindSpelling::key);
    return found == spellings.end() ? std::string_view() : found->name;
  };
  if (mentions_zero_bubble(key)) return find_nearest([](const KindSpelling& /*spelling*/) { return true; });
  const std::string_view full = find_nearest([](const KindSpelling& spelling) { return !spelling.splits_backwards; });
  if (!full.empty()) return full;
  return find_nearest([](const KindSpelling& spelling) { return !mentions_zero_bubble(spelling.key); });
}

}  // namespace

std::string_view resolve_kind_name(std::string_view word, std::initializer_list<std::string_view> other_names) {
  // The planner looks up thousands of exact names.
  if (const auto exact = std::ranges::find(kinds(), word, &Kind::name); exact != kinds().end()) return exact->name;
  const std::string key = normalize_kind_name(word);
  const std::vector<KindSpelling> spellings = list_kind_spellings(other_names);
  if (const auto found = std::ranges::find(spellings, key, &KindSpelling::key); found != spellings.end())
    return found->name;

  if (const std::string_view suggestion = suggest_kind_name(key, spellings); !suggestion.empty())
    throw Error(formatted("unknown kind {}; did you mean {}?", quote(word), quote(suggestion)));
  std::vector<std::string_view> names = names_of(kinds());
  names.insert(names.end(), other_names);
  if (key.starts_with("pipelineschedule")) {
    throw Error(formatted("{} is a base class in PyTorch, and has no order of its own; expected one of: {}",
                          quote(word), join(names)));
  }
  throw Error(formatted("unknown kind {}; expected one of: {}", quote(word), join(names)));
}

}  // namespace pipeplan
