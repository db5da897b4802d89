#pragma once

#include <cstdint>

#include "pipeplan/schedule.h"

namespace pipeplan {

/// The pending sends of one rank that memory estimates allow for.
inline constexpr std::uint32_t reserved_sends = 8;
/// The activations that they allow a rank to have received before the forwards that read them.
inline constexpr std::uint32_t reserved_receives = 8;

/// Whether no device runs a forward after a backward. Each device's blocks must be in the order of execution.
bool runs_all_forwards_first(const Timetable& timetable);

/// Whether pending sends can raise a rank's peak. They cannot where every stage trains and all forwards run first:
/// each sent gradient then replaces a freed input.
bool needs_send_limit(const Timetable& timetable);

/// The `max_outstanding_sends` under which PyTorch runs the schedule within its workload's memory figures.
///
/// PyTorch accepts any positive value for a compute-only file. It appends each send together with its receive, so the
/// receive of every pending send precedes the next send in one global order, and no wait for it can close a cycle.
std::uint32_t get_max_outstanding_sends(const Schedule& schedule);

}  // namespace pipeplan
