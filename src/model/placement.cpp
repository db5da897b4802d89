#include "model/placement.h"

#include <array>

#include "model/run_options.h"
#include "support/names.h"

namespace pipeplan {
namespace {

constexpr auto placement_table = std::to_array<PlacementInfo>({
    {Placement::any, 0, false, "any workload"},
    {Placement::one_per_device, 1, false, "a chain with one stage per device, stage s on device s"},
    {Placement::looped, 0, false, "a chain with the same number of chunks on each device, stage s on device s mod p"},
    {Placement::v, 2, true, "a chain in a V of two chunks per device, stages r and 2p - 1 - r on device r"},
    {Placement::two_way, 2, true,
     "an even number of devices and two chains, one on devices 0 to p - 1 and one on devices p - 1 to 0"},
});
static_assert(follows_enumeration(placement_table, &PlacementInfo::placement));

}  // namespace

const PlacementInfo& info(Placement placement) { return placement_table.at(static_cast<std::size_t>(placement)); }

std::vector<DeviceId> stage_devices(Placement placement, std::uint32_t devices, std::uint32_t chunks) {
  const PlacementInfo& shape = info(placement);
  if ((shape.chunks != 0 && chunks != shape.chunks) || (placement == Placement::two_way && devices % 2 != 0)) return {};
  std::vector<DeviceId> placed;
  placed.reserve(std::size_t{devices} * chunks);
  for (std::uint32_t stage = 0; stage < devices * chunks; ++stage) placed.push_back(shape.device_of(stage, devices));
  return placed;
}

std::vector<StageSpec> equal_stages(std::span<const DeviceId> devices, const WorkloadOptions& costs,
                                    Backwards backwards) {
  StageSpec stage{.forward = flag_cost(costs, OpKind::forward)};
  if (backwards == Backwards::full) stage.backward = flag_cost(costs, OpKind::backward);
  if (backwards == Backwards::split) {
    stage.backward_input = flag_cost(costs, OpKind::backward_input);
    stage.backward_weight = flag_cost(costs, OpKind::backward_weight);
  }
  std::vector<StageSpec> stages(devices.size(), stage);
  for (std::size_t s = 0; s < stages.size(); ++s) stages[s].devices = {devices[s]};
  return stages;
}

}  // namespace pipeplan
