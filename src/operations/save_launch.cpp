#include <filesystem>

#include "operations/launch_directory.h"
#include "pipeplan/repetend.h"
#include "pipeplan/run_plan.h"
#include "planner/details.h"
#include "support/escape.h"
#include "support/names.h"
#include "support/output_file.h"
#include "support/text.h"

namespace pipeplan {
namespace {

Partition best_split(const RunPlans::Details& details) {
  const Trial& best = details.best;
  const SettledRun run(details.request, best.settings);
  const StagedModel staged = run.stages(best.cuts);
  Partition split{.kind = std::string(run.layout().kind->name),
                  .chunks = best.settings.chunks,
                  .stages = staged.stages,
                  .workload = staged.workload(),
                  .model = std::make_shared<const LayerModel>(run.layers())};
  Timetable timetable =
      details.schedule ? details.schedule->timetable() : timed_split(Workload(split.workload), run.layout());
  timetable.repetend = find_repetend(timetable);
  split.plan.schedule = Schedule(std::move(timetable));
  return split;
}

}  // namespace

std::string save_launch(const RunPlans& plans, const std::string& directory, bool force) {
  if (plans.status != Status::ok || !plans.details) throw Error(formatted("no plan: {}", plans.message));
  const RunRequest& request = plans.details->request;
  if (const std::string cause = request.trainer().launch_obstacle(*request.model, request.job); !cause.empty())
    throw Error(cause);
  if (directory.empty() || is_standard_output(directory))
    throw Error("a launch is several files, so -o needs a directory");

  const Partition split = best_split(*plans.details);
  LaunchFiles launch = request.trainer().write(*request.model, request.job, plans.details->best.settings, split);
  launch.files.push_back({"workload.json", split_format(PartitionFormat::workload).write(split)});
  launch.files.push_back({"schedule.json", to_text(split.plan.schedule.value())});
  write_launch_directory(directory, launch.files, plans.details->inputs, force);

  const std::vector<std::string_view> names = names_of(launch.files);
  const std::string folder = printable((std::filesystem::path(directory) / "").parent_path().string());
  std::string text = formatted("wrote {} in {}. To launch:\n  {}\n", join(names), folder,
                               replaced(launch.usage(folder), {{'\n', "\n  "}}));
  for (const std::string& note : launch.notes) append(text, "note: {}\n", note);
  return text;
}

}  // namespace pipeplan
