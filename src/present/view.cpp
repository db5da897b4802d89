#include "pipeplan/view.h"

#include <utility>

#include "io/json_writer.h"
#include "pipeplan/explanation.h"
#include "present/reports/writers.h"

namespace pipeplan {
namespace {

std::string device_object(const Workload& workload, DeviceId device, const DeviceUse& use) {
  std::vector<std::string> held;
  held.reserve(use.held.size());
  for (const Holding& holding : use.held) {
    held.push_back(JsonObject()
                       .add_string("op", workload.op(holding.op).name)
                       .add("first_microbatch", holding.first_microbatch)
                       .add("last_microbatch", holding.last_microbatch)
                       .add("memory", holding.memory)
                       .text());
  }
  const std::string idle = JsonObject()
                               .add("warm_up", use.idle.warm_up)
                               .add("steady_state", use.idle.steady_state)
                               .add("cool_down", use.idle.cool_down)
                               .text();
  return JsonObject()
      .add("device", device)
      .add("busy", use.busy)
      .add("idle", idle)
      .add("static_memory", workload.memory_scale().value(workload.device(device).static_memory))
      .add("peak_time", use.peak_time)
      .add("held_at_peak", json_array(held))
      .text();
}

void add_channels(JsonObject& object, const Workload& workload, const Explanation& explanation) {
  if (workload.channels().empty()) return;
  std::vector<std::string> links;
  for (const Channel& channel : workload.channels()) {
    const ChannelUse& use = explanation.channels[links.size()];
    links.push_back(JsonObject()
                        .add("from", channel.from)
                        .add("to", channel.to)
                        .add("busy", use.busy)
                        .add("queued", use.queued)
                        .text());
  }
  object.add("bottleneck_link", explanation.bottleneck_channel ? links[*explanation.bottleneck_channel] : "null")
      .add("per_link", json_lines(links, 2));
}

std::string path_object(const Workload& workload, const CriticalPath& path) {
  std::vector<std::string> blocks;
  blocks.reserve(path.blocks.size());
  for (const TimedBlock& block : path.blocks) {
    blocks.push_back(JsonObject()
                         .add_string("op", workload.op(block.op).name)
                         .add("microbatch", block.microbatch)
                         .add("start", workload.time_scale().value(block.start))
                         .text());
  }
  return JsonObject()
      .add("compute", path.compute)
      .add("transfer", path.transfer)
      .add("slack", path.slack)
      .add("blocks", json_lines(blocks, 4))
      .lines(2);
}

}  // namespace

View view_of(const Schedule& schedule, const Figures& figures, std::string title) {
  const auto owner = std::make_shared<const Schedule>(schedule);
  return {
      .title = std::move(title), .timetable = {owner, &owner->timetable()}, .schedule = schedule, .figures = figures};
}

std::string to_json(const View& view) {
  std::vector<std::string> findings;
  findings.reserve(view.report.findings.size());
  for (const Finding& finding : view.report.findings) findings.push_back(finding_json(finding));
  JsonObject object;
  object.add_boolean("valid", view.report.valid()).add("findings", json_lines(findings, 2));
  if (!view.schedule) return object.lines();

  const Workload& workload = view.schedule->workload();
  const Explanation explanation = explain(*view.schedule);
  std::vector<std::string> devices;
  for (DeviceId device; device < workload.device_count(); ++device) {
    devices.push_back(device_object(workload, device, explanation.devices[device]));
  }
  object.add(view.figures)
      .add("bottleneck_device", explanation.bottleneck)
      .add("per_device", json_lines(devices, 2))
      .add("critical_path", path_object(workload, explanation.critical_path));
  add_channels(object, workload, explanation);
  return object.lines();
}

}  // namespace pipeplan
