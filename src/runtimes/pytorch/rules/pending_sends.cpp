#include <algorithm>

#include "runtimes/pytorch/rules/rules.h"
#include "runtimes/pytorch/send_limit.h"

namespace pipeplan {

void check_pending_sends(const Ranks& ranks, const Timetable& computes, Findings& findings) {
  const std::optional<std::uint32_t> limit = computes.workload.spec().max_outstanding_sends;
  if (!limit || !needs_send_limit(computes)) return;
  for (std::uint32_t rank = 0; rank < ranks.size(); ++rank) {
    std::int64_t pending_count = 0;
    std::int64_t peak_count = 0;
    const Action* first_excess = nullptr;
    for (const Action& action : ranks[rank]) {
      if (is_send_wait(action.kind)) --pending_count;
      if (!is_send(action.kind)) continue;
      peak_count = std::max(peak_count, ++pending_count);
      if (first_excess == nullptr && pending_count > *limit) first_excess = &action;
    }
    if (first_excess == nullptr) continue;
    report_at(findings, Rule::memory, rank, *first_excess,
              "rank {} has up to {} pending sends, but the workload's memory assumes at most {} "
              "('max_outstanding_sends'), which {} exceeds; use the compute-only form (--to torch-csv), and load it "
              "with max_outstanding_sends={}",
              rank, peak_count, *limit, *first_excess, *limit);
  }
}

}  // namespace pipeplan
