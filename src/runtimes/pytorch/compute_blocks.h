#pragma once

#include <optional>
#include <vector>

#include "pipeplan/timing.h"
#include "runtimes/pytorch/rules/rules.h"

namespace pipeplan {

/// Translates between a program's computes and its workload's blocks. A frozen stage's backwards have no block.
class ComputeBlocks {
 public:
  ComputeBlocks(const Program& program, const Workload& workload);

  const Chain& chain() const { return chain_; }
  /// Whether some backwards have no block.
  bool drops_backwards() const;
  /// The order of the sound computes.
  Order order() const;
  /// The compute that stands for a block of that order.
  const Action* action_of(Block block) const;
  /// The first block of a compute, or of the compute that a send, its wait or a receive belongs to.
  std::optional<Block> block_of(const Action& action) const;
  /// The deadlock in a timing of that order, in the file's own words.
  Hang hang_of(const Timing& timing) const;
  /// Appends the blocks of a compute, each joined to the next.
  void append_steps(std::vector<Step>& steps, const Action& action) const;
  /// The key under which the program has the computes of a block.
  Action get_key(Block block) const;

 private:
  const Action* full_backward_of(const Action& weight) const;

  const Program& program_;
  Chain chain_;
  std::vector<Action> by_op_;
};

}  // namespace pipeplan
