#include "present/estimate_error.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "present/text_layout.h"
#include "support/text.h"

namespace pipeplan {
namespace {

/// The errors of one quantity, in percent of the measurement. A positive error is an overestimate.
struct ErrorStatistics {
  int run_count = 0;
  int mean_absolute = 0;
  int min = 0;
  int max = 0;
};

struct MeasuredError {
  std::string_view run_kind;  ///< As `describe_run_kind` spells it.
  bool is_fitted;             ///< Whether the hardware's efficiencies were fitted to these runs.
  ErrorStatistics step_time;
  ErrorStatistics memory;
};

// The output of bench/plan/errors.py. A test compares it with the table in docs/figures.md.
constexpr auto measured_errors = std::to_array<MeasuredError>({
    {"megatron, b200, bf16, MoE", false, {1, 7, -7, -7}, {}},
    {"megatron, h100-80gb, bf16, MoE", false, {19, 30, -28, 136}, {6, 38, 37, 39}},
    {"megatron, h100-80gb, bf16, dense", false, {7, 16, 9, 20}, {1, 16, 16, 16}},
    {"megatron, h100-80gb, fp8, MoE", false, {3, 49, 48, 51}, {}},
    {"megatron, h100-80gb, fp8, dense", false, {13, 9, -14, 21}, {}},
    {"torchtitan, h100-80gb, bf16, dense", false, {7, 7, -16, 12}, {5, 37, 29, 49}},
    {"torchtitan, h100-80gb, fp8, dense", false, {15, 10, -8, 35}, {13, 25, -50, 28}},
    {"torchtitan, h200, fp8, dense", false, {2, 13, 12, 14}, {2, 71, 71, 71}},
    {"torchtitan, mi300x, bf16, dense", false, {1, 29, -29, -29}, {1, 60, 60, 60}},
    {"torchtitan, mi300x, fp8, dense", false, {1, 38, -38, -38}, {1, 44, 44, 44}},
    {"megatron, a100-80gb, bf16, dense", true, {9, 5, -2, 12}, {}},
    {"megatron, b200, bf16, MoE", true, {6, 4, -3, 8}, {6, 2, 1, 2}},
    {"megatron, b200, bf16, dense", true, {16, 4, -7, 3}, {16, 1, -1, 2}},
    {"megatron, h100-80gb, bf16, MoE", true, {2, 32, -1, 64}, {}},
    {"megatron, h100-80gb, bf16, dense", true, {5, 5, -8, 8}, {}},
});

std::string describe_run_kind(const RunRequest& request) {
  return formatted("{}, {}, {}, {}", request.runtime->name, request.hardware.name, request.job.fp8 ? "fp8" : "bf16",
                   request.experts > 0 ? "MoE" : "dense");
}

std::string format_statistics(const ErrorStatistics& errors) {
  if (errors.run_count == 0) return "not measured";
  if (errors.run_count == 1) return formatted("{:+}% (1 run)", errors.min);
  return formatted("{:+}% to {:+}% ({} runs, mean {}%)", errors.min, errors.max, errors.run_count,
                   errors.mean_absolute);
}

/// The range of one quantity's errors over the unseen runs of every kind.
std::string format_unseen_range(ErrorStatistics MeasuredError::* quantity) {
  int min = 0;
  int max = 0;
  for (const MeasuredError& row : measured_errors) {
    if (row.is_fitted) continue;
    min = std::min(min, (row.*quantity).min);
    max = std::max(max, (row.*quantity).max);
  }
  return formatted("{:+}% to {:+}%", min, max);
}

}  // namespace

std::string describe_estimate_error(const RunRequest& request, std::size_t width) {
  const std::string run_kind = describe_run_kind(request);
  std::string lines;
  bool has_unseen_memory = false;
  for (const MeasuredError& row : measured_errors) {
    if (row.run_kind != run_kind) continue;
    lines += wrapped(row.is_fitted ? "  fitted: " : "  unseen: ",
                     formatted("step {}, memory {}", format_statistics(row.step_time), format_statistics(row.memory)),
                     width);
    has_unseen_memory = has_unseen_memory || (!row.is_fitted && row.memory.run_count > 0);
  }
  std::string text = wrapped(
      "",
      lines.empty() ? formatted("All figures are estimates. No error was measured for this kind of run ({}).", run_kind)
                    : formatted("All figures are estimates. Their error on published runs ({}):", run_kind),
      width);
  text += lines;
  if (!has_unseen_memory) {
    text +=
        wrapped("",
                formatted("Over the unseen runs of all kinds, the step's error was {} and memory's {}.",
                          format_unseen_range(&MeasuredError::step_time), format_unseen_range(&MeasuredError::memory)),
                width);
  }
  if (request.experts > 0) text += wrapped("", "Experts whose load is uneven need more time and memory.", width);
  return text;
}

}  // namespace pipeplan
