#pragma once

#include <cstdint>
#include <string_view>

/// Input past one of these is refused before anything is allocated for it.
namespace pipeplan::limits {

inline constexpr std::uint32_t devices = 4096;
inline constexpr std::uint32_t ops = 65536;
inline constexpr std::uint32_t blocks = 20'000'000;
inline constexpr std::uint32_t gpus = 1U << 24U;
inline constexpr std::uint32_t json_depth = 64;
/// The largest time or memory total. A quarter of the 64-bit range, so that a few of them can be added safely.
inline constexpr std::int64_t ticks = std::int64_t{1} << 61;
inline constexpr std::uint32_t layer_name_bytes = 1024;

/// A global batch may have `global_batch` sequences, or `global_batch_per_gpu` for each GPU if that is more.
inline constexpr std::uint32_t global_batch = 100'000;
inline constexpr std::uint32_t global_batch_per_gpu = 16;
inline constexpr std::uint32_t seq_len = 1U << 26U;

inline constexpr std::uint64_t mib = 1U << 20U;
inline constexpr std::uint64_t gib = 1U << 30U;

/// The largest size of one kind of input, after decompression. It also holds for standard input, pipes and devices.
struct FileSize {
  std::string_view description;  ///< The kind of input, as messages name it.
  std::uint64_t bytes;
};

/// This leaves 400 bytes for each of the most blocks.
inline constexpr FileSize schedule_file{"a schedule", 8 * gib};
/// This leaves room for a duration and a memory change for each of the most blocks.
inline constexpr FileSize workload_file{"a workload", gib};
inline constexpr FileSize model_file{"a config, model or layers file", 128 * mib};
inline constexpr FileSize launch_file{"a launch file", 16 * mib};
inline constexpr FileSize check_config_file{"a pipeplan.json", 16 * mib};
inline constexpr FileSize hardware_file{"a hardware file", mib};
inline constexpr FileSize timeline_file{"a timeline", 2 * gib};
/// A trace is streamed, so its size costs no memory.
inline constexpr FileSize trace_file{"a profiler trace", 64 * gib};
/// Any input is read past this size only if it begins like the kind of input that is expected.
inline constexpr std::uint64_t unrecognized_bytes = 16 * mib;

/// A timeline has a row for each block, and may have headers and comments besides.
inline constexpr std::uint32_t timeline_lines = blocks + 1'000'000;
inline constexpr std::uint64_t timeline_line_bytes = mib;
/// The longest string in a trace, and the longest stretch without a key, a string or a number.
inline constexpr std::uint64_t trace_token_bytes = 16 * mib;

}  // namespace pipeplan::limits
