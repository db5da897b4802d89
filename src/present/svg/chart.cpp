#include "present/svg/chart.h"

#include <algorithm>

#include "present/sampling.h"
#include "present/text_layout.h"
#include "present/wording.h"

namespace pipeplan::svg {
namespace {

constexpr std::uint32_t most_rows = 128;
constexpr std::size_t most_shapes = 12'000;
constexpr double break_width = 22;

/// How wide the shortest blocks are drawn.
constexpr double least_unit_width = 3;
constexpr double excerpt_unit_width = 14;
constexpr double most_unit_width = 32;

double length_of(Window window) { return static_cast<double>(window.to - window.from); }

std::vector<Chart::Panel> lay_out_panels(const Scene& scene, Box room) {
  const auto unit = static_cast<double>(scene.unit);
  std::vector<Excerpt> excerpts{{{}, scene.window}};
  if (!scene.view.window && length_of(scene.window) / unit * least_unit_width > room.width) {
    excerpts = phase_excerpts(scene, scene.unit * static_cast<Ticks>(room.width / 3 / excerpt_unit_width));
    // Beside long ramps, which shrink the scale, the steady state must be longer to be seen.
    const Ticks share = excerpts.front().window.to / 3;
    if (excerpts.size() > 1 && length_of({0, share}) > length_of(excerpts[1].window))
      excerpts = phase_excerpts(scene, share);
  }
  double length = 0;
  for (const Excerpt& excerpt : excerpts) length += length_of(excerpt.window);
  const double width = room.width - break_width * static_cast<double>(excerpts.size() - 1);
  const double scale = std::min(width / length, std::max(most_unit_width / unit, width / 2 / length));

  std::vector<Chart::Panel> panels;
  for (const Excerpt& excerpt : excerpts) {
    const double left = panels.empty() ? room.x : panels.back().right + break_width;
    panels.push_back({excerpt, left, left + scale * length_of(excerpt.window)});
  }
  return panels;
}

bool is_crowded(const Scene& scene, const std::vector<Chart::Panel>& panels) {
  std::size_t shapes = 0;
  for (const Chart::Panel& panel : panels) {
    for (const TimedBlock& block : scene.blocks_near(panel.excerpt.window)) {
      if (scene.overlaps(block, panel.excerpt.window)) shapes += scene.workload.op(block.op).devices.size();
      if (shapes > most_shapes) return true;
    }
  }
  return false;
}

std::string draw_repetend(const Chart& chart, const Chart::Panel& panel) {
  const std::optional<Window> repetend = chart.scene.repetend();
  if (!repetend || panel.x(repetend->from) >= panel.x(repetend->to)) return {};
  const double left = panel.x(repetend->from);
  const double right = panel.x(repetend->to);
  const double y = chart.top - 6;
  return formatted("{}{}",
                   path(formatted("M{}V{}H{}v{}", point(left, y + 4), px(y), px(right), 4), fill("none") + stroke(ink)),
                   text((left + right) / 2, y - 4, "repetend", centred));
}

}  // namespace

double Chart::Panel::x(Ticks time) const {
  const auto [from, to] = excerpt.window;
  return left + (right - left) * length_of({from, std::clamp(time, from, to)}) / length_of(excerpt.window);
}

Chart::Chart(const Scene& drawn, Box room, std::vector<std::string> device_labels)
    : scene(drawn),
      panels(lay_out_panels(drawn, room)),
      devices(select_devices(drawn, most_rows)),
      labels(std::move(device_labels)),
      top(room.y + (panels.size() > 1 ? 16 : 0) + (drawn.repetend() ? 16 : 0)),
      row_height(std::floor(std::clamp(300.0 / static_cast<double>(devices.size()), 5.0, 28.0))),
      thinned(is_crowded(drawn, panels)) {}

Box Chart::band(const Panel& panel, std::size_t first_row, std::size_t last_row, Window span) const {
  const double gap = row_height >= 12 ? 2 : 1;
  const double x = panel.x(span.from);
  return {x, row_top(first_row) + gap / 2, panel.x(span.to) - x, row_top(last_row + 1) - row_top(first_row) - gap};
}

std::vector<Box> Chart::boxes(OpId op, Window span) const {
  std::vector<std::pair<std::size_t, std::size_t>> runs;
  for (const DeviceId device : scene.workload.op(op).devices) {
    const auto found = std::ranges::lower_bound(devices, device);
    if (found == devices.end() || *found != device) continue;
    const std::size_t row = found - devices.begin();
    if (runs.empty() || runs.back().second + 1 != row) runs.emplace_back(row, row);
    runs.back().second = row;
  }
  std::vector<Box> boxes;
  for (const Panel& panel : panels) {
    if (panel.x(span.from) >= panel.x(span.to)) continue;
    for (const auto& [first, last] : runs) boxes.push_back(band(panel, first, last, span));
  }
  return boxes;
}

std::vector<Box> Chart::get_track_boxes(const TimedBlock& block) const {
  if (!scene.tracks.is_overlapped(block)) return boxes(block);
  std::vector<Box> parts;
  const double band_height = band(panels.front(), 0, 0, {}).height;
  const double height = band_height / scene.tracks.get_track_count();
  for (const Box& box : boxes(block)) {
    for (int row = 0; row * row_height < box.height; ++row)
      parts.push_back({box.x, box.y + row * row_height + height * scene.tracks.get_track(block), box.width, height});
  }
  return parts;
}

std::string draw_device_name(const Chart& chart, DeviceId device, double y) {
  const std::string name = device_title(chart.scene.workload, device);
  const std::string& shown = chart.labels[device];
  const std::string label = text(chart.left() - 8, y + 4, shown, flush_right);
  return shown == name ? label : group("", title(name) + label);
}

std::string draw_frame(const Chart& chart) {
  std::string rows;
  std::string labels;
  const auto stride = static_cast<std::size_t>(std::ceil(13 / chart.row_height));
  for (std::size_t row = 0; row < chart.devices.size(); ++row) {
    for (const Chart::Panel& panel : chart.panels) {
      const Window window = panel.excerpt.window;
      rows += rect(chart.band(panel, row, row, {window.from, chart.scene.get_axis_end(window)}), "");
    }
    if (row % stride == 0)
      labels += draw_device_name(chart, chart.devices[row], chart.row_top(row) + chart.row_height / 2);
  }
  for (const Chart::Panel& panel : chart.panels) {
    labels += draw_repetend(chart, panel);
    if (panel.excerpt.title.empty()) continue;
    labels += text((panel.left + panel.right) / 2, chart.top - (chart.scene.repetend() ? 24 : 8), panel.excerpt.title,
                   formatted("{}{}", centred, bold));
    if (panel.left > chart.left()) {
      labels += text(panel.left - break_width / 2, (chart.top + chart.bottom()) / 2 + 3, "…", centred);
    }
  }
  return group(fill(idle), rows) + labels;
}

Section draw_axis(const Chart& chart, double top) {
  const Workload& workload = chart.scene.workload;
  const Scale scale = workload.time_scale();
  std::string marks;
  std::string labels;
  for (const Chart::Panel& panel : chart.panels) {
    const auto [from, to] = panel.excerpt.window;
    const double room = text_width(scale.text(to), label_size) + (chart.panels.size() > 1 ? 14 : 30);
    const Ticks step = round_step(room * length_of(panel.excerpt.window) / (panel.right - panel.left));
    append(marks, "M{}H{}", point(panel.left, top), px(panel.x(chart.scene.get_axis_end(panel.excerpt.window))));
    for (Ticks time = (from + step - 1) / step * step; time <= chart.scene.get_axis_end(panel.excerpt.window);
         time += step) {
      append(marks, "M{}v4", point(panel.x(time), top));
      const double half = text_width(scale.text(time), label_size) / 2;
      const bool in_break = panel.left > chart.left() && panel.x(time) - half < panel.left;
      if (!in_break) labels += text(panel.x(time), top + 16, scale.text(time), centred);
    }
  }
  const std::string& unit = workload.spec().time_unit;
  labels += text(chart.left() - 12, top + 16, unit.empty() ? "time" : shortened(printable(unit), 7), flush_right);
  return {path(marks, fill("none") + stroke(muted)) + group(fill(muted), labels), top + 20};
}

}  // namespace pipeplan::svg
