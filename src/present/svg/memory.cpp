#include <algorithm>
#include <utility>

#include "present/sampling.h"
#include "present/svg/chart.h"
#include "present/wording.h"

namespace pipeplan::svg {
namespace {

constexpr std::uint32_t most_lanes = 8;
constexpr double lane_height = 22;
constexpr double lane_gap = 5;

/// A sample of the devices, in which the fullest takes the place of its nearest.
std::vector<DeviceId> lane_devices(const std::vector<Memory>& peaks) {
  std::vector<DeviceId> devices = spread_devices(static_cast<std::uint32_t>(peaks.size()), most_lanes);
  const DeviceId fullest(std::ranges::max_element(peaks) - peaks.begin());
  *std::ranges::lower_bound(devices, fullest) = fullest;
  return devices;
}

/// One device's memory over time. All lanes share the scale, which runs from nothing to `full`.
struct Lane {
  DeviceId device;
  double top = 0;
  Memory full = 1;

  double y(Memory level) const {
    return top +
           lane_height * (1 - static_cast<double>(std::clamp<Memory>(level, 0, full)) / static_cast<double>(full));
  }
};

/// The outline of the area between `floor` and the levels above it.
std::string area(const Chart::Panel& panel, const Lane& lane, const std::vector<Memory>& levels, Memory floor) {
  const double column_width = (panel.right - panel.left) / static_cast<double>(levels.size());
  std::string outline = formatted("M{}", point(panel.left, lane.y(floor)));
  Memory previous = floor;
  for (std::size_t column = 0; column < levels.size(); ++column) {
    const Memory level = std::max(floor, levels[column]);
    if (level == std::exchange(previous, level)) continue;
    append(outline, "H{}V{}", px(panel.left + column_width * static_cast<double>(column)), px(lane.y(level)));
  }
  return formatted("{}H{}V{}z", outline, px(panel.right), px(lane.y(floor)));
}

std::string draw_lane(const Chart& chart, const Lane& lane, Memory peak) {
  const Workload& workload = chart.scene.workload;
  const std::optional<Memory> limit = workload.device(lane.device).memory_limit;
  const bool over = limit && peak > *limit;
  std::string out = draw_device_name(chart, lane.device, lane.top + lane_height / 2);
  for (Chart::Panel panel : chart.panels) {
    const Ticks end = chart.scene.get_axis_end(panel.excerpt.window);
    if (end <= panel.excerpt.window.from) continue;
    panel.right = panel.x(end);
    panel.excerpt.window.to = end;
    const Columns columns{panel.excerpt.window, static_cast<std::size_t>(2 * (panel.right - panel.left)) + 1};
    const std::vector<Memory> levels = sample_memory(chart.scene.timetable, lane.device, columns);
    append(out, "{}{}", rect({panel.left, lane.top, panel.right - panel.left, lane_height}, fill("#f7f6fb")),
           path(area(panel, lane, levels, 0), fill("#c5c0e0")));
    if (over) out += path(area(panel, lane, levels, *limit), fill(alarm));
    if (limit && *limit <= lane.full)
      out += line(panel.left, lane.y(*limit), panel.right, lane.y(*limit), stroke(muted, 0.7, "4 3"));
  }
  return out + text(chart.right() + 8, lane.top + lane_height / 2 + 4,
                    peak_text(workload, lane.device, workload.memory_scale().value(peak)), fill(over ? alarm : muted));
}

}  // namespace

Section draw_memory(const Chart& chart, double top) {
  const Workload& workload = chart.scene.workload;
  if (std::ranges::all_of(workload.ops(), [](const Op& op) { return op.memory == 0; })) return {{}, top};
  const std::vector<Memory> peaks = chart.scene.timetable.peak_memory();
  const std::vector<DeviceId> devices = lane_devices(peaks);
  const Memory highest = std::max<Memory>(1, std::ranges::max(peaks));
  Memory full = highest;
  for (const DeviceId device : devices) {
    // A limit far above the peak would only flatten the curve.
    const Memory limit = workload.device(device).memory_limit.value_or(0);
    if (limit / 3 <= highest) full = std::max(full, limit);
  }

  top += 18;
  Section section{
      formatted("{}{}", text(chart.left(), top, "Memory", bold), text(chart.right() + 8, top, "peak", fill(muted))),
      top + 3};
  for (const DeviceId device : devices) {
    section.markup += draw_lane(chart, {device, section.bottom + lane_gap, full}, peaks[device]);
    section.bottom += lane_gap + lane_height;
  }
  return section;
}

}  // namespace pipeplan::svg
