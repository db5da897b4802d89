#include <algorithm>
#include <ranges>
#include <set>

#include "runtimes/pytorch/rules/rules.h"

namespace pipeplan {
namespace {

Finding refusal_at(Severity severity, std::uint32_t rank, const Action& action, std::string message) {
  return {.rule = Rule::portability,
          .severity = severity,
          .message = std::move(message),
          .offset = action.offset,
          .device = DeviceId(rank)};
}

/// PyTorch's lowering waits for all of a bundle's inputs from other stages before it takes the bundle.
void check_bundle_inputs(const Program& program, std::uint32_t rank, std::span<const Action> bundle,
                         Findings& findings) {
  for (const Action& member : bundle) {
    const std::optional<Transfer> input = input_of(member, program.stage_count());
    if (!input || program.rank_of(input->from) != rank) continue;
    const Action* producer = program.find(input->producer());
    if (producer == nullptr || producer < bundle.data() || producer > &member) continue;
    findings.add(refusal_at(findings.runtime_severity, rank, member,
                            formatted("{} feeds {} within one bundle, which PyTorch cannot load from a compute-only "
                                      "file; give each a cell of its own, or use the comms form",
                                      *producer, member)));
    return;
  }
}

/// PyTorch's lowering keeps all of a bundle's stages unsharded at once.
void check_bundle_stage_count(std::uint32_t rank, std::span<const Action> bundle, Findings& findings) {
  if (bundle.size() <= max_active_stages) return;
  const std::size_t stage_count = (bundle | std::views::transform(&Action::stage) | std::ranges::to<std::set>()).size();
  if (stage_count <= max_active_stages) return;
  findings.add(refusal_at(findings.runtime_severity, rank, bundle.front(),
                          formatted("the bundle that starts with {} has {} stages, but PyTorch loads at most {} "
                                    "(max_active_stages) from a compute-only file; split it, or use the comms form",
                                    bundle.front(), stage_count, max_active_stages)));
}

}  // namespace

std::string describe_inference_remedy(std::span<const std::uint32_t> stage_ranks) {
  const auto adjacent = std::ranges::adjacent_find(stage_ranks);
  if (adjacent == stage_ranks.end()) return "to run inference, load a `gpipe` schedule and call its eval()";
  const auto stage = adjacent - stage_ranks.begin();
  return formatted(
      "a training schedule's eval() crashes if adjacent stages share a rank, as stages {} and {} share "
      "rank {}; to run inference, pass a `gpipe` schedule to pipeplan.torch.schedule, whose eval() works, or merge "
      "such stages into one",
      stage, stage + 1, *adjacent);
}

void check_has_waits(const Program& program, Findings& findings) {
  if (program.has_waits()) return;
  for (const auto& [rank, row] : std::views::zip(std::views::iota(std::uint32_t{0}), program.ranks())) {
    const auto needs_wait = [](ActionKind kind) { return is_send(kind) || kind == ActionKind::reduce_grad; };
    const auto first = std::ranges::find_if(row, needs_wait, &Action::kind);
    if (first == row.end()) continue;
    findings.add(
        refusal_at(findings.runtime_severity, rank, *first,
                   formatted("the file has no WAIT_ cell, as in PyTorch 2.13, but 2.16 requires one for {} and "
                             "every other send or REDUCE_GRAD; `pipeplan convert --to torch-comms-csv` adds them",
                             *first)));
    return;
  }
}

void check_loader(const Program& program, Findings& findings) {
  if (!program.trains()) {
    findings.add(refusal_at(findings.runtime_severity, 0, program.ranks().front().front(),
                            formatted("the schedule has no backward, and PyTorch's loader refuses that; {}",
                                      describe_inference_remedy(program.stage_ranks()))));
  }
  if (program.form() != Format::torch_csv) return;
  for (std::uint32_t rank = 0; rank < program.rank_count(); ++rank) {
    const Row& row = program.ranks()[rank];
    for (std::size_t position = 0; position < row.size();) {
      const std::span<const Action> cell = cell_at(row, position);
      if (cell.size() > 1) check_bundle_inputs(program, rank, cell, findings);
      check_bundle_stage_count(rank, cell, findings);
      position += cell.size();
    }
  }
}

}  // namespace pipeplan
