#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "pipeplan/decimal.h"

/// A Decimal leaves C++ as a decimal.Decimal. It comes in as text, through Keywords.
template <>
struct pybind11::detail::type_caster<pipeplan::Decimal> {
  static constexpr auto name = const_name("decimal.Decimal");

  static handle cast(const pipeplan::Decimal& number, return_value_policy /*policy*/, handle /*parent*/) {
    return module_::import("decimal").attr("Decimal")(number.to_string()).release();
  }
};

namespace pipeplan::python {

namespace py = pybind11;

/// For a binding that touches no Python object while it runs.
using WithoutGil = py::call_guard<py::gil_scoped_release>;

/// What the operations take and return.
void bind_results(py::module_& module);
void bind_operations(py::module_& module);

}  // namespace pipeplan::python
