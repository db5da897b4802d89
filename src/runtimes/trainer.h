#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "estimate/architecture.h"
#include "estimate/run.h"
#include "pipeplan/partition.h"
#include "pipeplan/source.h"

namespace pipeplan {

struct LaunchFile {
  std::string name;  ///< Within the output directory.
  std::string text;
};

/// What a framework is started with, beside the workload and the schedule.
struct LaunchFiles {
  std::vector<LaunchFile> files;
  std::function<std::string(const std::string& directory)> usage;  ///< A line or two on how to launch from there.
  std::vector<std::string> notes;  ///< What the files leave to the user, or only come near.
};

/// A user's own run, from its launch arguments.
struct GivenRun {
  RunSettings settings;
  std::uint32_t global_batch = 1;
  std::string layout;  ///< Expanded, in Megatron-LM's spelling.
  /// How many micro-batches go through one chunk before the next.
  std::uint32_t group = 1;
  std::vector<std::string> notes;
};

/// What `plan` needs to know of a framework that trains on a whole cluster.
struct Trainer {
  /// Empty if it would run the model so; otherwise why not, with the numbers and the flags of `plan`, and no remedy.
  /// The degrees make the job's GPUs, the micro-batches its batch, and `ep` divides both the experts and a pipeline
  /// rank's GPUs. A model that it does not ship is no obstacle. The search asks some 100,000 times, from any thread.
  std::string (*settings_obstacle)(const Architecture& model, const Job& job, const RunSettings& settings);
  /// Empty if `write` can start this model and job; otherwise why not, and what to try.
  std::string (*launch_obstacle)(const Architecture& model, const Job& job);
  /// The `notes` of what `write` returns, for a model and job without a `launch_obstacle`.
  std::vector<std::string> (*get_launch_notes)(const Architecture& model, const Job& job);
  /// `split` has the stages and the schedule, and was made for the runtime's split format.
  LaunchFiles (*write)(const Architecture& model, const Job& job, const RunSettings& settings, const Partition& split);
  /// Null unless it takes launch arguments. Throws Error, naming the place, when it would refuse them or they are for
  /// another model.
  GivenRun (*read)(const Source& arguments, const Architecture& model, const Job& job) = nullptr;
  /// With `read`: its flags that differ between two runs with these layouts, each as a line that says how.
  std::vector<std::string> (*changes)(const RunSettings& from, std::string_view from_layout, const RunSettings& to,
                                      std::string_view to_layout) = nullptr;

  Kernels kernels = Kernels::pytorch;
  std::uint32_t zero = 0;        ///< The most that it shards.
  bool loads_schedules = false;  ///< Or else it runs only its own orders.
};

}  // namespace pipeplan
