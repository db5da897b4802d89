#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "bounds/problem.h"
#include "solver/bounds/cheapest_run.h"
#include "solver/bounds/simplex.h"
#include "support/budget.h"

namespace pipeplan::solver {

/// A fraction of a micro-batch, or several, and how long after its head it starts each op.
struct Portion {
  double amount = 0;
  Delays delays;
};

/// The rows of a linear program for one end of a schedule, up to a horizon. Each device's time and memory is cut into
/// spans, and a row says that a span is at most full on average. One more row counts the micro-batches. Row d of the
/// program is device d's, and is credited with its work in mean durations.
class EndRows {
 public:
  /// A further cut, and by how many ticks of full use the portions overfill one side of it.
  struct Cut {
    double excess = 0;
    std::size_t resource = 0;
    double time = 0;
  };

  /// In mean durations. The rounding of a cost grows with the horizon over the shortest span, so both are limited.
  static constexpr double longest_horizon = 3000;

  EndRows(const Problem& problem, Ticks horizon);

  std::size_t size() const;
  /// Numbers its rows, and appends their limits and their prices as last kept.
  void append_rows(std::vector<double>& limits, std::vector<double>& prices);
  /// Remembers the prices in a form that outlasts further cuts.
  void keep(std::span<const double> prices);

  /// Sets the price of a micro-batch to the most that one can gain at the other prices.
  void settle(std::span<double> prices, Budget& budget);
  /// How one gains that much.
  Delays best_delays() const { return run_.delays(); }
  Simplex::Column column(const Delays& delays, Budget& budget) const;

  /// The best cut of each span that has one.
  std::vector<Cut> useful_cuts(std::span<const Portion> portions, Budget& budget) const;
  void cut(const Cut& cut);

 private:
  /// An op changes a resource's use by `share` of it, at `time` plus its delay.
  struct Change {
    OpId op;
    double time = 0;
    double share = 0;
  };

  struct Resource {
    std::uint32_t device = 0;
    bool is_time = false;
    std::vector<Change> changes;
    std::vector<double> cuts;
    std::vector<double> rates;  ///< Per span, the kept price of one tick.
    std::uint32_t first_row = 0;

    std::size_t spans() const { return cuts.size() - 1; }
    double length(std::size_t span) const { return cuts[span + 1] - cuts[span]; }
  };

  void add_time(std::uint32_t device);
  void add_memory(std::uint32_t device);

  const Problem& problem_;
  double horizon_;
  double unit_ = problem_.mean_duration();
  double least_span_ = unit_ / 100;
  std::vector<Resource> resources_;
  std::uint32_t count_row_ = 0;
  CheapestRun run_{problem_};
};

}  // namespace pipeplan::solver
