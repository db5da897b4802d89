#include "runtimes/pytorch/execution.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

// An Order holds each block once and no messages, so the timing engine cannot express a repeated cell, a late send or
// an early wait. Here the unit is the cell. What a cell needs of its own rank must precede it in the row, which is a
// static test. What it needs of another rank is one action at a time, and running that action resumes the waiting
// rank, so each cell is examined at most once for each of its inputs.
namespace pipeplan {
namespace {

/// Whether the wait follows its stage's backward, which the peer can only have caused after receiving the forward.
bool is_already_complete(const Program& program, const Action& wait) {
  if (wait.kind != ActionKind::wait_send_forward) return false;
  const Program::Actions backwards = program.copies(with_kind(wait, ActionKind::backward));
  return !backwards.empty() && backwards.front() < &wait;
}

class RowExecutor {
 public:
  RowExecutor(const Program& program, const ComputeBlocks& blocks, const Workload& workload)
      : program_(program),
        blocks_(blocks),
        workload_(workload),
        ranks_(program.rank_count()),
        ready_ranks_(program.rank_count()),
        channel_free_at_(workload.channels().size()),
        timetable_{workload, program.microbatches()} {
    std::iota(ready_ranks_.begin(), ready_ranks_.end(), 0);
    for (std::uint32_t rank = 0; rank < ranks_.size(); ++rank) ranks_[rank].actions.resize(get_row(rank).size());
    for (std::uint32_t rank = 0; rank < ranks_.size(); ++rank) match_messages_by_order(rank);
  }

  Execution run(std::span<const Finding> findings) && {
    while (!ready_ranks_.empty()) {
      const std::uint32_t rank = ready_ranks_.back();
      ready_ranks_.pop_back();
      advance(rank);
    }
    FaultContext context;
    for (const bool waits_for_peer : {false, true}) {
      for (std::uint32_t rank = 0; rank < ranks_.size(); ++rank) {
        const std::optional<Blocker>& blocker = ranks_[rank].blocker;
        if (blocker && (blocker->awaited != nullptr) == waits_for_peer) add_stall(rank, context);
      }
    }
    for (const Finding& finding : findings) {
      if (finding.severity == Severity::error && finding.offset) add_location(*finding.offset, context);
    }
    timetable_.sort();
    return {std::move(timetable_), std::move(context)};
  }

 private:
  /// Why an action cannot run: it waits for `awaited` on another rank, or else it has the fault `fault`.
  struct Blocker {
    const Action* action = nullptr;
    const Action* awaited = nullptr;
    std::string fault;
  };

  struct ActionState {
    Ticks start = 0;
    Ticks cell_end = 0;
    Ticks crossed_at = 0;             ///< When a compute's output has crossed its channel, if it has one.
    const Action* matched = nullptr;  ///< The message that the transport pairs with this one.
  };

  struct RankState {
    std::size_t front = 0;  ///< The index of the first action that has not run.
    Ticks clock = 0;
    std::optional<Blocker> blocker;
    std::vector<ActionState> actions;
    /// For each action from `front` on, the index of its first block in DeviceStall::blocks.
    std::vector<std::optional<std::size_t>> stalled_indices;
  };

  const Row& get_row(std::uint32_t rank) const { return program_.ranks()[rank]; }

  // The next two take only actions that are on their stage's rank.

  ActionState& get_state(const Action& action) {
    const std::uint32_t rank = program_.rank_of(action.stage);
    return ranks_[rank].actions[&action - get_row(rank).data()];
  }

  bool has_run(const Action& action) const {
    const std::uint32_t rank = program_.rank_of(action.stage);
    return &action < get_row(rank).data() + ranks_[rank].front;
  }

  const Action* find_first(const Action& key) const {
    const Program::Actions copies = program_.copies(key);
    return copies.empty() ? nullptr : copies.front();
  }

  /// Whether the row of the key's stage has a cell that could not be read, which may be the action `key`.
  bool may_be_unreadable(const Action& key) const {
    const std::uint32_t rank = program_.rank_of(key.stage);
    return rank < ranks_.size() && get_row(rank).back().kind == ActionKind::unreadable;
  }

