#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "support/budget.h"
#include "support/random.h"

namespace pipeplan::solver {

/// Maximises a linear gain over amounts of columns, none negative, within a limit on each row. Columns may be added
/// at any time. It is dense and never refactors, so what it returns is a guess that its user has to check.
class Simplex {
 public:
  struct Entry {
    std::uint32_t row = 0;
    double value = 0;
  };

  struct Column {
    std::vector<Entry> entries;
    double gain = 0;
    std::size_t name = 0;
  };

  /// What is smaller counts as rounding.
  static constexpr double dust = 1e-12;

  /// No limit may be negative. Each is raised by a hair, at random, so that pivots do not go in circles.
  Simplex(std::vector<double> limits, Random& random);

  /// True if the column gains at the present prices.
  bool offer(Column column);
  /// Makes a few pivots, and forgets the columns that are furthest from gaining. True if no column gains any more.
  bool improve(Budget& budget);

  /// Per row, what one more of its limit would gain.
  std::span<const double> prices() const { return prices_; }
  double gain() const { return gain_; }
  /// The names of the columns in use, and how much of each.
  std::vector<std::pair<std::size_t, double>> amounts() const;

 private:
  /// A row's slack, or a column.
  struct Variable {
    Column column;
    bool is_slack = false;
  };

  double reduced_gain(const Column& column) const;
  std::vector<std::pair<double, std::size_t>> pool_gains(Budget& budget) const;
  bool pivot(Budget& budget);
  std::optional<std::uint32_t> leaving_place() const;
  void enter(Variable variable, Budget& budget);

  std::vector<double> values_;  ///< Of the basic variables.
  std::vector<Variable> basis_;
  std::vector<Column> pool_;  ///< The columns that are not in it.
  std::vector<double> prices_;
  /// Per row, its column of the basis's inverse. While its slack is basic that is a unit vector, and is left empty.
  std::vector<std::vector<double>> inverse_;
  std::vector<std::uint32_t> slack_places_;  ///< Per row, where in the basis that slack is.
  std::vector<std::uint32_t> tight_;         ///< The other rows.
  std::vector<double> direction_;            ///< How fast each basic variable falls as the entering one rises.
  double gain_ = 0;
};

}  // namespace pipeplan::solver
