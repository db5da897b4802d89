#include "runtimes/pytorch/program.h"

#include <algorithm>
#include <numeric>

namespace pipeplan {

Program::Program(const Ranks& ranks, Format form) : ranks_(ranks), form_(form), lost_cells_(ranks.size()) {
  for (const Row& row : ranks) {
    for (const Action& action : row) {
      has_waits_ |= is_send_wait(action.kind) || action.kind == ActionKind::wait_reduce_grad;
      if (!action.is_compute()) continue;
      if (action.stage >= stage_count()) rank_of_.resize(action.stage + std::size_t{1}, no_rank);
      if (highest_ == nullptr || action.microbatch > highest_->microbatch) highest_ = &action;
      trains_ |= action.kind != ActionKind::forward;
      splits_ |= action.kind == ActionKind::backward_input || action.kind == ActionKind::backward_weight;
    }
  }
  find_ranks();
  find_lost_cells();
  index();
  count_microbatches();
}

void Program::find_ranks() {
  std::vector<std::size_t> most(stage_count());
  std::vector<std::size_t> here(stage_count());
  for (std::uint32_t rank = 0; rank < rank_count(); ++rank) {
    for (const Action& action : ranks_[rank]) {
      if (!action.is_compute() || ++here[action.stage] <= most[action.stage]) continue;
      most[action.stage] = here[action.stage];
      rank_of_[action.stage] = rank;
    }
    for (const Action& action : ranks_[rank]) {
      if (action.is_compute()) here[action.stage] = 0;
    }
  }
}

void Program::find_lost_cells() {
  for (std::uint32_t rank = 0; rank < rank_count(); ++rank) {
    for (const Action& action : ranks_[rank]) {
      if (is_home(action, rank)) continue;
      lost_cells_[rank] = true;
      const bool has_home = action.kind != ActionKind::unreadable && rank_of(action.stage) != no_rank;
      if (has_home) lost_cells_[rank_of(action.stage)] = true;
    }
  }
}

/// A counting sort by stage and kind, then a stable one by micro-batch.
void Program::index() {
  const auto each_at_home = [&](auto&& visit) {
    for (std::uint32_t rank = 0; rank < rank_count(); ++rank) {
      for (const Action& action : ranks_[rank]) {
        if (is_home(action, rank)) visit(list_of(action.stage, action.kind), action);
      }
    }
  };
  lists_.resize(stage_count() * action_kind_count);
  std::vector<std::size_t> starts(lists_.size() + 1);
  each_at_home([&](std::size_t list, const Action&) { ++starts[list + 1]; });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  indexed_.resize(starts.back());
  std::vector<std::size_t> ends = starts;
  each_at_home([&](std::size_t list, const Action& action) {
    if (action.microbatch != ends[list] - starts[list]) lists_[list].is_dense = false;
    indexed_[ends[list]++] = &action;
  });
  for (std::size_t list = 0; list < lists_.size(); ++list) {
    const auto actions = std::span(indexed_).subspan(starts[list], ends[list] - starts[list]);
    if (!lists_[list].is_dense) std::ranges::stable_sort(actions, {}, &Action::microbatch);
    lists_[list].actions = actions;
  }
}

void Program::count_microbatches() {
  std::vector<std::uint32_t> counts;
  for (std::uint32_t stage = 0; stage < stage_count(); ++stage) {
    for (const ActionKind kind : {ActionKind::forward, ActionKind::backward}) {
      if (const Actions actions = all(stage, kind); !actions.empty()) counts.push_back(actions.back()->microbatch + 1);
    }
  }
  std::ranges::sort(counts);
  microbatches_ = !counts.empty() ? counts[counts.size() / 2] : highest_ != nullptr ? highest_->microbatch + 1 : 0;
}

const Action& Program::first_of(std::uint32_t stage) const {
  return *std::ranges::find(ranks_[rank_of(stage)], stage, &Action::stage);
}

Program::Actions Program::search(Actions actions, std::uint32_t microbatch) {
  return {std::ranges::lower_bound(actions, microbatch, {}, &Action::microbatch),
          std::ranges::upper_bound(actions, microbatch, {}, &Action::microbatch)};
}

}  // namespace pipeplan
