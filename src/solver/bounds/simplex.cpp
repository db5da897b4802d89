#include "solver/bounds/simplex.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>
#include <utility>

#include "solver/tuning.h"

namespace pipeplan::solver {
namespace {

constexpr double least_gain = 1e-7, least_pivot = 1e-7, overdraft = 1e-9, hair = 1e-6;
constexpr std::size_t vector_width = 4;

/// Both have the same whole number of vector widths.
void add_multiple(std::vector<double>& sum, double factor, const std::vector<double>& term) {
  for (std::size_t i = 0; i < sum.size(); i += vector_width) {
    std::array<double, vector_width> part{};
#pragma GCC unroll 4
    for (std::size_t j = 0; j < vector_width; ++j) part[j] = sum[i + j] + factor * term[i + j];
    std::ranges::copy(part, &sum[i]);
  }
}

}  // namespace

Simplex::Simplex(std::vector<double> limits, Random& random)
    : values_(std::move(limits)), prices_(values_.size()), inverse_(values_.size()) {
  for (std::uint32_t row = 0; row < values_.size(); ++row) {
    basis_.push_back({{{{row, 1}}}, true});
    slack_places_.push_back(row);
    values_[row] += random.between(0, hair);
  }
  values_.resize((values_.size() + vector_width - 1) / vector_width * vector_width);
}

double Simplex::reduced_gain(const Column& column) const {
  double gain = column.gain;
  for (const Entry& entry : column.entries) gain -= prices_[entry.row] * entry.value;
  return gain;
}

bool Simplex::offer(Column column) {
  pool_.push_back(std::move(column));
  return reduced_gain(pool_.back()) > least_gain;
}

std::vector<std::pair<std::size_t, double>> Simplex::amounts() const {
  std::vector<std::pair<std::size_t, double>> amounts;
  for (std::size_t i = 0; i < basis_.size(); ++i) {
    if (!basis_[i].is_slack) amounts.emplace_back(basis_[i].column.name, values_[i]);
  }
  return amounts;
}

/// Of the basic variables that reach zero about first, the one that falls fastest (Harris's rule). Empty if none falls.
std::optional<std::uint32_t> Simplex::leaving_place() const {
  double longest = std::numeric_limits<double>::max();
  for (std::size_t i = 0; i < basis_.size(); ++i) {
    if (direction_[i] > least_pivot)
      longest = std::min(longest, (std::max(values_[i], 0.0) + overdraft) / direction_[i]);
  }
  std::optional<std::uint32_t> place;
  double fastest = least_pivot;
  for (std::uint32_t i = 0; i < basis_.size(); ++i) {
    if (direction_[i] <= fastest || values_[i] > longest * direction_[i]) continue;
    place = i;
    fastest = direction_[i];
  }
  return place;
}

void Simplex::enter(Variable variable, Budget& budget) {
  const auto add = [&](std::vector<double>& sum, double factor, const std::vector<double>& term) {
    add_multiple(sum, factor, term);
    budget.spend(tuning::cost::vector_sum(sum.size()));
  };
  direction_.assign(values_.size(), 0);
  for (const auto& [row, value] : variable.column.entries) {
    if (inverse_[row].empty()) {
      direction_[slack_places_[row]] += value;
    } else {
      add(direction_, value, inverse_[row]);
    }
  }
  budget.spend(tuning::cost::pivot_row * basis_.size());
  const std::optional<std::uint32_t> leaves = leaving_place();
  if (!leaves) return;

  const std::uint32_t place = *leaves;
  const double rate = reduced_gain(variable.column);
  Variable leaving = std::exchange(basis_[place], std::move(variable));
  if (leaving.is_slack) {
    const std::uint32_t row = leaving.column.entries.front().row;
    inverse_[row].assign(values_.size(), 0);
    inverse_[row][place] = 1;
    tight_.push_back(row);
  } else {
    pool_.push_back(std::move(leaving.column));
  }
  const auto eliminate = [&](std::vector<double>& column) {
    const double step = column[place] / direction_[place];
    if (std::abs(step) < dust) return 0.0;
    add(column, -step, direction_);
    return column[place] = step;
  };
  values_[place] = std::max(values_[place], 0.0);
  gain_ += rate * eliminate(values_);
  for (const std::uint32_t row : tight_) prices_[row] += rate * eliminate(inverse_[row]);
  if (basis_[place].is_slack) {
    const std::uint32_t row = basis_[place].column.entries.front().row;
    inverse_[row].clear();
    prices_[row] = 0;
    slack_places_[row] = place;
    std::erase(tight_, row);
  }
}

std::vector<std::pair<double, std::size_t>> Simplex::pool_gains(Budget& budget) const {
  std::vector<std::pair<double, std::size_t>> gains(pool_.size());
  for (std::size_t i = 0; i < pool_.size(); ++i) {
    gains[i] = {reduced_gain(pool_[i]), i};
    budget.spend(tuning::cost::pool_column(pool_[i].entries.size()));
  }
  return gains;
}

/// Lets in the column or slack that gains fastest. False if none does.
bool Simplex::pivot(Budget& budget) {
  const auto gains = pool_gains(budget);
  const auto best = std::ranges::max_element(gains);
  const auto cheapest = std::ranges::min_element(tight_, {}, [&](std::uint32_t row) { return prices_[row]; });
  const double column_gain = best != gains.end() ? best->first : 0;
  const double slack_gain = cheapest != tight_.end() ? -prices_[*cheapest] : 0;
  if (std::max(column_gain, slack_gain) <= least_gain) return false;
  if (slack_gain > column_gain) {
    enter({{{{*cheapest, 1}}}, true}, budget);
    return true;
  }
  std::swap(pool_[best->second], pool_.back());
  Variable entering{std::move(pool_.back())};
  pool_.pop_back();
  enter(std::move(entering), budget);
  return true;
}

bool Simplex::improve(Budget& budget) {
  namespace tune = tuning::simplex;
  const std::size_t surplus = pool_.size() - std::min(pool_.size(), tune::pool);
  const std::size_t pivots = tune::pivots + tune::pivots_per_column * surplus;
  bool is_best = false;
  for (std::size_t i = 0; i < pivots && !is_best && !budget.is_spent(); ++i) is_best = !pivot(budget);
  if (pool_.size() <= tune::pool) return is_best;
  auto gains = pool_gains(budget);
  std::ranges::sort(gains, std::greater{});
  std::vector<Column> kept(tune::pool);
  for (std::size_t i = 0; i < kept.size(); ++i) kept[i] = std::move(pool_[gains[i].second]);
  pool_ = std::move(kept);
  return is_best;
}

}  // namespace pipeplan::solver
