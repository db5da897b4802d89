#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "present/sampling.h"
#include "present/scene.h"
#include "present/summary.h"
#include "present/text_layout.h"
#include "present/wording.h"
#include "support/escape.h"
#include "support/text.h"

namespace pipeplan {
namespace {

class TerminalTimeline {
 public:
  TerminalTimeline(const Scene& scene, const TerminalOptions& options)
      : scene_(scene),
        colour_(options.colour),
        width_(usable_width(options)),
        devices_(select_devices(scene, most_terminal_rows)),
        labels_(get_device_labels(scene.workload, width_ / 5)) {
    for (const DeviceId device : devices_) margin_ = std::max(margin_, display_width(labels_[device]));
    for (const Fault& fault : scene.faults) faulty_.insert(fault.blocks.begin(), fault.blocks.end());
  }

  std::string text() const {
    std::string out;
    for (const Panel& panel : panels()) out += draw(panel);
    return out + legend();
  }

 private:
  static constexpr Ticks most_panels = 3;

  struct Panel {
    std::string_view title;
    Columns columns;
  };

  /// One panel if the blocks have room for their numbers; else a few in a row; else one for each phase.
  std::vector<Panel> panels() const {
    const auto room = static_cast<Ticks>(width_ - margin_ - 2);
    const auto label = static_cast<Ticks>(formatted("F{}", std::max(1U, scene_.timetable.microbatches) - 1).size());
    const Ticks unit = scene_.unit;
    const Ticks from = scene_.window.from;
    const Ticks units = (scene_.window.to - from + unit - 1) / unit;
    const auto panel = [&](Ticks first, Ticks count, Ticks columns) {
      return Panel{{}, {{from + first * unit, from + (first + count) * unit}, static_cast<std::size_t>(columns)}};
    };
    const Ticks per_panel = room / label;
    if (units <= per_panel) return {panel(0, units, units * std::min(room / units, label + 1))};

    std::vector<Panel> panels;
    if (units <= most_panels * per_panel) {
      const Ticks count = (units + per_panel - 1) / per_panel;
      const Ticks each = (units + count - 1) / count;
      for (Ticks first = 0; first < units; first += each) {
        panels.push_back(panel(first, std::min(each, units - first), std::min(each, units - first) * label));
      }
    } else if (scene_.view.window) {
      panels.push_back(panel(0, units, room));
    } else {
      for (const auto& [title, window] : phase_excerpts(scene_, per_panel * unit)) {
        // A whole number of columns for each unit keeps equal blocks equally wide.
        const Ticks length = (window.to - window.from + unit - 1) / unit;
        const Ticks columns = length <= room ? length * std::min(label, room / length) : room;
        panels.push_back({title, {{window.from, window.from + length * unit}, static_cast<std::size_t>(columns)}});
      }
    }
    return panels;
  }

  std::string draw(const Panel& panel) const {
    std::string out;
    if (!panel.title.empty()) out += line("", styled(Style::bold, panel.title, colour_));
    std::vector<std::vector<std::vector<ColumnRun>>> tracks;
    tracks.reserve(scene_.tracks.get_track_count());
    for (std::uint32_t track = 0; track < scene_.tracks.get_track_count(); ++track)
      tracks.push_back(sample_blocks(scene_, devices_, panel.columns, track));
    const auto& rows = tracks.front();
    for (std::size_t row = 0; row < rows.size(); ++row) {
      std::string cells;
      for (const ColumnRun& run : rows[row]) {
        cells += run.block == nullptr ? draw_idle(run, panel.columns)
                                      : draw(run, row > 0 && std::ranges::contains(rows[row - 1], run) &&
                                                      !scene_.tracks.is_overlapped(*run.block));
      }
      out += line(labels_[devices_[row]], cells);
      for (const auto& track : std::span(tracks).subspan(1)) out += draw_overlapping_blocks(track[row]);
      for (const auto& [rule, columns] : find_fault_columns(devices_[row], panel.columns))
        out += line("", styled(Style::alarm, draw_carets(rule, columns), colour_));
    }
    return out + line("", styled(Style::faint, axis(panel.columns), colour_));
  }

  /// A line under a device's row, or nothing if the track is empty.
  std::string draw_overlapping_blocks(std::span<const ColumnRun> runs) const {
    if (runs.back().block == nullptr) runs = runs.first(runs.size() - 1);
    std::string cells;
    for (const ColumnRun& run : runs) cells += run.block == nullptr ? repeated(" ", run.width) : draw(run, false);
    return cells.empty() ? "" : line("", cells);
  }

  /// If the run stalls, a bar ends its time, and the space after that is not idle time.
  std::string draw_idle(const ColumnRun& run, Columns columns) const {
    const std::size_t end = run.first + run.width;
    const std::size_t stop = scene_.has_stalls() ? std::clamp(columns.at(scene_.makespan), run.first, end) : end;
    std::string text = stop > run.first ? styled(Style::faint, repeated("·", stop - run.first), colour_) : "";
    if (stop == end) return text;
    const bool has_bar = stop == columns.at(scene_.makespan) && scene_.makespan >= columns.window.from;
    if (has_bar) text += styled(Style::alarm, "‖", colour_);
    return text + repeated(" ", end - stop - (has_bar ? 1 : 0));
  }

