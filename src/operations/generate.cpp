#include "pipeplan/generate.h"

#include <set>

#include "model/memory.h"
#include "model/placement.h"
#include "model/run_options.h"
#include "pipeplan/error.h"
#include "support/text.h"

namespace pipeplan {
namespace {

/// Names the device that is furthest over its limit.
std::string shortfall(const Kind& kind, const Workload& workload, const Order& order) {
  const std::vector<Memory> peaks = Schedule(workload.without_memory_limits(), order).timetable().peak_memory();
  const Shortfall worst = worst_shortfall(workload, peaks);
  return formatted(
      "{} needs memory {} on {}, whose limit is {}; raise the limit, or let `pipeplan optimize` look for a schedule "
      "that fits",
      kind.name, memory_text(workload, worst.peak), workload.label(worst.device), memory_text(workload, worst.limit));
}

WorkloadSpec chain_of_flags(const WorkloadOptions& options, Placement placement, Backwards backwards,
                            std::uint32_t chunks) {
  if (!options.devices) throw Error("give the number of devices with --devices, or a workload file with --workload");
  const std::uint32_t devices = *options.devices;
  std::vector<StageSpec> stages = equal_stages(stage_devices(placement, devices, chunks), options, backwards);
  if (stages.empty()) {
    throw Error(formatted("this kind needs {}, which --devices {} --chunks {} is not", info(placement).description,
                          devices, chunks));
  }
  if (placement == Placement::two_way) stages[devices].inputs.emplace();
  return {.devices = std::vector<DeviceSpec>(devices), .ops = expand_stages(stages)};
}

/// Inference keeps no activations.
void keep_only_forwards(WorkloadSpec& spec) {
  const auto backward_count = std::erase_if(spec.ops, [](const OpSpec& op) { return op.kind != OpKind::forward; });
  // Such a workload counts PyTorch's message buffers in the memory of its ops, which is dropped below.
  if (backward_count > 0 && spec.max_outstanding_sends) {
    throw Error(
        "the workload's memory is for training, where each backward frees a micro-batch's message buffers; run "
        "`pipeplan partition` again with --kind inference");
  }
  std::set<std::string> kept;
  for (const OpSpec& op : spec.ops) kept.insert(op.name);
  for (OpSpec& op : spec.ops) {
    op.memory = 0;
    op.memories.clear();
    std::erase_if(op.after, [&](const EdgeSpec& edge) { return !kept.contains(edge.op); });
  }
}

}  // namespace

Workload workload_for(const WorkloadOptions& options, Placement placement, Backwards backwards,
                      std::uint32_t default_chunks) {
  require_usable(options);
  WorkloadSpec spec = options.workload
                          ? *options.workload
                          : chain_of_flags(options, placement, backwards, options.chunks.value_or(default_chunks));
  apply_overrides(spec, options);
  spec.microbatches = options.microbatch_count();
  if (backwards == Backwards::none) keep_only_forwards(spec);
  if (!spec.microbatches) throw Error("give the number of micro-batches with --microbatches");
  Workload workload(std::move(spec));
  workload.require_within_limits(*workload.spec().microbatches);
  return workload;
}

Plan generate(std::string_view kind_name, const WorkloadOptions& options) {
  const Kind& kind = find_kind(kind_name);
  const Workload workload = workload_for(options, kind.placement, kind.backwards, kind.default_chunks);
  if (const std::string needs = unsuitable(kind, workload); !needs.empty()) throw Error(needs);
  const Order order = kind.order(workload, workload.spec().microbatches.value());
  try {
    return plan_of(Schedule(workload, order));
  } catch (const InvalidSchedule& error) {
    if (error.report().findings[0].rule != Rule::memory) throw;
    return {.status = Status::nothing_fits, .message = shortfall(kind, workload, order)};
  }
}

}  // namespace pipeplan
