#include <algorithm>
#include <cmath>

#include "io/json_writer.h"
#include "pipeplan/run_plan.h"
#include "planner/details.h"
#include "planner/layouts.h"
#include "present/estimate_error.h"
#include "present/text_layout.h"
#include "present/wording.h"
#include "support/text.h"

namespace pipeplan {
namespace {

using Rows = std::vector<std::vector<std::string>>;

/// To three digits or so, as an estimate has no more.
std::string seconds_text(double seconds) {
  const int places = std::clamp(2 - static_cast<int>(std::floor(std::log10(std::max(seconds, 1e-6)))), 0, 6);
  return formatted("{:.{}f} s", seconds, places);
}

std::string gib_text(Decimal bytes) { return formatted("{:.1f} GiB", bytes.to_double() / (1 << 30)); }

std::string parameters_text(std::int64_t count) {
  const auto parameters = static_cast<double>(count);
  if (parameters < 1e6) return formatted("{}", count);
  return parameters < 1e9 ? formatted("{:.1f} million", parameters / 1e6)
                          : formatted("{:.1f} billion", parameters / 1e9);
}

std::string plan_table(const RunPlans& plans, const TerminalOptions& options) {
  Rows rows = {{"", "tp", "pp", "cp", "ep", "dp", "chunks", "micro-batches", "recompute", "step", "tokens/s/GPU", "MFU",
                "memory"}};
  const auto add = [&](std::string label, const RunPlan& plan) {
    rows.push_back({std::move(label)});
    for (const std::uint32_t count : {plan.tp, plan.pp, plan.cp, plan.ep, plan.dp, plan.chunks})
      rows.back().push_back(formatted("{}", count));
    rows.back().insert(
        rows.back().end(),
        {formatted("{} of {}", plan.microbatches, plan.microbatch_size), plan.recompute,
         seconds_text(plan.step_seconds.to_double()), formatted("{:.0f}", plan.tokens_per_second_per_gpu.to_double()),
         percent(plan.mfu.to_double()), gib_text(std::ranges::max(plan.peak_memory))});
  };
  for (const RunPlan& plan : plans.plans) add(formatted("{}", rows.size()), plan);
  if (plans.given) add("given", *plans.given);
  if (plans.details->request.experts == 0) {
    for (auto& row : rows) row.erase(row.begin() + 4);
  }
  // No column can be spared, so a narrow terminal wraps the rows.
  return text_table(rows, std::string(rows.front().size(), 'r'),
                    {std::max(options.width, table_width(rows)), options.colour});
}

std::string time_table(const Trial& trial, const TerminalOptions& options) {
  const double step = trial.step();
  Rows rows = {{"a GPU's step", "time", "share"}};
  const auto add = [&](std::string_view what, double time) {
    if (time >= step / 2000)
      rows.push_back({std::string(what), formatted("{:.3f} s", time / 1000), percent(time / step)});
  };
  add("compute", trial.busy.compute);
  add("recomputation", trial.recomputing);
  add("pipeline bubble", trial.makespan - trial.busy.total() - trial.recomputing);
  add("tensor-parallel communication", trial.busy.tensor);
  add("context-parallel communication", trial.busy.context);
  add("expert-parallel communication", trial.busy.expert);
  add("data-parallel communication", trial.busy.data + trial.end.reduction);
  add("optimiser", trial.end.optimiser);
  return text_table(rows, "lrr", options);
}

std::string memory_table(const Trial& trial, Decimal limit, const TerminalOptions& options) {
  const std::vector<RankMemory>& ranks = trial.memory;
  const auto fullest = static_cast<std::size_t>(std::ranges::max_element(ranks, {}, &RankMemory::peak) - ranks.begin());
  Rows rows = {
      {"rank", "weights and optimiser", "activations", "buffers", formatted("peak, of {}", bytes_text(limit))}};
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    const RankMemory& memory = ranks[rank];
    const bool at_an_end = std::min(rank, ranks.size() - 1 - rank) < most_terminal_rows / 4;
    if (ranks.size() <= most_terminal_rows || at_an_end || rank == fullest) {
      rows.push_back({formatted("{}", rank), gib_text(memory.state),
                      gib_text(memory.peak - memory.state - memory.reserve), gib_text(memory.reserve),
                      gib_text(memory.peak)});
    } else if (rows.back().front() != "...") {
      rows.push_back({"...", "", "", "", ""});
    }
  }
  return text_table(rows, "rrrrr", options);
}

std::string advice(const RunPlans::Details& details, const Trial& given) {
  const RunRequest& request = details.request;
  const auto time_a_sequence = [](const Trial& trial) {
    return trial.step() / trial.settings.microbatches / trial.settings.microbatch_size / trial.settings.dp;
  };
  const auto gain = [&](const Trial& trial) { return 1 - time_a_sequence(trial) / time_a_sequence(given); };
  const auto changes = [&](std::string_view aim, const Trial& trial) {
    const std::vector<std::string> lines = request.trainer().changes(
        given.settings, layout_of(given.cuts, *request.model), trial.settings, layout_of(trial.cuts, *request.model));
    return formatted("{}, {} {} time:\n  {}\n", aim, percent(std::abs(gain(trial))), gain(trial) < 0 ? "more" : "less",
                     join(lines, "\n  "));
  };
  constexpr double noticeable = 0.005;
  if (given.fits && gain(details.best) < noticeable) return "Keep the given run: no plan here is noticeably faster.\n";
  std::string text;
  if (!given.fits) text = formatted("The given run needs {}, which exceeds the limit.\n", gib_text(given.peak));
  text += changes("To make it plan 1", details.best);
  const std::optional<Trial>& near = details.same_degrees;
  if (near && near->step() > details.best.step() * (1 + noticeable) && (!given.fits || gain(*near) >= noticeable))
    text += changes("Or keep its degrees", *near);
  return text;
}

/// The notes that `save_launch` prints; none if it would refuse the model.
std::vector<std::string> get_launch_notes(const RunRequest& request) {
  if (!request.trainer().launch_obstacle(*request.model, request.job).empty()) return {};
  return request.trainer().get_launch_notes(*request.model, request.job);
}

std::string plan_json(const RunPlan& plan) {
  JsonObject object;
  object.add("tp", plan.tp).add("pp", plan.pp).add("cp", plan.cp).add("ep", plan.ep).add("dp", plan.dp);
  object.add("zero", plan.zero).add_boolean("sequence_parallel", plan.sequence_parallel);
  object.add("microbatch_size", plan.microbatch_size).add("microbatches", plan.microbatches);
  object.add_string("kind", plan.kind).add("chunks", plan.chunks).add_string("layout", plan.layout);
  object.add_string("recompute", plan.recompute).add("step_seconds", plan.step_seconds);
  object.add("tokens_per_second_per_gpu", plan.tokens_per_second_per_gpu).add("mfu", plan.mfu);
  return object.add("peak_memory", json_array(plan.peak_memory)).add_boolean("fits", plan.fits).text();
}

}  // namespace

