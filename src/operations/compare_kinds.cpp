#include "operations/compare_kinds.h"

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "generators/kind_names.h"
#include "model/memory.h"
#include "model/run_options.h"
#include "pipeplan/bounds.h"
#include "pipeplan/error.h"
#include "pipeplan/generate.h"
#include "pipeplan/optimize.h"
#include "support/shell.h"
#include "support/text.h"

namespace pipeplan {
namespace {

constexpr std::string_view optimized_name = "optimize";

/// One placement of the model. From flags each kind has its own; a workload has only the one that it gives.
class Arrangement {
 public:
  Arrangement(const CompareOptions& options, const Kind& kind) : whole_(&options.run) {
    if (options.run.workload) return;
    is_v_ = kind.placement == Placement::v;
    chunks_ =
        kind.placement == Placement::looped ? options.run.chunks.value_or(kind.default_chunks) : kind.default_chunks;
  }

  /// The arrangements that are likely to be shortest come first.
  bool operator<(const Arrangement& other) const {
    return std::pair(is_v_, chunks_) > std::pair(other.is_v_, other.chunks_);
  }

  /// What `generate` takes.
  WorkloadOptions run() const { return whole_->workload ? *whole_ : chunk_run(*whole_, chunks_); }
  /// What `optimize` searches.
  Workload workload() const { return workload_for(run(), is_v_ ? Placement::v : Placement::any, Backwards::split); }

  /// No schedule is shorter.
  Decimal bound() const {
    const Workload split = workload();
    return split.time_scale().value(lower_bound(split, split.spec().microbatches.value())) / chunks_;
  }

  /// For a plan that was made from run() or workload().
  ComparisonRow row(std::string_view name, const Plan& plan, bool fits, std::string command) const {
    return in_shares({std::string(name), plan.schedule.value(), plan.figures, fits, std::move(command)}, *whole_,
                     chunks_);
  }

