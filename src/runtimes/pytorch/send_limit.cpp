#include "runtimes/pytorch/send_limit.h"

#include <algorithm>
#include <vector>

#include "model/chain.h"

namespace pipeplan {

bool runs_all_forwards_first(const Timetable& timetable) {
  const Workload& workload = timetable.workload;
  std::vector<bool> has_run_backward(workload.device_count());
  for (const TimedBlock& block : timetable.blocks) {
    const Op& op = workload.op(block.op);
    if (op.kind == OpKind::forward && has_run_backward[op.devices.front()]) return false;
    if (op.kind != OpKind::forward) has_run_backward[op.devices.front()] = true;
  }
  return true;
}

bool needs_send_limit(const Timetable& timetable) {
  const Chain chain = chain_of(timetable.workload);
  const bool has_frozen_stage = std::ranges::any_of(chain.stages, [](const auto& stage) { return !stage.gradient; });
  return has_frozen_stage || !runs_all_forwards_first(timetable);
}

std::uint32_t get_max_outstanding_sends(const Schedule& schedule) {
  if (needs_send_limit(schedule.timetable()))
    return schedule.workload().spec().max_outstanding_sends.value_or(reserved_sends);
  // A limit would stall the long message queues of such an order. A rank sends at most once for each block, so this
  // value is never reached.
  return static_cast<std::uint32_t>(schedule.blocks().size());
}

}  // namespace pipeplan
