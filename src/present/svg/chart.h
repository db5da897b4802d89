#pragma once

#include <string>
#include <vector>

#include "pipeplan/pictures.h"
#include "present/scene.h"
#include "present/svg/markup.h"

namespace pipeplan::svg {

/// Where time and devices are in the picture. Excerpts lie side by side at one scale, with breaks between them.
struct Chart {
  struct Panel {
    Excerpt excerpt;
    double left = 0;
    double right = 0;

    /// Times outside the excerpt go to its edges.
    double x(Ticks time) const;
    bool contains(Ticks time) const { return time >= excerpt.window.from && time < excerpt.window.to; }
  };

  /// Takes at most the width of `room`, and the height that the devices need.
  Chart(const Scene& drawn, Box room, std::vector<std::string> device_labels);

  const Scene& scene;
  std::vector<Panel> panels;
  std::vector<DeviceId> devices;    ///< Those with a row.
  std::vector<std::string> labels;  ///< One for each device of the workload.
  double top = 0;
  double row_height = 0;
  /// Too many blocks to draw one by one: each pixel shows the block in its middle.
  bool thinned = false;

  double left() const { return panels.front().left; }
  double right() const { return panels.back().right; }
  double row_top(std::size_t row) const { return top + row_height * static_cast<double>(row); }
  double bottom() const { return row_top(devices.size()); }
  /// The part of a row that blocks fill.
  Box band(const Panel& panel, std::size_t first_row, std::size_t last_row, Window span) const;
  /// One box for each panel and run of neighbouring rows that the op's devices have during `span`.
  std::vector<Box> boxes(OpId op, Window span) const;
  std::vector<Box> boxes(const TimedBlock& block) const {
    return boxes(block.op, {block.start, scene.timetable.end(block)});
  }
  /// The same for an element of the timetable, but if it overlaps another, only its own track in each row.
  std::vector<Box> get_track_boxes(const TimedBlock& block) const;
};

/// A part of the picture, and where it ends.
struct Section {
  std::string markup;
  double bottom = 0;
};

inline constexpr double label_size = 11;

/// The rows with their names, the repetend and the titles of the excerpts.
std::string draw_frame(const Chart& chart);
std::string draw_blocks(const Chart& chart, bool critical_path);
std::string draw_faults(const Chart& chart);
Section draw_axis(const Chart& chart, double top);
/// Empty when no op changes memory.
Section draw_memory(const Chart& chart, double top);

/// The device's name, flush right against the chart, with its middle at `y`.
std::string draw_device_name(const Chart& chart, DeviceId device, double y);

}  // namespace pipeplan::svg
