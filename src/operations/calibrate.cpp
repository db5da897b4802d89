#include "pipeplan/calibrate.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <thread>
#include <utility>

#include "calibrate/diagnosis.h"
#include "calibrate/tuning.h"
#include "pipeplan/error.h"
#include "pipeplan/formats.h"
#include "pipeplan/optimize.h"
#include "present/wording.h"
#include "support/output_file.h"
#include "support/parallel.h"
#include "support/shell.h"
#include "support/text.h"

namespace pipeplan {
namespace {

std::vector<calibration::Recording> read_recordings(const CalibrateOptions& options) {
  std::vector<calibration::Recording> recordings(options.paths.size());
  std::atomic<bool> is_cancelled = false;
  const auto checkpoint = [&, caller = std::this_thread::get_id()] {
    if (std::this_thread::get_id() == caller && options.cancelled && options.cancelled()) is_cancelled = true;
    if (is_cancelled) throw Error("the reading was interrupted");
  };
  parallel_for(recordings.size(), calibration::tuning::reading_threads,
               [&](std::size_t i) { recordings[i] = calibration::read_recording(options.paths[i], checkpoint); });
  for (const Source& source : options.sources) recordings.push_back(calibration::read_recording(source));
  return recordings;
}

/// A path that no command takes for a flag.
std::string path_word(const std::string& path) { return shell_word(path.starts_with('-') ? "./" + path : path); }

/// Writes the better order if there is one, and otherwise draws the run.
std::string command_after(const calibration::Diagnosis& diagnosis, const CalibrateOptions& options) {
  std::string command;
  std::string schedule = "as-run.json";
  // Only our own format keeps the costs.
  if (options.schedule_path && !is_standard_output(*options.schedule_path) &&
      format_for_path(*options.schedule_path) == Format::json) {
    schedule = *options.schedule_path;
  } else if (!options.sources.empty() || std::ranges::count(options.paths, "-") > 0) {
    return {};
  } else {
    command = "pipeplan calibrate";
    for (const std::string& path : options.paths) append(command, " {}", path_word(path));
    append(command, " --schedule {} && ", schedule);
  }
  const bool wants_memory =
      std::ranges::count(diagnosis.causes, calibration::Fault::memory, &calibration::Cause::fault) > 0;
  if (!wants_memory && diagnosis.gain(diagnosis.optimized.figures.makespan) < calibration::tuning::least_gain)
    return formatted("{}pipeplan show {} -o as-run.html", command, path_word(schedule));
  append(command, "pipeplan optimize --from {} --effort {}", path_word(schedule), calibration::tuning::search_effort);
  if (wants_memory) append(command, " --memory-limit {}", diagnosis.roomier_limit);
  return formatted("{} -o better{}.json", command, schedule.ends_with("better.json") ? "2" : "");
}

std::optional<std::string> replay_warning(const calibration::Diagnosis& diagnosis, Decimal measured) {
  const auto error = [&](double stretch) {
    return diagnosis.replayed.to_double() * stretch / measured.to_double() - 1;
  };
  if (std::abs(error(1)) <= calibration::tuning::replay_tolerance) return {};
  std::string_view why = "ops overlap on a device, or their durations include waiting";
  if (error(1) < 0) {
    why = error(diagnosis.spread.stretch) >= -calibration::tuning::replay_tolerance
              ? "the workload has one duration for each op, and the run's micro-batches differ"
              : "the run spends time outside its ops and messages";
  }
  return formatted("the replay is {} {} than the measured step, so take its gains as rough: {}",
                   percent(std::abs(error(1))), error(1) < 0 ? "shorter" : "longer", why);
}

}  // namespace

Calibration calibrate(const CalibrateOptions& options) {
  calibration::Remarks remarks;
  const calibration::Replay replay = replay_of(assemble_run(read_recordings(options), remarks), remarks);
  const auto diagnosis =
      std::make_shared<const calibration::Diagnosis>(diagnose(replay, [&](const std::optional<Decimal>& limit) {
        Plan plan = optimize({.run = {.memory_limit = limit},
                              .effort = calibration::tuning::search_effort,
                              .from = replay.schedule,
                              .cancelled = options.cancelled});
        if (plan.status != Status::ok) throw Error(plan.message);
        return plan;
      }));

  Calibration result{.stages = replay.costs.stages,
                     .workload = replay.schedule.workload().spec(),
                     .replayed = plan_of(replay.schedule),
                     .optimized = diagnosis->optimized,
                     .steps = static_cast<std::uint32_t>(replay.costs.work.size()),
                     .bottleneck = diagnosis->bottleneck,
                     .measured_makespan = replay.measured,
                     .balanced_makespan = diagnosis->balanced,
                     .next_command = command_after(*diagnosis, options),
                     .warnings = std::move(remarks.warnings),
                     .notes = std::move(remarks.notes),
                     .diagnosis = diagnosis};
  for (const calibration::Cause& cause : diagnosis->causes)
    result.causes.emplace_back(calibration::fault_names[static_cast<std::size_t>(cause.fault)]);
  if (const auto warning = replay_warning(*diagnosis, replay.measured)) result.warnings.push_back(*warning);
  return result;
}

}  // namespace pipeplan
