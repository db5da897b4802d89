#include "runtimes/pytorch/csv/cell_parser.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "pipeplan/limits.h"
#include "runtimes/pytorch/csv/csv_scanner.h"
#include "support/escape.h"
#include "support/names.h"
#include "support/text.h"

namespace pipeplan {
namespace {

constexpr std::string_view old_backward_word = "BW";

constexpr auto is_ascii_digit = [](char character) { return character >= '0' && character <= '9'; };
constexpr auto is_lower_case = [](char character) { return character >= 'a' && character <= 'z'; };
constexpr auto upper_case = [](char character) {
  return is_lower_case(character) ? static_cast<char>(character - 'a' + 'A') : character;
};
constexpr auto is_word_character = [](char character) {
  return character == '_' || is_lower_case(character) || (character >= 'A' && character <= 'Z');
};

bool spells(std::string_view text, std::string_view word) { return std::ranges::equal(text, word, {}, upper_case); }

/// Removes and returns the leading characters that satisfy `wanted`.
template <typename Predicate>
std::string_view take_while(std::string_view& text, Predicate wanted) {
  const std::string_view taken(text.begin(), std::ranges::find_if_not(text, wanted));
  text.remove_prefix(taken.size());
  return taken;
}

/// "2SEND_F5" in its parts, any of which may be empty.
struct ActionText {
  explicit ActionText(std::string_view text)
      : stage(take_while(text, is_ascii_digit)),
        word(take_while(text, is_word_character)),
        microbatch(take_while(text, is_ascii_digit)),
        rest(text) {}

