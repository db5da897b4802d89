#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "estimate/replicas.h"
#include "partition/stages.h"
#include "planner/cancellation.h"
#include "planner/run_request.h"
#include "support/budget.h"

namespace pipeplan {

/// Bytes on one GPU of a pipeline rank, at its peak.
struct RankMemory {
  Decimal state;    ///< Weights, gradients and the optimiser's.
  Decimal reserve;  ///< The working memory of the layer in hand, and buffers.
  Decimal peak;     ///< The rest of it is activations.
};

/// Settings with a split, timed by the engine. Times are in milliseconds.
struct Trial {
  RunSettings settings;
  Cuts cuts;
  std::string kind;
  double makespan = 0;
  StepEnd end;             ///< Of the rank that takes longest over it.
  Times busy;              ///< The mean rank's, in the pipeline, without ...
  double recomputing = 0;  ///< ... the second forwards of whole blocks.
  double operations = 0;   ///< For one sequence.
  std::vector<RankMemory> memory;
  Decimal peak;
  bool fits = false;

  double step() const { return makespan + end.total(); }
};

/// A model's layers under one set of settings, whose splits it finds and times.
class SettledRun {
 public:
  /// Keeps a reference to the request.
  SettledRun(const RunRequest& request, const RunSettings& settings);

  const LayerModel& layers() const { return layers_; }
  const Layout& layout() const { return layout_; }

  /// The request's own split, if it has one. Otherwise the shortest that fits, or else the nearest to fitting; or none
  /// when the layers cannot fill the stages. Adds its work to `spent`.
  std::optional<Cuts> split(Work effort, Work& spent, Cancellation& cancellation) const;
  StagedModel stages(const Cuts& cuts) const { return stage_model(layers_, layout_, cuts); }
  /// In the layout's order.
  Trial trial(const Cuts& cuts) const;
  /// `timetable` is of the workload of `staged`, the stages of these cuts.
  Trial trial(const Cuts& cuts, const StagedModel& staged, const Timetable& timetable) const;

 private:
  const RunRequest* request_;
  Setup setup_;
  std::vector<ModuleCost> costs_;
  LayerModel layers_;
  Layout layout_;
};

}  // namespace pipeplan