 private:
  const WorkloadOptions* whole_;
  bool is_v_ = false;
  std::uint32_t chunks_ = 1;
};

/// What takes the place of a limit that is written in a workload's file, as no flag removes one.
Decimal ample_limit(const Workload& workload) {
  Memory most = 0;
  for (const Device& device : workload.devices()) {
    Memory taken = 0;
    for (const OpId op : device.ops) {
      const std::vector<Memory>& list = workload.op(op).memories;
      taken += std::max<Memory>(0, list.empty() ? workload.op(op).memory : std::ranges::max(list));
    }
    most = std::max(most, device.static_memory + taken * workload.spec().microbatches.value());
  }
  return workload.memory_scale().value(most);
}

ComparisonRow kind_row(const CompareOptions& options, const Kind& kind) {
  if (options.on_progress) options.on_progress(kind.name, 0);
  const Arrangement arrangement(options, kind);
  WorkloadOptions run = arrangement.run();
  if (const Plan plan = generate(kind.name, run); plan.status == Status::ok)
    return arrangement.row(kind.name, plan, true, row_command(options, kind.name, options.run.memory_limit));
  const Workload limited = workload_for(run, kind.placement, kind.backwards);
  run.memory_limit.reset();
  if (run.workload) run.memory_limit = ample_limit(workload_for(run, kind.placement, kind.backwards));
  const Plan plan = generate(kind.name, run);
  ComparisonRow row = arrangement.row(kind.name, plan, false, row_command(options, kind.name, run.memory_limit));
  row.exceeded_limit = find_exceeded_limit(limited, plan.figures);
  if (row.exceeded_limit && !run.workload) {
    // The plan counts memory per chunk, and the row per device's share of the model.
    row.exceeded_limit->peak_memory = row.figures.peak_memory[row.exceeded_limit->device];
    row.exceeded_limit->memory_limit = options.run.memory_limit.value();
  }
  return row;
}

/// The best that `optimize` finds on any of the arrangements; among equals, on the simplest. Empty when nothing fits.
std::optional<ComparisonRow> optimized_row(const CompareOptions& options, const std::set<Arrangement>& arrangements) {
  OptimizeOptions search{.effort = options.effort.value_or(CompareOptions::default_effort),
                         .seed = options.seed,
                         .cancelled = options.cancelled};
  double finished = -1;
  const auto report = [&](double done) {
    if (options.on_progress)
      options.on_progress(optimized_name, (finished + done) / static_cast<double>(arrangements.size()));
  };
  search.on_progress = [&](const SearchProgress& progress) { report(progress.done); };

  std::optional<ComparisonRow> best;
  for (const Arrangement& arrangement : arrangements) {
    ++finished;
    if (options.cancelled()) break;
    if (best && arrangement.bound() > best->figures.makespan) continue;
    report(0);
    search.run = {.workload = arrangement.workload().spec()};
    const Plan plan = optimize(search);
    if (plan.status != Status::ok) continue;
    ComparisonRow row =
        arrangement.row(optimized_name, plan, true, row_command(options, optimized_name, options.run.memory_limit));
    if (!best || row.figures.makespan <= best->figures.makespan) best = std::move(row);
  }
  return best;
}

bool is_one_way_training(const Kind& kind) {
  return kind.placement != Placement::two_way && kind.backwards != Backwards::none;
}

std::string_view resolve_row_name(std::string_view word) {
  const std::string_view name = resolve_kind_name(word, {optimized_name});
  if (name == optimized_name || is_one_way_training(find_kind(name))) return name;
  throw Error(
      formatted("compare has rows only for the kinds that train one copy of the model; use `generate {}`", name));
}

void require_comparable(const WorkloadOptions& run) {
  require_usable(run);
  if (flag_cost(run, OpKind::backward) !=
      flag_cost(run, OpKind::backward_input) + flag_cost(run, OpKind::backward_weight)) {
    throw Error(
        "--backward must be the sum of --backward-input and --backward-weight, so that all kinds do the same work");
  }
  // The row with the most blocks tells at once whether the request is past a limit.
  WorkloadOptions largest = run;
  if (!run.workload) largest.chunks = std::max(2U, run.chunks.value_or(2));
  workload_for(largest, Placement::any, Backwards::split);
}

template <typename Value>
std::string flag_text(std::string_view name, const std::optional<Value>& value) {
  return value ? formatted(" {} {}", name, *value) : "";
}

}  // namespace

std::optional<ExceededLimit> find_exceeded_limit(const Workload& limited, const Figures& figures) {
  const Scale scale = limited.memory_scale();
  std::vector<Memory> peaks;
  peaks.reserve(figures.peak_memory.size());
  for (const Decimal peak : figures.peak_memory) peaks.push_back(scale.ticks(peak));
  const Shortfall worst = worst_shortfall(limited, peaks);
  if (worst.devices_over == 0) return std::nullopt;
  return ExceededLimit{worst.device, scale.value(worst.peak), scale.value(worst.limit), worst.devices_over};
}

Comparison compare_kinds(const CompareOptions& options) {
  require_comparable(options.run);
  const std::string_view row_name = options.row ? resolve_row_name(*options.row) : "";
  const auto is_wanted = [&](std::string_view name) { return !options.row || row_name == name; };
  Comparison comparison;
  std::set<Arrangement> arrangements;
  std::vector<std::string_view> unsuited;
  for (const Kind& kind : kinds()) {
    if (!is_one_way_training(kind)) continue;
    const Arrangement arrangement(options, kind);
    const std::string needs = unsuitable(kind, workload_for(arrangement.run(), kind.placement, kind.backwards));
    if (!needs.empty()) {
      if (row_name == kind.name) throw Error(needs);
      unsuited.push_back(kind.name);
      continue;
    }
    arrangements.insert(arrangement);
    if (is_wanted(kind.name) && !options.cancelled()) comparison.rows.push_back(kind_row(options, kind));
  }

  if (is_wanted(optimized_name)) {
    std::optional<ComparisonRow> row = optimized_row(options, arrangements);
    const bool interrupted = options.cancelled();
    // A search that was cut short has a result that its command would not give again.
    if (row && (!interrupted || options.row)) comparison.rows.push_back(std::move(*row));
    if (!row && !interrupted) comparison.warnings.emplace_back("optimize found no schedule within the memory limit");
  }
  if (options.row) return comparison;
  if (!unsuited.empty())
    comparison.notes.push_back(formatted("left out, as they do not suit the workload: {}", join(unsuited)));
  if (arrangements.size() > 1)
    comparison.notes.emplace_back(
        "costs and memory are for a device's whole share of the model, which its chunks divide");
  return comparison;
}

std::string row_command(const CompareOptions& options, std::string_view row,
                        const std::optional<Decimal>& memory_limit) {
  WorkloadOptions run = options.run;
  run.memory_limit = memory_limit;
  std::string command =
      formatted("pipeplan compare{}", run.workload ? " --workload " + shell_word(options.workload_path) : "");
  for (const RunFlag& flag : run_flags()) command += flag_text(flag.name, flag.value(run));
  if (row == "optimize")
    append(command, "{}{}", flag_text("--effort", options.effort),
           options.seed == 0 ? "" : formatted(" --seed {}", options.seed));
  const bool is_taken = run.workload && std::filesystem::path(options.workload_path).stem() == row;
  return formatted("{} --row {} -o {}{}", command, row, row, is_taken ? ".plan.json" : ".json");
}

}  // namespace pipeplan
