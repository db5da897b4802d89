#include "estimate/families/config_keys.h"

#include <algorithm>
#include <charconv>

#include "support/escape.h"
#include "support/text.h"

namespace pipeplan {

const JsonValue* ConfigKeys::given(std::string_view key) const {
  if (log_ != nullptr) log_->read.emplace_back(key);
  return object_->given(key);
}

std::int64_t ConfigKeys::take_default(std::string_view key, std::int64_t value, bool is_derived) const {
  if (log_ != nullptr && !std::ranges::contains(log_->defaulted, key, &ConfigEntry::key))
    log_->defaulted.push_back({std::string(key), value, is_derived});
  return value;
}

std::string_view ConfigKeys::either(std::string_view alias, std::string_view key) const {
  return given(alias) != nullptr ? alias : key;
}

std::int64_t ConfigKeys::size(std::string_view key, std::int64_t usual, std::int64_t most) const {
  const JsonValue* value = given(key);
  return value != nullptr ? value->whole(1, most) : take_default(key, usual, false);
}

std::int64_t ConfigKeys::derived_size(std::string_view key, std::int64_t derived, std::int64_t most) const {
  const JsonValue* value = given(key);
  return value != nullptr ? value->whole(1, most) : take_default(key, derived, true);
}

std::int64_t ConfigKeys::count(std::string_view key, std::int64_t usual, std::int64_t most) const {
  const JsonValue* value = given(key);
  return value != nullptr ? value->whole(0, most) : take_default(key, usual, false);
}

std::optional<std::int64_t> ConfigKeys::size_or_none(std::string_view key, std::optional<std::int64_t> usual,
                                                     std::int64_t most) const {
  if (const JsonValue* value = given(key)) return value->whole(1, most);
  if (object_->has(key)) return std::nullopt;
  take_default(key, usual.value_or(0), true);
  return usual;
}

double ConfigKeys::real(std::string_view key, double usual) const {
  const JsonValue* value = given(key);
  if (value == nullptr) return usual;
  double number = value->type == JsonValue::Type::integer ? static_cast<double>(value->number) : -1;
  if (value->type == JsonValue::Type::real)
    std::from_chars(value->text.data(), value->text.data() + value->text.size(), number);
  if (number < 0) value->fail(formatted("{} must be a number from 0", quote(key)));
  return number;
}

bool ConfigKeys::flag(std::string_view key, bool usual) const {
  const JsonValue* value = given(key);
  return value != nullptr ? value->boolean() : take_default(key, usual ? 1 : 0, true) != 0;
}

bool ConfigKeys::is_on(std::string_view key, bool usual) const {
  const JsonValue* value = object_->find(key);
  return value != nullptr ? !value->is_null() && value->non_negative() != 0 : usual;
}

std::string_view ConfigKeys::text(std::string_view key, std::string_view usual) const {
  const JsonValue* value = given(key);
  return value != nullptr ? std::string_view(value->string()) : usual;
}

std::int64_t ConfigKeys::share_of_a_head(std::int64_t hidden, std::int64_t heads) const {
  if (hidden < heads)
    object_->fail(formatted("a hidden size of {} cannot be shared among {} attention heads", hidden, heads));
  return hidden / heads;
}

Function function_named(std::string_view name) {
  if (name == "relu") return Function::relu;
  if (name == "gelu" || name == "gelu_pytorch_tanh") return Function::gelu;
  return name.find("gelu") != std::string_view::npos ? Function::gelu_formula : Function::silu;
}

}  // namespace pipeplan
