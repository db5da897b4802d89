#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "pipeplan/source.h"

namespace pipeplan {

/// `unknown` is that of a hardware file without a `base`.
enum class GpuGeneration : std::uint8_t { unknown, ampere, hopper, blackwell, cdna };

/// One kind of accelerator and its network. The members are the keys of a hardware file; docs/estimates.md explains
/// them.
struct Hardware {
  std::string_view name;
  bool has_fp8 = true;

  // From the data sheet. Rates are one way, for one GPU.
  double memory = 0;  ///< In bytes.
  double tflops = 0;  ///< Dense, in bf16.
  double memory_gb_per_s = 0;
  double gpus_per_node = 8;
  double node_gb_per_s = 0;
  double network_gb_per_s = 0;

  // What runs reach, as bench/plan/fit.py finds it. The built-in hardware has its own values of the first three.
  double matmul_efficiency = 0;
  double sdpa_efficiency = 0;  ///< Of PyTorch's own attention kernels.
  double tensor_overlap = 0;
  double attention_efficiency = 0.39;  ///< Of Transformer Engine's.
  double matmul_half_size = 86;
  double memory_efficiency = 0.8;
  double unfused_traffic = 1.65;
  double node_efficiency = 0.46;
  double network_efficiency = 0.9;
  double data_overlap = 0.62;
  double latency_us = 17;
  double launch_us = 215;
  double routing_us = 1500;

  GpuGeneration generation = GpuGeneration::unknown;  ///< No key of a file: it comes from the `base`.
};

/// A device that sustains this rate on every product, and spends no time on anything else.
Hardware plain_hardware(double tflops);

std::vector<std::string_view> hardware_names();
/// The built-in hardware that `name` spells, also as a driver or a cloud does: "h100", "NVIDIA H100 80GB HBM3".
/// Throws Error, which lists all names, since the nearest may be another chip's.
const Hardware& find_built_in_hardware(std::string_view name);
/// A built-in name, or else the path of a hardware file. Throws Error.
Hardware find_hardware(const std::string& name);
/// Throws Error, naming the file, the place and the cause.
Hardware read_hardware(const Source& source);
/// A hardware file with every key, on one line.
std::string to_json(const Hardware& hardware);

}  // namespace pipeplan
