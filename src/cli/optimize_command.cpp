#include <memory>

#include "cli/console.h"
#include "cli/shared_flags.h"
#include "model/lists.h"
#include "pipeplan/formats.h"
#include "pipeplan/optimize.h"
#include "support/text.h"

namespace pipeplan::cli {
namespace {

Plan optimize_interactively(OptimizeOptions options) {
  Watch watch;
  options.cancelled = Watch::interrupted;
  options.on_progress = [&](const SearchProgress& progress) {
    watch.show(formatted("searching {}%: makespan {}, lower bound {} (Ctrl-C keeps the best)",
                         static_cast<int>(progress.done * 100), progress.makespan, progress.lower_bound));
  };
  return optimize(options);
}

/// A format that cannot take the search's first schedule could not take its last, so a long search would be lost.
void refuse_in_advance(OptimizeOptions options, const OutputFlags& output) {
  if (output.format() == Format::json) return;
  options.cancelled = [] { return true; };
  const Plan first = optimize(options);
  if (!first.schedule) return;
  output.require_exportable(*first.schedule);
  if (options.reorder && microbatches_differ(first.schedule->workload())) throw make_feed_order_error();
}

Runner declare_optimize(Flags& flags) {
  struct Arguments {
    std::optional<std::uint32_t> effort;
    std::optional<Decimal> time_limit;
    std::optional<std::uint32_t> seed;
    std::optional<std::uint32_t> threads;
    std::optional<std::string> from;
    bool reorder = false;
    WorkloadFlags workload;
    OutputFlags output;
  };
  const auto arguments = std::make_shared<Arguments>();
  flags.group("Search");
  flags.count(
      "--effort", "N", arguments->effort,
      formatted("A budget of work, the same on any machine ({}, a few seconds)", OptimizeOptions::default_effort));
  flags.number("--time-limit", "SECONDS", arguments->time_limit, "Search for this long instead");
  flags.count("--seed", "N", arguments->seed, "The same seed and effort give the same file (0)", 0);
  flags.count("--threads", "N", arguments->threads, "Changes the speed, not the result (all cores)");
  flags.text("--from", "FILE", arguments->from, "Start from this schedule; the result is never longer");
  flags.toggle("--reorder", arguments->reorder, "Also choose the order in which unequal micro-batches are fed");
  arguments->workload.declare(flags);
  arguments->output.declare(flags);
  flags.footer(R"(The search ends early once it has proved its schedule optimal. Ctrl-C writes the best so far.

Examples:
  pipeplan optimize --workload schedules/t5.workload.json --microbatches 16 -o t5.sched.json
  pipeplan optimize --devices 4 --chunks 2 --microbatches 12 --memory-limit 8 -o plan.csv
  pipeplan optimize --from plan.json --time-limit 60 -o better.json)");
  return [arguments] {
    arguments->output.validate(arguments->workload);
    OptimizeOptions options{.run = arguments->workload.options(),
                            .effort = arguments->effort,
                            .seed = arguments->seed.value_or(0),
                            .threads = arguments->threads.value_or(0),
                            .reorder = arguments->reorder};
    if (arguments->time_limit) options.time_limit = arguments->time_limit->to_double();
    if (arguments->from) options.from = read_schedule_source(*arguments->from);
    if (options.time_limit || options.effort || options.reorder) refuse_in_advance(options, arguments->output);
    return arguments->output.emit(optimize_interactively(std::move(options)));
  };
}

const Command optimize_command(20, "optimize", "Search for the shortest schedule that fits in memory",
                               declare_optimize);

}  // namespace
}  // namespace pipeplan::cli