  std::optional<Transfer> get_transfer(const Action& action) const {
    return (is_receive(action.kind) ? input_of : output_of)(action, program_.stage_count());
  }

  bool has_duration(const Action& compute) const {
    return !workload_.has_lists() || compute.microbatch < program_.microbatches();
  }

  /// Messages carry no tag: from one rank to another, the n-th send completes the n-th receive. Those that lack a
  /// counterpart or are repeated are left out, so that the fault shows at their own consumer and not at a later one.
  void match_messages_by_order(std::uint32_t rank) {
    std::map<std::uint32_t, std::pair<std::vector<const Action*>, std::vector<const Action*>>> by_sender;
    for (const Action& receive : get_row(rank)) {
      if (!is_receive(receive.kind) || program_.find(receive) != &receive) continue;
      const std::optional<Transfer> transfer = get_transfer(receive);
      const Action* send = program_.crosses_ranks(transfer) ? program_.find(transfer->send()) : nullptr;
      if (send == nullptr) continue;
      auto& [sends, receives] = by_sender[program_.rank_of(send->stage)];
      sends.push_back(send);
      receives.push_back(&receive);
    }
    for (auto& [sender, messages] : by_sender) {
      auto& [sends, receives] = messages;
      if (!std::ranges::is_sorted(sends)) std::ranges::sort(sends);
      for (std::size_t index = 0; index < sends.size(); ++index) {
        get_state(*sends[index]).matched = receives[index];
        get_state(*receives[index]).matched = sends[index];
      }
    }
  }

  /// Empty when an action like `key` precedes `action` on its rank, has run on another, or may be an unreadable cell.
  std::optional<Blocker> require(const Action& action, const Action& key) const {
    const Action* needed = find_first(key);
    if (needed == nullptr && may_be_unreadable(key)) return {};
    if (needed == nullptr) return Blocker{&action, nullptr, formatted("needs {}, but no row has it", key)};
    if (program_.rank_of(needed->stage) != program_.rank_of(action.stage))
      return has_run(*needed) ? std::nullopt : std::optional(Blocker{&action, needed});
    if (needed < &action) return {};
    return Blocker{&action, nullptr, formatted("needs {}, but that comes later in the row", *needed)};
  }

  /// The peer's message that completes `local`: the one matched by order, or else `counterpart`.
  Action get_match(const Action& local, const Action& counterpart) {
    const Action* posted = find_first(local);
    const Action* matched = posted != nullptr ? get_state(*posted).matched : nullptr;
    return matched != nullptr ? *matched : counterpart;
  }

  /// Empty when the rank has posted the message `local`, and the peer the one that completes it.
  std::optional<Blocker> require_completion(const Action& action, const Action& local, const Action& counterpart) {
    if (auto blocker = require(action, local)) return blocker;
    return require(action, get_match(local, counterpart));
  }

  std::optional<Blocker> find_compute_blocker(const Action& compute) {
    if (!has_duration(compute)) return Blocker{&compute, nullptr, "is past the workload's micro-batches"};
    if (compute.kind == ActionKind::backward_weight)
      return require(compute, with_kind(compute, ActionKind::backward_input));
    if (compute.kind != ActionKind::forward) {
      if (auto blocker = require(compute, with_kind(compute, ActionKind::forward))) return blocker;
    }
    const std::optional<Transfer> input = input_of(compute, program_.stage_count());
    if (!input) return {};
    if (program_.form() != Format::torch_comms_csv || !program_.crosses_ranks(input))
      return require(compute, input->producer());
    if (auto blocker = require_completion(compute, input->receive(), input->send())) return blocker;
    // A receive that is matched with another send gets the wrong data; the compute is not drawn before the right one.
    return require(compute, input->send());
  }

  std::optional<Blocker> find_blocker(std::uint32_t rank, const Action& action) {
    if (action.kind == ActionKind::unreadable) return {};
    if (program_.rank_of(action.stage) != rank) return Blocker{&action, nullptr, "is not for one of its stages"};
    if (action.is_compute()) return find_compute_blocker(action);
    if (!has_microbatch(action.kind)) return {};
    const std::optional<Transfer> transfer = get_transfer(action);
    if (!program_.crosses_ranks(transfer)) return Blocker{&action, nullptr, "has no peer"};
    if (is_send_wait(action.kind)) return require_completion(action, transfer->send(), transfer->receive());
    return is_send(action.kind) ? require(action, transfer->producer()) : std::nullopt;
  }

