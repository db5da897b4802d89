#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "pipeplan/workload_options.h"

namespace pipeplan {

/// One of the WORKLOAD flags that take a number. The command, Python and `compare`'s commands all go by these rows.
struct RunFlag {
  enum class Takes : std::uint8_t { count, duration, delay, memory };

  std::string_view name;  ///< With its dashes.
  std::string_view value_word;
  std::string_view help;
  Takes takes;
  std::optional<std::uint32_t> WorkloadOptions::* count = nullptr;
  std::optional<Decimal> WorkloadOptions::* amount = nullptr;

  /// Throws Error for text that is no such number.
  void set(WorkloadOptions& options, std::string_view text) const;
  std::optional<Decimal> value(const WorkloadOptions& options) const;
};

std::span<const RunFlag> run_flags();

/// A flag's name in Python and in pipeplan.json: "max_bubble" for "--max-bubble".
std::string keyword_of(std::string_view flag);

/// The other spelling of a flag, as Megatron-LM's users know it: "--vpp" for "--chunks". Empty if it has none.
std::string_view get_flag_alias(std::string_view flag);

/// The duration that the cost flags give an op of this kind: F 1, B 2, I 1, W 1 by default; a B is the sum of the
/// split costs when only they are given, and I and W share a lone `backward`.
Decimal flag_cost(const WorkloadOptions& options, OpKind kind);

/// A limit of gigabytes could never be exceeded where memory is counted in stages, or in gigabytes. Throws Error when
/// the largest amount shows that to be so.
void require_sizes(Decimal largest, Decimal limit, std::string_view remedy);

/// Applies `comm_delay`, `memory_limit` and `microbatches`.
void apply_overrides(WorkloadSpec& spec, const WorkloadOptions& options);

/// Throws Error, naming the flag, for a value out of range or flags that exclude each other.
void require_usable(const WorkloadOptions& options);

}  // namespace pipeplan
