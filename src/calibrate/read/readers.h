#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "calibrate/recording.h"

namespace pipeplan::calibration {

/// In ms. Within these, no sum of times loses a microsecond that matters or overflows.
inline constexpr double latest_time = 1e13;
inline constexpr double longest_duration = 1e9;

/// Fills the start of a buffer with the next bytes of a file, and returns how many; 0 at the end.
using ReadBytes = std::function<std::size_t(std::span<char>)>;

/// Throws Error unless has_timeline_header holds.
void require_timeline_header(const std::string& path, std::string_view head);
Recording read_timeline(const std::string& path, const ReadBytes& read);
Recording read_profiler_trace(const std::string& path, const ReadBytes& read);

}  // namespace pipeplan::calibration
