#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "solver/sequence.h"
#include "solver/tuning.h"
#include "support/budget.h"
#include "support/random.h"

namespace pipeplan::solver {

/// Local search that tries a move at every block of a stretch in one linear pass.
///
/// A pass replays the stretch, forwards and backwards in turn. The blocks behind its front have exact starts, and
/// those ahead still have the previous pass's times, which are their distances from the other end. So the longest
/// path through a device's next few blocks is known for any order of them, and one may be pulled ahead at once.
class Sweeper {
 public:
  struct Noise {
    /// A path that is longer by so many mean durations is accepted, and the chance halves for each time as much again.
    double size = 0;
    /// The share of that in favour of earlier micro-batches. Above 0 it drains the pipeline, and below it fills it.
    double lean = 0;
    /// Times the size, the price of each tick that a move makes its device wait, beside one of a longer path.
    double thrift = 0;
  };

  /// The noise falls to nothing over the passes.
  struct Cooling {
    Noise noise;
    std::size_t passes = 0;
  };

  explicit Sweeper(const ReversibleProblem& problem);

  /// About the work of one pass, per block.
  static Work block_cost(const Problem& problem);

  /// Reorders the stretch, unless every order tried makes the longest path through it longer. Ends early once that
  /// path is within `bound`.
  void improve(Sequence& sequence, Stretch stretch, Cooling cooling, Ticks bound, Random& random, Budget& budget);

 private:
  static constexpr std::size_t reach = tuning::sweep::reach;

  /// What a pass reads of an op.
  struct OpFacts {
    Ticks duration = 0;
    Memory memory = 0;
    std::uint32_t first_output = 0;
    std::uint32_t last_output = 0;
    std::uint32_t device = 0;  ///< Its first.
    std::uint32_t width = 0;   ///< How many it has.
  };

  struct Output {
    Ticks delay = 0;          ///< -never where the order on the devices already implies the wait.
    std::int32_t offset = 0;  ///< From one cell to the other.
  };

  /// One block, as the next pass to place it will see it. Placing a block turns its cell round for the pass after,
  /// which runs the other way: the time up to its end is that pass's `path`, and that to its inputs `output_path`.
  struct Cell {
    Ticks ready = 0;        ///< When the inputs placed so far arrive.
    Ticks path = 0;         ///< The longest path from its start.
    Ticks output_path = 0;  ///< The longest path from its end that does not follow its devices.
    OpId op;
    bool was_backwards = false;  ///< The direction of the last pass that placed it.
  };

  /// How many of a block's inputs are placed, less how many it has, so the top bit is set while it waits. Its op's
  /// block before it counts as an input.
  using Balance = std::uint32_t;

  /// A block when a pass begins.
  struct Entry {
    Ticks ready = 0;
    Balance balance = 0;
  };

  struct Lane {
    std::uint32_t* next = nullptr;
    Ticks free = 0;
    Memory room = 0;  ///< What is left of it.
  };

  struct Direction {
    std::vector<OpFacts> ops;
    std::vector<Output> outputs;
    std::vector<Entry> entries;  ///< Per cell.
    std::vector<Lane> lanes;     ///< When a pass begins.
  };

  template <bool HasShared>
  class Pass;

  Direction direction_of(const Problem& problem) const;
  void enter(const Sequence& sequence, Stretch stretch, bool backwards);
  void load(const Sequence& sequence, Stretch stretch);
  /// The ops have a spare cell before their first block and after their last.
  std::uint32_t cell_of(OpId op, std::uint32_t microbatch) const {
    return static_cast<std::uint32_t>(problem_.forward.index(op, microbatch + 1));
  }
  void turn_round();
  void sort_order();
  /// Returns the work of the moves that it tried. Without `random` it only times the stretch.
  std::size_t pass(Noise noise, Random* random);

  const ReversibleProblem& problem_;
  const double mean_duration_;
  const bool has_shared_;
  const std::size_t block_cells_;
  std::array<Direction, 2> directions_;
  bool backwards_ = false;

  std::vector<Cell> cells_;        ///< Those of blocks, then one per device that stands for what follows the stretch.
  std::vector<Balance> balances_;  ///< Per cell. They are read far more often than the rest.
  std::vector<std::vector<std::uint32_t>> rows_;  ///< Each device's blocks, padded at both ends with its own cell.
  std::vector<Lane> lanes_;
  std::vector<std::uint32_t> order_;
  std::vector<std::uint32_t> previous_order_;
  std::vector<std::uint32_t> buckets_;  ///< For sorting the order.
  std::vector<std::uint32_t> bucket_ends_;
  /// For a block on several devices, the second longest of the paths from its end that follow one of them.
  std::vector<Ticks> runner_up_;
  Ticks longest_ = 0;  ///< The longest path through the stretch.
};

}  // namespace pipeplan::solver
