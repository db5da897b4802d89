#include <algorithm>
#include <bit>
#include <numeric>

#include "solver/methods/sweep.h"

namespace pipeplan::solver {

Sweeper::Direction Sweeper::direction_of(const Problem& problem) const {
  Direction direction{.entries = std::vector<Entry>(block_cells_), .lanes = std::vector<Lane>(problem.devices.size())};
  for (OpId id; id < problem.op_count(); ++id) {
    const Problem::Op& op = problem.ops[id];
    const auto first = static_cast<std::uint32_t>(direction.outputs.size());
    for (const Edge& out : op.successors) {
      const bool is_implied = out.delay == 0 && std::ranges::equal(op.devices, problem.ops[out.op].devices);
      direction.outputs.push_back({is_implied ? -never : out.delay, static_cast<std::int32_t>(out.op - id)});
    }
    direction.ops.push_back({op.duration, op.memory, first, static_cast<std::uint32_t>(direction.outputs.size()),
                             op.devices.front(), static_cast<std::uint32_t>(op.devices.size())});
  }
  return direction;
}

Sweeper::Sweeper(const ReversibleProblem& problem)
    : problem_(problem),
      mean_duration_(problem.forward.mean_duration()),
      has_shared_(problem.forward.has_shared_ops()),
      block_cells_(problem.forward.block_count() + 2 * problem.forward.ops.size()),
      directions_{direction_of(problem.forward), direction_of(problem.mirror)},
      cells_(block_cells_ + problem.forward.devices.size()),
      balances_(cells_.size(), ~Balance{0}),
      rows_(problem.forward.devices.size()),
      runner_up_(has_shared_ ? block_cells_ : 0) {}

/// Times what comes before the stretch in one direction, and notes what it leaves to the stretch.
void Sweeper::enter(const Sequence& sequence, Stretch stretch, bool backwards) {
  const Problem& problem = problem_.facing(backwards);
  Direction& direction = directions_[backwards ? 1 : 0];
  const auto at = [&](std::size_t i) { return sequence[backwards ? sequence.size() - 1 - i : i]; };
  const std::size_t before = backwards ? sequence.size() - stretch.end : stretch.begin;
  Frontier frontier(problem);
  for (std::size_t i = 0; i < before; ++i) frontier.append(at(i));
  for (DeviceId d; d < problem.devices.size(); ++d) {
    direction.lanes[d] = {nullptr, frontier.free_at(d), problem.devices[d].room - frontier.held(d)};
  }

  std::vector<std::uint32_t> seen(problem.ops.size());
  for (std::size_t i = before; i < before + stretch.size(); ++i) {
    const OpId id = at(i);
    const std::uint32_t k = frontier.done(id) + seen[id]++;
    Entry entry;
    if (k > frontier.done(id)) --entry.balance;
    for (const Edge& in : problem.ops[id].predecessors) {
      if (frontier.done(in.op) > k) {
        entry.ready = std::max(entry.ready, frontier.end(in.op, k) + in.delay);
      } else {
        --entry.balance;
      }
    }
    direction.entries[cell_of(id, backwards ? problem.microbatches - 1 - k : k)] = entry;
  }
}

/// Leaves things as a forward pass would, but for the times, which the next pass only sets.
void Sweeper::load(const Sequence& sequence, Stretch stretch) {
  const Problem& forward = problem_.forward;
  enter(sequence, stretch, false);
  enter(sequence, stretch, true);
  const auto padding = [&](std::size_t device) { return static_cast<std::uint32_t>(block_cells_ + device); };
  for (std::size_t d = 0; d < rows_.size(); ++d) rows_[d].assign(reach + 1, padding(d));
  order_.clear();
  std::vector<std::uint32_t> done(forward.ops.size());
  for (std::size_t i = 0; i < stretch.end; ++i) {
    const OpId id = sequence[i];
    const std::uint32_t block = cell_of(id, done[id]++);
    if (i < stretch.begin) continue;
    const Entry& entry = directions_[1].entries[block];
    cells_[block] = {.ready = entry.ready, .op = id};
    balances_[block] = entry.balance;
    order_.push_back(block);
    for (const DeviceId device : forward.ops[id].devices) rows_[device].push_back(block);
  }
  for (std::size_t d = 0; d < rows_.size(); ++d) rows_[d].insert(rows_[d].end(), reach + 1, padding(d));
  previous_order_.resize(order_.size());
  backwards_ = false;
}

/// A block can be pulled only once its inputs are placed, so the order has to stay close to that in time. Sorting
/// it by starts lets the next pass place a block's inputs as early as any could end. Counting them into buckets of a
/// block or two is cheap enough for every pass.
void Sweeper::sort_order() {
  const Direction& direction = directions_[backwards_ ? 1 : 0];
  const auto start = [&](std::uint32_t block) { return cells_[block].path - direction.ops[cells_[block].op].duration; };
  const Ticks first = std::ranges::min(direction.lanes, {}, &Lane::free).free;
  const Ticks span = std::ranges::max(lanes_, {}, &Lane::free).free - first;
  const auto shift = std::bit_width(static_cast<std::uint64_t>(span) / order_.size());
  bucket_ends_.assign(static_cast<std::size_t>(span >> shift) + 2, 0);
  buckets_.resize(order_.size());
  for (std::size_t i = 0; i < order_.size(); ++i) {
    buckets_[i] = static_cast<std::uint32_t>((start(order_[i]) - first) >> shift);
    ++bucket_ends_[buckets_[i] + 1];
  }
  std::partial_sum(bucket_ends_.begin(), bucket_ends_.end(), bucket_ends_.begin());
  for (std::size_t i = 0; i < order_.size(); ++i) previous_order_[bucket_ends_[buckets_[i]]++] = order_[i];
  std::swap(order_, previous_order_);
}

void Sweeper::turn_round() {
  backwards_ = !backwards_;
  lanes_ = directions_[backwards_ ? 1 : 0].lanes;
  for (std::size_t d = 0; d < rows_.size(); ++d) {
    std::ranges::reverse(rows_[d]);
    lanes_[d].next = rows_[d].data() + reach + 1;
    cells_[rows_[d].front()].path = directions_[backwards_ ? 0 : 1].lanes[d].free;
  }
  std::swap(order_, previous_order_);
}

}  // namespace pipeplan::solver