std::string terminal_text(const RunPlans& plans, const TerminalOptions& options) {
  if (!plans.details || plans.plans.empty()) return plans.message + '\n';
  const RunPlans::Details& details = *plans.details;
  const RunRequest& request = details.request;
  const RunPlan& best = plans.plans.front();
  const std::size_t width = usable_width(options);
  std::string out =
      wrapped("",
              formatted("{} parameters on {} x {}, for {}; {} of {} tokens a step", parameters_text(plans.parameters),
                        request.job.gpus, request.hardware.name, request.runtime->name,
                        count_of(request.job.global_batch, "sequence"), request.job.seq_len),
              width);
  append(out, "\n{}\nPlan 1{}: kind {}, --zero {}{}\n", plan_table(plans, options),
         best.fits ? "" : ", which does not fit", best.kind, best.zero,
         best.sequence_parallel ? ", sequence parallelism" : "");
  if (best.pp > 1) append(out, "layout {}\n", best.layout);
  append(out, "\n{}\n{}\n", time_table(details.best, options),
         memory_table(details.best, request.memory_limit, options));
  if (details.given && best.fits) append(out, "{}\n", advice(details, *details.given));
  return out + describe_estimate_error(request, width);
}

std::string to_json(const RunPlans& plans) {
  std::vector<std::string> rows;
  rows.reserve(plans.plans.size());
  for (const RunPlan& plan : plans.plans) rows.push_back(plan_json(plan));
  JsonObject object;
  object.add("parameters", plans.parameters).add("plans", json_array(rows));
  object.add("given", plans.given ? plan_json(*plans.given) : "null");
  object.add("notes", json_strings(plans.notes));
  if (plans.details) {
    object.add("launch_notes", json_strings(get_launch_notes(plans.details->request)));
    object.add("hardware", to_json(plans.details->request.hardware));
  }
  return object.text();
}

}  // namespace pipeplan
