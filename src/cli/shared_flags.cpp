#include "cli/shared_flags.h"

#include <algorithm>

#include "cli/console.h"
#include "model/run_options.h"
#include "operations/file_kind.h"
#include "pipeplan/formats.h"
#include "pipeplan/terminal.h"
#include "support/escape.h"
#include "support/names.h"
#include "support/output_file.h"

namespace pipeplan::cli {

void WorkloadFlags::declare(Flags& flags) {
  flags.group("Workload: a file, or a chain of equal stages");
  flags.text("--workload", "FILE", path_, "A workload file, or a pipeplan schedule for its workload");
  for (const RunFlag& flag : run_flags()) {
    flags.custom(
        std::string(flag.name), std::string(flag.value_word),
        [this, &flag](const std::string& text) { flag.set(options_, text); }, std::string(flag.help));
  }
  flags.group("Options");
}

WorkloadOptions WorkloadFlags::options() const {
  WorkloadOptions options = options_;
  if (path_) options.workload = read_workload(read_workload_source(*path_));
  return options;
}

void OutputFlags::declare(Flags& flags) {
  flags.group("Output");
  flags.text("-o,--output", "FILE", path_, "Write the schedule here, and print a timeline");
  flags.text("--to", "FORMAT", format_, formatted("{} (by the file's ending)", join(names_of(formats()))));
  flags.toggle("--json", json_, "Print only the figures, as JSON");
  flags.group("Options");
}

Format OutputFlags::format() const {
  return format_ ? find_format(*format_).format : format_for_path(path_.value_or("-"));
}

void OutputFlags::validate(const WorkloadFlags& workload) const {
  format();
  if (!path_) return;
  if (workload.path()) require_other_file(*path_, *workload.path(), "workload");
  require_replaceable(*path_, FileKind::schedule);
}

void OutputFlags::require_exportable(const Schedule& schedule) const {
  if (format() != Format::json) to_text(schedule, format());
}

int OutputFlags::emit(const Plan& plan) const {
  if (plan.status != Status::ok) {
    print_findings(plan.report);
    print_message(Severity::error, plan.message);
    return 1;
  }
  const Schedule& schedule = plan.schedule.value();
  if (path_ || !json_) {
    save(schedule, path_.value_or("-"), format());
    for (const std::string& note : export_notes(schedule, format())) print_message(Severity::note, note);
  } else {
    require_exportable(schedule);
  }
  for (const std::string& note : plan.notes) print_message(Severity::note, note);
  if (json_) {
    print(to_json(plan.figures) + '\n');
  } else if (path_ && !is_standard_output(*path_)) {
    print(formatted("{}Wrote {}\n",
                    terminal_text(schedule, plan.figures, {output_width(), wants_colour(Stream::output)}),
                    printable(*path_)));
  } else if (!std::ranges::is_sorted(plan.figures.microbatch_order)) {
    print_message(Severity::note,
                  formatted("feed the micro-batches in the order {}", join(plan.figures.microbatch_order)));
  }
  return 0;
}

}  // namespace pipeplan::cli
