#include <filesystem>
#include <memory>
#include <tuple>

#include "cli/command.h"
#include "cli/console.h"
#include "operations/file_kind.h"
#include "pipeplan/calibrate.h"
#include "pipeplan/error.h"
#include "pipeplan/formats.h"
#include "support/escape.h"
#include "support/output_file.h"
#include "support/text.h"

namespace pipeplan::cli {
namespace {

struct CalibrateFlags {
  CalibrateOptions options;
  std::optional<std::string> workload_path;
  bool json = false;
};

/// Throws Error for outputs that cannot all be written, before any trace is read. Returns whether one of them goes to
/// standard output.
bool validate_outputs(const CalibrateFlags& flags) {
  const std::optional<std::string>& schedule = flags.options.schedule_path;
  int printed = 0;
  for (const auto& [flag, output, kind] : {std::tuple("-o", flags.workload_path, FileKind::workload),
                                           std::tuple("--schedule", schedule, FileKind::schedule)}) {
    if (!output) continue;
    printed += is_standard_output(*output) ? 1 : 0;
    for (const std::string& trace : flags.options.paths) require_other_file(*output, trace, "trace", flag);
    require_replaceable(*output, kind);
  }
  if (printed + (flags.json ? 1 : 0) > 1) throw Error("only one of -o, --schedule and --json can have standard output");
  if (schedule) format_for_path(*schedule);
  if (schedule && flags.workload_path) {
    const auto resolved = [](const std::string& path) {
      std::error_code failed;
      return std::filesystem::weakly_canonical(std::filesystem::absolute(path, failed), failed);
    };
    if (resolved(*schedule) == resolved(*flags.workload_path))
      throw Error(formatted("-o and --schedule both name {}; give each its own file", quote(*schedule)));
  }
  return printed > 0;
}

int run_calibrate(const CalibrateFlags& flags) {
  const bool prints_file = validate_outputs(flags);
  const Calibration result = calibrate(flags.options);
  std::vector<std::string> notes = result.notes;
  std::vector<std::string> written;
  // The schedule comes first, as its format may refuse it.
  if (const std::optional<std::string>& path = flags.options.schedule_path) {
    const Schedule& schedule = result.replayed.schedule.value();
    save(schedule, *path);
    for (std::string& note : export_notes(schedule, format_for_path(*path))) notes.push_back(std::move(note));
    written.push_back(printable(*path));
  }
  if (flags.workload_path) {
    write_file(*flags.workload_path, to_text(result.workload, result.stages));
    written.insert(written.begin(), printable(*flags.workload_path));
  }
  if (flags.json) {
    print(to_json(result) + '\n');
  } else if (!prints_file) {
    print(terminal_text(result, {output_width(), wants_colour(Stream::output)}));
    if (!written.empty()) print(formatted("Wrote {}\n", join(written, " and ")));
  }
  for (const std::string& note : notes) print_message(Severity::note, note);
  for (const std::string& warning : result.warnings) print_message(Severity::warning, warning);
  return 0;
}

Runner declare_calibrate(Flags& flags) {
  const auto state = std::make_shared<CalibrateFlags>();
  flags.positionals("TRACE", state->options.paths,
                    "A PyTorch profiler trace for each rank, or a timeline; may be gzipped");
  flags.group("Output");
  flags.text("-o,--output", "FILE", state->workload_path, "Write the workload here: the measured costs, in ms");
  flags.text("--schedule", "FILE", state->options.schedule_path,
             "Write the order that ran here, timed with those costs");
  flags.toggle("--json", state->json, "Print only the figures, as JSON");
  flags.footer(R"(A trace needs spans such as PP:2F5. `pipeplan.torch.record` writes a timeline for any PyTorch
schedule. A timeline is a CSV with the header step,rank,stage,op,microbatch,start_ms,duration_ms.

Examples:
  pipeplan calibrate traces/rank*.json.gz
  pipeplan calibrate timeline.csv -o workload.json --schedule as-run.json)");
  return [state] { return run_calibrate(*state); };
}

const Command calibrate_command(90, "calibrate", "Find from a real run's trace why it is slow, and what to change",
                                declare_calibrate);

}  // namespace
}  // namespace pipeplan::cli
