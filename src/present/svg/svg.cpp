#include <algorithm>
#include <set>
#include <sstream>
#include <utility>

#include "pipeplan/error.h"
#include "pipeplan/pictures.h"
#include "present/summary.h"
#include "present/svg/chart.h"
#include "present/text_layout.h"
#include "present/wording.h"

namespace pipeplan::svg {
namespace {

constexpr double page_margin = 16;
constexpr double line_height = 16;
constexpr std::size_t most_label_width = 18;

/// The room for the chart: device names are on its left, and memory peaks on its right.
Box chart_room(const Scene& scene, const std::vector<std::string>& labels, double width, double top) {
  const Workload& workload = scene.workload;
  const std::vector<Memory> peaks = scene.timetable.peak_memory();
  double names = 0;
  double figures = text_width("peak", label_size);
  for (DeviceId device; device < workload.device_count(); ++device) {
    names = std::max(names, text_width(labels[device], label_size));
    figures = std::max(
        figures, text_width(peak_text(workload, device, workload.memory_scale().value(peaks[device])), label_size));
  }
  const double left = page_margin + std::max(1.1 * names, 36.0) + 6;
  return {left, top, std::max(160.0, width - left - 1.1 * figures - page_margin - 6)};
}

/// Flows keys and their labels over as many lines as they need.
class Legend {
 public:
  Legend(double left, double right, double top) : left_(left), right_(right), x_(left), y_(top) {}

  /// Each key is the attributes of a small square.
  void add(const std::vector<std::string>& keys, std::string_view label) {
    const double width = 14 * static_cast<double>(keys.size()) + 3 + text_width(label, label_size);
    if (x_ > left_ && x_ + width > right_) {
      x_ = left_;
      y_ += line_height + 2;
    }
    double x = x_;
    for (const std::string& key : keys) markup_ += rect({std::exchange(x, x + 14), y_, 12, 12}, key);
    markup_ += text(x + 3, y_ + 10, label);
    x_ += width + 20;
  }

  Section section() const { return {markup_, y_ + 12}; }

