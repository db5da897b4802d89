#include "model/memory.h"

#include "support/text.h"

namespace pipeplan {

MemoryLevels::MemoryLevels(const Workload& workload) : workload_(&workload) {
  for (const Device& device : workload.devices()) levels_.push_back(device.static_memory);
  peaks_ = levels_;
}

MemoryLevels::MemoryLevels(const Workload& workload, std::span<const TimedBlock> blocks) : MemoryLevels(workload) {
  for (const TimedBlock& block : blocks) start(block.block());
}

bool has_memory_limit(const Workload& workload) {
  return std::ranges::any_of(workload.devices(), [](const Device& device) { return device.memory_limit.has_value(); });
}

std::string describe_excess_microbatches(const WorkloadSpec& spec, std::uint64_t microbatch_count) {
  if (!spec.max_microbatches || microbatch_count <= *spec.max_microbatches) return {};
  return formatted(
      "the workload's static memory holds for at most {} ('max_microbatches'), not {}; run `pipeplan partition` again "
      "with --microbatches {}",
      count_of(*spec.max_microbatches, "micro-batch", "micro-batches"), microbatch_count, microbatch_count);
}

std::string memory_text(const Workload& workload, Memory amount) {
  return memory_text(workload.memory_scale().value(amount));
}

Shortfall worst_shortfall(const Workload& workload, std::span<const Memory> peaks) {
  const auto excess = [&](DeviceId id) { return peaks[id] - workload.device(id).memory_limit.value_or(peaks[id]); };
  DeviceId worst;
  std::uint32_t over = 0;
  for (DeviceId id; id < workload.device_count(); ++id) {
    if (excess(id) > excess(worst)) worst = id;
    if (excess(id) > 0) ++over;
  }
  return {worst, peaks[worst], peaks[worst] - excess(worst), over};
}

}  // namespace pipeplan