  /// 0 for a message whose cell is unreadable.
  Ticks get_post_time(const Action& message) {
    const Action* posted = find_first(message);
    return posted != nullptr ? get_state(*posted).start : 0;
  }

  /// When the inputs of `block`, which belongs to `compute`, have arrived from outside its cell.
  Ticks get_arrival_time(const Action& compute, Block block) {
    Ticks arrival = 0;
    for (const Edge& edge : workload_.op(block.op).predecessors) {
      const Action* producer = find_first(blocks_.get_key({edge.op, block.microbatch}));
      if (producer == nullptr || !has_run(*producer)) continue;
      const Ticks transfer_time = workload_.transfer(edge.op, block.op);
      const ActionState& state = get_state(*producer);
      arrival = std::max(arrival, (transfer_time > 0 ? state.crossed_at : state.cell_end) + edge.delay);
      const bool is_remote = program_.rank_of(producer->stage) != program_.rank_of(compute.stage);
      if (!is_remote || program_.form() != Format::torch_comms_csv) continue;
      const Transfer input = input_of(compute, program_.stage_count()).value();
      const Ticks sent = std::max(get_post_time(input.send()), get_post_time(get_match(input.receive(), input.send())));
      arrival = std::max(arrival, sent + transfer_time + edge.delay);
    }
    return arrival;
  }

  /// Queues the outputs of a cell that has ended on their channels, in the order of their consumers.
  void queue_outputs(std::span<const Action> cell, Ticks cell_end) {
    std::vector<std::pair<Send, const Action*>> outputs;
    for (const Action& compute : cell) {
      const std::optional<Block> block = blocks_.block_of(compute);
      if (!block) continue;
      for (const Send& send : workload_.op(block->op).sends) outputs.emplace_back(send, &compute);
    }
    std::ranges::stable_sort(outputs, {}, [](const auto& output) { return output.first.consumer; });
    for (const auto& [send, compute] : outputs) {
      Ticks& free_at = channel_free_at_[send.channel];
      free_at = std::max(free_at, cell_end) + workload_.channels()[send.channel].transfer;
      get_state(*compute).crossed_at = free_at;
    }
  }

  void run_computes(std::span<const Action> cell, Ticks& clock) {
    for (const Action& compute : cell) {
      if (const std::optional<Block> block = blocks_.block_of(compute))
        clock = std::max(clock, get_arrival_time(compute, *block));
    }
    const std::size_t block_count = timetable_.blocks.size();
    for (const Action& compute : cell) {
      get_state(compute).start = clock;
      for (const Step& step : get_steps(compute)) {
        timetable_.blocks.push_back({clock, step.op, step.microbatch, step.join});
        clock += workload_.duration(step.block());
      }
    }
    if (timetable_.blocks.size() > block_count) timetable_.blocks.back().join = Join::none;
    for (const Action& compute : cell) get_state(compute).cell_end = clock;
    if (!channel_free_at_.empty()) queue_outputs(cell, clock);
  }

  /// The result is valid until the next call.
  std::span<const Step> get_steps(const Action& compute) {
    steps_.clear();
    blocks_.append_steps(steps_, compute);
    return steps_;
  }

  void resume_peer(const Action& action) {
    const std::optional<Transfer> transfer = get_transfer(action);
    if (!program_.crosses_ranks(transfer)) return;
    const std::uint32_t peer = program_.rank_of(is_receive(action.kind) ? transfer->from : transfer->to);
    if (!ranks_[peer].blocker || ranks_[peer].blocker->awaited != &action) return;
    ranks_[peer].blocker.reset();
    ready_ranks_.push_back(peer);
  }

  void advance(std::uint32_t rank) {
    RankState& state = ranks_[rank];
    while (state.front < get_row(rank).size()) {
      const std::span<const Action> cell = cell_at(get_row(rank), state.front);
      for (const Action& action : cell) {
        state.blocker = find_blocker(rank, action);
        if (state.blocker) return;
      }
      const Action& first = cell.front();
      if (first.is_compute()) {
        run_computes(cell, state.clock);
      } else {
        state.actions[state.front].start = state.clock;
        if (is_send_wait(first.kind) && !is_already_complete(program_, first)) {
          const Transfer transfer = get_transfer(first).value();
          state.clock = std::max(state.clock, get_post_time(get_match(transfer.send(), transfer.receive())));
        }
      }
      state.front += cell.size();
      for (const Action& action : cell) resume_peer(action);
    }
  }

