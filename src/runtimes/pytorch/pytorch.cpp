#include "runtimes/pytorch/pytorch.h"

#include <algorithm>
#include <array>

#include "runtimes/runtime.h"

namespace pipeplan {
namespace {

/// A table of other data may have a "7B2" here and there, but no first forward, or more other cells than actions.
bool is_unmistakable_csv(const Document& document) {
  const std::string_view text = document.source.text();
  if (text.find("F0") == std::string_view::npos && text.find("f0") == std::string_view::npos) return false;
  if (!document.ranks) return true;
  std::size_t actions = 0;
  for (const Row& row : *document.ranks)
    actions += row.size() - std::ranges::count(row, ActionKind::unreadable, &Action::kind);
  return actions >= count_all({.findings = document.findings}, Severity::error);
}

void check_for_pytorch(const TargetFile& file, Findings& findings) {
  // A CSV has been held to PyTorch's rules already. For an export, the comms form is the one with fewer limits.
  if (!file.document.ranks && file.schedule != nullptr)
    export_ranks(*file.schedule, file.resolved.offsets, Format::torch_comms_csv, findings);
}

constexpr std::array faults_of_csv_text{Rule::portability, Rule::legacy_dialect};
constexpr std::array faults_beside_computes{Rule::portability,       Rule::legacy_dialect, Rule::message_order,
                                            Rule::unmatched_message, Rule::grad_reduction, Rule::sharding,
                                            Rule::blocking_send,     Rule::dependency,     Rule::deadlock};

constexpr auto csv_formats = std::to_array<ScheduleFormat>({
    {.info = {Format::torch_csv, "torch-csv", ".csv", "PyTorch's compute-only CSV, which torchtitan loads",
              read_torch_csv, write_torch_csv},
     .is_unmistakable = is_unmistakable_csv,
     .resolve = resolve_ranks,
     .export_notes = csv_notes,
     .mended_by_convert = faults_of_csv_text},
    {.info = {Format::torch_comms_csv, "torch-comms-csv", ".comms.csv",
              "PyTorch's CSV with sends, receives and the rest", read_torch_csv, write_torch_comms_csv},
     .resolve = resolve_ranks,
     .export_notes = csv_notes,
     .mended_by_convert = faults_beside_computes,
     .convert_note = "only the computes were kept; an export in the comms form places the messages anew"},
});

}  // namespace

extern constexpr Runtime pytorch_runtime{"pytorch", Target::pytorch, check_for_pytorch, csv_formats};

}  // namespace pipeplan
