#include "solver/methods/sweep.h"

#include <algorithm>
#include <array>
#include <cassert>
#include <ranges>
#include <span>
#include <utility>

namespace pipeplan::solver {

/// One pass. It holds its own copies of all pointers, so that they can stay in registers.
template <bool HasShared>
class Sweeper::Pass {
 public:
  Pass(Sweeper& sweeper, Noise noise, Random* random)
      : sweeper_(sweeper),
        problem_(sweeper.problem_.forward),
        random_(random),
        floor_(sweeper.longest_ - static_cast<Ticks>(tuning::sweep::slack * sweeper.mean_duration_)),
        idle_price_(noise.thrift * noise.size) {
    const double lean = backwards_ ? -noise.lean : noise.lean;
    for (std::size_t i = 0; random != nullptr && i < tuning::sweep::draws; ++i) {
      const double draw = tuning::sweep::lenience + random->halvings();
      allowances_[0][i] = noise.size * sweeper.mean_duration_ * (draw - lean);
      allowances_[1][i] = noise.size * sweeper.mean_duration_ * (draw + lean);
    }
  }

  std::size_t run() {
    const std::vector<std::uint32_t>& previous = sweeper_.previous_order_;
    for (const std::uint32_t front : std::views::reverse(previous)) {
      if (cells_[front].was_backwards == backwards_) continue;
      for (std::uint32_t block = 0; block != front;) {
        block = random_ != nullptr ? choose(front) : front;
        place(block);
      }
    }
    for (const Lane& lane : sweeper_.lanes_) longest_ = std::max(longest_, lane.free + cells_[*lane.next].path);
    sweeper_.longest_ = longest_;
    return work_;
  }

 private:
  /// The blocks at the front of a lane that a later one would pass, summed up so that each further one is a step.
  /// The paths from their own inputs only get shorter by that, and are left out.
  struct Passed {
    void add(const OpFacts& op, Ticks output_path) {
      work += op.duration;
      leaving_path = std::max(leaving_path, work + output_path);
      memory += op.memory;
      peak = std::max(peak, memory);
    }

    /// The longest path from their start, if the lane goes on for `rest`.
    Ticks path(Ticks rest) const { return std::max(leaving_path, work + rest); }

    Ticks work = 0;
    Ticks leaving_path = 0;  ///< The longest path from their start that leaves the lane.
    Memory memory = 0;
    Memory peak = 0;
  };

  static bool is_shared(const OpFacts& op) { return HasShared && op.width > 1; }
  std::span<const DeviceId> devices_of(const Cell& cell) const { return problem_.ops[cell.op].devices; }

  Ticks earliest_start(const Cell& cell) const {
    const OpFacts& op = ops_[cell.op];
    Ticks start = std::max(cell.ready, lanes_[op.device].free);
    if (is_shared(op)) {
      for (const DeviceId d : devices_of(cell)) start = std::max(start, lanes_[d].free);
    }
    return start;
  }

  [[gnu::always_inline]] void place(std::uint32_t block) {
    Cell& cell = cells_[block];
    const OpFacts& op = ops_[cell.op];
    const Ticks end = earliest_start(cell) + op.duration;
    const auto occupy = [&](Lane& lane) { lane = {lane.next + 1, end, lane.room - op.memory}; };
    if (is_shared(op)) {
      TwoLargest free;
      for (const DeviceId device : devices_of(cell)) {
        free.add(lanes_[device].free);
        occupy(lanes_[device]);
      }
      sweeper_.runner_up_[block] = free.second;
    } else {
      occupy(lanes_[op.device]);
    }
    Balance* const balance = &balances_[block];
    ++balance[to_next_block_];
    for (std::uint32_t i = op.first_output; i < op.last_output; ++i) {
      const Output output = outputs_[i];
      Cell& reader = (&cell)[output.offset];
      reader.ready = std::max(reader.ready, end + output.delay);
      ++balance[output.offset];
    }
    const Entry entry = next_entries_[block];
    longest_ = std::max(longest_, end + entry.ready);
    cell.output_path = std::exchange(cell.ready, entry.ready);
    cell.path = end;
    cell.was_backwards = backwards_;
    *balance = entry.balance;
    *placed_++ = block;
  }

  /// The longest path from the end of the block at `place` in a lane that does not follow that lane.
  Ticks path_off_lane(const std::uint32_t* place) const {
    const Cell& cell = cells_[*place];
    const Ticks rest = cell.path - ops_[cell.op].duration;
    return std::max(cell.output_path, cells_[place[1]].path < rest ? rest : sweeper_.runner_up_[*place]);
  }

  /// The longest path if a block on several devices goes first on all of them; `never` if it cannot.
  Ticks shared_path_if_pulled(std::uint32_t block) const {
    const Cell& cell = cells_[block];
    const OpFacts& op = ops_[cell.op];
    Ticks rest = cell.output_path;
    for (const DeviceId device : devices_of(cell)) {
      const Lane& lane = lanes_[device];
      Passed passed;
      const std::uint32_t* place = lane.next;
      for (; *place != block; ++place) {
        if (place == lane.next + reach) return never;
        const Cell& other = cells_[*place];
        passed.add(ops_[other.op], ops_[other.op].width > op.width ? path_off_lane(place) : other.output_path);
      }
      if (passed.peak + op.memory > lane.room) return never;
      rest = std::max(rest, passed.path(cells_[place[1]].path));
    }
    return earliest_start(cell) + op.duration + rest;
  }

  [[gnu::always_inline]] void move_to_front(std::uint32_t* slot, Lane& lane) {
    const std::uint32_t block = *slot;
    for (; slot != lane.next; --slot) {
      Cell& cell = cells_[slot[0] = slot[-1]];
      if (is_shared(ops_[cell.op])) continue;
      cell.path = ops_[cell.op].duration + std::max(cell.output_path, cells_[slot[1]].path);
    }
    *slot = block;
  }

