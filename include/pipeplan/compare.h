#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pipeplan/comparison.h"
#include "pipeplan/schedule_input.h"
#include "pipeplan/workload_options.h"

namespace pipeplan {

struct CompareOptions {
  /// Less than that of `optimize`, as there are up to three searches.
  static constexpr std::uint32_t default_effort = 3;

  /// The schedules to compare. With none: each one-way training kind that suits the workload, and `optimize`.
  std::vector<ScheduleInput> files;
  /// Without files or a workload, costs and memory are those of a device's whole share, which a kind's chunks divide
  /// among them. `chunks` is then for the kinds that can have any number.
  WorkloadOptions run;
  /// How the rows' commands name the workload's file.
  std::string workload_path = "workload.json";

  /// As for `optimize`, which runs once for each placement.
  std::optional<std::uint32_t> effort;
  std::uint64_t seed = 0;
  /// Polled on the thread that called compare. Once it returns true, the result has the rows that were finished.
  std::function<bool()> cancelled;

  /// Works out only the row of this name: a kind's, or "optimize". An interrupted search then keeps its best so far.
  std::optional<std::string> row;
  /// Called now and then, on the thread that called compare, with the name of the row in hand and, for a search,
  /// the share of it that is done, from 0 to 1.
  std::function<void(std::string_view row, double done)> on_progress;
};

/// Throws Error when the options cannot be used.
Comparison compare(const CompareOptions& options);

}  // namespace pipeplan
