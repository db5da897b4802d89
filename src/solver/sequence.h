#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "bounds/problem.h"
#include "pipeplan/order.h"
#include "support/random.h"

namespace pipeplan::solver {

/// Every block once, each after its inputs. An op's k-th entry is its block of micro-batch k, and a device runs
/// its blocks in the order of their entries. Reversed, it is a sequence of the mirrored problem.
using Sequence = std::vector<OpId>;

/// The entries of a sequence from `begin` up to `end`.
struct Stretch {
  std::size_t begin = 0;
  std::size_t end = 0;

  std::size_t size() const { return end - begin; }
};

/// A sequence that keeps the memory limits, with its makespan; or none, which is worse than any.
struct Solution {
  Sequence sequence;
  Ticks makespan = never;

  bool exists() const { return makespan != never; }
  /// Becomes `other` if that is shorter.
  void keep_best(Solution other) {
    if (other.makespan < makespan) *this = std::move(other);
  }
};

/// What a method hands back: maybe a solution, and a makespan that no schedule is below.
struct Outcome {
  Solution solution;
  Ticks bound = 0;
};

/// A problem and its mirror image. Most methods here run as well from the end as from the start.
struct ReversibleProblem {
  explicit ReversibleProblem(Problem problem) : forward(std::move(problem)), mirror(forward.mirrored()) {}

  const Problem& facing(bool backwards) const { return backwards ? mirror : forward; }

  Problem forward;
  Problem mirror;
};

/// Counters of ops hash to the sum of their ops' keys, each as often as it has run, so a step is one addition.
inline std::uint64_t counter_key(OpId op) { return Random(op).next(); }

struct TwoLargest {
  Ticks first = 0;
  Ticks second = 0;

  void add(Ticks time) {
    second = std::max(second, std::min(first, time));
    first = std::max(first, time);
  }
};

/// A schedule being built by appending blocks, each as early as it can start.
class Frontier {
 public:
  explicit Frontier(const Problem& problem) : problem_(problem) {}

  /// The op's blocks so far, which is also the micro-batch of its next.
  std::uint32_t done(OpId op) const { return done_[op]; }
  Ticks makespan() const { return std::ranges::max(free_); }
  Ticks end(OpId op, std::uint32_t microbatch) const { return ends_[problem_.index(op, microbatch)]; }
  Ticks free_at(DeviceId device) const { return free_[device]; }
  Memory held(DeviceId device) const { return held_[device]; }
  bool is_ready(OpId op) const { return problem_.is_ready(op, done_); }
  bool fits(OpId op) const { return problem_.fits(problem_.ops[op], held_); }

  /// Of the op's next block, which must be ready.
  Ticks start(OpId id) const {
    const Problem::Op& op = problem_.ops[id];
    Ticks time = 0;
    for (const Edge& in : op.predecessors) time = std::max(time, ends_[problem_.index(in.op, done_[id])] + in.delay);
    for (const DeviceId device : op.devices) time = std::max(time, free_[device]);
    return time;
  }

  /// Returns the block's end.
  Ticks append(OpId id, Ticks not_before = 0) {
    const Problem::Op& op = problem_.ops[id];
    const Ticks end = std::max(start(id), not_before) + op.duration;
    ends_[problem_.index(id, done_[id]++)] = end;
    for (const DeviceId device : op.devices) {
      free_[device] = end;
      held_[device] += op.memory;
    }
    return end;
  }

 private:
  const Problem& problem_;
  std::vector<std::uint32_t> done_ = std::vector<std::uint32_t>(problem_.ops.size());
  std::vector<Ticks> ends_ = std::vector<Ticks>(problem_.block_count());
  std::vector<Ticks> free_ = std::vector<Ticks>(problem_.devices.size());
  std::vector<Memory> held_ = std::vector<Memory>(problem_.devices.size());
};

/// A solution of the mirrored problem.
Solution mirrored(Solution solution);

/// Starts every block as early as it can. No solution if a memory limit is exceeded.
Solution evaluate(const Problem& problem, Sequence sequence);

/// Sorts a stretch by the middle of the time in which each block can start, and returns the makespan. The devices'
/// orders stay as they are.
Ticks sort_by_time(const ReversibleProblem& problem, Sequence& sequence, Stretch stretch);

/// The ops of a valid, sorted timetable. Its bundles are dropped, which never delays a block.
Sequence sequence_of(const Timetable& timetable);

Order order_of(const Problem& problem, const Sequence& sequence);

/// The makespan by the timing engine, which is slow. Assertions hold each of the solver's own timers to it.
Ticks engine_makespan(const Problem& problem, Sequence sequence);

}  // namespace pipeplan::solver
