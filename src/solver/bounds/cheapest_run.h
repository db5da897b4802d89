#pragma once

#include <span>
#include <vector>

#include "bounds/problem.h"
#include "support/budget.h"

namespace pipeplan::solver {

/// Where the slope of a cost over time changes, and by how much. A cost is zero after its last kink, and a list of
/// them runs from late to early.
struct Kink {
  double time = 0;
  double slope = 0;
};

/// Per op, how long after its head it starts.
using Delays = std::vector<double>;

/// Finds the delays at which one micro-batch costs least. An op waits only for one input that sets its head, which
/// makes the ops a forest, and no real run is cheaper.
class CheapestRun {
 public:
  explicit CheapestRun(const Problem& problem);

  /// Makes the op pay `factor` times the cost at `time` plus its delay.
  void charge(OpId op, std::span<const Kink> cost, double time, double factor, Budget& budget);
  /// Returns the least cost, and drops all charges.
  double solve(Budget& budget);
  Delays delays() const;

 private:
  /// An op that could start within it does best to start at its end.
  struct Wait {
    double from = 0;
    double to = 0;
  };

  struct Node {
    OpId input;
    bool has_input = false;
    std::vector<Kink> kinks;  ///< Of its cost by its delay, with the least cost of all that waits for it.
    std::vector<Wait> waits;  ///< From late to early.
  };

  double take_least(Node& node);
  void add_term(Node& node, Budget& budget);

  const Problem& problem_;
  std::vector<Node> nodes_;
  std::vector<Kink> term_;
  std::vector<Kink> sum_;
};

}  // namespace pipeplan::solver
