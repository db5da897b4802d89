#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "pipeplan/document.h"
#include "runtimes/pytorch/ranks.h"

namespace pipeplan {

/// The ranks' actions, indexed by stage, kind and micro-batch. It costs memory for the actions that there are,
/// whatever their numbers claim. Pointers to actions of one rank compare in the order that the rank runs them.
class Program {
 public:
  using Actions = std::span<const Action* const>;
  static constexpr std::uint32_t no_rank = std::numeric_limits<std::uint32_t>::max();

  Program(const Ranks& ranks, Format form);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  /// Of the CSV that has these actions, or is to have them.
  Format form() const { return form_; }
  const Ranks& ranks() const { return ranks_; }
  std::uint32_t rank_count() const { return static_cast<std::uint32_t>(ranks_.size()); }
  /// The highest stage that computes, plus one.
  std::uint32_t stage_count() const { return static_cast<std::uint32_t>(rank_of_.size()); }
  /// The count that most stages run, so that one slip does not leave all the others short.
  std::uint32_t microbatches() const { return microbatches_; }
  /// The first compute with the highest micro-batch number; null when there is no compute.
  const Action* highest() const { return highest_; }
  /// Whether there is any backward, and any I or W.
  bool trains() const { return trains_; }
  bool splits() const { return splits_; }
  /// Whether there is any WAIT_ cell. The comms form of PyTorch 2.13 has none.
  bool has_waits() const { return has_waits_; }

  /// The rank with most of the stage's computes, or `no_rank`. Its actions on other ranks are not indexed.
  std::uint32_t rank_of(std::uint32_t stage) const { return stage < stage_count() ? rank_of_[stage] : no_rank; }
  std::span<const std::uint32_t> stage_ranks() const { return rank_of_; }
  bool crosses_ranks(const std::optional<Transfer>& transfer) const {
    return transfer && rank_of(transfer->from) != rank_of(transfer->to);
  }
  /// Whether unreadable or misplaced cells may be the reason for whatever the stage lacks.
  bool has_lost_cells(std::uint32_t stage) const { return lost_cells_[rank_of(stage)]; }

  /// The first action of a stage that has a rank.
  const Action& first_of(std::uint32_t stage) const;
  /// By micro-batch, then in their rank's order. Here and below, B and I are one kind.
  Actions all(std::uint32_t stage, ActionKind kind) const {
    return stage < stage_count() ? lists_[list_of(stage, kind)].actions : Actions();
  }
  /// The actions with the key's stage, kind and micro-batch.
  Actions copies(const Action& key) const {
    if (key.stage >= stage_count()) return {};
    const auto& [actions, is_dense] = lists_[list_of(key.stage, key.kind)];
    if (!is_dense) return search(actions, key.microbatch);
    return key.microbatch < actions.size() ? actions.subspan(key.microbatch, 1) : Actions();
  }
  /// Null unless there is exactly one: rules about order pass over what is missing or repeated.
  const Action* find(const Action& key) const {
    const Actions found = copies(key);
    return found.size() == 1 ? found.front() : nullptr;
  }
  /// Whether the action is on its stage's rank, within the micro-batches, and the only one of its kind.
  bool is_sound(const Action& action) const {
    return action.kind != ActionKind::unreadable && action.microbatch < microbatches_ && find(action) == &action;
  }

 private:
  /// The actions of one stage and kind.
  struct List {
    Actions actions;
    bool is_dense = true;  ///< The k-th is for micro-batch k, as in most files.
  };

  static std::size_t list_of(std::uint32_t stage, ActionKind kind) {
    return stage * action_kind_count + static_cast<std::size_t>(passes_gradient(kind) ? ActionKind::backward : kind);
  }
  static Actions search(Actions actions, std::uint32_t microbatch);
  bool is_home(const Action& action, std::uint32_t rank) const {
    return action.kind != ActionKind::unreadable && rank_of(action.stage) == rank;
  }

  void find_ranks();
  void find_lost_cells();
  void index();
  void count_microbatches();

  const Ranks& ranks_;
  Format form_;
  std::vector<std::uint32_t> rank_of_;
  std::vector<bool> lost_cells_;
  std::vector<const Action*> indexed_;
  std::vector<List> lists_;  ///< They divide `indexed_` among them.
  const Action* highest_ = nullptr;
  std::uint32_t microbatches_ = 0;
  bool trains_ = false;
  bool splits_ = false;
  bool has_waits_ = false;
};

}  // namespace pipeplan
