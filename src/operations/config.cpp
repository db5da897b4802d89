#include "operations/config.h"

#include "io/json_value.h"
#include "model/run_options.h"
#include "operations/check_flags.h"
#include "support/escape.h"
#include "support/text.h"

namespace pipeplan {
namespace {

ListedPath listed_path(const JsonValue& value) {
  if (value.string().empty() || value.string().find('\0') != std::string::npos)
    value.fail(formatted("{} is no path", quote(value.string())));
  return {value.string(), value.offset};
}

/// The item's value for `flag`, under either of its spellings; null if it has none.
const JsonValue* find_flag_value(const JsonValue& item, std::string_view flag) {
  const JsonValue* value = item.given(keyword_of(flag));
  const std::string_view alias = get_flag_alias(flag);
  const JsonValue* alias_value = alias.empty() ? nullptr : item.given(keyword_of(alias));
  if (alias_value == nullptr) return value;
  if (value != nullptr)
    alias_value->fail(formatted("'{}' is another spelling of '{}'; keep one", alias_value->key, value->key));
  return alias_value;
}

/// Sets each flag that the item has a key for, from the text that the command would get.
template <typename Table, typename Options>
void set_listed(const JsonValue& item, const Table& flags, Options& options) {
  for (const auto& flag : flags) {
    const JsonValue* value = find_flag_value(item, flag.name);
    if (value == nullptr) continue;
    const bool is_text = value->type == JsonValue::Type::string || flag.name == "--target";
    const std::string text = is_text ? value->string() : formatted("{}", value->decimal());
    try {
      flag.set(options, text);
    } catch (const Error& error) {
      value->fail(formatted("{}: {}", quote(value->key), error.what()));
    }
  }
}

ListedRun listed_run(const JsonValue& item) {
  ListedRun run{.offset = item.offset};
  const JsonValue& files = item.at("files");
  for (const JsonValue& file : files.array()) run.files.push_back(listed_path(file));
  if (run.files.empty()) files.fail("'files' is empty");
  if (const JsonValue* workload = item.given("workload")) run.workload = listed_path(*workload);
  if (const JsonValue* strict = item.given("strict")) run.strict = strict->boolean();
  set_listed(item, run_flags(), run.options.run);
  set_listed(item, check_flags(), run.options);
  return run;
}

}  // namespace

std::vector<ListedRun> parse_config(std::string_view text) {
  std::vector<std::string> keys{"files", "workload", "strict"};
  for (const CheckFlag& flag : check_flags()) keys.push_back(keyword_of(flag.name));
  for (const RunFlag& flag : run_flags()) {
    keys.push_back(keyword_of(flag.name));
    if (const std::string_view alias = get_flag_alias(flag.name); !alias.empty()) keys.push_back(keyword_of(alias));
  }
  const std::vector<std::string_view> known(keys.begin(), keys.end());

  const JsonValue root = parse_json(text);
  root.allow_only({"checks"});
  const JsonValue& checks = root.at("checks");
  std::vector<ListedRun> runs;
  for (const JsonValue& item : checks.array()) {
    item.allow_only(known);
    runs.push_back(listed_run(item));
  }
  if (runs.empty()) checks.fail("'checks' is empty");
  return runs;
}

}  // namespace pipeplan
