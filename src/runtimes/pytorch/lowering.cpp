#include <algorithm>
#include <functional>
#include <queue>
#include <utility>
#include <vector>

#include "runtimes/pytorch/pytorch.h"

namespace pipeplan {
namespace {

/// The stages that a rank keeps gathered: those of its next cells, as far as it takes to see `max_active_stages`.
class GatherWindow {
 public:
  struct StageState {
    std::uint32_t use_count = 0;     ///< The stage's actions in the window.
    std::uint32_t gather_order = 0;  ///< Which UNSHARD of the row gathered it, from 1; 0 while it is sharded.
  };

  /// `stages` is zero for every stage, and is again once the row is through.
  GatherWindow(const Row& row, std::vector<StageState>& stages) : row_(row), stages_(stages) {}

  /// Appends the RESHARDs and UNSHARDs that precede the next cell, or that end the row.
  void advance(Row& out) {
    while (distinct_ < max_active_stages && end_ < row_.size()) {
      for (const Action& action : cell_at(row_, end_)) {
        if (stages_[action.stage].use_count++ == 0) add_stage(action.stage);
        ++end_;
      }
    }
    std::ranges::sort(left_, {}, [&](std::uint32_t stage) { return stages_[stage].gather_order; });
    for (const std::uint32_t stage : left_) {
      if (stages_[stage].use_count > 0) continue;
      stages_[stage].gather_order = 0;
      out.push_back({.kind = ActionKind::reshard, .stage = stage});
    }
    for (const std::uint32_t stage : to_gather_) out.push_back({.kind = ActionKind::unshard, .stage = stage});
    left_.clear();
    to_gather_.clear();
  }

  void pass(const Action& action) {
    if (--stages_[action.stage].use_count > 0) return;
    --distinct_;
    left_.push_back(action.stage);
  }

 private:
  void add_stage(std::uint32_t stage) {
    ++distinct_;
    if (stages_[stage].gather_order != 0) return;
    stages_[stage].gather_order = ++gather_count_;
    to_gather_.push_back(stage);
  }

  const Row& row_;
  std::vector<StageState>& stages_;
  std::size_t end_ = 0;
  std::uint32_t distinct_ = 0;
  std::uint32_t gather_count_ = 0;
  std::vector<std::uint32_t> left_;       ///< Left the window with the previous cell, and may enter it again.
  std::vector<std::uint32_t> to_gather_;  ///< In the window, but not yet gathered.
};

void add_sharding_and_reductions(Ranks& ranks, std::size_t stages, std::uint32_t microbatches) {
  std::vector<GatherWindow::StageState> states(stages);
  std::vector<std::uint32_t> accumulated(stages);
  Row out;
  for (Row& row : ranks) {
    GatherWindow window(row, states);
    out.clear();
    for (std::size_t position = 0; position < row.size();) {
      const std::span<const Action> cell = cell_at(row, position);
      window.advance(out);
      for (const Action& action : cell) out.push_back(action);
      for (const Action& action : cell) {
        window.pass(action);
        if (accumulates(action.kind) && ++accumulated[action.stage] == microbatches) {
          out.push_back({.kind = ActionKind::reduce_grad, .stage = action.stage});
          out.push_back({.kind = ActionKind::wait_reduce_grad, .stage = action.stage});
        }
      }
      position += cell.size();
    }
    window.advance(out);
    row = out;
  }
}

/// Gives the ranks turns in order, one cell each, and posts each send together with its receive. That makes both
/// ends of a channel agree on the order, and lets no send block. An activation's send is waited for after the backward
/// of its micro-batch, when the peer must have received it, and a gradient's at the end of the row.
class MessageSweep {
 public:
  MessageSweep(const Ranks& ranks, std::span<const ChainStage> stages, std::uint32_t microbatches)
      : ranks_(ranks),
        stages_(stages),
        microbatches_(microbatches),
        positions_(ranks.size()),
        asleep_(ranks.size()),
        sent_(2 * stages.size() * microbatches),
        lowered_(ranks.size()) {}

  Ranks run() {
    for (std::uint32_t rank = 0; rank < ranks_.size(); ++rank) {
      lowered_[rank].reserve(4 * ranks_[rank].size());  // A compute adds at most a receive, a send and its wait.
      turns_.emplace(0, rank);
    }
    while (!turns_.empty()) {
      const Turn turn = turns_.top();
      turns_.pop();
      take(turn);
    }
    for (Row& row : lowered_) append_gradient_waits(row);
    return std::move(lowered_);
  }

 private:
  /// A sweep's number and a rank. A rank that lacks an input has no turn until it is sent something, so that the
  /// work does not grow with the idle time.
  using Turn = std::pair<std::uint32_t, std::uint32_t>;

  std::uint32_t stage_count() const { return static_cast<std::uint32_t>(stages_.size()); }
  bool crosses_ranks(const std::optional<Transfer>& transfer) const {
    return transfer && stages_[transfer->from].device != stages_[transfer->to].device;
  }
  bool has_input(const Action& action) const {
    const std::optional<Transfer> input = input_of(action, stage_count());
    return !crosses_ranks(input) || sent_[input->index(microbatches_)];
  }

  void take(Turn turn) {
    const auto [sweep, rank] = turn;
    if (positions_[rank] == ranks_[rank].size()) return;
    const std::span<const Action> cell = cell_at(ranks_[rank], positions_[rank]);
    asleep_[rank] = !std::ranges::all_of(cell, [&](const Action& action) { return has_input(action); });
    if (asleep_[rank]) return;
    for (const Action& action : cell) lowered_[rank].push_back(action);
    for (const Action& action : cell) {
      // A backward whose gradient comes from another rank follows a forward whose activation was sent there.
      if (passes_gradient(action.kind) && crosses_ranks(input_of(action, stage_count())))
        lowered_[rank].push_back(with_kind(action, ActionKind::wait_send_forward));
    }
    for (const Action& action : cell) {
      if (const auto output = output_of(action, stage_count()); crosses_ranks(output)) post(*output, turn);
    }
    positions_[rank] += cell.size();
    turns_.emplace(sweep + 1, rank);
  }

  static void append_gradient_waits(Row& row) {
    for (std::size_t index = 0, end = row.size(); index < end; ++index) {
      if (row[index].kind == ActionKind::send_backward)
        row.push_back(with_kind(row[index], ActionKind::wait_send_backward));
    }
  }

  void post(const Transfer& transfer, Turn turn) {
    const auto [sweep, rank] = turn;
    const std::uint32_t peer = stages_[transfer.to].device;
    lowered_[rank].push_back(transfer.send());
    lowered_[peer].push_back(transfer.receive());
    sent_[transfer.index(microbatches_)] = true;
    if (asleep_[peer]) turns_.emplace(peer > rank ? sweep : sweep + 1, peer);
    asleep_[peer] = false;
  }

  const Ranks& ranks_;
  std::span<const ChainStage> stages_;
  std::uint32_t microbatches_;
  std::vector<std::size_t> positions_;
  std::vector<bool> asleep_;
  std::vector<bool> sent_;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns_;
  Ranks lowered_;
};

}  // namespace

Ranks lower(Ranks computes, std::span<const ChainStage> stages, std::uint32_t microbatches) {
  add_sharding_and_reductions(computes, stages.size(), microbatches);
  return MessageSweep(computes, stages, microbatches).run();
}

}  // namespace pipeplan
