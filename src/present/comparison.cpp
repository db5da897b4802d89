#include "pipeplan/comparison.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "pipeplan/error.h"
#include "present/page/page.h"
#include "present/text_layout.h"
#include "present/wording.h"

namespace pipeplan {
namespace {

constexpr std::string_view comparison_alignment = "lrrrrl";

Decimal highest_peak(const ComparisonRow& row) { return std::ranges::max(row.figures.peak_memory); }

double ratio(const ComparisonRow& row, const ComparisonRow& other) {
  return row.figures.makespan.to_double() / other.figures.makespan.to_double();
}

/// A path loses the directories that all rows share.
std::string row_name(const Comparison& comparison, const ComparisonRow& row) {
  std::string_view shared = row.name;
  for (const ComparisonRow& other : comparison.rows)
    shared = {shared.begin(), std::ranges::mismatch(shared, other.name).in1};
  std::vector<std::string> names;
  names.reserve(comparison.rows.size());
  for (const ComparisonRow& other : comparison.rows)
    names.push_back(printable(std::string_view(other.name).substr(shared.rfind('/') + 1)));
  return abbreviate_names(std::move(names), 80)[&row - comparison.rows.data()];
}

/// "device 0 needs 16, limit 4". The row must have an exceeded limit.
std::string describe_exceeded_limit(const ComparisonRow& row) {
  const auto& [device, peak, limit, device_count] = row.exceeded_limit.value();
  return formatted("{} needs {}, limit {}", device_title(row.schedule.workload(), device), least_limit_text(peak),
                   short_memory_text(limit));
}

std::vector<std::vector<std::string>> comparison_table(const Comparison& comparison, bool names_limits) {
  const ComparisonRow* best = comparison.recommended();
  std::vector<std::vector<std::string>> table{
      {"schedule", "makespan", best != nullptr ? "vs best" : "", "bubble", "peak memory", "fits"}};
  for (const ComparisonRow& row : comparison.rows) {
    const double excess = best != nullptr ? ratio(row, *best) - 1 : 0;
    table.push_back({row_name(comparison, row), time_text(row.schedule.workload(), row.figures.makespan),
                     excess == 0 ? "" : formatted("{}{}", excess > 0 ? '+' : '-', percent(std::abs(excess))),
                     percent(row.figures.bubble.to_double()), short_memory_text(highest_peak(row)),
                     row.fits ? "yes" : "no"});
    if (names_limits && row.exceeded_limit) append(table.back().back(), ": {}", describe_exceeded_limit(row));
  }
  return table;
}

/// The table. If it is too wide with the exceeded limits in its last column, they follow it.
std::string format_terminal_table(const Comparison& comparison, const TerminalOptions& options) {
  const auto table = comparison_table(comparison, /*names_limits=*/true);
  if (table_width(table) <= usable_width(options)) return text_table(table, comparison_alignment, options);
  std::string limits;
  for (const ComparisonRow& row : comparison.rows) {
    if (!row.exceeded_limit) continue;
    limits +=
        wrapped(pad_right(styled(Style::bold, limits.empty() ? "over limit" : "", options.colour), 13),
                formatted("{}: {}", row_name(comparison, row), describe_exceeded_limit(row)), usable_width(options));
  }
  return formatted("{}{}{}",
                   text_table(comparison_table(comparison, /*names_limits=*/false), comparison_alignment, options),
                   limits.empty() ? "" : "\n", limits);
}

/// The memory limit under which a row would fit: one device's, if the devices' limits differ and only it is over.
std::string describe_required_limit(const Comparison& comparison, const ComparisonRow& row) {
  const std::optional<ExceededLimit>& exceeded = row.exceeded_limit;
  if (comparison.memory_limit || !exceeded || exceeded->device_count > 1) return least_limit_text(highest_peak(row));
  return formatted("{} on {}", least_limit_text(exceeded->peak_memory),
                   device_title(row.schedule.workload(), exceeded->device));
}

std::string format_exceeded_limit_json(const ComparisonRow& row) {
  const ExceededLimit& exceeded = row.exceeded_limit.value();
  return JsonObject()
      .add("device", exceeded.device)
      .add_string("device_name", row.schedule.workload().device(exceeded.device).name)
      .add("peak_memory", exceeded.peak_memory)
      .add("memory_limit", exceeded.memory_limit)
      .add("device_count", exceeded.device_count)
      .text();
}

/// The row that needs the least memory while taking little longer than the best, if it saves much; else null.
const ComparisonRow* lean_alternative(const Comparison& comparison, const ComparisonRow& best) {
  const ComparisonRow* lean = &best;
  for (const ComparisonRow& row : comparison.rows) {
    if (row.fits && ratio(row, best) <= 1.05 && highest_peak(row) < highest_peak(*lean)) lean = &row;
  }
  return highest_peak(*lean).to_double() < 0.8 * highest_peak(best).to_double() ? lean : nullptr;
}

std::string recommendation(const Comparison& comparison) {
  if (!comparison.ranked) return "none, as the schedules do not do the same work";
  const auto& rows = comparison.rows;
  const ComparisonRow* best = comparison.recommended();
  if (best == nullptr) {
    const ComparisonRow& leanest = *std::ranges::min_element(rows, {}, highest_peak);
    return formatted("none, as nothing fits; of these, {} needs the least memory, {}", row_name(comparison, leanest),
                     least_limit_text(highest_peak(leanest)));
  }
  const bool all_fit = std::ranges::all_of(rows, &ComparisonRow::fits);
  std::string text =
      formatted("{}{}", row_name(comparison, *best), all_fit ? ", the shortest" : ", the shortest that fits");
  const auto usual = std::ranges::find(rows, "1f1b", &ComparisonRow::name);
  if (usual != rows.end() && ratio(*best, *usual) < 1)
    append(text, ": {} less time than 1f1b", percent(1 - ratio(*best, *usual)));
  if (const ComparisonRow& shortest = rows.front(); ratio(shortest, *best) < 1) {
    append(text, ". With a limit of {}, {} would be {} shorter", describe_required_limit(comparison, shortest),
           row_name(comparison, shortest), percent(1 - ratio(shortest, *best)));
  } else if (const ComparisonRow* lean = lean_alternative(comparison, *best)) {
    append(text, ". For {} more time, {} peaks at {} in place of {}", percent(ratio(*lean, *best) - 1),
           row_name(comparison, *lean), short_memory_text(highest_peak(*lean)), short_memory_text(highest_peak(*best)));
  }
  return text;
}

std::string comparison_headline(const Comparison& comparison) {
  const Figures& first = comparison.rows.front().figures;
  const auto all_share = [&](std::uint32_t Figures::* count) {
    return std::ranges::all_of(comparison.rows,
                               [&](const ComparisonRow& row) { return row.figures.*count == first.*count; });
  };
  std::vector<std::string> parts{count_of(comparison.rows.size(), "schedule")};
  if (all_share(&Figures::devices)) parts.push_back(count_of(first.devices, "device"));
  if (all_share(&Figures::microbatches)) parts.push_back(count_of(first.microbatches, "micro-batch", "micro-batches"));
  if (comparison.memory_limit)
    parts.push_back(formatted("memory limit {}", short_memory_text(*comparison.memory_limit)));
  return join(parts, " · ");
}

std::string scatter_data(const Comparison& comparison) {
  std::vector<std::string> points;
  points.reserve(comparison.rows.size());
  for (const ComparisonRow& row : comparison.rows) {
    points.push_back(JsonObject()
                         .add_string("name", row_name(comparison, row))
                         .add("makespan", row.figures.makespan)
                         .add("memory", highest_peak(row))
                         .add_boolean("fits", row.fits)
                         .text());
  }
  JsonObject scatter;
  if (comparison.memory_limit) scatter.add("limit", *comparison.memory_limit);
  return scatter.add("points", json_array(points)).text();
}

/// The row's timeline, or as much of its start as its share of the page allows.
std::string row_timeline(const Comparison& comparison, const ComparisonRow& row) {
  const std::uint64_t most_size = most_page_size / comparison.rows.size();
  View view = view_of(row.schedule, row.figures, row_name(comparison, row));
  std::string caption =
      formatted("makespan {} · peak memory {}{}", time_text(row.schedule.workload(), row.figures.makespan),
                short_memory_text(highest_peak(row)), row.fits ? "" : ", which does not fit");
  if (row.exceeded_limit) append(caption, ": {}", describe_exceeded_limit(row));
  if (const std::uint64_t size = page_size(Scene(view)); size > most_size) {
    const TimedBlock& first_left_out = row.schedule.blocks()[row.figures.blocks * most_size / size];
    view.window = Window{0, std::max<Ticks>(1, first_left_out.start)};
    caption += " · only the start is drawn";
  }
  return timeline_data(Scene(view), caption);
}

}  // namespace

const ComparisonRow* Comparison::recommended() const {
  const auto row = std::ranges::find_if(rows, &ComparisonRow::fits);
  return ranked && row != rows.end() ? &*row : nullptr;
}

std::string terminal_text(const Comparison& comparison, const TerminalOptions& options) {
  if (comparison.rows.empty()) return {};
  const auto heading = [&](std::string_view text) { return pad_right(styled(Style::bold, text, options.colour), 13); };
  std::string out =
      formatted("{}\n\n{}\n{}", comparison_headline(comparison), format_terminal_table(comparison, options),
                wrapped(heading("recommended"), recommendation(comparison), usable_width(options)));
  const ComparisonRow* best = comparison.recommended();
  if (best != nullptr && !best->command.empty()) append(out, "{}{}\n", heading("to make it"), printable(best->command));
  for (const std::string& note : comparison.notes) out += wrapped(heading("note"), note, usable_width(options));
  return out;
}

std::string to_json(const Comparison& comparison) {
  std::vector<std::string> rows;
  for (const ComparisonRow& row : comparison.rows) {
    JsonObject object;
    object.add_string("name", row.name).add_boolean("fits", row.fits).add(row.figures);
    if (row.exceeded_limit) object.add("exceeded_limit", format_exceeded_limit_json(row));
    if (!row.command.empty()) object.add_string("command", row.command);
    rows.push_back(object.text());
  }
  std::vector<std::string> invalid;
  invalid.reserve(comparison.invalid.size());
  for (const Report& report : comparison.invalid) invalid.push_back(report.path);
  const ComparisonRow* best = comparison.recommended();
  return JsonObject()
      .add("rows", json_lines(rows, 2))
      .add_boolean("ranked", comparison.ranked)
      .add("recommended", best != nullptr ? json_string(best->name) : "null")
      .add("warnings", json_strings(comparison.warnings))
      .add("notes", json_strings(comparison.notes))
      .add("invalid", json_strings(invalid))
      .lines();
}

std::string to_html(const Comparison& comparison) {
  if (comparison.rows.empty()) throw Error("there is no schedule to draw");
  Page page{.title = "Schedules compared",
            .headline = comparison_headline(comparison),
            .summary = {{"recommended", recommendation(comparison)}},
            .table = comparison_table(comparison, /*names_limits=*/true),
            .alignment = std::string(comparison_alignment)};
  const ComparisonRow* best = comparison.recommended();
  if (best != nullptr && !best->command.empty()) page.summary.push_back({"to make it", printable(best->command)});
  for (const std::string& warning : comparison.warnings) page.summary.push_back({"warning", warning});
  for (const std::string& note : comparison.notes) page.summary.push_back({"note", note});
  for (const ComparisonRow& row : comparison.rows) page.timelines.push_back(row_timeline(comparison, row));
  std::vector<std::string> commands;
  for (const ComparisonRow& row : comparison.rows) {
    if (!row.command.empty()) commands.push_back(printable(row.command));
  }
  page.extras.add("scatter", scatter_data(comparison)).add("commands", json_strings(commands));
  return page_html(std::move(page));
}

}  // namespace pipeplan