  std::string_view stage;
  std::string_view word;
  std::string_view microbatch;
  std::string_view rest;
};

/// The number, or `cap` if that is less.
std::uint32_t capped_number(std::string_view digits, std::uint32_t cap) {
  std::uint32_t number = 0;
  for (const char digit : digits) number = std::min(cap, number * 10 + static_cast<std::uint32_t>(digit - '0'));
  return number;
}

std::optional<ActionKind> kind_spelled(std::string_view word) {
  auto found = std::ranges::find(action_words, word);  // Several times faster than the search below.
  if (found == action_words.end())
    found = std::ranges::find_if(action_words, [&](std::string_view known) { return spells(word, known); });
  if (found == action_words.end()) return {};
  return static_cast<ActionKind>(found - action_words.begin());
}

CellFault parse_action(std::string_view text, const char* origin, CellReading& reading, Row& row) {
  reading.culprit = text;
  const ActionText parts(text);
  if (parts.stage.empty()) return CellFault::no_stage;
  const bool is_old = spells(parts.word, old_backward_word);
  const std::optional<ActionKind> kind = is_old ? ActionKind::backward : kind_spelled(parts.word);
  if (!kind) return CellFault::unknown_word;
  if (has_microbatch(*kind) && parts.microbatch.empty()) return CellFault::no_microbatch;
  // A suffix with digits may be the next cell without its comma, as in 1F11B1, which leaves the action uncertain.
  if (std::ranges::any_of(parts.rest, is_ascii_digit) || (!has_microbatch(*kind) && !parts.microbatch.empty()))
    return CellFault::trailing_text;
  if (!parts.rest.empty() && reading.suffixed.empty()) reading.suffixed = text;

  const Action action{.kind = *kind,
                      .stage = capped_number(parts.stage, limits::ops),
                      .microbatch = capped_number(parts.microbatch, limits::blocks),
                      .offset = static_cast<std::size_t>(text.data() - origin)};
  if (action.stage == limits::ops || action.microbatch == limits::blocks) {
    if (!parts.rest.empty()) return CellFault::trailing_text;
    return action.stage == limits::ops ? CellFault::stage_limit : CellFault::microbatch_limit;
  }
  reading.old_backward |= is_old;
  reading.lower_case |= std::ranges::any_of(parts.word, is_lower_case);
  row.push_back(action);
  return CellFault::none;
}

CellFault parse_bundle(std::string_view cell, const char* origin, CellReading& reading, Row& row) {
  reading.culprit = cell;
  const std::size_t close = cell.find(')');
  if (close == std::string_view::npos || !spells(cell.substr(close + 1), bundle_suffix))
    return CellFault::bundle_ending;
  reading.lower_case = !cell.ends_with(bundle_suffix);
  const std::string_view members = cell.substr(1, close - 1);
  if (members.find(';') == std::string_view::npos) return CellFault::bundle_size;

  for (std::size_t start = 0; start <= members.size();) {
    const std::size_t end = std::min(members.find(';', start), members.size());
    const CellFault fault = parse_action(trim_blanks(members.substr(start, end - start)), origin, reading, row);
    if (fault != CellFault::none) return fault;
    if (!row.back().is_compute()) return CellFault::bundle_member;
    row.back().overlaps_next = end < members.size();
    start = end + 1;
  }
  return CellFault::none;
}

std::string describe_unknown_word(std::string_view culprit) {
  const std::vector<std::string_view> words(action_words.begin(), action_words.end());
  const std::string_view word = ActionText(culprit).word;
  const std::string near = word.size() > 2 ? nearest(word, words) : "";
  if (!near.empty()) return formatted("{} names no action; did you mean {}?", quote(culprit), near);
  return formatted("{} names no action; after the stage number write one of {}", quote(culprit), join(words));
}

}  // namespace

CellReading parse_cell(std::string_view cell, const char* origin, Row& row) {
  const std::size_t before = row.size();
  CellReading reading;
  reading.fault = (cell.starts_with('(') ? parse_bundle : parse_action)(cell, origin, reading, row);
  if (reading.fault != CellFault::none) {
    row.resize(before);
  } else if (!reading.suffixed.empty()) {
    reading.fault = CellFault::trailing_text;
    reading.culprit = reading.suffixed;
  }
  return reading;
}

std::size_t count_computes(std::string_view text) {
  std::size_t count = 0;
  for (std::size_t index = 1; index + 1 < text.size(); ++index) {
    if (!is_ascii_digit(text[index - 1])) continue;
    const char letter = upper_case(text[index]);
    // W also begins WAIT_, and B also begins the old BW.
    if (letter == 'F' || letter == 'B' || letter == 'I' || (letter == 'W' && is_ascii_digit(text[index + 1]))) ++count;
  }
  return count;
}

bool is_old_backward(std::string_view text) { return spells(ActionText(text).word, old_backward_word); }

std::string describe(const CellReading& reading) {
  const std::string culprit = quote(reading.culprit);
  switch (reading.fault) {
    case CellFault::none:
    case CellFault::no_stage:
      break;
    case CellFault::unknown_word:
      return describe_unknown_word(reading.culprit);
    case CellFault::no_microbatch:
      return formatted("{} has no micro-batch number; write it after the action, as in 2F5", culprit);
    case CellFault::trailing_text:
      return formatted(
          "{} goes on after its action, and PyTorch would silently ignore the rest; write one action a cell", culprit);
    case CellFault::stage_limit:
      return formatted("the stage number in {} exceeds the limit of {} ops", culprit, limits::ops);
    case CellFault::microbatch_limit:
      return formatted("the micro-batch number in {} exceeds the limit of {} blocks", culprit, limits::blocks);
    case CellFault::bundle_ending:
      return formatted("the bundle {} does not end with ){}", culprit, bundle_suffix);
    case CellFault::bundle_size:
      return formatted("the bundle {} needs two or more actions with semicolons between them, as in (0F3;3B1){}",
                       culprit, bundle_suffix);
    case CellFault::bundle_member:
      return formatted("{} cannot be in a bundle, which holds only F, B, I and W; give it a cell of its own", culprit);
  }
  return formatted("{} is not an action; write the stage, the action and the micro-batch, as in 2F5", culprit);
}

}  // namespace pipeplan
