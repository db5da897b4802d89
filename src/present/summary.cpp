#include "present/summary.h"

#include <algorithm>
#include <set>

#include "model/channels.h"
#include "present/sampling.h"
#include "present/text_layout.h"
#include "present/wording.h"
#include "support/text.h"

namespace pipeplan {
namespace {

/// Takes times below a thousandth of the shortest block for none. Costs that were rounded to six places leave such
/// gaps, and they are no waits to tell people of.
auto gap_filter(const Workload& workload) {
  Ticks shortest = workload.ops().front().duration;
  for (const Op& op : workload.ops())
    shortest = std::min(shortest, op.durations.empty() ? op.duration : std::ranges::min(op.durations));
  return [least = workload.time_scale().value(shortest / 1000)](Decimal time) { return time < least ? 0 : time; };
}

std::string peaks_text(const Figures& figures) {
  std::vector<std::string> peaks;
  peaks.reserve(figures.peak_memory.size());
  for (const Decimal& peak : figures.peak_memory) peaks.push_back(short_memory_text(peak));
  if (std::string all = join(peaks); all.size() <= 64) return all;
  const auto [least, most] = std::ranges::minmax(figures.peak_memory);
  return least == most ? formatted("{} on each device", peaks.front())
                       : formatted("{} to {}", short_memory_text(least), short_memory_text(most));
}

std::string channel_text(const Schedule& schedule, const Explanation& explanation, std::size_t channel) {
  const Workload& workload = schedule.workload();
  const ChannelUse& use = explanation.channels[channel];
  const double makespan = workload.time_scale().value(schedule.makespan()).to_double();
  return formatted("{}, busy {} of the time", label(workload, workload.channels()[channel]),
                   percent(use.busy.to_double() / makespan));
}

std::string bottleneck_text(const Schedule& schedule, const Explanation& explanation) {
  const Workload& workload = schedule.workload();
  const Decimal busy = explanation.devices[explanation.bottleneck].busy;
  double total = 0;
  for (const DeviceUse& use : explanation.devices) total += use.busy.to_double();
  const double excess = busy.to_double() * workload.device_count() / total - 1;
  const bool even = std::ranges::all_of(explanation.devices, [&](const DeviceUse& use) { return use.busy == busy; });
  const double makespan = workload.time_scale().value(schedule.makespan()).to_double();
  if (explanation.bottleneck_channel) {
    return formatted("{}; no device is busy more than {}",
                     channel_text(schedule, explanation, *explanation.bottleneck_channel),
                     percent(busy.to_double() / makespan));
  }
  return formatted(
      "{}, busy {} of the time{}", workload.label(explanation.bottleneck), percent(busy.to_double() / makespan),
      even ? "; all devices have equal work" : formatted(", with {} more work than the mean", percent(excess)));
}

std::string idle_text(const Workload& workload, const Explanation& explanation) {
  const auto noticeable = gap_filter(workload);
  double warm_up = 0;
  double steady_state = 0;
  double cool_down = 0;
  for (const DeviceUse& use : explanation.devices) {
    warm_up += noticeable(use.idle.warm_up).to_double();
    steady_state += noticeable(use.idle.steady_state).to_double();
    cool_down += noticeable(use.idle.cool_down).to_double();
  }
  const double total = warm_up + steady_state + cool_down;
  if (total == 0) return "none";
  return formatted("{} of it in warm-up, {} in the steady state, {} in cool-down", percent(warm_up / total),
                   percent(steady_state / total), percent(cool_down / total));
}

std::string path_text(const Workload& workload, const Explanation& explanation) {
  const CriticalPath& path = explanation.critical_path;
  Decimal queued;
  for (const ChannelUse& use : explanation.channels) queued += use.queued;
  std::string text = formatted("{} from {} to {}: {} computing", count_of(path.blocks.size(), "block"),
                               workload.label(path.blocks.front().block()), workload.label(path.blocks.back().block()),
                               time_text(workload, path.compute));
  if (path.transfer > 0) append(text, ", {} in transfers", time_text(workload, path.transfer));
  if (queued > 0) append(text, " ({} of it queueing for links)", time_text(workload, queued));
  if (gap_filter(workload)(path.slack) > 0)
    append(text, ", {} starting later than need be", time_text(workload, path.slack));
  return text;
}

std::string held_text(const Workload& workload, DeviceId device, const DeviceUse& use, Decimal peak) {
  constexpr std::size_t most_runs = 8;
  std::vector<std::string> parts;
  const Decimal fixed = workload.memory_scale().value(workload.device(device).static_memory);
  if (short_memory_text(peak - fixed) != short_memory_text(peak))
    parts.push_back(formatted("{} static", short_memory_text(fixed)));
  for (const Holding& holding : std::span(use.held).first(std::min(most_runs, use.held.size()))) {
    parts.push_back(workload.label(Block{holding.op, holding.first_microbatch}));
    if (holding.last_microbatch > holding.first_microbatch) append(parts.back(), "–{}", holding.last_microbatch);
  }
  if (use.held.size() > most_runs) parts.emplace_back("…");
  return join(parts);
}

}  // namespace

std::vector<SummaryLine> figure_lines(const Schedule& schedule, const Figures& figures) {
  std::vector<SummaryLine> lines{
      {"schedule", size_text(schedule.timetable())},
      {"makespan", formatted("{}, {}", time_text(schedule.workload(), figures.makespan), optimality_text(figures))},
      {"bubble", percent(figures.bubble.to_double())},
      {"peak memory", peaks_text(figures)}};
  if (const std::vector<std::uint32_t>& order = figures.microbatch_order; !order.empty())
    lines.push_back({"feed order", std::ranges::is_sorted(order) ? "as given" : join(order)});
  return lines;
}

std::vector<SummaryLine> explanation_lines(const Schedule& schedule, const Explanation& explanation) {
  std::vector<SummaryLine> lines{{"bottleneck", bottleneck_text(schedule, explanation)},
                                 {"idle time", idle_text(schedule.workload(), explanation)},
                                 {"critical path", path_text(schedule.workload(), explanation)}};
  if (const std::vector<ChannelUse>& uses = explanation.channels; !uses.empty() && !explanation.bottleneck_channel) {
    const auto busiest = std::ranges::max_element(uses, {}, &ChannelUse::busy) - uses.begin();
    lines.insert(lines.begin() + 1, {"busiest link", channel_text(schedule, explanation, busiest)});
  }
  return lines;
}

std::vector<SummaryLine> describe_incomplete_run(const Scene& scene) {
  constexpr std::size_t max_listed_stalls = 4;
  const FaultContext& context = scene.view.fault_context;
  std::vector<SummaryLine> lines;
  if (scene.has_stalls()) {
    std::vector<std::string> reasons;
    for (const DeviceStall& stall : context.stalls) {
      if (reasons.size() < max_listed_stalls) reasons.push_back(stall.reason);
    }
    if (const std::size_t unlisted = context.stalls.size() - reasons.size(); unlisted > 0)
      reasons.push_back(formatted("and {}", count_of(unlisted, "more rank")));
    lines.push_back({"stalls", join(reasons, "; ")});
  }
  if (const std::size_t count = scene.get_never_run_count(); count > 0) {
    lines.push_back({"never run", count_of(count, "block")});
    if (count > scene.stuck.size()) append(lines.back().text, ", of which {} are drawn", scene.stuck.size());
  }
  if (context.omitted_block_count > 0) {
    lines.push_back({"not drawn", formatted("{} with an invalid op, device, micro-batch or time",
                                            count_of(context.omitted_block_count, "block"))});
  }
  if (const std::size_t count = scene.tracks.get_covered_count(); count > 0) {
    lines.push_back({"covered", formatted("{} where more than {} overlap on a device", count_of(count, "block"),
                                          Overlaps::max_track_count)});
  }
  return lines;
}

std::vector<std::vector<std::string>> device_table(const Schedule& schedule, const Figures& figures,
                                                   const Explanation& explanation, std::uint32_t most_rows) {
  const Workload& workload = schedule.workload();
  const std::vector<DeviceId> sample = spread_devices(workload.device_count(), most_rows);
  std::set<DeviceId> devices(sample.begin(), sample.end());
  devices.insert(explanation.bottleneck);
  devices.emplace(std::ranges::max_element(figures.peak_memory) - figures.peak_memory.begin());

  const auto noticeable = gap_filter(workload);
  const std::vector<std::string> labels = get_device_labels(workload, 20);
  std::vector<std::vector<std::string>> rows{
      {"device", "busy", "idle: warm-up", "steady", "cool-down", "peak", "at", "holding"}};
  for (const DeviceId device : devices) {
    const DeviceUse& use = explanation.devices[device];
    const auto time = [&](Decimal amount) { return short_number(noticeable(amount)).to_string(); };
    rows.push_back({labels[device], time(use.busy), time(use.idle.warm_up), time(use.idle.steady_state),
                    time(use.idle.cool_down), peak_text(workload, device, figures.peak_memory[device]),
                    time(use.peak_time), held_text(workload, device, use, figures.peak_memory[device])});
  }
  return rows;
}

}  // namespace pipeplan
