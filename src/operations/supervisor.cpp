#include "operations/supervisor.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <future>
#include <stop_token>
#include <thread>
#include <utility>

#include "pipeplan/error.h"
#include "solver/tuning.h"

namespace pipeplan {
namespace {

using solver::Clock;

constexpr double longest_time_limit = 1e8;

solver::Settings settings_of(const OptimizeOptions& options, Clock::time_point began) {
  if (options.effort && options.time_limit) throw Error("give --effort or --time-limit, not both");
  if (options.effort == 0U) throw Error("--effort must be at least 1");
  solver::Settings settings{
      .work = solver::tuning::work_per_effort * options.effort.value_or(OptimizeOptions::default_effort),
      .seed = options.seed,
      .threads = options.threads};
  if (options.time_limit) {
    if (!(*options.time_limit > 0)) throw Error("--time-limit must be a positive number of seconds");
    const std::chrono::duration<double> limit(std::min(*options.time_limit, longest_time_limit));
    settings.deadline = began + std::chrono::duration_cast<Clock::duration>(limit);
  }
  return settings;
}

}  // namespace

Supervisor::Supervisor(const OptimizeOptions& options) : options_(options), settings_(settings_of(options, began_)) {}

std::optional<unsigned> Supervisor::effort() const {
  if (settings_.deadline) return {};
  return static_cast<unsigned>(settings_.work / solver::tuning::work_per_effort);
}

void Supervisor::run(const SearchShare& share, Scale scale,
                     const std::function<void(const solver::Settings&, solver::Monitor&)>& search) {
  constexpr auto interval = std::chrono::milliseconds(20);
  solver::Settings settings = settings_;
  if (share.to - share.from < 1)
    settings.work = std::llround(static_cast<double>(settings.work) * (share.to - share.from));
  settings.work = share.work.value_or(settings.work);
  if (settings.deadline)
    settings.deadline = began_ + std::chrono::duration_cast<Clock::duration>((*settings.deadline - began_) * share.to);
  const std::optional<Clock::time_point> deadline = settings.deadline;
  if (share.work) settings.deadline.reset();

  solver::Monitor monitor;
  const auto poll = [&] {
    was_cancelled_ = was_cancelled_ || (options_.cancelled && options_.cancelled());
    if (was_cancelled_ || (deadline && Clock::now() >= *deadline)) monitor.stop = true;
  };
  const auto report = [&] {
    if (!options_.on_progress || monitor.makespan == never) return;
    SearchProgress progress =
        share.standing.value_or(SearchProgress{scale.value(monitor.makespan), scale.value(monitor.bound)});
    const double spent = std::min(1.0, static_cast<double>(monitor.spent) / static_cast<double>(settings.work));
    progress.done =
        deadline ? std::min(1.0, std::chrono::duration<double>(Clock::now() - began_) / (*settings_.deadline - began_))
                 : share.from + spent * (share.to - share.from);
    if (share.work && !deadline) progress.done = 0;
    options_.on_progress(progress);
  };

  poll();
  std::packaged_task<void(std::stop_token)> task([&](const std::stop_token& token) {
    const std::stop_callback on_stop(token, [&] { monitor.stop = true; });
    search(settings, monitor);
  });
  std::future<void> finished = task.get_future();
  // Should a callback throw, the thread's destructor stops the search and waits for it.
  const std::jthread thread(std::move(task));
  while (finished.wait_for(interval) == std::future_status::timeout) {
    poll();
    report();
  }
  finished.get();
}

}  // namespace pipeplan