  std::string draw(const ColumnRun& run, bool continues_above) const {
    const bool is_stuck = scene_.is_stuck(*run.block);
    const Swatch& swatch = scene_.palette.swatch(run.block->op);
    const bool faulty = faulty_.contains(*run.block);
    std::string text = repeated(colour_ ? " " : "│", run.width);
    if (!continues_above) {
      text = formatted("{}{}", symbol(swatch), run.block->microbatch);
      if (text.size() > run.width) text.resize(1);
      const std::string_view filler = faulty ? (colour_ ? " " : "!") : is_stuck ? "╌" : colour_ ? " " : "─";
      text += repeated(filler, run.width - text.size());
    }
    if (faulty) return styled(Style::faulty_block, text, colour_);
    return is_stuck ? styled(Style::faint, text, colour_) : painted(swatch, text);
  }

  /// For each rule that is broken on the device, the columns of its faults.
  std::map<Rule, std::set<std::size_t>> find_fault_columns(DeviceId device, Columns columns) const {
    std::map<Rule, std::set<std::size_t>> marks;
    const auto mark = [&](Ticks time, Rule rule) {
      if (time >= columns.window.from && time < columns.window.to) marks[rule].insert(columns.at(time));
    };
    for (const Fault& fault : scene_.faults) {
      if (fault.time && fault.device == device) mark(*fault.time, fault.rule);
      if (fault.rule != Rule::deadlock) continue;
      for (const TimedBlock& block : fault.blocks) {
        if (scene_.workload.op(block.op).devices.front() == device) mark(block.start, fault.rule);
      }
    }
    return marks;
  }

  /// A caret in each column, with the rule's name where there is room.
  std::string draw_carets(Rule rule, const std::set<std::size_t>& marks) const {
    const std::string_view name = info(rule).name;
    std::string out;
    for (auto next = marks.begin(); next != marks.end();) {
      const std::size_t column = *next++;
      const std::size_t end = next == marks.end() ? width_ - margin_ - 1 : *next;
      if (column + name.size() + 2 < end) {
        out = formatted("{}^ {}", pad_right(out, column), name);
      } else if (next == marks.end() && out.size() + name.size() + 2 <= column) {
        out = formatted("{}{} ^", pad_right(out, column - name.size() - 1), name);
      } else {
        out = formatted("{}^", pad_right(out, column));
      }
    }
    return out;
  }

  std::string axis(Columns columns) const {
    const auto [from, to] = columns.window;
    const Scale scale = scene_.workload.time_scale();
    const double ticks_per_column = static_cast<double>(to - from) / static_cast<double>(columns.count);
    const Ticks step = round_step(ticks_per_column * static_cast<double>(scale.text(to).size() + 5));
    std::string out;
    for (Ticks time = (from + step - 1) / step * step; time <= scene_.get_axis_end(columns.window); time += step) {
      const std::string text = scale.text(time);
      if (margin_ + 1 + columns.at(time) + text.size() < width_)
        out = formatted("{}{}", pad_right(out, columns.at(time)), text);
    }
    return out;
  }

  std::string legend() const {
    std::vector<std::string> items;
    std::set<OpKind> named;
    const Swatch* shared = nullptr;
    for (const Swatch& swatch : scene_.palette.swatches()) {
      if (shared == nullptr && swatch.shade == Palette::shared_shade) shared = &swatch;
      if (!named.insert(swatch.kind).second) continue;
      items.push_back(
          formatted("{} {}", painted(swatch, formatted("{}", letter(swatch.kind))), info(swatch.kind).name));
    }
    items.emplace_back("· idle");
    if (scene_.has_stalls()) items.emplace_back("‖ what follows never runs");
    const std::uint32_t chunks = scene_.palette.chunks();
    if (chunks > 1) items.emplace_back(chunks > 2 ? "lower case: odd chunks" : "lower case: chunk 1");
    if (shared != nullptr)
      items.push_back(colour_ ? painted(*shared, " ") + " on several devices" : "│ same block as above");
    const std::uint32_t devices = scene_.workload.device_count();
    if (devices_.size() < devices) items.push_back(formatted("({} of {} devices)", devices_.size(), devices));
    return wrapped(pad_left("", margin_ + 1), items, "  ", width_);
  }

  std::string line(std::string_view heading, const std::string& text) const {
    std::string out = formatted("{} {}", pad_left(heading, margin_), text);
    out.erase(out.find_last_not_of(' ') + 1);
    return out + '\n';
  }

  std::string painted(const Swatch& swatch, const std::string& text) const {
    if (!colour_) return text;
    return formatted("\x1b[38;5;{};48;5;{}m{}\x1b[0m", swatch.dark ? 231 : 16, swatch.terminal_fill, text);
  }

  static char symbol(const Swatch& swatch) {
    return swatch.shade % 2 == 1 ? static_cast<char>(std::tolower(letter(swatch.kind))) : letter(swatch.kind);
  }

  static std::string repeated(std::string_view text, std::size_t count) {
    return join(std::vector<std::string_view>(count, text), "");
  }

  const Scene& scene_;
  bool colour_;
  std::size_t width_;
  std::vector<DeviceId> devices_;
  std::vector<std::string> labels_;  ///< One for each device of the workload.
  std::size_t margin_ = 1;
  std::set<TimedBlock, decltype(&starts_before)> faulty_{starts_before};
};

}  // namespace

std::string terminal_timeline(const Scene& scene, const TerminalOptions& options) {
  return TerminalTimeline(scene, options).text();
}

}  // namespace pipeplan
