#include "solver/sequence.h"

#include <algorithm>
#include <cassert>
#include <span>

#include "pipeplan/timing.h"

namespace pipeplan::solver {

Solution mirrored(Solution solution) {
  std::ranges::reverse(solution.sequence);
  return solution;
}

Solution evaluate(const Problem& problem, Sequence sequence) {
  const auto starts_full = [](const Problem::Device& device) { return device.room < 0; };
  if (sequence.size() != problem.block_count() || std::ranges::any_of(problem.devices, starts_full)) return {};
  Frontier frontier(problem);
  for (const OpId op : sequence) {
    if (!frontier.fits(op)) return {};
    frontier.append(op);
  }
  assert(frontier.makespan() == engine_makespan(problem, sequence));
  return {std::move(sequence), frontier.makespan()};
}

Ticks sort_by_time(const ReversibleProblem& problem, Sequence& sequence, Stretch stretch) {
  std::vector<std::pair<Ticks, OpId>> timed(sequence.size());
  Frontier forward(problem.forward);
  Frontier backward(problem.mirror);
  for (std::size_t i = 0, j = sequence.size() - 1; i < sequence.size(); ++i, --j) {
    timed[i].first += forward.append(sequence[i]);
    timed[j].first -= backward.append(sequence[j]);
    timed[i].second = sequence[i];
  }
  std::ranges::stable_sort(std::span(timed).subspan(stretch.begin, stretch.size()), {}, &std::pair<Ticks, OpId>::first);
  std::ranges::transform(timed, sequence.begin(), &std::pair<Ticks, OpId>::second);
  assert(forward.makespan() == engine_makespan(problem.forward, sequence));
  return forward.makespan();
}

Sequence sequence_of(const Timetable& timetable) {
  Sequence sequence(timetable.blocks.size());
  std::ranges::transform(timetable.blocks, sequence.begin(), &TimedBlock::op);
  return sequence;
}

Order order_of(const Problem& problem, const Sequence& sequence) {
  Order order{problem.microbatches, std::vector<std::vector<Step>>(problem.devices.size())};
  for (std::size_t d = 0; d < problem.devices.size(); ++d) {
    order.devices[d].reserve(problem.devices[d].ops.size() * problem.microbatches);
  }
  std::vector<std::uint32_t> done(problem.ops.size());
  for (const OpId op : sequence) order.append(problem.workload, {op, done[op]++});
  return order;
}

Ticks engine_makespan(const Problem& problem, Sequence sequence) {
  if (problem.is_mirror) std::ranges::reverse(sequence);
  const Timing timing = time_order(problem.workload, order_of(problem, sequence));
  return timing.deadlock.empty() ? timing.timetable.makespan() : never;
}

}  // namespace pipeplan::solver
