#include "engine/drawing.h"

#include <algorithm>
#include <utility>

#include "pipeplan/limits.h"
#include "support/wide.h"

namespace pipeplan {

bool has_safe_totals(const Workload& workload, std::size_t block_count) {
  for (OpId id; id < workload.op_count(); ++id) {
    const Op& op = workload.op(id);
    Wide time = op.duration;
    for (const Edge& edge : op.predecessors) time += Wide{edge.delay} + workload.transfer(edge.op, id);
    if (std::max<Wide>(time, std::abs(op.memory)) * block_count > limits::ticks) return false;
  }
  return true;
}

void cover_all_microbatches(Timetable& timetable, FaultContext& context) {
  std::uint32_t count = timetable.microbatches;
  for (const TimedBlock& block : timetable.blocks) count = std::max(count, block.microbatch + 1);
  for (const DeviceStall& stall : context.stalls) {
    for (const Block block : stall.blocks) count = std::max(count, block.microbatch + 1);
  }
  if (count > timetable.microbatches) context.declared_microbatches = std::exchange(timetable.microbatches, count);
}

void restore_blocks(Timetable& timetable, const std::vector<TimedBlock>& removed_blocks, FaultContext& context) {
  const Workload& workload = timetable.workload;
  const bool is_safe = has_safe_totals(workload, timetable.blocks.size() + removed_blocks.size());
  for (const TimedBlock& block : removed_blocks) {
    const bool has_duration =
        block.op < workload.op_count() && (!workload.has_lists() || block.microbatch < timetable.microbatches);
    if (is_safe && has_duration) {
      timetable.blocks.push_back(block);
    } else {
      ++context.omitted_block_count;
    }
  }
  cover_all_microbatches(timetable, context);
  timetable.sort();
}

}  // namespace pipeplan
