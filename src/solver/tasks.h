#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "solver/sequence.h"
#include "support/budget.h"
#include "support/random.h"

namespace pipeplan::solver {

enum class Method : std::uint8_t { justify, dispatch, patterns, anneal, exact, deadline, prices, steady };
inline constexpr std::array method_names{"justify", "dispatch", "patterns", "anneal",
                                         "exact",   "deadline", "prices",   "steady"};

/// What a method's tasks have cost, and how many of them ended below the makespan or above the bound that they
/// began with.
struct Counters {
  std::atomic<Work> work = 0;
  std::atomic<int> runs = 0, shorter = 0, higher_bounds = 0;
};

/// What a running search shares with the thread that waits for it.
struct Monitor {
  std::atomic<bool> stop = false;
  std::atomic<Ticks> makespan = never;
  std::atomic<Ticks> bound = 0;
  std::atomic<Work> spent = 0;
  std::array<Counters, method_names.size()> counters;
};

inline constexpr Work endless_work = Work{1} << 56;

struct Task {
  Method method;
  Work work = 0;
  std::function<Outcome(Random&, Budget&)> run;
};

/// Runs batches of tasks. Each has its own budget and random numbers and sees nothing of the others, so what a
/// batch does never depends on the threads.
class TaskRunner {
 public:
  /// `threads` is 0 for all cores.
  TaskRunner(std::uint64_t seed, unsigned threads, bool must_repeat, Monitor& monitor);

  /// How many like tasks to run: `wanted`, or enough for all threads where the search need not repeat.
  std::size_t lanes(std::size_t wanted) const { return std::max(wanted, least_lanes_); }

  std::vector<Outcome> run(const std::vector<Task>& tasks);
  /// Tasks that share `work` equally. Each keeps its own solution, and returns the makespan of that.
  void run(Method method, std::size_t lanes, Work work,
           const std::function<Ticks(std::size_t, Random&, Budget&)>& task);
  /// Counts a run of a method that had `makespan` to beat.
  void count(Method method, Work work, const Outcome& outcome, Ticks makespan);

  /// Tells the monitor of a schedule. Any thread may.
  void report(Ticks makespan);
  /// The first batch that would take the work past `total` is not run, and neither is any after it. Nothing else in
  /// a search knows its effort, so one with less effort is the beginning of one with more.
  void limit(Work total) {
    limit_ = total;
    is_exhausted_ = false;
  }
  bool is_stopped() const { return monitor_.stop || is_exhausted_; }
  Work spent() const { return monitor_.spent; }

 private:
  Random random_;
  unsigned threads_;
  std::size_t least_lanes_ = 1;
  Work limit_ = endless_work;
  bool is_exhausted_ = false;
  Monitor& monitor_;
};

}  // namespace pipeplan::solver
