#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pipeplan/view.h"
#include "present/overlaps.h"
#include "present/palette.h"

namespace pipeplan {

/// An error or a warning of the report, placed on the chart as far as it can be.
struct Fault {
  Rule rule = Rule::syntax;
  Severity severity = Severity::error;
  std::string message;             ///< Printable, and led by its line and column where it has them.
  std::vector<TimedBlock> blocks;  ///< For a deadlock the cycle: each waits for the next.
  /// Where to point. The device is set whenever the time is.
  std::optional<Ticks> time;
  std::optional<DeviceId> device;
};

/// What all pictures of a view have in common. The view must outlive it.
struct Scene {
  /// Throws Error when the view has no timetable.
  explicit Scene(const View& shown);

  const View& view;
  const Timetable& timetable;
  const Workload& workload;
  Palette palette;
  Ticks makespan;
  /// The duration of the shortest blocks that matter: far shorter ones are not worth making room for.
  Ticks unit;
  Ticks longest_duration;
  Overlaps tracks;
  std::vector<Fault> faults;    ///< The errors, which are marked on the chart.
  std::vector<Fault> warnings;  ///< These are only listed.
  /// The first blocks that each stalled device never runs, and those that errors name. Their starts are only for
  /// layout, and lie after the makespan.
  std::vector<TimedBlock> stuck;
  /// The view's window, or all of the time in which something is drawn. Never empty.
  Window window;

  /// A run of the timetable's blocks that has all those in `stretch`, and few others.
  std::span<const TimedBlock> blocks_near(Window stretch) const;
  bool overlaps(const TimedBlock& block, Window stretch) const {
    return block.start < stretch.to && timetable.end(block) > stretch.from;
  }
  bool has_stalls() const { return !view.fault_context.stalls.empty(); }
  /// Null for a device that reaches the end of its order.
  const DeviceStall* find_stall(DeviceId device) const;
  /// Whether the block is one of `stuck`.
  bool is_stuck(const TimedBlock& block) const { return has_stalls() && block.start > makespan; }
  /// All blocks that never run, drawn or not.
  std::size_t get_never_run_count() const;
  /// The last time that an axis labels: blocks that never run have no time.
  Ticks get_axis_end(Window stretch) const { return has_stalls() ? std::min(stretch.to, makespan) : stretch.to; }
  /// The errors, then the warnings.
  std::vector<Fault> listed() const;
  /// How many more of them there are than the report lists.
  std::size_t unlisted() const;
  /// The repetend, unless it is merely the whole schedule.
  std::optional<Window> repetend() const;
};

/// A stretch of time that is drawn in one piece.
struct Excerpt {
  std::string_view title;  ///< Empty when nothing is left out between the excerpts.
  Window window;
};

/// The warm-up, the steady state and the cool-down of a scene more than three times as long as `length`.
/// Each is that long, or longer where the ramp needs it. A fault that would be left out displaces the steady state.
/// A run that is hardly more than its ramps is one excerpt.
std::vector<Excerpt> phase_excerpts(const Scene& scene, Ticks length);

/// Throws Error, suggesting a window that would do, when the scene's `size` as `picture` exceeds `most`.
void require_drawable(const Scene& scene, std::string_view picture, std::uint64_t size, std::uint64_t most);

}  // namespace pipeplan
