#pragma once

#include <cstdint>
#include <expected>
#include <span>
#include <string>

// Transformers ignores a key that it does not know, and takes its default for one that is missing. A config that spells
// a dimension wrongly would therefore describe another model.
namespace pipeplan {

/// A config's key with an integer or a boolean value.
struct ConfigEntry {
  std::string key;
  std::int64_t value = 0;
  bool is_derived = false;  ///< For a default: it follows from other keys, or is no dimension.
};

struct Misspelling {
  std::string key;  ///< As the config has it.
  std::string message;
};

/// Compares the keys that a model does not read with those that it reads but the config lacks. It is a misspelling if
/// one of `unread` is a typo or another framework's name for one of `defaulted`, and has another value. Otherwise
/// returns a note that names the main dimensions among `defaulted`, if one of `unread` might be meant for them, or else
/// an empty string.
std::expected<std::string, Misspelling> review_defaulted_keys(std::span<const ConfigEntry> unread,
                                                              std::span<const ConfigEntry> defaulted);

}  // namespace pipeplan