 private:
  double left_;
  double right_;
  double x_;
  double y_;
  std::string markup_;
};

Section draw_legend(const Chart& chart, double right, double top, const PictureOptions& options) {
  const Scene& scene = chart.scene;
  Legend legend(chart.left(), right, top);
  for (const LegendEntry& entry : scene.palette.legend()) {
    std::vector<std::string> keys;
    keys.reserve(entry.fills.size());
    for (const std::string_view colour : entry.fills) keys.push_back(fill(colour));
    legend.add(keys, entry.label);
  }
  const bool bundles =
      std::ranges::any_of(scene.timetable.blocks, [](const auto& block) { return block.join != Join::none; });
  if (bundles && !chart.thinned) legend.add({fill("none") + stroke(ink, 0.9)}, "bundle");
  legend.add({fill(idle) + stroke(hairline, 0.5)}, "idle");
  if (!scene.stuck.empty()) legend.add({fill("none") + stroke(muted, 0.8, "3 2")}, "never runs");
  if (scene.has_stalls()) legend.add({fill(alarm)}, "stalls");
  if (std::ranges::contains(scene.faults, Rule::deadlock, &Fault::rule)) legend.add({}, "→ waits for");
  if (options.critical_path) legend.add({}, "faded: off the critical path");
  if (chart.devices.size() < scene.workload.device_count()) {
    legend.add({}, formatted("{} of {} devices", chart.devices.size(), scene.workload.device_count()));
  }
  if (chart.thinned) legend.add({}, "thinned to one block a pixel");
  return legend.section();
}

/// Text broken into lines that end before `right`.
Section draw_paragraph(std::string_view paragraph, double left, double right, double top,
                       std::string_view attributes = {}) {
  const auto columns = static_cast<std::size_t>((right - left) / (0.51 * label_size));
  std::istringstream lines(wrapped("", paragraph, columns));
  Section section{{}, top};
  for (std::string line; std::getline(lines, line);)
    section.markup += text(left, section.bottom += line_height, line, attributes);
  return section;
}

/// The first few errors and warnings, and the first of each rule. An error has the number of its badge.
Section draw_fault_list(const Scene& scene, double right, double top) {
  constexpr std::size_t most_in_a_row = 6;
  constexpr std::size_t most_columns = 900;
  const std::vector<Fault> faults = scene.listed();
  Section list{{}, faults.empty() ? top : top + 8};
  double indent = 0;
  for (const Fault& fault : faults) indent = std::max(indent, 1.2 * text_width(info(fault.rule).name, label_size) + 32);
  std::set<Rule> named;
  std::size_t number = 0;
  std::size_t skipped = scene.unlisted();
  for (const Fault& fault : faults) {
    ++number;
    if (!named.insert(fault.rule).second && number > most_in_a_row) {
      ++skipped;
      continue;
    }
    const bool is_error = fault.severity == Severity::error;
    const Section message =
        draw_paragraph(formatted("{}{}", is_error ? "" : "warning: ", shortened(fault.message, most_columns)),
                       page_margin + indent, right, list.bottom);
    append(list.markup, "{}{}", message.markup,
           text(page_margin, list.bottom + line_height,
                formatted("{}{}", is_error ? formatted("{}. ", number) : "", info(fault.rule).name),
                formatted("{}{}", bold, fill(is_error ? alarm : caution))));
    list.bottom = message.bottom + 3;
  }
  if (skipped > 0) {
    list.markup += text(page_margin, list.bottom += line_height, formatted("and {} more; see pipeplan check", skipped),
                        fill(muted));
  }
  return list;
}

std::string draw_picture(const Scene& scene, const PictureOptions& options) {
  const double most_width = options.width;
  const std::string name = shortened(printable(scene.view.title), static_cast<std::size_t>(most_width / 9));
  const std::string caption = headline(scene.view);
  std::string body;
  double bottom = page_margin - 4;
  const auto add = [&](const Section& section) {
    body += section.markup;
    bottom = section.bottom;
  };
  if (!name.empty()) add({text(page_margin, bottom + 14, name, formatted("{}{}", bold, font_size(15))), bottom + 17});
  add(draw_paragraph(caption, page_margin, most_width - page_margin, bottom,
                     fill(scene.faults.empty() ? muted : alarm)));

  std::vector<std::string> labels = get_device_labels(scene.workload, most_label_width, "device ");
  const Box room = chart_room(scene, labels, most_width, bottom + 12);
  const Chart chart(scene, room, std::move(labels));
  const double words = std::max({1.2 * text_width(name, 15), 1.1 * text_width(caption, label_size),
                                 scene.faults.empty() && scene.warnings.empty() ? 0 : most_width});
  const double chart_width = most_width - (room.x + room.width - chart.right());
  const double width = std::ceil(std::min(std::max(words + 2 * page_margin, chart_width), most_width));
  add({formatted("{}{}{}", draw_frame(chart), draw_blocks(chart, options.critical_path), draw_faults(chart)),
       chart.bottom()});
  add(draw_axis(chart, bottom + 3));
  add(draw_legend(chart, width - page_margin, bottom + 8, options));
  add(draw_memory(chart, bottom + 6));
  add(draw_fault_list(scene, width - page_margin, bottom));
  for (const SummaryLine& line : describe_incomplete_run(scene)) {
    add(draw_paragraph(formatted("{}: {}", line.heading, line.text), page_margin, width - page_margin, bottom,
                       fill(muted)));
  }

  const double height = std::ceil(bottom + page_margin);
  return formatted(
      "<svg xmlns=\"http://www.w3.org/2000/svg\" role=\"img\" width=\"{}\" height=\"{}\" viewBox=\"0 0 {}\" "
      "font-family=\"Helvetica, Arial, sans-serif\"{}{}>\n{}\n{}{}</svg>\n",
      px(width), px(height), point(width, height), font_size(label_size), fill(ink),
      title(name.empty() ? caption : name), rect({0, 0, width, height}, fill("#fff")), body);
}

}  // namespace
}  // namespace pipeplan::svg

namespace pipeplan {

std::string to_svg(const View& view, const PictureOptions& options) {
  if (options.width < 400 || options.width > 20'000) {
    throw Error(formatted("a picture's width must be from 400 to 20000 pixels, not {}", options.width));
  }
  return svg::draw_picture(Scene(view), options);
}

}  // namespace pipeplan
