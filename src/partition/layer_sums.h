#pragma once

#include <cstdint>
#include <vector>

#include "partition/pipeline.h"
#include "partition/recompute.h"

namespace pipeplan {

/// What one stage of a split takes.
struct StageLoad {
  Amounts time = {};
  Amounts memory = {};
  double working_memory = 0;  ///< A device holds the largest of its stages'.
  double message_memory = 0;  ///< The same, for the buffers that its stages share.
  std::uint32_t recomputed = 0;
  bool uses_tied_weights = false;

  double total_time() const { return time[forward_time] + time[gradient_time] + time[weight_time]; }
};

/// The costs of any run of a model's layers at speed 1, without a pass over them.
class LayerSums {
 public:
  LayerSums(const LayerModel& model, const RecomputeOrder& order, Scale memory_scale);

  /// With the first `most` of its blocks in the order recomputed.
  StageLoad of(std::uint32_t from, std::uint32_t to, std::uint32_t most) const;
  /// No more than that, whichever blocks are recomputed. It grows with the run.
  StageLoad least_of(std::uint32_t from, std::uint32_t to) const;
  /// How many of the run's layers are in the order.
  std::uint32_t blocks(std::uint32_t from, std::uint32_t to) const { return totals_[to].blocks - totals_[from].blocks; }
  /// The most that recomputing one block frees of a micro-batch's memory.
  double largest_saving() const { return largest_saving_; }

 private:
  /// The largest of a run of values, by steps to the next larger one. A model has few different ones.
  class RunMaximum {
   public:
    RunMaximum() = default;
    explicit RunMaximum(std::vector<double> values);
    double of(std::size_t from, std::size_t to) const;

   private:
    std::vector<double> values_;
    std::vector<std::size_t> next_larger_;
  };
  struct Total {  ///< Over the layers before an index.
    Amounts time = {};
    Amounts memory = {};
    std::uint32_t tied_layers = 0;
    std::uint32_t blocks = 0;
  };
  struct Change {  ///< From recomputing the blocks of a group before an index.
    double time = 0;
    Amounts memory = {};
  };
  struct Group {
    RecomputeOrder::Group layers;
    std::vector<Change> changes;
    RunMaximum working;
  };

  std::vector<Total> totals_;
  std::vector<Amounts> savings_;  ///< The most that recomputing frees before each layer. Empty without groups.
  RunMaximum working_;
  std::vector<Group> groups_;
  double largest_saving_ = 0;
};

}  // namespace pipeplan
