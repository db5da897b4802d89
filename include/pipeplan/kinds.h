#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "pipeplan/order.h"
#include "pipeplan/workload.h"

namespace pipeplan {

/// Where a kind needs its stages, on p devices.
enum class Placement : std::uint8_t {
  any,             ///< Any workload. From flags, as `looped`.
  one_per_device,  ///< A chain with stage s on device s.
  looped,          ///< A chain with stage s on device s mod p.
  v,               ///< A chain with stages r and 2p - 1 - r on device r.
  two_way,         ///< Two chains, one down the devices and one up.
};

/// The backward ops that a kind schedules.
enum class Backwards : std::uint8_t {
  none,
  full,   ///< B, or an I and its W as one bundle.
  split,  ///< I and W apart.
};

/// A named family of schedules.
struct Kind {
  std::string_view name;
  std::string_view summary;
  Placement placement;
  Backwards backwards;
  std::uint32_t default_chunks;
  /// An order that cannot deadlock, for a workload that suits the kind. It may exceed the memory limits.
  Order (*order)(const Workload& workload, std::uint32_t microbatches);
};

std::span<const Kind> kinds();
/// Ignores letter case and punctuation, and also takes PyTorch's class names, such as "ScheduleInterleaved1F1B".
/// Throws Error, with the nearest name, when there is no such kind.
const Kind& find_kind(std::string_view name);

/// Empty when the workload has the placement and the backwards that the kind needs; otherwise what it needs.
std::string unsuitable(const Kind& kind, const Workload& workload);

}  // namespace pipeplan
