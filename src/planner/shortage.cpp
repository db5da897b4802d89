#include "planner/shortage.h"

#include <algorithm>

#include "planner/outlook.h"
#include "planner/run_search.h"
#include "planner/shapes.h"
#include "planner/tuning.h"
#include "support/text.h"

namespace pipeplan {
namespace {

/// After a cancellation it is false, whether or not anything fits.
bool anything_fits(const RunRequest& request, Cancellation& cancellation) {
  return !cancellation.poll() &&
         !search_runs(request, shapes_of(request), {.takes_any_fit = true}, cancellation).trials.empty();
}

/// In whole nodes where it takes several.
std::optional<std::uint32_t> fewest_gpus(RunRequest request, Cancellation& cancellation) {
  const auto fits_on = [&](std::uint32_t gpus) {
    request.job.gpus = gpus;
    return anything_fits(request, cancellation);
  };
  std::uint32_t enough = 1;
  while (enough <= max_gpus && !fits_on(enough)) enough *= 2;
  if (enough > max_gpus) return {};
  const auto node = static_cast<std::uint32_t>(request.hardware.gpus_per_node);
  std::uint32_t step = enough > node ? node : 1;
  while (enough / 2 / step > plan_tuning::max_cluster_sizes) step *= 2;
  for (std::uint32_t gpus = (enough / 2 / step + 1) * step; gpus < enough; gpus += step) {
    if (fits_on(gpus)) return gpus;
  }
  return enough;
}

std::string find_memory_remedy(const RunRequest& request, Cancellation& cancellation) {
  RunRequest freed = request;
  freed.fixed = {};
  const bool has_choices = request.fixed != Choices();
  if (has_choices && anything_fits(freed, cancellation)) {
    return formatted("other settings fit on these {}, so leave out some, and they are searched",
                     count_of(request.job.gpus, "GPU"));
  }
  if (const std::optional<std::uint32_t> gpus = fewest_gpus(freed, cancellation))
    return formatted("the fewest GPUs on which a plan fits are {}{}", *gpus,
                     has_choices ? ", with all settings searched" : "");
  return "more GPUs do not help with this batch, so try a larger --global-batch, a shorter --seq-len or more memory";
}

}  // namespace

std::optional<Trial> nearest_miss(const RunRequest& request, const std::vector<RunSettings>& shapes,
                                  Cancellation& cancellation) {
  std::vector<std::pair<double, RunSettings>> leanest;
  for (RunSettings shape : shapes) {
    if (!request.fixed.recompute) shape.recompute = RecomputeMethod::full;
    leanest.emplace_back(Outlook(request, shape).least_peak(shape), shape);
  }
  std::ranges::stable_sort(leanest, {}, [](const auto& entry) { return entry.first; });
  std::optional<Trial> nearest;
  std::size_t tried = 0;
  for (const auto& [peak, settings] : leanest) {
    if (nearest && (tried == plan_tuning::near_misses || peak > nearest->peak.to_double() || cancellation.poll()))
      break;
    const SettledRun run(request, settings);
    Work spent = 0;
    const std::optional<Cuts> cuts = run.split(plan_tuning::quick_effort, spent, cancellation);
    if (!cuts) continue;
    ++tried;
    if (Trial trial = run.trial(*cuts); !nearest || trial.peak < nearest->peak) nearest = std::move(trial);
  }
  return nearest;
}

std::string shortage_text(const RunRequest& request, const Trial& nearest, Cancellation& cancellation) {
  const RunSettings& settings = nearest.settings;
  std::string text =
      request.fixed.are_complete()
          ? "this plan does not fit in memory: it"
          : formatted("no plan fits in memory. The nearest, with tp {}, pp {}, cp {}{} and --recompute {},",
                      settings.tp, settings.pp, settings.cp,
                      request.experts > 0 ? formatted(", ep {}", settings.ep) : "", recompute_text(settings));
  const auto rank = std::ranges::max_element(nearest.memory, {}, &RankMemory::peak) - nearest.memory.begin();
  append(text, " needs an estimated {}{}, which exceeds the limit of {} by {}", bytes_text(nearest.peak, true),
         settings.pp > 1 ? formatted(" on pipeline rank {}", rank) : "", bytes_text(request.memory_limit),
         bytes_text(nearest.peak - request.memory_limit, true));

  const std::string remedy = find_memory_remedy(request, cancellation);
  return formatted("{}; {}", text, cancellation.was_requested() ? "the search for a remedy was interrupted" : remedy);
}

}  // namespace pipeplan
