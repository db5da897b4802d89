#include "solver/bounds/end_rows.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "solver/tuning.h"

namespace pipeplan::solver {
namespace {

/// A time, and by how much the use of a resource rises then.
using Jump = std::pair<double, double>;

/// Walks along the use of a resource, less all of it.
struct Overuse {
  const Jump* next = nullptr;
  double level = -1;

  /// The greatest integral over the beginning or the end of the next span, and where that is cut from the rest, at
  /// least `margin` inside. There must be a jump at `end`.
  std::pair<double, double> worst_side(double begin, double end, double margin) {
    for (; next->first <= begin; ++next) level += next->second;
    std::pair<double, double> highest{};
    std::pair<double, double> lowest{};
    double integral = 0;
    for (double time = begin;; level += next++->second) {
      integral += level * (next->first - time);
      time = next->first;
      if (time >= end) break;
      if (time < begin + margin || time > end - margin) continue;
      if (integral > highest.first) highest = {integral, time};
      if (integral < lowest.first) lowest = {integral, time};
    }
    if (lowest.first < 0 && integral - lowest.first > highest.first) return {integral - lowest.first, lowest.second};
    return highest;
  }
};

}  // namespace

EndRows::EndRows(const Problem& problem, Ticks horizon) : problem_(problem), horizon_(static_cast<double>(horizon)) {
  for (std::uint32_t device = 0; device < problem.devices.size(); ++device) {
    add_time(device);
    add_memory(device);
  }
  std::erase_if(resources_, [](const Resource& resource) { return resource.changes.empty(); });
  for (Resource& resource : resources_) resource.rates.resize(resource.spans());
}

/// Prices change most where the first micro-batch can arrive.
void EndRows::add_time(std::uint32_t device) {
  Resource time{device, true};
  for (const OpId id : problem_.devices[device].ops) {
    const auto head = static_cast<double>(problem_.ops[id].head);
    if (head >= horizon_) break;
    time.changes.push_back({id, head, 1});
    time.changes.push_back({id, head + static_cast<double>(problem_.ops[id].duration), -1});
    if (time.cuts.empty()) time.cuts.push_back(std::min(head, horizon_ - least_span_));
    if (head >= time.cuts.back() + least_span_ && head <= horizon_ - least_span_) time.cuts.push_back(head);
  }
  time.cuts.push_back(horizon_);
  resources_.push_back(std::move(time));
}

/// Memory is scarcest just before any can be freed.
void EndRows::add_memory(std::uint32_t device) {
  const Problem::Device& known = problem_.devices[device];
  if (!known.is_limited() || known.room <= 0) return;
  Resource memory{device, false};
  for (const OpId id : known.ops) {
    const Problem::Op& op = problem_.ops[id];
    const auto time = static_cast<double>(op.head + (op.memory < 0 ? op.duration : 0));
    if (op.memory == 0 || time >= horizon_) continue;
    memory.changes.push_back({id, time, static_cast<double>(op.memory) / static_cast<double>(known.room)});
  }
  const double opens = std::min(static_cast<double>(problem_.first_release(known)), horizon_);
  memory.cuts = {opens - least_span_, opens};
  if (opens <= horizon_ - least_span_) memory.cuts.push_back(horizon_);
  resources_.push_back(std::move(memory));
}

std::size_t EndRows::size() const {
  std::size_t rows = 1;
  for (const Resource& resource : resources_) rows += resource.spans();
  return rows;
}

void EndRows::append_rows(std::vector<double>& limits, std::vector<double>& prices) {
  count_row_ = static_cast<std::uint32_t>(limits.size());
  limits.push_back(problem_.microbatches);
  prices.push_back(0);
  for (Resource& resource : resources_) {
    resource.first_row = static_cast<std::uint32_t>(limits.size());
    for (std::size_t i = 0; i < resource.spans(); ++i) prices.push_back(resource.rates[i] * resource.length(i));
    limits.resize(prices.size(), 1);
  }
}

void EndRows::keep(std::span<const double> prices) {
  for (Resource& resource : resources_) {
    for (std::size_t i = 0; i < resource.spans(); ++i)
      resource.rates[i] = prices[resource.first_row + i] / resource.length(i);
  }
}

void EndRows::settle(std::span<double> prices, Budget& budget) {
  std::vector<Kink> kinks;
  for (const Resource& resource : resources_) {
    // The cost of using all of the resource from some time on.
    const double credit = resource.is_time ? prices[resource.device] / unit_ : 0;
    kinks.clear();
    double later = 0;
    for (std::size_t i = resource.cuts.size(); i-- > 0;) {
      const double rate = i > 0 ? prices[resource.first_row + i - 1] / resource.length(i - 1) - credit : 0;
      if (rate != later) kinks.push_back({resource.cuts[i], rate - later});
      later = rate;
    }
    budget.spend(tuning::cost::price_span * resource.cuts.size());
    if (kinks.empty()) continue;
    for (const Change& change : resource.changes) run_.charge(change.op, kinks, change.time, change.share, budget);
  }
  prices[count_row_] = -run_.solve(budget);
}

Simplex::Column EndRows::column(const Delays& delays, Budget& budget) const {
  Simplex::Column column{.entries = {{count_row_, 1}}};
  std::vector<std::pair<double, double>> spans;  // What changes within each: on average, and for good.
  for (const Resource& resource : resources_) {
    spans.assign(resource.spans(), {});
    for (const Change& change : resource.changes) {
      const double time = std::max(change.time + delays[change.op], resource.cuts.front());
      if (time >= resource.cuts.back()) continue;
      const auto i =
          static_cast<std::size_t>(std::ranges::upper_bound(resource.cuts, time) - resource.cuts.begin()) - 1;
      spans[i].first += change.share * (resource.cuts[i + 1] - time) / resource.length(i);
      spans[i].second += change.share;
    }
    double level = 0;
    double work = 0;
    for (std::uint32_t i = 0; i < spans.size(); ++i) {
      const double use = level + spans[i].first;
      if (std::abs(use) > Simplex::dust) column.entries.push_back({resource.first_row + i, use});
      work += use * resource.length(i) / unit_;
      level += spans[i].second;
    }
    if (resource.is_time) column.entries.push_back({resource.device, -work});
    budget.spend(tuning::cost::price_span * spans.size() + tuning::cost::price_change * resource.changes.size());
  }
  return column;
}

std::vector<EndRows::Cut> EndRows::useful_cuts(std::span<const Portion> portions, Budget& budget) const {
  std::vector<Cut> cuts;
  for (std::size_t r = 0; r < resources_.size(); ++r) {
    const Resource& resource = resources_[r];
    std::vector<Jump> jumps;
    jumps.reserve(resource.cuts.size());
    for (const double cut : resource.cuts) jumps.emplace_back(cut, 0);
    for (const Portion& portion : portions) {
      for (const Change& change : resource.changes)
        jumps.emplace_back(change.time + portion.delays[change.op], portion.amount * change.share);
    }
    std::ranges::sort(jumps);
    budget.spend(tuning::cost::price_jump * jumps.size());

    Overuse overuse{jumps.data()};
    for (std::size_t i = 0; i < resource.spans(); ++i) {
      auto [excess, time] = overuse.worst_side(resource.cuts[i], resource.cuts[i + 1], least_span_);
      if (resource.rates[i] > 0) excess *= tuning::prices::priced_weight;
      if (excess > least_span_) cuts.push_back({excess, r, time});
    }
  }
  return cuts;
}

void EndRows::cut(const Cut& cut) {
  Resource& resource = resources_[cut.resource];
  const auto place = std::ranges::upper_bound(resource.cuts, cut.time) - resource.cuts.begin();
  const double rate = resource.rates[place - 1];
  resource.cuts.insert(resource.cuts.begin() + place, cut.time);
  resource.rates.insert(resource.rates.begin() + place, rate);
}

}  // namespace pipeplan::solver
