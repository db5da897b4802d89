#include "solver/uneven/block_sweep.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "solver/uneven/tuning.h"

// Timing a lineup, from its end and from its start. The moves are in block_moves.cpp.
namespace pipeplan::solver::uneven {

BlockSweep::BlockSweep(const BlockProblem& problem, Lineup start)
    : problem_(problem),
      lineup_(std::move(start)),
      excess_charge_(tuning::sweep::excess_charge * problem.mean_memory),
      states_(problem.block_count() + 1),
      channel_free_(problem.workload.channels().size()),
      behind_(std::size_t{problem.send_count} * problem.microbatches),
      trial_free_(channel_free_.size(), -1),
      trial_behind_(channel_free_.size()) {
  if (!problem.is_plain) next_.resize(problem.block_count());
  for (std::uint32_t slot = 0; slot < problem.microbatches; ++slot) set_costs(slot);
  for (const Device& device : problem.workload.devices())
    lanes_.push_back(
        {std::vector(device.ops.size() * problem.microbatches + 1, static_cast<Cell>(problem.block_count()))});
  measure();
  for (const Cell cell : lineup_.cells) place(cell);
}

void BlockSweep::set_costs(std::uint32_t slot) {
  for (OpId op; op < problem_.op_count(); ++op) {
    State& state = states_[slot * problem_.op_count() + op];
    state.op = op;
    state.duration = problem_.workload.duration({op, lineup_.feed[slot]});
    state.memory = problem_.workload.memory({op, lineup_.feed[slot]});
  }
}

void BlockSweep::refeed(std::span<const std::uint32_t> feed) {
  for (std::uint32_t slot = 0; slot < feed.size(); ++slot) {
    if (std::exchange(lineup_.feed[slot], feed[slot]) != feed[slot]) set_costs(slot);
  }
}

void BlockSweep::pass(const Climate& climate, Random& random) {
  if (++passes_ % tuning::sweep::sort_interval == 0) sort_by_time(random);
  measure();
  floor_ = longest_ - static_cast<Ticks>(std::min(tuning::sweep::slack * climate.noise, static_cast<double>(longest_)));
  for (const Cell cell : lineup_.cells) {
    if (states_[cell].start >= 0) continue;
    const std::span<const DeviceId> devices = problem_.ops[states_[cell].op].devices;
    Lane& lane = lanes_[devices[devices.size() == 1 ? 0 : random.below(devices.size())]];
    while (pull(lane, climate, random)) {
    }
    place(cell);
  }
  std::swap(lineup_.cells, replayed_);
  lineup_.makespan = fits_ ? std::ranges::max_element(lanes_, {}, &Lane::free)->free : never;
}

/// Works out the tails and the lanes, and makes ready for a replay.
void BlockSweep::measure() {
  for (std::size_t d = 0; d < lanes_.size(); ++d) {
    lanes_[d].front = lanes_[d].cells.size() - 1;
    lanes_[d].free = 0;
    lanes_[d].room = problem_.rooms[d];
  }
  std::vector<Ticks>& channel_tails = channel_free_;
  std::ranges::fill(channel_tails, 0);
  longest_ = 0;
  for (const std::uint32_t cell : std::views::reverse(lineup_.cells)) {
    State& state = states_[cell];
    const BlockProblem::Op& op = problem_.ops[state.op];
    const State* siblings = &state - state.op;
    Ticks after = 0;
    for (const Edge& edge : op.outputs) after = std::max(after, edge.delay + siblings[edge.op].tail);
    state.out = after;
    for (std::size_t i = op.sends.size(); i-- > 0;) {
      const Send& send = op.sends[i];
      Ticks& tail = channel_tails[send.channel];
      behind_[send_index(cell) + i] = tail;
      tail = problem_.transfer(send) + std::max(tail, send.delay + siblings[send.consumer].tail);
      after = std::max(after, tail);
    }
    if (op.devices.size() > 1) measure_shared(cell);
    for (const DeviceId device : op.devices) {
      Lane& lane = lanes_[device];
      after = std::max(after, states_[lane.cells[lane.front]].tail);
      lane.cells[--lane.front] = cell;
    }
    state.tail = state.duration + after;
    state.was_ready = std::exchange(state.ready, 0);
    state.start = -1;
    state.waiting = op.inputs;
    longest_ = std::max(longest_, state.tail);
  }
  std::ranges::fill(channel_free_, 0);
  replayed_.clear();
  fits_ = true;
}

void BlockSweep::measure_shared(Cell cell) {
  Next next{cell};
  for (const DeviceId device : problem_.ops[states_[cell].op].devices) {
    const Cell other = lanes_[device].cells[lanes_[device].front];
    if (other == next.longest) continue;
    const Ticks tail = states_[other].tail;
    next =
        tail > next.first ? Next{other, tail, next.first} : Next{next.longest, next.first, std::max(next.second, tail)};
  }
  next_[cell] = next;
}

/// A block can be pulled ahead only once its inputs have been replayed. So the replay follows time, and now and then
/// a different point between each block's earliest start and its latest.
void BlockSweep::sort_by_time(Random& random) {
  std::vector<std::pair<double, Cell>> timed;
  timed.reserve(lineup_.cells.size());
  const double early = random.between(0.1, 0.9);
  for (const Cell cell : lineup_.cells) timed.emplace_back(early * static_cast<double>(states_[cell].start), cell);
  measure();
  for (auto& [time, cell] : timed) {
    time -= (1 - early) * static_cast<double>(states_[cell].tail);
    states_[cell].ready = states_[cell].was_ready;
  }
  std::ranges::stable_sort(timed, {}, &std::pair<double, Cell>::first);
  std::ranges::transform(timed, lineup_.cells.begin(), &std::pair<double, Cell>::second);
}

/// The block is at the front of its lanes.
void BlockSweep::place(Cell cell) {
  State& state = states_[cell];
  const BlockProblem::Op& op = problem_.ops[state.op];
  Ticks start = state.ready;
  for (const DeviceId device : op.devices) start = std::max(start, lanes_[device].free);
  state.start = start;
  const Ticks end = start + state.duration;
  for (const DeviceId device : op.devices) {
    Lane& lane = lanes_[device];
    ++lane.front;
    lane.free = end;
    lane.room -= state.memory;
    fits_ &= lane.room >= 0;
  }
  State* siblings = &state - state.op;
  const auto deliver = [&](OpId consumer, Ticks time) {
    siblings[consumer].ready = std::max(siblings[consumer].ready, time);
    --siblings[consumer].waiting;
  };
  for (const OpId follower : op.followers) --siblings[follower].waiting;
  for (const Edge& edge : op.outputs) deliver(edge.op, end + edge.delay);
  for (const Send& send : op.sends) {
    Ticks& free = channel_free_[send.channel];
    free = std::max(free, end) + problem_.transfer(send);
    deliver(send.consumer, free + send.delay);
  }
  replayed_.push_back(cell);
}

}  // namespace pipeplan::solver::uneven
