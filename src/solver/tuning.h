#pragma once

#include <array>
#include <cstddef>

#include "support/budget.h"

/// Every number that steers the search. None makes a schedule invalid or a bound false, but most change what a seed
/// gives. A `part` of n is one n-th of the work. docs/solver.md says how to retune them.
namespace pipeplan::solver::tuning {

inline constexpr Work work_per_effort = 750'000'000;

namespace epoch {
/// The work done when each ends, which is at the efforts most used. Each further end is `growth` times the last.
inline constexpr auto ends = std::to_array<Work>({8'000'000, 48'000'000, 200'000'000, work_per_effort,
                                                  2 * work_per_effort, 3 * work_per_effort, 10 * work_per_effort});
inline constexpr Work growth = 2;
/// An epoch takes all the time to a deadline, if that is under so many like it.
inline constexpr Work last_stretch = 4;
inline constexpr double time_share = 0.95;  ///< Of the time to a deadline, what the last epoch plans to fill.
inline constexpr std::size_t seeds = 7;     ///< Kept from one epoch to the next,
inline constexpr std::size_t equals = 4;    ///< and solutions of the best makespan,
inline constexpr std::size_t kept_blocks = 8'000'000;  ///< if either lot has no more blocks than this.
}  // namespace epoch

namespace seeding {
inline constexpr Work bound_work = 30'000'000;         ///< For the quick bound's study of memory.
inline constexpr std::size_t many_blocks = 2'000'000;  ///< From here on only the best named kind is kept.
inline constexpr std::size_t fit_steps = 400'000, fit_steps_per_block = 4;  ///< To find any order that fits.
inline constexpr std::size_t fit_blocks = 100'000;     ///< The most for which that order may mix micro-batches.
inline constexpr std::size_t lanes = 2;                ///< Of dispatch and patterns: one for each direction.
inline constexpr Work runs = 6;                        ///< A lane gets so many justifications' work,
inline constexpr Work least_part = 16, most_part = 4;  ///< within these parts of an epoch.
inline constexpr Work pattern_twelfths = 2;            ///< The patterns' share of a lane,
inline constexpr Work shared_pattern_twelfths = 9;     ///< and the same where an op is on several devices.
}  // namespace seeding

namespace justify {
inline constexpr std::size_t reach = 400;  ///< How many blocks back a gap may be, which keeps a pass linear.
inline constexpr Work seed_runs = 4;       ///< For each first seed,
inline constexpr Work seed_work = work_per_effort / 2;  ///< and the most for all of them.
}  // namespace justify

namespace dispatch {
inline constexpr Work run_cost = 3;               ///< Of one run, in justifications.
inline constexpr double trial_microbatches = 24;  ///< Policies are tried on so many,
inline constexpr double trial_fills = 1.5;        ///< and so many more for each that is in flight.
inline constexpr Work late_thirds = 2;            ///< Of the work, what goes to changing the best fresh policy.
inline constexpr unsigned redraw_odds = 8, nudge_odds = 3;  ///< A change redraws one knob in so many, or moves it
inline constexpr double nudge = 0.15;                       ///< by up to this.
inline constexpr double most_patience = 3;                  ///< In mean durations, for a whole rank.
inline constexpr double most_slowdown = 0.4;                ///< Of the pace, beside the fastest period.
inline constexpr double least_cap = 0.6, cap_spread = 1.6;  ///< Micro-batches in flight, per period of a lifespan,
inline constexpr double most_spare = 2;                     ///< and how many more.
}  // namespace dispatch

namespace patterns {
inline constexpr std::size_t steps_per_op = 60, step_doublings = 4;  ///< A run's length, doubled fewer times than this.
inline constexpr double most_heat = 0.3;                             ///< In loads of the busiest device.
/// The price of one activation too many, in such loads: from the first, to 1 and the second for each micro-batch.
inline constexpr double least_penalty = 0.3, penalty_per_microbatch = 0.2;
inline constexpr unsigned chain_odds = 3;  ///< One change in so many goes on to a neighbouring op.
inline constexpr Work unroll_part = 6;     ///< The work of unrolling, beside a justification.
}  // namespace patterns

namespace sweep {
inline constexpr std::size_t reach = 16;  ///< How many blocks one may pass in a move.
inline constexpr double slack = 10;       ///< Paths so many mean durations below the longest count as equal.
inline constexpr double lenience = 1;     ///< A path longer by so many times the noise is always accepted.
inline constexpr std::size_t draws = 64;  ///< Of noise, for all moves of a pass.
}  // namespace sweep

namespace anneal {
/// One way to spend work on a solution. Only heating all of it can change its steady state, but what a stretch gains
/// by itself is not lost to bad luck elsewhere.
struct Phase {
  bool is_whole = false;
  double fewest_passes = 0;
  double most_passes = 0;
  double hottest = 0;      ///< Much noise melts the steady state, and a short run has no time to find it again.
  double noise_range = 1;  ///< A run begins with up to so many times less.
  Work first_tenths = 0;   ///< Its share of the work in the first round,
  Work tenths = 0;         ///< and in the others.
};
inline constexpr auto phases = std::to_array<Phase>(
    {{true, 250, 2500, 0.35, 4, 6, 1}, {false, 150, 1500, 0.55, 7, 3, 8}, {false, 30, 200, 0.15, 4, 1, 1}});
inline constexpr double hottest_if_short = 0.05;  ///< Noise, in mean durations.
inline constexpr double cool_heat = 0.6;          ///< Every second solution gets this share of all noise.
/// A run leans by this share of the lean that last shortened the whole, and by up to a range either way.
inline constexpr double kept_lean = 0.5, least_lean_range = 0.15, most_lean_range = 0.7;
inline constexpr double most_thrift = 7;
inline constexpr Work short_passes = 30, extra_passes = 10;          ///< A short run, and how far one may overdraw.
inline constexpr double least_periods = 7, least_stretch_part = 32;  ///< A stretch is no shorter than either,
inline constexpr double most_stretch = 0.6;                          ///< and no longer than this share of the whole.
inline constexpr double busy_range =
    1.3;  ///< A device may pass for the busiest with up to so many times its idle time.
/// The passes over the whole that the work must pay for: to begin, for each round, for each two more solutions in the
/// first round, and for a second finalist.
inline constexpr std::size_t least_passes = 20, round_passes = 1500, pair_passes = 8000, ample_passes = 100'000;
inline constexpr std::size_t least_blocks = 8;
inline constexpr std::size_t most_rounds = 16, most_pairs = 3;
inline constexpr Work first_round_fifths = 2;          ///< Its work, beside that of all the others.
inline constexpr std::size_t most_blocks = 4'000'000;  ///< In all entrants at once.
}  // namespace anneal

namespace exact {
inline constexpr std::size_t always_proved = 18;  ///< Up to so many blocks it runs to the end, as the manual promises.
inline constexpr std::size_t often_proved = 200;  ///< Up to so many it is the likeliest method to finish the job.
inline constexpr std::size_t never_proved = 500'000;  ///< Past so many, it and the slower bounds are left out.
inline constexpr Work sixteenths = 1, favoured_sixteenths = 7;  ///< Of all work. It is favoured after it has gained
inline constexpr Work telling_epoch = 80'000'000;  ///< in an epoch longer than this; early on any method gains.
inline constexpr Work more_part = 4;               ///< It runs again only with this part more work than before.
inline constexpr std::size_t bytes = std::size_t{128} << 20, bytes_to_the_end = 16 * bytes;
inline constexpr std::size_t least_moves = 8;  ///< For each block, what the work must pay for.
inline constexpr std::size_t advance = 2;      ///< How many even shares a level may take while nothing is cut.
}  // namespace exact

namespace deadline {
inline constexpr Work part = 8, favoured_part = 4;    ///< Of an epoch. It is favoured once a run
inline constexpr int telling_part = 25;               ///< has closed this part of the gap.
inline constexpr Work yielding_part = 64;             ///< Until then, while the exact search is gaining.
inline constexpr Work last_part = 30;                 ///< Of all epochs, once the makespan is final.
inline constexpr Work work_per_node = 1500;           ///< Of the budget, for one device's graph.
inline constexpr std::size_t most_nodes = 1'000'000;  ///< In all of them.
/// The levels to come are taken to be so many times narrower than the last.
inline constexpr std::size_t narrowing = 3;
/// A deadline begins above the bound by so many mean durations, or by this part of the gap if that is more. Where the
/// graphs are too large, it begins again at a part of that.
inline constexpr double usual_step = 1;
inline constexpr int gap_part = 4, step_part = 3;
inline constexpr double least_case = 0.3;  ///< The least share of a window on either side of a cut.
inline constexpr int most_failures = 3;    ///< Devices in a row whose graphs are too large.
/// The mean durations by which a device's windows must narrow before it is visited again.
inline constexpr double revisit = 0.01, revisit_in_case = 0.05, revisit_too_large = 1;
}  // namespace deadline

namespace prices {
inline constexpr Work part = 40, favoured_part = 12;  ///< Of an epoch. It is favoured until another bound is higher
inline constexpr Work telling_epoch = 400'000'000;    ///< after an epoch longer than this.
inline constexpr std::size_t most_rows = 2000;
inline constexpr std::size_t growth_part = 5;  ///< Of the rows, how many are added between programs.
inline constexpr double priced_weight = 2;     ///< Of an excess in a span that has a price, beside one elsewhere.
inline constexpr double tolerance = 0.02;      ///< How near to its optimum a program is solved, in mean durations.
inline constexpr double trust = 0.8;           ///< The share of the best prices so far in those that are tried.
inline constexpr double least_price = 1e-9;
}  // namespace prices

namespace simplex {
inline constexpr std::size_t pool = 30;                          ///< The columns that are kept outside the basis.
inline constexpr std::size_t pivots = 8, pivots_per_column = 3;  ///< At a time, and for each column beyond those.
}  // namespace simplex

namespace steady {
inline constexpr Work part = 20, least_work = 40'000'000, most_work = 400'000'000;  ///< Beside all work before it.
inline constexpr Work least_runs = 4, most_runs = 2000, measure_runs = 3;           ///< In justifications.
inline constexpr std::size_t lanes = 2;
}  // namespace steady

/// What each step is charged: about its nanoseconds on a current core. `size` is Problem::size.
namespace cost {
constexpr std::size_t justify(std::size_t blocks, std::size_t visits) { return 110 * blocks + 20 * visits; }
constexpr std::size_t policy(std::size_t size) { return 1000 + 10 * size; }
constexpr std::size_t pattern_step(std::size_t size) { return 60 + 6 * size; }
constexpr std::size_t sweep_block(std::size_t size, std::size_t ops) { return 14 + 4 * size / ops; }
constexpr std::size_t exact_move(std::size_t size, std::size_t times) { return 40 + 4 * size + 2 * times; }
constexpr std::size_t exact_device(std::size_t ops) { return ops * (4 + ops); }
constexpr std::size_t path_level(std::size_t counters, std::size_t arcs) { return 50 + 8 * counters + 30 * arcs; }
constexpr std::size_t vector_sum(std::size_t size) { return 10 + 2 * size / 5; }
constexpr std::size_t pool_column(std::size_t entries) { return 10 + 5 * entries / 4; }
constexpr std::size_t price_sum(std::size_t kinks) { return 20 + 5 * kinks; }
inline constexpr std::size_t pivot_row = 4, price_span = 4, price_change = 12, price_jump = 70;
inline constexpr std::size_t justify_look_back = 4, dispatch_turn = 40, dispatch_device = 4, exact_comparison = 12;
inline constexpr std::size_t sweep_move = 9, sweep_pull = 22, sweep_shared_move = 30, usual_sweep_moves = 28;
inline constexpr std::size_t path_setup = 2, path_walk = 7, path_prune = 2, window_visit = 5;
}  // namespace cost

}  // namespace pipeplan::solver::tuning
