#include "solver/bounds/cheapest_run.h"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <ranges>

#include "solver/tuning.h"

namespace pipeplan::solver {

CheapestRun::CheapestRun(const Problem& problem) : problem_(problem), nodes_(problem.ops.size()) {
  for (OpId id; id < problem.op_count(); ++id) {
    for (const Edge& in : problem.ops[id].predecessors) {
      const Problem::Op& input = problem.ops[in.op];
      if (input.head + input.duration + in.delay == problem.ops[id].head) nodes_[id] = {in.op, true};
    }
  }
}

void CheapestRun::add_term(Node& node, Budget& budget) {
  if (term_.empty()) return;
  sum_.resize(node.kinks.size() + term_.size());
  std::ranges::merge(node.kinks, term_, sum_.begin(), std::greater{}, &Kink::time, &Kink::time);
  node.kinks.swap(sum_);
  budget.spend(tuning::cost::price_sum(node.kinks.size()));
}

void CheapestRun::charge(OpId op, std::span<const Kink> cost, double time, double factor, Budget& budget) {
  term_.clear();
  for (const Kink& kink : cost) {
    if (kink.time <= time) break;
    term_.push_back({kink.time - time, kink.slope * factor});
  }
  add_term(nodes_[op], budget);
}

/// Makes `term_` the node's least cost from each delay on, and returns that from no delay.
double CheapestRun::take_least(Node& node) {
  node.waits.clear();
  term_.clear();
  node.kinks.emplace_back();
  double time = node.kinks.front().time;
  double slope = 0;  // Just before `time`.
  double cost = 0;
  double least = 0;
  bool is_waiting = false;
  for (const Kink& kink : node.kinks) {
    cost -= slope * (time - kink.time);
    if (is_waiting && slope > 0 && cost < least) {
      node.waits.back().from = std::min(kink.time + (least - cost) / slope, time);
      term_.push_back({node.waits.back().from, -slope});
      is_waiting = false;
    }
    time = kink.time;
    least = std::min(least, cost);
    if (!is_waiting && time > 0) {
      is_waiting = slope < kink.slope;
      if (is_waiting) node.waits.push_back({0, time});
      const double change = is_waiting ? slope : kink.slope;
      if (change != 0) term_.push_back({time, change});
    }
    slope -= kink.slope;
  }
  node.kinks.clear();
  return least;
}

double CheapestRun::solve(Budget& budget) {
  double cost = 0;
  for (const OpId id : std::views::reverse(problem_.order)) {
    Node& node = nodes_[id];
    budget.spend(tuning::cost::price_sum(node.kinks.size()));
    const double least = take_least(node);
    if (node.has_input) {
      add_term(nodes_[node.input], budget);
    } else {
      cost += least;
    }
  }
  return cost;
}

Delays CheapestRun::delays() const {
  Delays delays(nodes_.size());
  for (const OpId id : problem_.order) {
    const Node& node = nodes_[id];
    const double least = node.has_input ? delays[node.input] : 0;
    const auto wait = std::ranges::lower_bound(node.waits, least, std::greater{}, &Wait::from);
    delays[id] = wait != node.waits.end() ? std::max(least, wait->to) : least;
  }
  return delays;
}

}  // namespace pipeplan::solver
