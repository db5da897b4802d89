#include "engine/causes.h"
#include "model/memory.h"
#include "present/page/page.h"
#include "present/wording.h"

namespace pipeplan {
namespace {

/// Times and memory go to the page in the user's units, and blocks as their indices among those on the page.
class TimelineData {
 public:
  explicit TimelineData(const Scene& scene)
      : scene_(scene),
        workload_(scene.workload),
        causes_(scene.timetable),
        blocks_(scene.blocks_near(scene.window)),
        first_(static_cast<Position>(blocks_.data() - scene.timetable.blocks.data())) {}

  std::string text(const std::string& caption) const {
    const std::optional<Window> repetend = scene_.repetend();
    return JsonObject()
        .add_string("name", printable(scene_.view.title))
        .add_string("caption", caption)
        .add_string("timeUnit", printable(workload_.spec().time_unit))
        .add("window", span(scene_.window))
        .add("makespan", time(scene_.makespan))
        .add("repetend", repetend ? span(*repetend) : "null")
        .add("legend", list(scene_.palette.legend(), &TimelineData::legend_entry))
        .add("devices", devices())
        .add("ops", ops())
        .add("blocks", block_columns())
        .add("bundles", bundles())
        .add("criticalPath", critical_path())
        .add("trackCount", scene_.tracks.get_track_count())
        .add("tracks", tracks())
        .add("stalls", list(scene_.view.fault_context.stalls, &TimelineData::stall))
        .add("stuck", list(scene_.stuck, &TimelineData::placed_block))
        .add("faults", list(scene_.listed(), &TimelineData::fault))
        .add("unlistedFaults", scene_.unlisted())
        .text();
  }

 private:
  Decimal time(Ticks ticks) const { return workload_.time_scale().value(ticks); }
  Decimal memory(Memory amount) const { return workload_.memory_scale().value(amount); }
  std::string span(Window window) const { return formatted("[{}, {}]", time(window.from), time(window.to)); }
  bool is_on_page(Position position) const { return position >= first_ && position - first_ < blocks_.size(); }

  template <typename Item>
  std::string list(const std::vector<Item>& items, std::string (TimelineData::*to_json)(const Item&) const) const {
    std::vector<std::string> texts;
    texts.reserve(items.size());
    for (const Item& item : items) texts.push_back((this->*to_json)(item));
    return json_array(texts);
  }

  std::string legend_entry(const LegendEntry& entry) const {
    return JsonObject()
        .add("fills", json_strings({entry.fills.begin(), entry.fills.end()}))
        .add_string("label", entry.label)
        .text();
  }

  std::string placed_block(const TimedBlock& block) const {
    return JsonObject().add("op", block.op).add("microbatch", block.microbatch).add("start", time(block.start)).text();
  }

  std::string stall(const DeviceStall& stall) const {
    return JsonObject()
        .add("device", stall.device)
        .add("time", time(stall.time))
        .add_string("reason", stall.reason)
        .text();
  }

  /// The index and the track of each block that overlaps another.
  std::string tracks() const {
    std::vector<std::string> texts;
    for (const TimedBlock& block : blocks_) {
      if (scene_.tracks.is_overlapped(block))
        texts.push_back(formatted("[{},{}]", &block - blocks_.data(), scene_.tracks.get_track(block)));
    }
    return json_array(texts);
  }

  std::string fault(const Fault& fault) const {
    JsonObject object;
    object.add_string("rule", info(fault.rule).name)
        .add_string("severity", to_string(fault.severity))
        .add_string("message", fault.message);
    if (fault.time && fault.device) object.add("time", time(*fault.time)).add("device", *fault.device);
    return object.add("blocks", list(fault.blocks, &TimelineData::placed_block)).text();
  }

