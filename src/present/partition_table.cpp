#include <algorithm>

#include "io/json_writer.h"
#include "io/workload_json.h"
#include "partition/request.h"
#include "pipeplan/partition.h"
#include "present/text_layout.h"
#include "present/wording.h"
#include "support/escape.h"
#include "support/text.h"

namespace pipeplan {
namespace {

Decimal backward_time(const StageSpec& stage) {
  return stage.backward.value_or(stage.backward_input.value_or(0) + stage.backward_weight.value_or(0));
}

/// The places that the stages' times need, but no more than give the longest four digits or so.
int time_places(const Partition& partition) {
  int places = 0;
  Decimal longest;
  for (const StageSpec& stage : partition.stages) {
    places = std::max({places, stage.forward.places(), backward_time(stage).places()});
    longest = std::max(longest, stage.forward);
  }
  return std::min(places, longest < 1 ? Decimal::max_places : longest < 10 ? 3 : 2);
}

std::string fixed_point(Decimal time, int places) { return formatted("{:.{}f}", time.to_double(), places); }

std::string run_text(const std::string& first, const std::string& last, bool is_one) {
  return is_one ? printable(first) : formatted("{} to {}", printable(first), printable(last));
}

bool is_recomputed(const Layer& layer) { return layer.recomputed.has_value(); }

std::string stage_table(const Partition& partition, int places, const TerminalOptions& options) {
  const Workload workload(partition.workload);
  std::vector<std::vector<std::string>> rows = {
      {"stage", "device", "layers", "forward", "backward", "device's peak memory", "names"}};
  for (const StageSpec& stage : partition.stages) {
    const DeviceId device = stage.devices.front();
    const std::vector<std::string>& names = stage.layers;
    const bool frozen = backward_time(stage) == 0 && backward_time(partition.stages.back()) != 0;
    rows.push_back({formatted("{}", rows.size() - 1), device_name(workload, device), formatted("{}", names.size()),
                    fixed_point(stage.forward, places), frozen ? "frozen" : fixed_point(backward_time(stage), places),
                    peak_text(workload, device, partition.peak_memory[device]),
                    names.empty() ? "(empty)" : run_text(names.front(), names.back(), names.size() == 1)});
  }
  if (partition.recomputed.empty() || !partition.model) return text_table(rows, "rlrrrrl", options);

  auto row = rows.begin();
  row->insert(row->begin() + 3, "recomputed");
  for (const std::span<const Layer> layers : layers_by_stage(partition)) {
    ++row;
    row->insert(row->begin() + 3, formatted("{}", std::ranges::count_if(layers, is_recomputed)));
  }
  std::vector<std::string> runs;
  const std::vector<Layer>& layers = partition.model->layers;
  for (auto first = std::ranges::find_if(layers, is_recomputed); first != layers.end();) {
    const auto end = std::find_if_not(first, layers.end(), is_recomputed);
    runs.push_back(run_text(first->names.front(), end[-1].names.back(), end - first == 1 && first->names.size() == 1));
    first = std::find_if(end, layers.end(), is_recomputed);
  }
  return formatted("{}\nrecomputed: {}", text_table(rows, "rlrrrrrl", options), join(runs));
}

std::string gain_text(const Partition& partition, int places) {
  if (partition.makespan == partition.even_split_makespan) return "the same as the even split";
  const double change = partition.makespan.to_double() / partition.even_split_makespan.to_double() - 1;
  const std::string even = formatted("the even split's {}", fixed_point(partition.even_split_makespan, places));
  if (change < 0) return formatted("{} shorter than {}", percent(-change), even);
  return formatted("{} longer than {}, which does not fit", percent(change), even);
}

}  // namespace

std::string terminal_text(const Partition& partition, const TerminalOptions& options) {
  if (partition.status != Status::ok) return partition.message + '\n';
  const WorkloadSpec& workload = partition.workload;
  std::string out = formatted("{}: {} on {}, {}", partition.kind, count_of(partition.stages.size(), "stage"),
                              count_of(workload.devices.size(), "device"),
                              count_of(workload.microbatches.value_or(1), "micro-batch", "micro-batches"));
  if (partition.microbatch_size) append(out, " of {}", count_of(*partition.microbatch_size, "sequence"));
  if (partition.parameters) append(out, ", {} parameters", *partition.parameters);

  const int places = time_places(partition);
  append(out, "\n\n{}", stage_table(partition, places, options));
  const int total_places = std::max(places, workload.comm_delay.places());
  append(out, "\nmakespan {}", fixed_point(partition.makespan, total_places));
  if (!workload.time_unit.empty()) append(out, " {}", printable(workload.time_unit));
  append(out, "{}{}\n", partition.parameters ? " (estimated), " : ", ", gain_text(partition, total_places));
  return out + (partition.optimal ? "no other split is shorter\n" : "the best split that the search found\n");
}

std::string to_json(const Partition& partition) {
  require_stages(partition);
  std::vector<std::string> stages;
  stages.reserve(partition.stages.size());
  for (const StageSpec& stage : partition.stages) stages.push_back(stage_json(stage));
  JsonObject object;
  object.add_string("kind", partition.kind).add("chunks", partition.chunks);
  object.add("makespan", partition.makespan).add("even_split_makespan", partition.even_split_makespan);
  object.add_boolean("optimal", partition.optimal).add("peak_memory", json_array(partition.peak_memory));
  if (partition.parameters) object.add("parameters", *partition.parameters);
  if (partition.microbatch_size) object.add("microbatch_size", *partition.microbatch_size);
  if (partition.parameters) object.add("recomputed", json_strings(partition.recomputed));
  return object.add("stages", json_array(stages)).text();
}

}  // namespace pipeplan
