#include "keywords.h"

#include <algorithm>

#include "model/run_options.h"
#include "operations/check_flags.h"
#include "pipeplan/error.h"
#include "support/escape.h"
#include "support/names.h"
#include "support/text.h"

namespace pipeplan::python {

py::object Keywords::take(const char* name) {
  known_.emplace_back(name);
  return given_.attr("get")(name);
}

std::optional<std::string> Keywords::text(const char* name) {
  const py::object value = take(name);
  if (value.is_none()) return {};
  return py::str(value);
}

template <typename Parse>
auto Keywords::parsed(const char* name, Parse parse) -> std::optional<decltype(parse(""))> {
  const std::optional<std::string> word = text(name);
  if (!word) return {};
  try {
    return parse(*word);
  } catch (const Error& error) {
    throw Error(formatted("--{}: {}", replaced(name, {{'_', "-"}}), error.what()));
  }
}

std::optional<std::uint32_t> Keywords::count(const char* name, std::uint32_t least) {
  return parsed(name, [least](std::string_view word) { return parse_count(word, least); });
}

std::optional<Decimal> Keywords::number(const char* name) { return parsed(name, Decimal::parse); }

std::optional<MemoryLimit> Keywords::memory(const char* name) { return parsed(name, MemoryLimit::parse); }

bool Keywords::toggle(const char* name) { return py::bool_(take(name)); }

template <typename Table, typename Options>
void Keywords::set_each(const Table& flags, Options& options) {
  for (const auto& flag : flags) {
    parsed(keyword_of(flag.name).c_str(), [&](std::string_view word) {
      flag.set(options, word);
      return true;
    });
  }
}

CheckOptions Keywords::check_options() {
  CheckOptions options{.run = run()};
  set_each(check_flags(), options);
  return options;
}

WorkloadOptions Keywords::run() {
  WorkloadOptions options;
  set_each(run_flags(), options);
  if (const py::object workload = take("workload"); !workload.is_none())
    options.workload = workload.cast<WorkloadSpec>();
  return options;
}

void Keywords::refuse_others() const {
  for (const auto& item : given_) {
    const std::string name = py::str(item.first);
    if (std::ranges::find(known_, name) == known_.end())
      throw py::type_error(unknown_name("keyword", name, {known_.begin(), known_.end()}));
  }
}

}  // namespace pipeplan::python
