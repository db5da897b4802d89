#include "pipeplan/compare.h"

#include <algorithm>
#include <functional>
#include <tuple>
#include <utility>

#include "model/findings.h"
#include "operations/compare_kinds.h"
#include "operations/inputs.h"
#include "pipeplan/check.h"
#include "pipeplan/error.h"
#include "pipeplan/formats.h"
#include "present/wording.h"
#include "support/escape.h"
#include "support/text.h"

namespace pipeplan {
namespace {

bool only_exceeds_memory(const Report& report) {
  return std::ranges::all_of(report.findings, [](const Finding& finding) {
    return finding.severity != Severity::error || finding.rule == Rule::memory;
  });
}

/// Empty when the file has faults other than not fitting.
std::optional<ComparisonRow> file_row(const Verdict& verdict) {
  if (!verdict.timetable || !only_exceeds_memory(verdict.report)) return std::nullopt;
  const auto without_limits = [&] {
    Timetable timetable = *verdict.timetable;
    timetable.workload = timetable.workload.without_memory_limits();
    timetable.repetend.reset();
    return Schedule(std::move(timetable));
  };
  const Schedule schedule = verdict.schedule ? *verdict.schedule : without_limits();
  ComparisonRow row{verdict.report.path, schedule, figures_of(schedule), verdict.report.valid()};
  row.figures.optimal = row.figures.optimal && row.fits;
  if (!row.fits) row.exceeded_limit = find_exceeded_limit(verdict.timetable->workload, row.figures);
  return row;
}

/// The first finding of each rule with this severity: "a.csv, line 1, column 5: ... [rule, and 3 more]".
std::vector<std::string> first_findings(const Report& report, Severity severity) {
  std::vector<std::string> texts;
  for (const std::pair<const Rule, std::size_t>& counted : count_by_rule(report, severity)) {
    const Finding& first = *std::ranges::find_if(report.findings, [&](const Finding& finding) {
      return finding.rule == counted.first && finding.severity == severity;
    });
    texts.push_back(formatted("{}{}{}: {} [{}{}]", printable(report.path), first.place ? ", " : "",
                              place_text(first.place), printable(first.message), info(first.rule).name,
                              counted.second > 1 ? formatted(", and {} more", counted.second - 1) : ""));
  }
  return texts;
}

Decimal total_work(const ComparisonRow& row) {
  const Workload& workload = row.schedule.workload();
  Decimal work;
  for (DeviceId device; device < workload.device_count(); ++device)
    work += workload.time_scale().value(workload.work(device, row.figures.microbatches));
  return work;
}

Comparison compare_schedules(const CompareOptions& options) {
  Comparison comparison;
  for (const ScheduleInput& input : options.files) {
    if (options.cancelled()) break;
    Document document = document_of(input);
    if (options.on_progress) options.on_progress(document.source.path(), 0);
    const Verdict verdict = check(std::move(document), {.run = options.run, .skips_drawing = true});
    if (std::optional<ComparisonRow> row = file_row(verdict)) {
      comparison.rows.push_back(std::move(*row));
      for (std::string& warning : first_findings(verdict.report, Severity::warning))
        comparison.warnings.push_back(std::move(warning));
    } else {
      comparison.invalid.push_back(verdict.report);
      comparison.warnings.push_back(formatted("{} is left out, as it is invalid: {}", printable(verdict.report.path),
                                              broken_rules(verdict.report, Severity::error)));
    }
  }
  const auto differ = std::ranges::adjacent_find(comparison.rows, std::not_equal_to(), total_work);
  if (differ != comparison.rows.end()) {
    comparison.ranked = false;
    comparison.warnings.push_back(
        formatted("the files are not ranked, as their total work differs: {} in {}, but {} in {}",
                  total_work(differ[0]), printable(differ[0].name), total_work(differ[1]), printable(differ[1].name)));
  }
  return comparison;
}

std::optional<Decimal> common_limit(const WorkloadOptions& run) {
  if (run.memory_limit || !run.workload) return run.memory_limit;
  const auto limit = [&](const DeviceSpec& device) {
    return device.memory_limit ? device.memory_limit : run.workload->memory_limit;
  };
  const auto& devices = run.workload->devices;
  return std::ranges::adjacent_find(devices, std::not_equal_to(), limit) == devices.end() ? limit(devices.front())
                                                                                          : std::nullopt;
}

/// Whether any input gradient runs apart from its weight gradient.
bool splits_backwards(const ComparisonRow& row) {
  const Workload& workload = row.schedule.workload();
  return std::ranges::count(workload.ops(), OpKind::backward_input, &Op::kind) > 0 &&
         std::ranges::any_of(row.schedule.blocks(), [&](const TimedBlock& block) {
           return workload.op(block.op).kind == OpKind::backward_input && block.join != Join::backward;
         });
}

std::string split_backwards_note(const Comparison& comparison, const ComparisonRow& best, bool has_all_rows) {
  std::string note = formatted(
      "{} splits its backwards, which is unsafe under torchtitan's default loss, torch.compile, DDP and recomputation",
      printable(best.name));
  if (!has_all_rows) return note;
  const auto full = std::ranges::find_if(comparison.rows,
                                         [](const ComparisonRow& row) { return row.fits && !splits_backwards(row); });
  if (full == comparison.rows.end()) return note + "; no row with full backwards fits";
  return formatted("{}; the best with full backwards is {}, at {}", note, printable(full->name),
                   time_text(full->schedule.workload(), full->figures.makespan));
}

}  // namespace

Comparison compare(const CompareOptions& options) {
  if (options.row && !options.files.empty()) throw Error("--row is for comparing kinds, and does not go with files");
  bool interrupted = false;
  CompareOptions watched = options;
  watched.cancelled = [&] { return interrupted = interrupted || (options.cancelled && options.cancelled()); };
  Comparison comparison = options.files.empty() ? compare_kinds(watched) : compare_schedules(watched);
  if (interrupted) {
    comparison.warnings.emplace_back(options.row && !comparison.rows.empty()
                                         ? "the search was interrupted; this is the best schedule it had found"
                                         : "the comparison was interrupted, and has only the rows that were finished");
  }

  if (!comparison.rows.empty()) comparison.memory_limit = common_limit(options.run);
  if (comparison.ranked) {
    std::ranges::stable_sort(comparison.rows, {}, [](const ComparisonRow& row) {
      return std::tuple(row.figures.makespan, !row.fits, splits_backwards(row),
                        std::ranges::max(row.figures.peak_memory));
    });
  }
  if (const ComparisonRow* best = comparison.recommended(); best != nullptr && splits_backwards(*best))
    comparison.notes.insert(comparison.notes.begin(), split_backwards_note(comparison, *best, !options.row));
  return comparison;
}

}  // namespace pipeplan
