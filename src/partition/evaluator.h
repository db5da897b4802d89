#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "partition/buffers.h"
#include "partition/layer_sums.h"
#include "partition/pieces.h"
#include "partition/pipeline.h"
#include "partition/work_meter.h"

namespace pipeplan {

inline constexpr double unbounded = std::numeric_limits<double>::infinity();

using Loads = std::vector<StageLoad>;

/// A weighted sum of the stages' amounts that is a lower bound for every split: on the makespan, as the length of
/// one path through the blocks, or on the memory shortfall, as what one device holds at one moment less its limit.
struct LinearBound {
  Amounts StageLoad::* resource = &StageLoad::time;
  double constant = 0;
  std::vector<Amounts> weights;                                             ///< Per stage.
  std::uint32_t working_stage = std::numeric_limits<std::uint32_t>::max();  ///< Whose working memory counts too.

  double term(std::uint32_t stage, const StageLoad& load) const {
    return dot(weights[stage], load.*resource) + (stage == working_stage ? load.working_memory : 0);
  }
  double value(const Loads& loads) const;
};

/// Times and weighs the splits of one model on one pipeline, in microseconds each. Its cuts count pieces.
class Evaluator {
 public:
  /// Keeps references to `pipeline` and `meter`.
  Evaluator(const LayerModel& model, const Pipeline& pipeline, WorkMeter& meter);

  const Pipeline& pipeline() const { return *pipeline_; }
  WorkMeter& meter() const { return *meter_; }
  const Pieces& pieces() const { return pieces_; }
  std::uint32_t stages() const { return pipeline_->layout.stages(); }

  /// The range of a cut, among the splits that freeze as many stages as the pipeline.
  std::uint32_t lowest_cut(std::uint32_t cut) const { return ranges_.lowest[cut]; }
  std::uint32_t highest_cut(std::uint32_t cut) const { return ranges_.highest[cut]; }

  /// Whether the search chooses how many blocks each stage recomputes.
  bool chooses_recomputation() const { return chooses_; }
  /// The most that it can choose for a stage.
  std::uint32_t choices(std::uint32_t from, std::uint32_t to) const;
  /// Whether a stage's load never falls as it gains pieces.
  bool loads_grow() const { return blocks_are_fixed_ && outputs_are_alike_; }

  StageLoad load(std::uint32_t stage, std::uint32_t from, std::uint32_t to, std::uint32_t chosen = 0) const;
  /// No more than the load, whatever is chosen. This never falls as the stage gains pieces.
  StageLoad least_load(std::uint32_t stage, std::uint32_t from, std::uint32_t to) const;
  /// With the fewest blocks recomputed that end its `uniform_excess`, or else with the least of that.
  StageLoad fitted_load(std::uint32_t stage, std::uint32_t from, std::uint32_t to) const;
  Loads loads(const Cuts& cuts, const RecomputeCounts& chosen) const;
  /// With each device settled.
  Loads loads(const Cuts& cuts) const;
  /// Chooses anew the blocks that the device's stages recompute: few that make it fit, and with one stage the fewest.
  /// Returns its excess.
  double settle(DeviceId device, const Cuts& cuts, Loads& loads) const;

  /// The device's peak less its limit; -unbounded when it has no limit.
  double excess(DeviceId device, const Loads& loads) const;
  /// The same if each of the device's stages took `load`.
  double uniform_excess(DeviceId device, const StageLoad& load) const;
  /// The largest excess, or 0 when the split fits.
  double shortfall(const Loads& loads) const;
  /// The moment of the largest excess. Some device must have a limit.
  LinearBound fullest_moment(const Loads& loads) const;

  double makespan(const Loads& loads);
  /// The longest path of the split that was timed last.
  LinearBound critical_path() const;

 private:
  struct DeviceFacts {
    double speed = 1;  ///< In millionths.
    double room = 0;   ///< The limit, less the memory that no layer accounts for.
    std::vector<Amounts> uniform_peaks;
  };
  struct Fullest {
    const Pipeline::Peak* peak = nullptr;
    double excess = -unbounded;
  };

  Evaluator(const LayerModel& model, const Pipeline& pipeline, WorkMeter& meter, Scale scale);

  StageLoad on_device(std::uint32_t stage, StageLoad load, double input, double output) const;
  Fullest fullest(DeviceId device, const Loads& loads) const;
  std::uint32_t last_to_end() const;

  const Pipeline* pipeline_;
  WorkMeter* meter_;
  Backwards backwards_;  ///< How the stages give them.
  Pieces pieces_;
  CutRanges ranges_;
  RecomputeOrder order_;
  LayerSums sums_;
  bool chooses_;
  bool blocks_are_fixed_;              ///< A stage that gains pieces recomputes what it did, or the like.
  std::vector<StageBuffers> buffers_;  ///< Per stage.
  std::uint32_t device_buffers_;
  std::vector<double> outputs_;  ///< The size of the message at each cut, and last of the model's output.
  double least_output_ = 0;
  bool outputs_are_alike_ = true;
  std::vector<DeviceFacts> devices_;
  double tied_memory_ = 0;
  std::vector<double> costs_;
  std::vector<double> ends_;
};

}  // namespace pipeplan