  /// The block to place next: the first of the few behind `front` on its device that looks no worse ahead of it,
  /// or else `front`.
  [[gnu::always_inline]] std::uint32_t choose(std::uint32_t front) {
    const Cell& first = cells_[front];
    const OpFacts* before = &ops_[first.op];
    Lane& lane = lanes_[is_shared(*before) ? devices_of(first)[random_->below(before->width)] : before->device];

    // Bit i is for the block that would pass i + 1 others.
    std::uint32_t waiting = ~0U;
#pragma GCC unroll 32
    for (std::size_t i = reach; i > 0; --i) waiting = 2 * waiting + (balances_[lane.next[i]] >> 31);

    const Ticks first_start = earliest_start(first);
    Ticks current = std::max(floor_, first_start + first.path);
    Ticks output_path = first.output_path;
    Passed passed;
    std::uint32_t* slot = lane.next + 1;
    for (std::uint32_t ready = ~waiting;; ++slot, ready >>= 1) {
      if (ready == 0) return front;
      work_ += tuning::cost::sweep_move;
      passed.add(*before, is_shared(*before) ? path_off_lane(slot - 1) : output_path);
      const Cell& cell = cells_[*slot];
      const OpFacts& op = *(before = &ops_[cell.op]);
      output_path = cell.output_path;
      current = std::max(current, cell.ready + cell.path);
      Ticks start = std::max(cell.ready, lane.free);
      Ticks path = start + op.duration + std::max(output_path, passed.path(cells_[slot[1]].path));
      const std::uint32_t is_able = ready & std::uint32_t{passed.peak + op.memory <= lane.room};
      if (is_shared(op)) {
        // It comes up on each of its devices, and is as many times more costly to try.
        if (is_able == 0 || random_->below(op.width) > 1) continue;
        work_ += tuning::cost::sweep_shared_move * op.width;
        path = shared_path_if_pulled(*slot);
        if (path == never) continue;
        start = earliest_start(cell);
      }
      const double cost = static_cast<double>(path - current) + idle_price_ * static_cast<double>(start - first_start);
      const double allowance = allowances_[*slot < front ? 1 : 0][work_ % tuning::sweep::draws];
      // One branch for all three tests, as each is hard to predict.
      if ((is_able & std::uint32_t{cost <= allowance}) != 0) break;
    }

    work_ += tuning::cost::sweep_pull;
    const std::uint32_t chosen = *slot;
    if (is_shared(*before)) {
      for (const DeviceId d : devices_of(cells_[chosen]))
        move_to_front(std::find(lanes_[d].next, lanes_[d].next + reach, chosen), lanes_[d]);
    } else {
      move_to_front(slot, lane);
    }
    return chosen;
  }

  Sweeper& sweeper_;
  const Problem& problem_;
  Random* const random_;
  const Ticks floor_;        ///< Paths shorter than this count as equal.
  const double idle_price_;  ///< Of each tick by which a move makes a device start later.
  const bool backwards_ = sweeper_.backwards_;
  const std::ptrdiff_t to_next_block_ = backwards_ ? -std::ssize(problem_.ops) : std::ssize(problem_.ops);
  const OpFacts* const ops_ = sweeper_.directions_[backwards_ ? 1 : 0].ops.data();
  const Output* const outputs_ = sweeper_.directions_[backwards_ ? 1 : 0].outputs.data();
  const Entry* const next_entries_ = sweeper_.directions_[backwards_ ? 0 : 1].entries.data();
  Cell* const cells_ = sweeper_.cells_.data();
  Balance* const balances_ = sweeper_.balances_.data();
  Lane* const lanes_ = sweeper_.lanes_.data();
  std::uint32_t* placed_ = sweeper_.order_.data();
  /// What a move may cost, if it pulls a later micro-batch and if an earlier one. Moves take turns at these, which is
  /// far quicker than a draw for each.
  std::array<std::array<double, tuning::sweep::draws>, 2> allowances_{};
  Ticks longest_ = 0;
  std::size_t work_ = 0;
};

Work Sweeper::block_cost(const Problem& problem) {
  return static_cast<Work>(tuning::cost::sweep_block(problem.size, problem.ops.size()) +
                           tuning::cost::usual_sweep_moves);
}

std::size_t Sweeper::pass(Noise noise, Random* random) {
  turn_round();
  return has_shared_ ? Pass<true>(*this, noise, random).run() : Pass<false>(*this, noise, random).run();
}

void Sweeper::improve(Sequence& sequence, Stretch stretch, Cooling cooling, Ticks bound, Random& random,
                      Budget& budget) {
  const std::size_t blocks = stretch.size() + rows_.size();
  const std::size_t pass_cost = blocks * tuning::cost::sweep_block(problem_.forward.size, problem_.forward.ops.size());
  load(sequence, stretch);
  pass({}, nullptr);
  Ticks best = longest_;
  for (std::size_t i = 1; i <= cooling.passes && best > bound && !budget.is_spent(); ++i) {
    Noise noise = cooling.noise;
    noise.size *= static_cast<double>(cooling.passes - i) / static_cast<double>(cooling.passes);
    budget.spend(pass_cost + pass(noise, &random));
    sort_order();
    if (longest_ > best) continue;
    best = longest_;
    for (std::size_t j = 0; j < order_.size(); ++j) {
      sequence[backwards_ ? stretch.end - 1 - j : stretch.begin + j] = cells_[order_[j]].op;
    }
  }
  assert(stretch.size() < sequence.size() ? best <= engine_makespan(problem_.forward, sequence)
                                          : best == engine_makespan(problem_.forward, sequence));
}

}  // namespace pipeplan::solver
