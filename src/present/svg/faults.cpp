#include <algorithm>
#include <cmath>
#include <set>

#include "present/svg/chart.h"
#include "present/wording.h"

namespace pipeplan::svg {
namespace {

struct Point {
  double x = 0;
  double y = 0;
};

Point centre_of(Box box) { return {box.x + box.width / 2, box.y + box.height / 2}; }

/// Straight between the sides that face each other. In one column it bows: down on the right, up on the left.
std::string draw_arrow(Box from, Box to) {
  const bool rightwards = to.x >= from.x + from.width;
  const bool apart = rightwards || from.x >= to.x + to.width;
  const bool leaves_right = apart ? rightwards : to.y > from.y;
  // An end leans towards the other block's row, which keeps it off the ends of level arrows.
  const auto side = [](Box box, Box other, bool right) {
    const double lean = other.y > box.y ? 0.4 : other.y < box.y ? -0.4 : 0;
    return Point{box.x + (right ? box.width : 0), centre_of(box).y + lean * box.height};
  };
  const Point tail = side(from, to, leaves_right);
  const Point tip = side(to, from, apart ? !leaves_right : leaves_right);
  const double bow = apart ? 0 : leaves_right ? 26 : -26;
  const Point bend{(tail.x + tip.x) / 2 + bow, (tail.y + tip.y) / 2};
  const double angle = std::atan2(tip.y - bend.y, tip.x - bend.x);
  const auto barb = [&](double turn) {
    return point(tip.x - 7 * std::cos(angle + turn), tip.y - 7 * std::sin(angle + turn));
  };
  return formatted("{}{}",
                   path(formatted("M{}Q{} {}", point(tail.x, tail.y), point(bend.x, bend.y), point(tip.x, tip.y)),
                        fill("none") + stroke(alarm, 1.4)),
                   path(formatted("M{}L{}L{}z", point(tip.x, tip.y), barb(0.45), barb(-0.45)), fill(alarm)));
}

std::string draw_cycle(const Chart& chart, const std::vector<TimedBlock>& cycle) {
  std::vector<Box> boxes;
  for (const TimedBlock& block : cycle) {
    if (const std::vector<Box> parts = chart.boxes(block); !parts.empty()) boxes.push_back(parts.front());
  }
  if (boxes.size() < 2) return {};
  std::string out;
  for (std::size_t index = 0; index < boxes.size(); ++index)
    out += draw_arrow(boxes[index], boxes[(index + 1) % boxes.size()]);
  return out;
}

std::string draw_stuck(const Chart& chart, const TimedBlock& block, bool is_culprit) {
  const std::string_view color = is_culprit ? alarm : muted;
  const Workload& workload = chart.scene.workload;
  const std::string name = block_name(workload, block.block());
  std::string out;
  for (Box box : chart.boxes(block)) {
    const double gap = std::min(2.0, box.width / 6);
    box = {box.x, box.y + box.height / 8, box.width - gap, box.height * 3 / 4};
    out += rect(box, fill("#fff") + stroke(color, is_culprit ? 1.4 : 0.8, "3 2"), name + " never runs");
    for (const std::string& label : {name, formatted("{}{}", letter(workload.op(block.op).kind), block.microbatch)}) {
      if (text_width(label, 9) > box.width || box.height < 9) continue;
      out += text(centre_of(box).x, centre_of(box).y + 3.2, label,
                  formatted("{}{}{}", centred, font_size(9), fill(color)));
      break;
    }
  }
  return out;
}

/// A bar in the device's row at the time from which it makes no progress.
std::string draw_stall(const Chart& chart, const DeviceStall& stall) {
  const auto row = std::ranges::find(chart.devices, stall.device);
  const auto panel = std::ranges::find_if(chart.panels, [&](const auto& other) { return other.contains(stall.time); });
  if (row == chart.devices.end() || panel == chart.panels.end()) return {};
  return rect({panel->x(stall.time) - 1, chart.row_top(row - chart.devices.begin()), 3, chart.row_height}, fill(alarm),
              stall.reason);
}

/// Outlines the fault's blocks, and fills the time that two colliding ones share.
std::string draw_culprits(const Chart& chart, const Fault& fault) {
  const Timetable& timetable = chart.scene.timetable;
  const std::string tooltip = formatted("{}: {}", info(fault.rule).name, fault.message);
  std::string out;
  for (const TimedBlock& block : fault.blocks) {
    if (chart.scene.is_stuck(block)) continue;
    for (const Box& box : chart.boxes(block)) out += rect(box, fill("none") + stroke(alarm, 1.6), tooltip);
  }
  if (fault.rule != Rule::collision || fault.blocks.size() != 2) return out;
  const auto [wider, narrower] =
      std::minmax(fault.blocks[0], fault.blocks[1], [&](const auto& left, const auto& right) {
        return timetable.workload.op(left.op).devices.size() > timetable.workload.op(right.op).devices.size();
      });
  const Window shared{std::max(wider.start, narrower.start), std::min(timetable.end(wider), timetable.end(narrower))};
  for (const Box& box : chart.boxes(narrower.op, shared)) out += rect(box, fill(alarm) + R"( opacity="0.3")", tooltip);
  return out;
}

/// The fault's number in the list under the chart.
std::string draw_badge(const Chart& chart, const Fault& fault, std::size_t number) {
  if (!fault.time || !fault.device || !std::ranges::binary_search(chart.devices, *fault.device)) return {};
  const auto panel = std::ranges::find_if(chart.panels, [&](const auto& other) { return other.contains(*fault.time); });
  if (panel == chart.panels.end()) return {};
  const double x = panel->x(*fault.time);
  const double y = chart.row_top(std::ranges::lower_bound(chart.devices, *fault.device) - chart.devices.begin());
  const double width = std::max(13.0, text_width(formatted("{}", number), 9) + 5);
  return rect({x - width / 2, y - 5.5, width, 13}, formatted("{}{} rx=\"6.5\"", fill(alarm), stroke("#fff")),
              formatted("{}: {}", info(fault.rule).name, fault.message)) +
         text(x, y + 4.2, formatted("{}", number), formatted("{}{}{}{}", centred, bold, font_size(9), fill("#fff")));
}

}  // namespace

std::string draw_faults(const Chart& chart) {
  std::string out;
  std::string badges;
  std::set<TimedBlock, decltype(&starts_before)> culprits(starts_before);
  for (const Fault& fault : chart.scene.faults) culprits.insert_range(fault.blocks);
  for (const TimedBlock& block : chart.scene.stuck) out += draw_stuck(chart, block, culprits.contains(block));
  for (const DeviceStall& stall : chart.scene.view.fault_context.stalls) out += draw_stall(chart, stall);
  std::size_t number = 0;
  for (const Fault& fault : chart.scene.faults) {
    out += draw_culprits(chart, fault);
    if (fault.rule == Rule::deadlock) out += draw_cycle(chart, fault.blocks);
    badges += draw_badge(chart, fault, ++number);
  }
  return out + badges;
}

}  // namespace pipeplan::svg
