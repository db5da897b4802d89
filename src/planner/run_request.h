#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "estimate/costs.h"
#include "pipeplan/run_plan.h"
#include "runtimes/runtime.h"

namespace pipeplan {

inline constexpr std::uint32_t max_gpus = limits::gpus;
/// The kind of a plan whose order comes from `optimize`.
inline constexpr std::string_view optimized_kind = "optimize";

/// The settings that the user has fixed.
struct Choices {
  std::optional<std::uint32_t> tp;
  std::optional<std::uint32_t> pp;
  std::optional<std::uint32_t> cp;
  std::optional<std::uint32_t> ep;
  std::optional<std::uint32_t> zero;
  std::optional<std::uint32_t> microbatch_size;
  std::optional<std::uint32_t> chunks;
  std::optional<bool> sequence_parallel;
  std::optional<RecomputeMethod> recompute;
  std::uint32_t recomputed_blocks = 0;
  const Kind* kind = nullptr;
  bool even_layout = false;
  std::string layout;  ///< Expanded. Empty to search it, or for an even one.

  bool operator==(const Choices&) const = default;
  /// Whether nothing is left to search.
  bool are_complete() const;
};

/// A model together with the options of `plan`, checked against each other. Cheap to copy.
struct RunRequest {
  /// Throws Error, naming the flag.
  RunRequest(const ModelLayers& layers, const RunPlanOptions& options);

  Setup setup(const RunSettings& settings) const { return {&hardware, job, settings, trainer().kernels}; }
  const Trainer& trainer() const { return *runtime->trainer; }
  const SplitFormat& format() const { return *runtime->split_format; }
  /// With the order that the framework runs.
  Layout layout(const RunSettings& settings) const;

  std::shared_ptr<const Architecture> model;
  std::shared_ptr<const ModuleKinds> kinds;
  std::uint32_t blocks = 0;
  /// What any count of expert ranks divides; 0 for a dense model.
  std::uint32_t experts = 0;
  Hardware hardware;
  Job job;
  const Runtime* runtime = nullptr;
  Decimal memory_limit;
  Choices fixed;
  /// Whether the best plans go through `optimize`; and whether they then have that kind even if it gains nothing.
  bool optimizes = false;
  bool insists_on_optimize = false;
};

/// As `--recompute` takes it.
std::string recompute_text(const RunSettings& settings);

}  // namespace pipeplan
