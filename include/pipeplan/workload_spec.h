#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "pipeplan/decimal.h"
#include "pipeplan/ids.h"
#include "pipeplan/report.h"

namespace pipeplan {

enum class OpKind : std::uint8_t { forward, backward, backward_input, backward_weight };

/// 'F', 'B', 'I' or 'W'.
constexpr char letter(OpKind kind) { return "FBIW"[static_cast<int>(kind)]; }

struct DeviceSpec {
  std::string name;                     ///< Empty for a device known only by its number.
  std::optional<Decimal> memory_limit;  ///< Beats the workload's.
  Decimal static_memory;
};

/// The delay between two devices, both ways, in place of `comm_delay`.
struct LinkSpec {
  DeviceId first;
  DeviceId second;
  Decimal delay;
  /// If positive, the link carries one message at a time each way, for this long, and the delay follows.
  Decimal transfer;
  bool has_own_delay = true;  ///< Otherwise `comm_delay` stands in for `delay`.
};

struct EdgeSpec {
  std::string op;
  std::optional<Decimal> delay;  ///< In place of `comm_delay` and the links.
};

struct OpSpec {
  std::string name;
  OpKind kind = OpKind::forward;
  std::uint32_t stage = 0;
  std::vector<DeviceId> devices;
  Decimal duration;
  Decimal memory;
  std::vector<EdgeSpec> after;
  std::vector<std::string> layers;
  Offset offset;  ///< Where a file declares it.
  /// Each is empty, or has an entry for each micro-batch and takes the place of `duration` or `memory`.
  std::vector<Decimal> durations;
  std::vector<Decimal> memories;
  std::vector<std::string> recomputed;  ///< Those of `layers` that the costs assume to be recomputed.
};

/// The short way to describe ops: a forward and the backward that goes with it.
struct StageSpec {
  std::string name;  ///< Empty for its index.
  std::vector<DeviceId> devices;
  Decimal forward;
  std::optional<Decimal> backward;
  std::optional<Decimal> backward_input;
  std::optional<Decimal> backward_weight;
  Decimal memory = 1;
  std::optional<Decimal> weight_memory;
  std::optional<std::vector<std::string>> inputs;  ///< Unset for the previous stage.
  std::vector<std::string> layers;
  Offset offset;
  std::vector<std::string> recomputed;  ///< Those of `layers` that the costs assume to be recomputed.
};

/// A workload in the user's units, not yet validated. Edit one of these, then make a Workload from it.
struct WorkloadSpec {
  std::vector<DeviceSpec> devices;
  std::vector<OpSpec> ops;
  std::optional<Decimal> memory_limit;
  Decimal comm_delay;
  std::vector<LinkSpec> links;
  std::optional<std::uint32_t> microbatches;
  std::string time_unit;
  /// The largest micro-batch count for which the memory figures hold. A larger count is refused.
  std::optional<std::uint32_t> max_microbatches;
  /// The pending sends per rank that the memory figures assume, as PyTorch's option of this name limits them.
  std::optional<std::uint32_t> max_outstanding_sends;

  /// The length of the ops' lists, which is the only count that they can be run at. Unset when there is no list.
  std::optional<std::uint32_t> listed_microbatches() const;
};

/// The ops that stages stand for: NAME.F, then NAME.B or NAME.I and NAME.W. Throws InputError.
std::vector<OpSpec> expand_stages(const std::vector<StageSpec>& stages);

/// Every reason why `spec` is no workload; empty when it is one.
std::vector<Finding> validate(const WorkloadSpec& spec);

}  // namespace pipeplan
