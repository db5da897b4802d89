#include <optional>
#include <ostream>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include "model/lists.h"
#include "pipeplan/error.h"
#include "runtimes/pytorch/pytorch.h"
#include "runtimes/pytorch/rules/rules.h"
#include "support/escape.h"
#include "support/output_file.h"
#include "support/text.h"

namespace pipeplan {
namespace {

/// Why no CSV can stand for the workload, whatever its order.
std::optional<Finding> workload_obstacle(const Workload& workload, const Chain& chain) {
  const auto obstacle = [&](Rule rule, std::optional<OpId> op, std::string message) {
    return Finding{
        .rule = rule, .message = std::move(message), .offset = op ? workload.spec().ops[*op].offset : Offset()};
  };
  for (OpId id; id < workload.op_count(); ++id) {
    const Op& op = workload.op(id);
    if (op.devices.size() == 1) continue;
    return obstacle(Rule::placement, id,
                    formatted("PyTorch runs each stage on one rank, but op {} is on {} devices at once; nnScaler takes "
                              "such stages, from a .sched.json file",
                              quote(op.name), op.devices.size()));
  }
  if (!chain.obstacle.empty())
    return obstacle(Rule::portability, {}, formatted("PyTorch runs only a chain of stages, but {}", chain.obstacle));
  if (!chain.is_single()) {
    const OpId head = chain.stages[chain.heads[1]].forward;
    return obstacle(
        Rule::portability, head,
        formatted("PyTorch runs only one chain of stages, but op {} starts a second", quote(workload.op(head).name)));
  }
  if (!chain.trains()) {
    const auto stage_ranks =
        chain.stages | std::views::transform(&ChainStage::device) | std::ranges::to<std::vector<std::uint32_t>>();
    return obstacle(Rule::portability, {},
                    formatted("PyTorch's loader needs backwards, and no stage has one; {}",
                              describe_inference_remedy(stage_ranks)));
  }
  for (DeviceId device; device < workload.device_count(); ++device) {
    if (workload.device(device).ops.empty())
      return obstacle(Rule::placement, {},
                      formatted("PyTorch needs a stage on every rank, but {} has none", workload.label(device)));
  }
  return {};
}

std::string relay_text(const Chain& chain) {
  return formatted("stage {} is frozen, but PyTorch passes the gradients of the stages before it through it",
                   *frozen_amid_training(chain));
}

void append_cell(std::string& text, std::span<const Action> cell) {
  if (cell.size() == 1) return append_action(text, cell.front());
  append(text, "({}){}", join(cell, ";"), bundle_suffix);
}

void write_ranks(const Ranks& ranks, std::ostream& out) {
  std::string text;
  for (const Row& row : ranks) {
    for (std::size_t position = 0; position < row.size();) {
      const std::span<const Action> cell = cell_at(row, position);
      position += cell.size();
      append_cell(text, cell);
      text += position < row.size() ? ',' : '\n';
      drain_if_full(text, out);
    }
  }
  out << text;
}

void throw_if_export_failed(Findings& findings) {
  if (findings.has_errors()) throw Error(formatted("cannot export to PyTorch: {}", findings.take().front().message));
}

/// Throws Error when PyTorch could not run the file.
Ranks exported_ranks(const Schedule& schedule, Format form) {
  if (needs_feed_order(schedule.timetable())) throw make_feed_order_error();
  Findings findings;
  findings.runtime_severity = Severity::error;
  Ranks ranks = export_ranks(schedule, {}, form, findings);
  throw_if_export_failed(findings);
  return ranks;
}

}  // namespace

Ranks export_ranks(const Schedule& schedule, std::span<const std::size_t> offsets, Format form, Findings& findings) {
  const Timetable& timetable = schedule.timetable();
  const Chain chain = chain_of(timetable.workload);
  if (std::optional<Finding> obstacle = workload_obstacle(timetable.workload, chain)) {
    findings.add(std::move(*obstacle));
    return {};
  }
  Ranks ranks = ranks_of(timetable, chain, offsets);
  if (!add_frozen_backwards(ranks, chain, timetable.microbatches)) {
    findings.add({.rule = Rule::deadlock,
                  .message = formatted("{}, and in this order would wait for them for ever; give that stage a "
                                       "'backward' with the cost of its input's gradient",
                                       relay_text(chain))});
    return {};
  }
  const Program program(ranks, form);
  for (const auto rule : order_rules) rule(program, findings);
  check_split_after_frozen(program, chain, findings);
  return ranks;
}

std::vector<std::string> csv_notes(const Schedule& schedule) {
  const Chain chain = chain_of(schedule.workload());
  if (!frozen_amid_training(chain)) return {};
  return {
      formatted("{}, which the plan does not time; give that stage a 'backward' with the cost of its input's gradient",
                relay_text(chain))};
}

void write_torch_csv(const Schedule& schedule, std::ostream& out) {
  write_ranks(exported_ranks(schedule, Format::torch_csv), out);
}

void write_torch_comms_csv(const Schedule& schedule, std::ostream& out) {
  Ranks computes = exported_ranks(schedule, Format::torch_comms_csv);
  const Ranks lowered = lower(std::move(computes), chain_of(schedule.workload()).stages, schedule.microbatches());
  Findings findings;
  check_pending_sends(lowered, schedule.timetable(), findings);
  throw_if_export_failed(findings);
  write_ranks(lowered, out);
}

}  // namespace pipeplan
