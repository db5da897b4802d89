#pragma once

#include <random>
#include <string>
#include <string_view>

#include "pipeplan/schedule.h"
#include "pipeplan/workload_options.h"

namespace pipeplan::test {

/// A whole number from `low` to `high`, the same on every platform.
int pick(std::mt19937& random, int low, int high);

/// A small workload with branches, stages on several devices, uneven costs and a delay.
WorkloadSpec random_workload(std::mt19937& random, bool split = false);

/// A memory limit that holds all of one micro-batch's activations.
Decimal one_microbatch_memory(const WorkloadSpec& spec);

/// Reads a workload from JSON text.
WorkloadSpec workload_from(std::string_view json);

/// Layers on one device each, between an embedding and a head that occupy all.
WorkloadSpec t5_workload(std::uint32_t devices);

/// The schedule of `generate`, which must succeed.
Schedule generated(std::string_view kind, const WorkloadOptions& options);

}  // namespace pipeplan::test
