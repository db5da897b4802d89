#pragma once

#include <array>
#include <cstddef>
#include <utility>
#include <vector>

#include "solver/bounds/end_rows.h"
#include "solver/bounds/simplex.h"
#include "solver/sequence.h"
#include "support/budget.h"
#include "support/random.h"

namespace pipeplan::solver {

/// Bounds the time that the busiest devices must lose in the warm-up and in the cool-down.
///
/// A makespan is at least a device's load plus two horizons, less the *saving*: its work within a horizon of either
/// end. A linear program finds the greatest saving on all devices at once if micro-batches could split, with a column
/// for each way that one could run. Any prices of its rows limit the saving, so it need not be solved to the end.
class PriceBound {
 public:
  /// `bound` is any lower bound. The horizons must not overlap.
  PriceBound(const ReversibleProblem& problem, Ticks bound);

  /// Goes on where it left off, and returns a lower bound. It spends little on those that are below `bound`.
  Ticks raise(Ticks bound, Random& random, Budget& budget);

 private:
  /// A program for the present cuts, with the end and the delays of each column that it was offered.
  struct Program {
    std::vector<double> limits;
    Simplex simplex;
    std::vector<std::pair<std::size_t, Delays>> offers;
  };

  Program set_up(Random& random, Budget& budget);
  void solve(Program program, double wanted, Budget& budget);
  bool offer(Program& program, std::size_t side, Delays delays, Budget& budget) const;
  bool quote(Program& program, double trust, Budget& budget);
  bool refine(Budget& budget);

  const Problem& problem_;
  Ticks horizon_;
  std::array<EndRows, 2> ends_;
  std::array<std::vector<Portion>, 2> portions_;  ///< The last program's solution.
  std::vector<double> best_prices_;
  double most_saved_;  ///< By those prices, in mean durations.
  bool is_over_ = false;
};

}  // namespace pipeplan::solver
