#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "estimate/families/key_spellings.h"
#include "estimate/parts.h"
#include "io/json_value.h"

namespace pipeplan {

/// The keys that a family has asked for.
struct KeyLog {
  std::vector<std::string> read;
  std::vector<ConfigEntry> defaulted;  ///< Those that the config lacks, with the values that they took.
};

/// A Hugging Face config's keys. `usual` is Transformers' default, for a key that is missing or null.
/// Every function throws InputError for a value of the wrong type or out of range.
class ConfigKeys {
 public:
  explicit ConfigKeys(const JsonValue& object, KeyLog* log = nullptr) : object_(&object), log_(log) {}

  const JsonValue* given(std::string_view key) const;
  /// Some families take a key under a second name, which wins. Returns the name to read.
  std::string_view either(std::string_view alias, std::string_view key) const;

  /// From 1.
  std::int64_t size(std::string_view key, std::int64_t usual, std::int64_t most = max_width) const;
  /// The same for a default that follows from other keys.
  std::int64_t derived_size(std::string_view key, std::int64_t derived, std::int64_t most = max_width) const;
  /// From 0.
  std::int64_t count(std::string_view key, std::int64_t usual, std::int64_t most = max_count) const;
  /// For the keys where null means none, and only a missing one takes the default.
  std::optional<std::int64_t> size_or_none(std::string_view key, std::optional<std::int64_t> usual,
                                           std::int64_t most = max_width) const;
  /// From 0, and as near as a double comes.
  double real(std::string_view key, double usual) const;
  bool flag(std::string_view key, bool usual = false) const;
  /// Whether a rate or a cap is in effect: neither null nor 0.
  bool is_on(std::string_view key, bool usual = false) const;
  std::string_view text(std::string_view key, std::string_view usual) const;
  /// The hidden size over the heads.
  std::int64_t share_of_a_head(std::int64_t hidden, std::int64_t heads) const;

 private:
  /// Logs and returns the default.
  std::int64_t take_default(std::string_view key, std::int64_t value, bool is_derived) const;

  const JsonValue* object_;
  KeyLog* log_;
};

/// The nearest in cost to the activation function that Transformers has under this name.
Function function_named(std::string_view name);

}  // namespace pipeplan
