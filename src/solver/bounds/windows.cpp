#include <algorithm>
#include <ranges>

#include "solver/bounds/bounds.h"

namespace pipeplan::solver {

Windows::Windows(const Problem& problem, std::span<const Quota> quotas) : heads(problem.block_count()) {
  std::vector<std::vector<Quota>> by_take(problem.ops.size());
  for (const Quota& quota : quotas) by_take[quota.take].push_back(quota);
  for (const OpId id : problem.order) {
    precedences_.push_back({id, id, 1, problem.ops[id].duration});
    for (const Edge& in : problem.ops[id].predecessors) {
      precedences_.push_back({id, in.op, 0, problem.ops[in.op].duration + in.delay});
    }
    for (const Quota& quota : by_take[id]) {
      precedences_.push_back({id, quota.release, quota.count, problem.ops[quota.release].duration});
    }
  }
  tails.reserve(heads.size());
  for (std::uint32_t k = 0; k < problem.microbatches; ++k) {
    for (const Problem::Op& op : problem.ops) tails.push_back(op.duration);
  }
  propagate(problem);
}

Ticks Windows::propagate(const Problem& problem) {
  for (std::uint32_t k = 0; k < problem.microbatches; ++k) {
    for (const Precedence& rule : precedences_) {
      if (k < rule.behind) continue;
      Ticks& head = heads[problem.index(rule.op, k)];
      head = std::max(head, heads[problem.index(rule.source, k - rule.behind)] + rule.gap);
    }
  }
  for (std::uint32_t k = problem.microbatches; k-- > 0;) {
    for (const auto& precedence : std::views::reverse(precedences_)) {
      if (k < precedence.behind) continue;
      Ticks& tail = tails[problem.index(precedence.source, k - precedence.behind)];
      tail = std::max(tail, tails[problem.index(precedence.op, k)] + precedence.gap);
    }
  }
  Ticks longest = 0;
  for (std::size_t block = 0; block < heads.size(); ++block) longest = std::max(longest, heads[block] + tails[block]);
  return longest;
}

void Windows::widen(const Windows& other) {
  for (std::size_t block = 0; block < heads.size(); ++block) {
    heads[block] = std::min(heads[block], other.heads[block]);
    tails[block] = std::min(tails[block], other.tails[block]);
  }
}

}  // namespace pipeplan::solver
