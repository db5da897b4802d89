#include "model/run_options.h"

#include <algorithm>
#include <array>

#include "pipeplan/error.h"
#include "pipeplan/limits.h"
#include "support/escape.h"
#include "support/text.h"

namespace pipeplan {
namespace {

/// One half of a split backward: its own flag, else what `whole` leaves, else 1.
Decimal split_cost(std::optional<Decimal> own, std::optional<Decimal> other, std::optional<Decimal> whole,
                   bool is_input) {
  if (own || !whole) return own.value_or(1);
  if (other) return *whole - *other;
  return is_input ? *whole / 2 : *whole - *whole / 2;
}

using Takes = RunFlag::Takes;

constexpr auto run_flag_table = std::to_array<RunFlag>({
    {"--devices", "P", "Devices in the pipeline", Takes::count, &WorkloadOptions::devices},
    {"--chunks", "V", "Stages per device (1, or 2 for kinds that need several)", Takes::count,
     &WorkloadOptions::chunks},
    {"--forward", "T", "Duration of a stage's forward (1)", Takes::duration, nullptr, &WorkloadOptions::forward},
    {"--backward", "T", "Duration of its full backward (2)", Takes::duration, nullptr, &WorkloadOptions::backward},
    {"--backward-input", "T", "Duration of its input gradient, if split (1)", Takes::duration, nullptr,
     &WorkloadOptions::backward_input},
    {"--backward-weight", "T", "Duration of its weight gradient, if split (1)", Takes::duration, nullptr,
     &WorkloadOptions::backward_weight},
    {"--microbatches", "M", "Micro-batches in a step", Takes::count, &WorkloadOptions::microbatches},
    {"--comm-delay", "T", "Delay between devices (0)", Takes::delay, nullptr, &WorkloadOptions::comm_delay},
    {"--memory-limit", "L", "Per device: stages' activations, or with --workload a size such as 80GiB", Takes::memory},
});

}  // namespace

std::span<const RunFlag> run_flags() { return run_flag_table; }

std::string keyword_of(std::string_view flag) { return replaced(flag.substr(2), {{'-', "_"}}); }

std::string_view get_flag_alias(std::string_view flag) {
  if (flag == "--chunks") return "--vpp";
  if (flag == "--microbatch-size") return "--micro-batch-size";
  return flag == "--global-batch" ? "--global-batch-size" : "";
}

void RunFlag::set(WorkloadOptions& options, std::string_view text) const {
  if (takes == Takes::count) {
    options.*count = parse_count(text);
  } else if (takes == Takes::memory) {
    options.memory_limit = MemoryLimit::parse(text);
  } else {
    options.*amount = Decimal::parse(text);
  }
}

std::optional<Decimal> RunFlag::value(const WorkloadOptions& options) const {
  if (takes == Takes::memory) return options.memory_limit;
  return takes == Takes::count ? std::optional<Decimal>(options.*count) : options.*amount;
}

Decimal flag_cost(const WorkloadOptions& options, OpKind kind) {
  switch (kind) {
    case OpKind::forward:
      return options.forward.value_or(1);
    case OpKind::backward:
      return options.backward.value_or(options.backward_input.value_or(1) + options.backward_weight.value_or(1));
    case OpKind::backward_input:
      return split_cost(options.backward_input, options.backward_weight, options.backward, true);
    case OpKind::backward_weight:
      return split_cost(options.backward_weight, options.backward_input, options.backward, false);
  }
  return {};
}

void require_sizes(Decimal largest, Decimal limit, std::string_view remedy) {
  constexpr int least_size = 1 << 10;
  if (largest >= least_size || limit < least_size * least_size) return;
  throw Error(
      formatted("--memory-limit is a size, but memory is not in bytes here: nothing holds more than {}; {}, or a plain "
                "number as the limit",
                largest, remedy));
}

void apply_overrides(WorkloadSpec& spec, const WorkloadOptions& options) {
  if (options.comm_delay) spec.comm_delay = *options.comm_delay;
  if (options.microbatches) spec.microbatches = options.microbatches;
  if (options.memory_limit) {
    Decimal largest;
    for (const OpSpec& op : spec.ops)
      largest = std::max(largest, op.memories.empty() ? op.memory : std::ranges::max(op.memories));
    for (const DeviceSpec& device : spec.devices) largest = std::max(largest, device.static_memory);
    if (options.memory_limit->is_size() && !spec.ops.empty())  // `partition` checks its layers, and has no ops yet.
      require_sizes(largest, *options.memory_limit, "give a --workload whose stages have sizes");
    spec.memory_limit = options.memory_limit;
    for (DeviceSpec& device : spec.devices) device.memory_limit.reset();
  }
}

void require_usable(const WorkloadOptions& options) {
  if (options.workload && (options.devices || options.chunks || options.has_costs())) {
    throw Error(
        "--workload gives the devices, stages and costs; leave out --devices, --chunks, --forward and --backward");
  }
  for (const RunFlag& flag : run_flags()) {
    const bool may_be_zero = flag.takes == Takes::delay || flag.takes == Takes::memory;
    const Decimal value = flag.value(options).value_or(1);
    if (value < 0 || (value == 0 && !may_be_zero))
      throw Error(formatted("{}{}{}", flag.name,
                            may_be_zero ? " must not be negative, not " : " must be positive, not ", value));
  }
  if (options.microbatch_count() == 0U) throw Error("--microbatches must be positive, not 0");
  if (options.backward && options.backward_input.has_value() != options.backward_weight.has_value() &&
      options.backward_input.value_or(0) + options.backward_weight.value_or(0) >= *options.backward) {
    throw Error("--backward must be more than the one of --backward-input and --backward-weight that is given");
  }
  if (options.devices > limits::devices) {
    throw Error(formatted("--devices {} exceeds the limit of {}", *options.devices, limits::devices));
  }
  if (std::uint64_t{options.devices.value_or(1)} * options.chunks.value_or(1) > limits::ops) {
    throw Error(formatted("--chunks {} exceeds the limit of {} ops", *options.chunks, limits::ops));
  }
}

}  // namespace pipeplan
