#include "operations/searches.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "bounds/uneven_bound.h"
#include "model/channels.h"
#include "model/lists.h"
#include "solver/methods/methods.h"
#include "solver/tuning.h"
#include "solver/uneven/block_methods.h"
#include "solver/uneven/block_search.h"
#include "solver/uneven/tuning.h"

namespace pipeplan {
namespace {

using solver::uneven::BlockProblem;
using solver::uneven::Lineup;

/// No solution when nothing fits.
solver::Outcome search_ops(const solver::ReversibleProblem& both_ways, solver::Sequence given, const SearchShare& share,
                           Supervisor& supervisor) {
  const Problem& problem = both_ways.forward;
  const Ticks bound = solver::first_bound(problem);
  std::vector<solver::Solution> seeds = solver::first_solutions(problem, bound, std::move(given));
  solver::Outcome best;
  if (seeds.empty()) return best;
  supervisor.run(share, problem.workload.time_scale(), [&](const solver::Settings& settings, solver::Monitor& monitor) {
    best = solver::improve(both_ways, std::move(seeds), bound, settings, monitor);
  });
  return best;
}

Found search_plain(const Workload& workload, std::uint32_t microbatches, const Timetable* start,
                   Supervisor& supervisor) {
  const solver::ReversibleProblem both_ways({workload, microbatches});
  const solver::Outcome best =
      search_ops(both_ways, start != nullptr ? solver::sequence_of(*start) : solver::Sequence(), {}, supervisor);
  if (!best.solution.exists()) return {.peaks = solver::least_peaks(both_ways.forward)};
  return {.order = solver::order_of(both_ways.forward, best.solution.sequence), .bound = best.bound};
}

/// The lineup's ops, each followed by those that without_channels has made of its sends.
solver::Sequence lowered_sequence(const BlockProblem& problem, const Lineup& lineup, const Workload& lowered) {
  const bool has_message_ops = lowered.op_count() > problem.op_count();
  solver::Sequence sequence;
  for (const solver::uneven::Cell cell : lineup.cells) {
    const BlockProblem::Op& op = problem.ops[sequence.emplace_back(cell % problem.op_count())];
    for (std::size_t i = 0; has_message_ops && i < op.sends.size(); ++i)
      sequence.emplace_back(problem.op_count() + op.first_send + i);
  }
  return sequence;
}

/// What the search over ops gets, and then the one over blocks.
struct Turn {
  SearchShare sketch;
  std::optional<SearchShare> blocks;
};

/// A shorter sketch need not make a shorter schedule. So no sketch depends on the effort, which only says how many
/// turns there are and where the last one's search over blocks ends.
std::vector<Turn> turns_within(double effort) {
  namespace tune = solver::uneven::tuning::sketch;
  std::vector<Turn> turns;
  double begin = 0;
  double length = tune::relaxed_share;
  for (double next = tune::second_turn; begin + length <= effort; next *= tune::turn_growth) {
    const double middle = (begin + length) / effort;
    turns.push_back({{.from = begin / effort, .to = middle}, {{.from = middle, .to = std::min(next / effort, 1.0)}}});
    begin = length = next;
  }
  return turns;
}

/// Where micro-batches are equal and each channel carries one edge, its messages can only come in order, so the search
/// over ops sees the real problem and needs no second.
std::vector<Turn> turns_of(const BlockProblem& problem, const Workload& lowered, std::optional<unsigned> effort) {
  namespace tune = solver::uneven::tuning::sketch;
  if (problem.differ || solver::uneven::is_tiny(problem))
    return {{{.to = tune::time_share, .work = tune::work}, SearchShare{}}};
  if (problem.send_count == problem.workload.channels().size() && lowered.op_count() > problem.op_count())
    return {Turn{}};
  if (effort) return turns_within(*effort);
  return {{{.to = tune::relaxed_share}, {{.from = tune::relaxed_share}}}};
}

std::vector<Lineup> first_lineups(const BlockProblem& problem, const Timetable* start) {
  std::vector<Lineup> seeds = solver::uneven::kind_seeds(problem);
  if (start != nullptr) {
    std::vector<Block> blocks(start->blocks.size());
    std::ranges::transform(start->blocks, blocks.begin(), &TimedBlock::block);
    seeds.push_back(problem.lined_up(blocks));
    seeds.push_back(problem.in_order(solver::sequence_of(*start)));
  }
  return seeds;
}

/// The shortest that fits and has the given feed; null if there is none.
const Lineup* best_in_order(const std::vector<Lineup>& seeds) {
  const Lineup* best = nullptr;
  for (const Lineup& seed : seeds) {
    if (seed.makespan < (best != nullptr ? best->makespan : never) && std::ranges::is_sorted(seed.feed)) best = &seed;
  }
  return best;
}

/// Adds to the seeds what the search over ops finds for `lowered`, and returns its bound if that holds for the problem.
Ticks add_sketch(const BlockProblem& problem, const Workload& lowered, const SearchShare& share,
                 std::vector<Lineup>& seeds, Supervisor& supervisor) {
  const Lineup* first = best_in_order(seeds);
  if (first != nullptr && problem.differ && solver::uneven::is_tiny(problem)) return 0;
  solver::Sequence given = first != nullptr ? lowered_sequence(problem, *first, lowered) : solver::Sequence();
  solver::Outcome sketch =
      search_ops(solver::ReversibleProblem({lowered, problem.microbatches}), std::move(given), share, supervisor);
  if (sketch.solution.exists()) {
    std::erase_if(sketch.solution.sequence, [&](OpId op) { return op >= problem.op_count(); });
    // It goes first, so that among equals it is kept: its steady state has been chosen with care.
    seeds.insert(seeds.begin(), problem.in_order(sketch.solution.sequence));
  }
  return problem.differ ? 0 : sketch.bound;
}

/// The search over ops sketches a schedule, for typical micro-batches and with each channel as a device. The search
/// over blocks goes on from there, with the real costs and queues.
Found search_blocks(const BlockProblem& problem, const Timetable* start, bool reorder, Supervisor& supervisor) {
  const Scale scale = problem.workload.time_scale();
  Found found{.bound = uneven_bound(problem.workload, problem.microbatches, solver::tuning::seeding::bound_work)};
  std::vector<Lineup> seeds = first_lineups(problem, start);
  if (best_in_order(seeds) == nullptr) {
    if (Lineup serial = solver::uneven::one_at_a_time(problem, found.peaks); serial.fits())
      seeds.push_back(std::move(serial));
  }

  const Workload lowered = without_channels(solver::uneven::typical_workload(problem), problem.microbatches);
  solver::uneven::BlockOutcome outcome{.bound = found.bound};
  for (Turn& turn : turns_of(problem, lowered, supervisor.effort())) {
    if (const Lineup* first = best_in_order(seeds); first != nullptr && turn.blocks)
      turn.sketch.standing = {scale.value(first->makespan), scale.value(outcome.bound)};
    found.bound = std::max(outcome.bound, add_sketch(problem, lowered, turn.sketch, seeds, supervisor));
    if (best_in_order(seeds) == nullptr) return found;
    outcome = {*best_in_order(seeds), found.bound};
    if (!turn.blocks) break;
    supervisor.run(*turn.blocks, scale, [&](const solver::Settings& settings, solver::Monitor& monitor) {
      outcome = solver::uneven::improve_blocks(problem, seeds, found.bound, reorder, settings, monitor);
    });
    if (outcome.best.makespan <= outcome.bound || supervisor.was_cancelled()) break;
    seeds.push_back(outcome.best);
  }
  return {problem.order_of(outcome.best), {}, outcome.bound, std::move(outcome.best.feed), outcome.is_best_in_order};
}

}  // namespace

Found search_workload(const Workload& workload, std::uint32_t microbatches, const Timetable* start, bool reorder,
                      Supervisor& supervisor) {
  if (!workload.channels().empty() || microbatches_differ(workload))
    return search_blocks({workload, microbatches}, start, reorder, supervisor);
  return search_plain(workload.has_lists() ? Workload(all_like(workload, 0), workload.time_scale()) : workload,
                      microbatches, start, supervisor);
}

}  // namespace pipeplan
