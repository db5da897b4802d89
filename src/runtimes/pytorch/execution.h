#pragma once

#include <span>

#include "pipeplan/fault_context.h"
#include "runtimes/pytorch/compute_blocks.h"

namespace pipeplan {

/// What happens when each rank executes its row cell by cell, whatever rules the file breaks.
struct Execution {
  Timetable timetable;  ///< The computes that run, each copy of a repeated one included. Sorted.
  FaultContext context;
};

/// Executes the rows, and locates the errors among `findings` in time. A rank stalls at the first action whose input
/// never comes. For a sound file without delayed messages, the timetable equals that of `time_order`.
Execution execute_rows(const Program& program, const ComputeBlocks& blocks, const Workload& workload,
                       std::span<const Finding> findings);

/// Whether a send does not directly follow its compute, or a wait can block its rank before more work. Only then can
/// the messages of a sound file make a compute start later than its order alone would.
bool may_delay_messages(const Program& program);

}  // namespace pipeplan