  /// `memory` is what a device holds before the page's first block, and `peak` the most in the whole schedule.
  std::string devices() const {
    const MemoryLevels levels(workload_, {scene_.timetable.blocks.data(), blocks_.data()});
    const std::vector<Memory> peaks = scene_.timetable.peak_memory();
    const std::vector<std::string> labels = get_device_labels(workload_, 22, "device ");
    std::vector<std::string> texts;
    for (DeviceId id; id < workload_.device_count(); ++id) {
      const Device& device = workload_.device(id);
      JsonObject object;
      object.add_string("name", device_title(workload_, id))
          .add_string("label", labels[id])
          .add("memory", memory(levels[id]))
          .add("peak", memory(peaks[id]));
      if (device.memory_limit) object.add("limit", memory(*device.memory_limit));
      texts.push_back(object.text());
    }
    return json_array(texts);
  }

  std::string ops() const {
    std::vector<std::string> texts;
    for (OpId id; id < workload_.op_count(); ++id) {
      const Op& op = workload_.op(id);
      std::vector<OpId> inputs;
      inputs.reserve(op.predecessors.size());
      for (const Edge& edge : op.predecessors) inputs.push_back(edge.op);
      JsonObject object;
      if (!op.durations.empty()) object.add("durations", json_array(workload_.spec().ops[id].durations));
      if (!op.memories.empty()) object.add("memories", json_array(workload_.spec().ops[id].memories));
      texts.push_back(object.add_string("name", op_name(workload_, id))
                          .add_string("kind", info(op.kind).name)
                          .add("stage", op.stage)
                          .add("devices", json_array(op.devices))
                          .add("duration", time(op.duration))
                          .add("memory", memory(op.memory))
                          .add("inputs", json_array(inputs))
                          .add_string("fill", scene_.palette.swatch(id).fill)
                          .add_boolean("dark", scene_.palette.swatch(id).dark)
                          .text());
    }
    return json_array(texts);
  }

  /// One array for each fact. `cause` is -1 for none and -2 for one off the page, and `delay` is -1 unless the cause is
  /// an input.
  std::string block_columns() const {
    std::string starts;
    std::string ops;
    std::string microbatches;
    std::string causes;
    std::string delays;
    Position position = first_;
    for (const TimedBlock& block : blocks_) {
      const std::string_view comma = starts.empty() ? "" : ",";
      const Cause cause = causes_.cause(position++);
      const int absent = cause.position == no_position ? -1 : -2;
      append(starts, "{}{}", comma, time(block.start));
      append(ops, "{}{}", comma, block.op);
      append(microbatches, "{}{}", comma, block.microbatch);
      append(causes, "{}{}", comma, is_on_page(cause.position) ? std::int64_t{cause.position - first_} : absent);
      append(delays, "{}{}", comma,
             cause.is_input ? time(cause.ready - scene_.timetable.end(scene_.timetable.blocks[cause.position])) : -1);
    }
    return formatted(R"({{"start": [{}], "op": [{}], "microbatch": [{}], "cause": [{}], "delay": [{}]}})", starts, ops,
                     microbatches, causes, delays);
  }

  /// The first and the last block of each.
  std::string bundles() const {
    std::vector<std::string> texts;
    for (Position position = first_; is_on_page(position); ++position) {
      const Position last = causes_.bundles().last(position);
      if (!causes_.opens_bundle(position) || !is_on_page(last)) continue;
      texts.push_back(formatted("[{},{}]", position - first_, last - first_));
    }
    return json_array(texts);
  }

  std::string critical_path() const {
    std::vector<Position> indices;
    for (const Position position : causes_.critical_path()) {
      if (is_on_page(position)) indices.push_back(position - first_);
    }
    return json_array(indices);
  }

  const Scene& scene_;
  const Workload& workload_;
  Causes causes_;
  std::span<const TimedBlock> blocks_;
  Position first_;
};

}  // namespace

std::uint64_t page_size(const Scene& scene) {
  std::uint64_t size = 0;
  for (const TimedBlock& block : scene.blocks_near(scene.window)) size += scene.workload.op(block.op).devices.size();
  return size;
}

std::string timeline_data(const Scene& scene, const std::string& caption) { return TimelineData(scene).text(caption); }

}  // namespace pipeplan
