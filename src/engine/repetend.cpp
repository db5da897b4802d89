#include "pipeplan/repetend.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "engine/rules/rules.h"
#include "engine/steady_state.h"
#include "pipeplan/error.h"
#include "support/text.h"

namespace pipeplan {
namespace {

/// A run of one block per op, by the position of its first.
struct Candidate {
  Ticks period = 0;
  std::size_t from_middle = 0;
  std::size_t first = 0;

  friend auto operator<=>(const Candidate&, const Candidate&) = default;
};

/// The runs of one block per op that a window can hold: they do not begin or end amid blocks with equal starts.
std::vector<Candidate> runs_of_every_op(const Timetable& timetable) {
  const std::vector<TimedBlock>& blocks = timetable.blocks;
  const std::size_t size = timetable.workload.op_count();
  const auto is_boundary = [&](std::size_t i) {
    return i == 0 || i == blocks.size() || blocks[i - 1].start < blocks[i].start;
  };
  const std::size_t middle = (blocks.size() - size) / 2;
  std::vector<Candidate> runs;
  std::vector<std::size_t> after_last(size);
  for (std::size_t first = 0, end = 1; end <= blocks.size(); ++end) {
    first = std::max(first, std::exchange(after_last[blocks[end - 1].op], end));
    if (end - first == size && is_boundary(first) && is_boundary(end)) {
      runs.push_back({0, std::max(first, middle) - std::min(first, middle), first});
    }
  }
  return runs;
}

/// Whether endless copies of a run would wait for their inputs: necessary for a repetend, and quick to tell.
bool repeats_in_time(const Workload& workload, std::span<const TimedBlock> run, Ticks period) {
  std::vector<const TimedBlock*> by_op(run.size());
  for (const TimedBlock& block : run) by_op[block.op] = &block;
  for (const TimedBlock& block : run) {
    for (const Edge& edge : workload.op(block.op).predecessors) {
      const TimedBlock& input = *by_op[edge.op];
      const Ticks lateness = input.start + workload.op(edge.op).duration + edge.delay - block.start;
      const std::int64_t lead = std::int64_t{input.microbatch} - block.microbatch;
      if (lead < 0 || (lateness > 0 && (lateness - 1) / period >= lead)) return false;
    }
  }
  return true;
}

}  // namespace

std::optional<Ticks> repetend_period(const Timetable& timetable) {
  if (!timetable.repetend) return {};
  const SteadyState steady(timetable, *timetable.repetend);
  return steady.obstacle().empty() ? std::optional(steady.period()) : std::nullopt;
}

bool check_repetend(const Timetable& timetable, Offset offset, Findings& findings) {
  if (!timetable.repetend) return true;
  const Window window = *timetable.repetend;
  const Scale scale = timetable.workload.time_scale();
  const auto report = [&](Severity severity, const std::string& text) {
    findings.add(
        {.rule = Rule::repetend,
         .severity = severity,
         .message = formatted("the repetend [{}, {}) {}", scale.value(window.from), scale.value(window.to), text),
         .offset = offset});
    return severity != Severity::error;
  };
  const SteadyState steady(timetable, window);
  const std::optional<Finding> fault = steady.obstacle().empty() ? steady.first_fault() : std::nullopt;
  if (steady.obstacle().empty() && !fault) return true;
  if (covers_all(timetable, window)) {
    return report(Severity::note, formatted("is the whole schedule, so the plan runs only with exactly {}",
                                            count_of(timetable.microbatches, "micro-batch", "micro-batches")));
  }
  if (!fault) {
    return report(Severity::warning, formatted("cannot be extended: {}; correct the window, or generate the plan again",
                                               steady.obstacle()));
  }
  return report(Severity::error, formatted("gives an invalid schedule when extended to {} micro-batches: {}; choose "
                                           "another window, or generate the plan again",
                                           timetable.microbatches + steady.telling_copies(), fault->message));
}

Schedule extend(const Schedule& schedule, std::uint32_t microbatches) {
  if (microbatches == schedule.microbatches()) return schedule;
  if (schedule.workload().has_lists()) {
    throw Error(
        formatted("each of the schedule's {} has its own costs, so it has no steady state to give it {}; plan anew "
                  "with lists of that length",
                  count_of(schedule.microbatches(), "micro-batch", "micro-batches"), microbatches));
  }
  if (microbatches < schedule.microbatches()) {
    throw Error(formatted("a schedule of {} micro-batches cannot be shortened to {}; generate one for that count",
                          schedule.microbatches(), microbatches));
  }
  schedule.workload().require_within_limits(microbatches);
  const Timetable& timetable = schedule.timetable();
  const bool usable = repetend_period(timetable) && !covers_all(timetable, *timetable.repetend);
  const std::optional<Window> window = usable ? timetable.repetend : find_repetend(timetable);
  if (!window) {
    throw Error(
        formatted("the schedule has no steady state to extend along; generate one for {} micro-batches", microbatches));
  }
  Timetable longer = SteadyState(timetable, *window).extended(microbatches - schedule.microbatches());
  longer.microbatch_order = timetable.microbatch_order;
  if (!longer.microbatch_order.empty())
    longer.microbatch_order.append_range(std::views::iota(schedule.microbatches(), microbatches));
  return Schedule(std::move(longer));
}

std::optional<Window> find_repetend(const Timetable& timetable) {
  // Budgets, in blocks looked at, keep the search linear in the schedule.
  constexpr std::size_t quick_budget = 1'000'000;
  constexpr std::size_t full_budget = 200'000;
  const std::span<const TimedBlock> blocks = timetable.blocks;
  const std::size_t size = timetable.workload.op_count();
  if (blocks.size() < size || timetable.workload.has_lists()) return {};

  std::vector<Candidate> runs = runs_of_every_op(timetable);
  std::size_t cost = timetable.workload.device_count();
  for (const Op& op : timetable.workload.ops()) cost += op.devices.size() + op.predecessors.size();
  if (const std::size_t most = 16 + quick_budget / cost; runs.size() > most) {
    std::ranges::nth_element(runs, runs.begin() + static_cast<std::ptrdiff_t>(most));
    runs.resize(most);
  }
  for (Candidate& run : runs) run.period = period_of(timetable.workload, blocks.subspan(run.first, size));
  std::ranges::sort(runs);

  std::size_t tries = 4 + full_budget / blocks.size();
  for (const Candidate& run : runs) {
    if (run.period == 0 || !repeats_in_time(timetable.workload, blocks.subspan(run.first, size), run.period)) continue;
    const std::size_t end = run.first + size;
    const Window window{blocks[run.first].start, end < blocks.size() ? blocks[end].start : timetable.makespan()};
    const SteadyState steady(timetable, window);
    if (!steady.obstacle().empty()) continue;
    if (!steady.first_fault()) return window;
    if (--tries == 0) break;
  }
  return {};
}

}  // namespace pipeplan
