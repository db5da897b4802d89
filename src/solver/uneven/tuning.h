#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "support/budget.h"

/// Every number that steers the search over single blocks. As in solver/tuning.h, none makes a schedule invalid or a
/// bound false. Times are in mean durations of a block.
namespace pipeplan::solver::uneven::tuning {

namespace sketch {
inline constexpr Work work = 30'000'000;      ///< For the solver of equal micro-batches, where they differ,
inline constexpr double time_share = 0.1;     ///< and no more of a time limit than this.
inline constexpr double relaxed_share = 0.6;  ///< Its share where they are equal, but a channel carries several edges.
/// With an effort, that share is of the first unit. Further sketches begin at this effort and at each multiple of the
/// last, and take as much work as all before them.
inline constexpr double second_turn = 3, turn_growth = 7;
inline constexpr std::size_t seeds = 3;  ///< The named kinds that are kept.
}  // namespace sketch

namespace round {
/// In 32nds of a unit of effort. No round depends on the effort, so more of it only adds rounds.
inline constexpr auto sizes = std::to_array<Work>({1, 4, 27, 32, 64, 64, 128, 320});
inline constexpr Work least_part = 4;  ///< Of all rounds before it.
inline constexpr std::size_t lanes = 2;
/// Of a round, in hundredths. A search that reorders also does all that one in the given order would.
struct Shares {
  Work in_order = 0, reordered = 0, exact = 0, bound = 0;
};
inline constexpr Shares small{15, 35, 15, 50};  ///< Where the exact search can take the whole problem.
inline constexpr Shares large{30, 80, 0, 5};
inline constexpr Work progress_per_poll = 900'000;  ///< A budget is polled about once in a million units.
}  // namespace round

namespace anneal {
inline constexpr double hottest = 0.2, coolest = 0.004;           ///< The noise in a run from a seed,
inline constexpr double least_reheat = 0.02, most_reheat = 0.15;  ///< and at the start of one from the best so far,
inline constexpr double reheat_part = 8;                          ///< which is so much shorter.
inline constexpr double fresh_share = 0.6;                        ///< Of a lane's work, what goes to runs from seeds.
inline constexpr double least_passes = 4, most_passes = 30'000;   ///< In one run.
inline constexpr double least_toll = 3, most_toll = 20;           ///< In multiples of the noise.
/// The price of a mean block's memory too many, and the factor by which a pass changes it.
inline constexpr double first_price = 1, least_price = 0.05, most_price = 1000, price_step = 1.02;
}  // namespace anneal

namespace sweep {
inline constexpr std::size_t reach = 3;           ///< How many blocks one may pass in a move.
inline constexpr double slack = 1.5;              ///< Paths so many times the noise below the longest count as equal.
inline constexpr std::size_t sort_interval = 10;  ///< Passes between sorts of the replayed order by time.
inline constexpr double excess_charge = 0.2;      ///< Any excess counts as this much of a mean block's memory more.
}  // namespace sweep

namespace feed {
inline constexpr std::size_t batches = 10;  ///< Of four trials, for each sweep.
inline constexpr double noise = 2.5;        ///< In multiples of the sweep's.
inline constexpr std::uint32_t reach = 4;   ///< How far a near move goes, by place or by size.
}  // namespace feed

namespace exact {
inline constexpr std::size_t most_blocks = 64;
inline constexpr std::int64_t step_part = 100;  ///< Of the makespan, by how much one proof raises the bound.
inline constexpr std::size_t most_times = std::size_t{1} << 24;  ///< That are kept to tell which states are dominated.
}  // namespace exact

/// What each step is charged: about its nanoseconds.
namespace cost {
inline constexpr Work sweep_block = 64, shared_sweep_block = 155;  ///< The second with channels or shared ops.
inline constexpr Work feed_block = 6, feed_setup = 14, exact_step = 12, exact_comparison = 6;
}  // namespace cost

}  // namespace pipeplan::solver::uneven::tuning
