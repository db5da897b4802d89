#include <algorithm>
#include <memory>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/shared_flags.h"
#include "operations/file_kind.h"
#include "pipeplan/compare.h"
#include "pipeplan/error.h"
#include "pipeplan/formats.h"
#include "support/escape.h"
#include "support/output_file.h"
#include "support/text.h"

namespace pipeplan::cli {
namespace {

struct CompareFlags {
  std::vector<std::string> files;
  WorkloadFlags workload;
  bool json = false;
  bool commands = false;
  std::optional<std::string> row;
  std::optional<std::string> output;
  std::optional<std::uint32_t> effort;
  std::optional<std::uint32_t> seed;
};

std::string commands_text(const Comparison& comparison) {
  std::string out;
  for (const ComparisonRow& row : comparison.rows) append(out, "{}\n", printable(row.command));
  return '\n' + out;
}

void require_usable(const CompareFlags& flags) {
  if (!flags.files.empty() && (flags.commands || flags.row || flags.effort || flags.seed)) {
    throw Error("--commands, --row, --effort and --seed are for comparing kinds, and do not go with files");
  }
  if (flags.row && (flags.commands || !flags.output)) {
    throw Error("--row writes one row's schedule; give it -o FILE, and leave out --commands");
  }
  if (!flags.output) return;
  if (flags.row) {
    format_for_path(*flags.output);
  } else if (!flags.output->ends_with(".html")) {
    throw Error(
        formatted("a comparison is drawn as a page, so {} must end in .html; --row NAME writes one row's schedule",
                  quote(*flags.output)));
  }
  for (const std::string& file : flags.files) require_other_file(*flags.output, file, "schedule");
  if (flags.workload.path()) require_other_file(*flags.output, *flags.workload.path(), "workload");
  require_replaceable(*flags.output, flags.row ? FileKind::schedule : FileKind::unknown);
}

Comparison compare_interactively(CompareOptions options) {
  Watch watch;
  options.cancelled = Watch::interrupted;
  options.on_progress = [&](std::string_view row, double done) {
    watch.show(
        formatted("comparing: {}{}", printable(row), done > 0 ? formatted(" {}%", static_cast<int>(done * 100)) : ""));
  };
  return compare(options);
}

/// Writes the only row's schedule, and prints what `generate` would.
int write_row(const Comparison& comparison, const std::string& path, bool json) {
  if (comparison.rows.empty()) {
    for (const std::string& warning : comparison.warnings) print_message(Severity::error, warning);
    return 1;
  }
  const ComparisonRow& row = comparison.rows.front();
  if (!row.fits) {
    std::string message = formatted("{} does not fit", row.name);
    if (const std::optional<ExceededLimit>& exceeded = row.exceeded_limit) {
      append(message, ": {} peaks at {}, above its memory limit of {}", row.schedule.workload().label(exceeded->device),
             memory_text(exceeded->peak_memory), memory_text(exceeded->memory_limit));
    }
    print_message(Severity::error, message + "; raise --memory-limit, or choose another row");
    return 1;
  }
  for (const std::string& warning : comparison.warnings) print_message(Severity::warning, warning);
  return OutputFlags(path, json).emit({.schedule = row.schedule, .figures = row.figures, .notes = comparison.notes});
}

int run_compare(const CompareFlags& flags) {
  require_usable(flags);
  CompareOptions options{
      .run = flags.workload.options(), .effort = flags.effort, .seed = flags.seed.value_or(0), .row = flags.row};
  options.workload_path = flags.workload.path().value_or("");
  for (const std::string& file : flags.files) options.files.emplace_back(read_schedule_source(file));
  const Comparison comparison = compare_interactively(std::move(options));
  if (flags.row) return write_row(comparison, flags.output.value(), flags.json);

  if (flags.output && !comparison.rows.empty()) write_file(*flags.output, to_html(comparison));
  print(flags.json ? to_json(comparison) + '\n'
                   : terminal_text(comparison, {output_width(), wants_colour(Stream::output)}));
  if (flags.commands && !flags.json) print(commands_text(comparison));
  for (const Report& report : comparison.invalid) print_findings(report);
  for (const std::string& warning : comparison.warnings) print_message(Severity::warning, warning);
  const bool all_files_have_rows = comparison.rows.size() >= flags.files.size();
  return all_files_have_rows && std::ranges::any_of(comparison.rows, &ComparisonRow::fits) ? 0 : 1;
}

Runner declare_compare(Flags& flags) {
  const auto state = std::make_shared<CompareFlags>();
  flags.positionals("FILE", state->files, "Schedules in any format; with none, every kind that suits, and optimize");
  flags.text("-o,--output", "FILE", state->output, "Also write a page, FILE.html; with --row, write the schedule");
  flags.text("--row", "NAME", state->row, "Make only this row's schedule: a kind, or optimize");
  flags.toggle("--json", state->json, "Print the rows as JSON");
  flags.toggle("--commands", state->commands, "Also print the command that writes each row");
  flags.count("--effort", "N", state->effort,
              formatted("The effort of optimize on each placement ({})", CompareOptions::default_effort));
  flags.count("--seed", "N", state->seed, "The seed of optimize (0)", 0);
  state->workload.declare(flags);
  flags.footer(
      "Without FILE or --workload, costs and memory are those of a device's whole share of the model:\n"
      "a kind with two chunks gets half for each, so that all rows do the same work.\n\n"
      "Examples:\n"
      "  pipeplan compare --devices 4 --microbatches 16 --memory-limit 4\n"
      "  pipeplan compare --devices 4 --microbatches 16 --row interleaved -o plan.csv\n"
      "  pipeplan compare --workload model.json -o choices.html\n"
      "  pipeplan compare old.csv new.csv --forward 18.5 --backward 27.4");
  return [state] { return run_compare(*state); };
}

const Command compare_command(60, "compare", "Rank schedule files, or all kinds for a workload", declare_compare);

}  // namespace
}  // namespace pipeplan::cli
