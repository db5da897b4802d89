#pragma once

#include <cstddef>

#include "support/budget.h"

/// The numbers that steer the search for a plan, tuned on bench/plan. None affects a plan's figures.
namespace pipeplan::plan_tuning {

/// So many candidates are tried side by side, whatever the cores, so that the result does not depend on them.
inline constexpr std::size_t batch = 8;
/// For one candidate's split: at first, and again for those within the margin of the best.
inline constexpr Work quick_effort = 4'000'000;
inline constexpr Work final_effort = 80'000'000;
inline constexpr double finalist_margin = 1.02;
inline constexpr std::size_t max_finalists = 8;
/// For all candidates together. Only a search in which very little fits comes near it.
inline constexpr Work total_effort = 12'000'000'000;

/// How many candidates are discarded between two polls for cancellation.
inline constexpr std::size_t poll_interval = 256;

/// An outlook takes a device's chunks to be about even. These leave room for what uneven ones can gain.
inline constexpr double time_optimism = 0.995;
inline constexpr double memory_optimism = 0.92;

/// When nothing fits: how many of the leanest candidates are tried, and how many sizes of cluster.
inline constexpr std::size_t near_misses = 8;
inline constexpr std::size_t max_cluster_sizes = 64;

}  // namespace pipeplan::plan_tuning
