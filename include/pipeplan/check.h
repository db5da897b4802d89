#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "pipeplan/document.h"
#include "pipeplan/fault_context.h"
#include "pipeplan/report.h"
#include "pipeplan/schedule.h"
#include "pipeplan/workload_options.h"

namespace pipeplan {

/// The runtime that a file must suit.
enum class Target : std::uint8_t { none, pytorch, torchtitan, nnscaler, megatron };

/// Throws Error, with the nearest name, when there is no such target.
Target find_target(std::string_view name);

struct CheckOptions {
  /// The run that the file is held to.
  WorkloadOptions run;
  Target target = Target::none;
  std::optional<Decimal> max_bubble;
  std::optional<Decimal> max_makespan;
  /// Keeps only the file's order, and times it with the run's costs.
  bool retime = false;
  /// For launch arguments: all the GPUs of the job.
  std::optional<std::uint32_t> gpus;
  /// Times a CSV by its computes alone. Otherwise a late send or an early wait delays the computes that follow it.
  bool ignores_message_timing = false;
  /// Saves the time to execute an invalid CSV. Its verdict's `timetable` and `fault_context` must then not be drawn.
  bool skips_drawing = false;
};

struct Verdict {
  Report report;
  /// The blocks that would run, repeated ones included, sorted, for drawing. Null when the file cannot be timed.
  std::shared_ptr<const Timetable> timetable;
  /// Set when the blocks are a valid schedule. The report may still have errors that are about the file: its
  /// messages, its target, a budget.
  std::optional<Schedule> schedule;
  FaultContext fault_context;
};

/// Applies every rule. Throws Error only for options that cannot be used.
Verdict check(Document document, const CheckOptions& options = {});
/// Holds a schedule to a run, a target and budgets.
Verdict check(const Schedule& schedule, const CheckOptions& options = {});

}  // namespace pipeplan
