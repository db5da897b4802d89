#include "pipeplan/terminal.h"

#include "present/summary.h"
#include "present/text_layout.h"
#include "present/wording.h"
#include "support/text.h"

namespace pipeplan {
namespace {

std::string summary_text(const std::vector<SummaryLine>& lines, const TerminalOptions& options) {
  std::string out;
  for (const auto& [heading, text] : lines) {
    out += wrapped(pad_right(styled(Style::bold, heading, options.colour), 15), text, usable_width(options));
  }
  return out;
}

/// One table, or one for time and one for memory where that is too wide.
std::string device_tables(const std::vector<std::vector<std::string>>& rows, const TerminalOptions& options) {
  constexpr std::ptrdiff_t time_columns = 5;
  if (table_width(rows) <= usable_width(options)) return text_table(rows, device_table_alignment, options);
  std::vector<std::vector<std::string>> time;
  std::vector<std::vector<std::string>> memory = rows;
  for (std::vector<std::string>& row : memory) {
    time.emplace_back(row.begin(), row.begin() + time_columns);
    row.erase(row.begin() + 1, row.begin() + time_columns);
  }
  return formatted("{}\n{}", text_table(time, "lrrrr", options), text_table(memory, "lrrl", options));
}

/// Nothing when the report has no finding of the severity.
std::string rules_line(const std::string& heading, const Report& report, Severity severity,
                       const TerminalOptions& options) {
  const std::string rules = broken_rules(report, severity);
  if (rules.empty()) return {};
  return summary_text({{heading, rules}}, options);
}

}  // namespace

std::string terminal_text(const Schedule& schedule, const Figures& figures, const TerminalOptions& options) {
  const View view = view_of(schedule, figures);
  return formatted("{}\n{}", terminal_timeline(Scene(view), options),
                   summary_text(figure_lines(schedule, figures), options));
}

std::string terminal_text(const View& view, const TerminalOptions& options) {
  if (!view.timetable) return {};
  const Scene scene(view);
  const std::string out = formatted("{}\n{}{}", terminal_timeline(scene, options),
                                    rules_line("invalid", view.report, Severity::error, options),
                                    rules_line("warnings", view.report, Severity::warning, options));
  if (!view.schedule) {
    std::vector<SummaryLine> lines = describe_incomplete_run(scene);
    lines.insert(lines.begin(), {scene.has_stalls() ? "run"
                                 : view.window      ? "in all"
                                                    : "drawn",
                                 size_text(scene.timetable, view.fault_context.declared_microbatches)});
    return out + summary_text(lines, options);
  }

  const Explanation explanation = explain(*view.schedule);
  return formatted("{}{}{}\n{}", out, summary_text(figure_lines(*view.schedule, view.figures), options),
                   summary_text(explanation_lines(*view.schedule, explanation), options),
                   device_tables(device_table(*view.schedule, view.figures, explanation, most_terminal_rows), options));
}

}  // namespace pipeplan
