#include <algorithm>
#include <cmath>

#include "engine/causes.h"
#include "present/sampling.h"
#include "present/svg/chart.h"
#include "present/wording.h"

namespace pipeplan::svg {
namespace {

constexpr std::string_view faded = R"( opacity="0.25")";

std::string block_tooltip(const Scene& scene, const TimedBlock& block) {
  const Scale scale = scene.workload.time_scale();
  const Decimal duration = scale.value(scene.workload.duration(block.block()));
  return formatted("{}: {} to {}, duration {}", block_name(scene.workload, block.block()),
                   short_number(scale.value(block.start), duration),
                   time_text(scene.workload, scale.value(scene.timetable.end(block)), duration),
                   time_text(scene.workload, duration));
}

/// One size for all numbers: the largest at which they fit the short blocks, within reason.
double number_size(const Chart& chart) {
  const Chart::Panel& panel = chart.panels.front();
  const Window window = panel.excerpt.window;
  const double unit_width =
      (panel.right - panel.left) * static_cast<double>(chart.scene.unit) / static_cast<double>(window.to - window.from);
  const double fitting =
      (unit_width - 2.5) / text_width(formatted("{}", std::max(1U, chart.scene.timetable.microbatches) - 1), 1);
  return std::clamp(std::floor(2 * std::min(fitting, chart.row_height - 3)) / 2, 7.5, label_size);
}

/// The micro-batch's number, if it fits. A block that is several rows tall has its whole name, upright.
std::string draw_label(const Chart& chart, Box box, const TimedBlock& block) {
  const double size = chart.scene.tracks.is_overlapped(block) ? 7.5 : number_size(chart);
  const double x = box.x + box.width / 2;
  const double y = box.y + box.height / 2;
  const std::string colour = chart.scene.palette.swatch(block.op).dark ? fill("#fff") : "";
  if (const double upright = std::min({size, 9.0, box.width - 1.5}); box.height > chart.row_height && upright >= 7.5) {
    const std::string name = block_name(chart.scene.workload, block.block());
    if (text_width(name, upright) + 10 <= box.height) {
      return text(x, y + 0.3 * upright, name,
                  formatted("{}{} transform=\"rotate(-90 {})\"", colour, font_size(upright), point(x, y)));
    }
  }
  const std::string number = formatted("{}", block.microbatch);
  if (text_width(number, size) + 1 > box.width || size > box.height) return {};
  return text(x, y + 0.35 * size, number, chart.scene.tracks.is_overlapped(block) ? colour + font_size(size) : colour);
}

std::string draw_block(const Chart& chart, const TimedBlock& block) {
  const Swatch& swatch = chart.scene.palette.swatch(block.op);
  std::string out;
  std::optional<Box> above;
  for (Box box : chart.get_track_boxes(block)) {
    const double gap = std::min(1.0, box.width / 6);
    box = {box.x + gap / 2, box.y, box.width - gap, box.height};
    append(out, "{}{}", rect(box, fill(swatch.fill), block_tooltip(chart.scene, block)), draw_label(chart, box, block));
    // The parts of a block whose devices are not neighbours are tied together.
    if (above && above->x == box.x && !chart.scene.tracks.is_overlapped(block)) {
      out += line(box.x + 1, above->y + above->height, box.x + 1, box.y, stroke(ink, 0.7, "1.5 1.5"));
    }
    above = box;
  }
  return out;
}

std::string draw_bundle(const Chart& chart, const TimedBlock& first, const TimedBlock& last) {
  std::string out;
  for (const Box& box : chart.boxes(first.op, {first.start, chart.scene.timetable.end(last)})) {
    if (box.width > 4) out += rect({box.x + 0.9, box.y + 0.4, box.width - 1.8, box.height - 0.8}, "");
  }
  return out;
}

/// The positions of the blocks in any panel, each once.
std::vector<Position> visible_positions(const Chart& chart) {
  const Scene& scene = chart.scene;
  std::vector<Position> positions;
  for (const Chart::Panel& panel : chart.panels) {
    for (const TimedBlock& block : scene.blocks_near(panel.excerpt.window)) {
      if (!scene.overlaps(block, panel.excerpt.window)) continue;
      positions.push_back(static_cast<Position>(&block - scene.timetable.blocks.data()));
    }
  }
  std::ranges::sort(positions);
  positions.erase(std::unique(positions.begin(), positions.end()), positions.end());
  return positions;
}

/// `lit` is empty, or the positions of the only blocks that are not faded.
std::string draw_each_block(const Chart& chart, const Causes& causes, const std::vector<Position>& lit) {
  const auto& blocks = chart.scene.timetable.blocks;
  std::string bright;
  std::string dim;
  std::string bundles;
  for (const Position position : visible_positions(chart)) {
    (lit.empty() || std::ranges::binary_search(lit, position) ? bright : dim) += draw_block(chart, blocks[position]);
    if (causes.opens_bundle(position)) {
      bundles += draw_bundle(chart, blocks[position], blocks[causes.bundles().last(position)]);
    }
  }
  const std::string labels = formatted("{}{}", centred, font_size(number_size(chart)));
  return formatted("{}{}{}", group(formatted("{}{}", labels, faded), dim), group(labels, bright),
                   group(formatted("{}{}{}", fill("none"), stroke(ink, 0.9), lit.empty() ? "" : faded), bundles));
}

/// One path for each colour, however many blocks there are.
std::string draw_thinned(const Chart& chart, const std::vector<Position>& lit) {
  const Scene& scene = chart.scene;
  const auto& swatches = scene.palette.swatches();
  std::vector<std::string> bright(swatches.size());
  std::vector<std::string> dim(swatches.size());
  for (const Chart::Panel& panel : chart.panels) {
    const Columns columns{panel.excerpt.window,
                          static_cast<std::size_t>(std::clamp(panel.right - panel.left, 1.0, 2000.0))};
    const double column_width = (panel.right - panel.left) / static_cast<double>(columns.count);
    const auto rows = sample_blocks(scene, chart.devices, columns);
    for (std::size_t row = 0; row < rows.size(); ++row) {
      const Box band = chart.band(panel, row, row, panel.excerpt.window);
      for (const auto& [block, first, width] : rows[row]) {
        if (block == nullptr) continue;
        const bool is_lit = lit.empty() || std::ranges::binary_search(lit, block - scene.timetable.blocks.data());
        append((is_lit ? bright : dim)[scene.palette.index(block->op)], "M{}h{}",
               point(band.x + column_width * static_cast<double>(first), band.y + band.height / 2),
               px(column_width * static_cast<double>(width)));
      }
    }
  }
  const double height = chart.band(chart.panels.front(), 0, 0, {}).height;
  std::string out;
  for (std::size_t index = 0; index < swatches.size(); ++index) {
    const std::string paint = stroke(swatches[index].fill, height);
    append(out, "{}{}", path(dim[index], formatted("{}{}", paint, faded)), path(bright[index], paint));
  }
  return out;
}

}  // namespace

std::string draw_blocks(const Chart& chart, bool critical_path) {
  const Causes causes(chart.scene.timetable);
  const std::vector<Position> lit = critical_path ? causes.critical_path() : std::vector<Position>();
  return chart.thinned ? draw_thinned(chart, lit) : draw_each_block(chart, causes, lit);
}

}  // namespace pipeplan::svg
