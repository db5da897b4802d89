#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "pipeplan/source.h"
#include "pipeplan/workload_spec.h"

namespace pipeplan::calibration {

/// When a block ran, in ms on its rank's clock. The members of an overlapped pair each have the times of the whole.
struct Times {
  /// From when its rank did nothing but wait for it, where the file tells.
  double ready = -std::numeric_limits<double>::infinity();
  double start = 0;
  double end = 0;
  double work = 0;          ///< From start to end, less any communication.
  bool holds_wait = false;  ///< The file does not show where the wait for its input ends and the work begins.

  friend bool operator==(const Times&, const Times&) = default;
};

/// A number that is the same for one step on all ranks, and the count of earlier steps with that number.
using StepKey = std::pair<std::int64_t, std::uint32_t>;

/// One block of one step.
struct Sample {
  StepKey step;
  std::uint32_t rank = 0;
  std::uint32_t stage = 0;
  std::uint32_t microbatch = 0;
  OpKind kind = OpKind::forward;
  bool overlaps_next = false;
  std::uint32_t file = 0;
  std::uint32_t place = 0;  ///< In a timeline its line; in a profiler trace its turn within the step.
  Times times;
};

/// What one file says of a run.
struct Recording {
  std::string path;
  bool is_timeline = false;
  std::vector<Sample> samples;     ///< Never empty.
  std::uint32_t least_stages = 0;  ///< How many stages its messages show that there are.
  std::vector<std::string> warnings;
};

/// Reads a profiler trace or a timeline, plain or gzipped; "-" is standard input. It calls `checkpoint` all the while,
/// which may throw. Throws Error, naming the file, the place and the cause.
Recording read_recording(const std::string& path, const std::function<void()>& checkpoint);
Recording read_recording(const Source& source);

/// The first head_bytes of a file, plain or gzipped. Throws Error.
Source read_decompressed_head(const std::string& path);
/// Whether a row near the top of `text` has enough of a timeline's column names to be its header.
bool has_timeline_header(std::string_view text);

}  // namespace pipeplan::calibration
