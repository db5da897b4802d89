#pragma once

#include <pybind11/pybind11.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pipeplan/check.h"

namespace pipeplan::python {

namespace py = pybind11;

/// A call's keyword arguments, read as the command reads the flags of the same names: from their text, so that
/// decimals stay exact and a bad value gets the command's message. None stands for a flag that is left out.
class Keywords {
 public:
  explicit Keywords(py::dict given) : given_(std::move(given)) {}

  std::optional<std::string> text(const char* name);
  std::optional<std::uint32_t> count(const char* name, std::uint32_t least = 1);
  std::optional<Decimal> number(const char* name);
  std::optional<MemoryLimit> memory(const char* name);
  bool toggle(const char* name);
  /// The WORKLOAD flags. `workload` is a WorkloadSpec.
  WorkloadOptions run();
  /// Those, and the flags of `check` that hold a file to something.
  CheckOptions check_options();

  /// Raises TypeError, with the nearest name, for a keyword that nothing has read.
  void refuse_others() const;

 private:
  py::object take(const char* name);
  template <typename Parse>
  auto parsed(const char* name, Parse parse) -> std::optional<decltype(parse(""))>;
  template <typename Table, typename Options>
  void set_each(const Table& flags, Options& options);

  py::dict given_;
  std::vector<std::string> known_;
};

}  // namespace pipeplan::python