  void add_stall(std::uint32_t rank, FaultContext& context) {
    RankState& state = ranks_[rank];
    const auto& [action, awaited, fault] = state.blocker.value();
    DeviceStall stall{DeviceId(rank), state.clock,
                      awaited != nullptr
                          ? formatted("rank {} waits at {} for {}, which never runs", rank, *action, *awaited)
                          : formatted("rank {} stops at {}, which {}", rank, *action, fault)};
    for (const Action& pending : std::span(get_row(rank)).subspan(state.front)) {
      std::optional<std::size_t>& index = state.stalled_indices.emplace_back();
      if (!pending.is_compute()) continue;
      if (program_.rank_of(pending.stage) != rank || !has_duration(pending)) {
        ++context.omitted_block_count;
        continue;
      }
      for (const Step& step : get_steps(pending)) {
        if (!index) index = stall.blocks.size();
        stall.blocks.push_back(step.block());
      }
    }
    context.stalls.push_back(std::move(stall));
  }

  /// A cell that could not be read has no action, and takes the time of the next one in its row.
  void add_location(std::size_t offset, FaultContext& context) const {
    // An `unreadable` action comes last, but has the offset of its row's start.
    const auto get_row_offset = [](const Row& row) { return std::min(row.front().offset, row.back().offset); };
    const auto next_row = std::ranges::upper_bound(program_.ranks(), offset, {}, get_row_offset);
    if (next_row == program_.ranks().begin()) return;
    const auto rank = static_cast<std::uint32_t>(next_row - program_.ranks().begin() - 1);
    const RankState& state = ranks_[rank];
    std::span<const Action> row = get_row(rank);
    if (row.back().kind == ActionKind::unreadable) row = row.first(row.size() - 1);
    const std::size_t index = std::ranges::lower_bound(row, offset, {}, &Action::offset) - row.begin();
    const bool is_reached = index < std::min(state.front, row.size());
    CellLocation location{offset, DeviceId(rank), is_reached ? state.actions[index].start : state.clock};
    if (index < row.size() && row[index].offset == offset && row[index].is_compute()) {
      if (is_reached) {
        location.block = blocks_.block_of(row[index]);
      } else {
        location.stalled_index = state.stalled_indices[index - state.front];
      }
    }
    context.locations.push_back(location);
  }

  const Program& program_;
  const ComputeBlocks& blocks_;
  const Workload& workload_;
  std::vector<RankState> ranks_;
  std::vector<std::uint32_t> ready_ranks_;
  std::vector<Ticks> channel_free_at_;
  std::vector<Step> steps_;
  Timetable timetable_;
};

}  // namespace

Execution execute_rows(const Program& program, const ComputeBlocks& blocks, const Workload& workload,
                       std::span<const Finding> findings) {
  return RowExecutor(program, blocks, workload).run(findings);
}

bool may_delay_messages(const Program& program) {
  if (program.form() != Format::torch_comms_csv) return false;
  for (const Row& row : program.ranks()) {
    const Action* last_cell = nullptr;  // The first action of the latest cell with computes.
    bool may_be_blocked = false;
    for (const Action& action : row) {
      if (action.is_compute()) {
        if (may_be_blocked) return true;
        if (&action == row.data() || !(&action - 1)->overlaps_next) last_cell = &action;
      } else if (is_send(action.kind)) {
        const bool is_forward = action.kind == ActionKind::send_forward;
        const Action* compute =
            program.find(with_kind(action, is_forward ? ActionKind::forward : ActionKind::backward));
        if (may_be_blocked || compute == nullptr || last_cell == nullptr || compute < last_cell) return true;
      } else if (is_send_wait(action.kind) && !may_be_blocked) {
        may_be_blocked = !is_already_complete(program, action);
      }
    }
  }
  return false;
}

}  // namespace pipeplan
