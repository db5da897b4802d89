#include "solver/bounds/prices.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <limits>
#include <numeric>

#include "solver/tuning.h"

namespace pipeplan::solver {
namespace {

namespace pricing = tuning::prices;

/// Of the makespan, far more than rounding can take from the sums.
constexpr double rounding = 1e-7;
constexpr double unknown_saving = std::numeric_limits<double>::max();

/// By the time that the first micro-batch is through, a pipeline is full.
Ticks horizon_of(const Problem& problem, Ticks bound) {
  Ticks latency = 0;
  for (const Problem::Op& op : problem.ops) latency = std::max(latency, op.head + op.duration);
  const Ticks horizon = std::min(latency, bound / 2);
  const double longest = EndRows::longest_horizon * problem.mean_duration();
  return static_cast<double>(horizon) > longest ? static_cast<Ticks>(longest) : horizon;
}

}  // namespace

PriceBound::PriceBound(const ReversibleProblem& problem, Ticks bound)
    : problem_(problem.forward),
      horizon_(horizon_of(problem_, bound)),
      ends_{EndRows(problem.forward, horizon_), EndRows(problem.mirror, horizon_)},
      most_saved_(unknown_saving),
      is_over_(horizon_ == 0 || ends_[0].size() + ends_[1].size() > pricing::most_rows) {}

Ticks PriceBound::raise(Ticks bound, Random& random, Budget& budget) {
  const Ticks unsaved = 2 * horizon_ + problem_.busiest_load() * problem_.microbatches;
  const double unit = problem_.mean_duration();
  const double wanted = static_cast<double>(unsaved - bound) / unit;
  while (!is_over_ && !budget.is_spent()) {
    solve(set_up(random, budget), wanted, budget);
    if (!budget.is_spent()) is_over_ = !refine(budget);
  }
  const auto whole = static_cast<double>(unsaved);
  if (most_saved_ >= whole / unit) return 0;
  return unsaved - static_cast<Ticks>(most_saved_ * unit + rounding * whole);
}

/// The first rows hold the saving to each device's work, plus what its load is below the busiest's.
PriceBound::Program PriceBound::set_up(Random& random, Budget& budget) {
  std::vector<double> limits;
  Simplex::Column saving{.gain = 1};
  const Ticks busiest = problem_.busiest_load();
  for (const Problem::Device& device : problem_.devices) {
    saving.entries.push_back({static_cast<std::uint32_t>(limits.size()), 1});
    limits.push_back(static_cast<double>((busiest - device.load) * problem_.microbatches) / problem_.mean_duration());
  }
  best_prices_.resize(limits.size());
  for (EndRows& end : ends_) end.append_rows(limits, best_prices_);

  Program program{limits, Simplex(limits, random)};
  program.simplex.offer(std::move(saving));
  for (std::size_t side = 0; side < ends_.size(); ++side) {
    for (Portion& portion : std::exchange(portions_[side], {})) offer(program, side, std::move(portion.delays), budget);
  }
  return program;
}

/// Ends early once the program is seen to allow more saving than is `wanted`.
void PriceBound::solve(Program program, double wanted, Budget& budget) {
  Simplex& simplex = program.simplex;
  // The simplex's own prices jump about. A mix with the best so far finds far better columns.
  for (double trust = 0; !budget.is_spent();) {
    const bool is_best = simplex.improve(budget);
    const bool is_useful = quote(program, most_saved_ == unknown_saving ? 0 : trust, budget);
    if (simplex.gain() > std::min(most_saved_ - pricing::tolerance, wanted)) break;
    if (!is_useful && trust == 0 && is_best) break;
    trust = is_useful ? pricing::trust : std::max(0.0, 2 * trust - 1);
  }
  for (EndRows& end : ends_) end.keep(best_prices_);
  for (const auto& [name, amount] : simplex.amounts()) {
    if (name == 0) continue;
    auto& [side, delays] = program.offers[name - 1];
    portions_[side].push_back({amount, std::move(delays)});
  }
}

bool PriceBound::offer(Program& program, std::size_t side, Delays delays, Budget& budget) const {
  Simplex::Column column = ends_[side].column(delays, budget);
  program.offers.emplace_back(side, std::move(delays));
  column.name = program.offers.size();
  return program.simplex.offer(std::move(column));
}

/// Tries a mix of prices, and offers the columns that gain most at them. True if the simplex can use one.
bool PriceBound::quote(Program& program, double trust, Budget& budget) {
  std::vector<double> prices(program.limits.size());
  for (std::size_t row = 0; row < prices.size(); ++row) {
    const double price = trust * best_prices_[row] + (1 - trust) * program.simplex.prices()[row];
    prices[row] = price > pricing::least_price ? price : 0;
  }
  bool is_useful = false;
  for (std::size_t side = 0; side < ends_.size(); ++side) {
    ends_[side].settle(prices, budget);
    is_useful = offer(program, side, ends_[side].best_delays(), budget) || is_useful;
  }
  const double weight = std::accumulate(prices.begin(), prices.begin() + std::ssize(problem_.devices), 0.0);
  const double worth = std::inner_product(prices.begin(), prices.end(), program.limits.begin(), 0.0);
  if (weight > 0 && worth / weight < most_saved_) {
    most_saved_ = worth / weight;
    best_prices_ = std::move(prices);
  }
  return is_useful;
}

/// Cuts the spans that the portions overfill the most. False if there are none, or there would be too many.
bool PriceBound::refine(Budget& budget) {
  const std::size_t rows = ends_[0].size() + ends_[1].size();
  std::vector<std::pair<EndRows::Cut, std::size_t>> cuts;
  for (std::size_t side = 0; side < ends_.size(); ++side) {
    for (const EndRows::Cut& cut : ends_[side].useful_cuts(portions_[side], budget)) cuts.emplace_back(cut, side);
  }
  std::ranges::stable_sort(cuts, std::greater{}, [](const auto& cut) { return cut.first.excess; });
  cuts.resize(std::min(cuts.size(), 1 + rows / pricing::growth_part));
  for (const auto& [cut, side] : cuts) ends_[side].cut(cut);
  return !cuts.empty() && rows + cuts.size() <= pricing::most_rows;
}

}  // namespace pipeplan::solver
