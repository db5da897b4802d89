#include <algorithm>
#include <set>

#include "engine/causes.h"
#include "io/json_writer.h"
#include "model/memory.h"
#include "pipeplan/pictures.h"
#include "present/scene.h"
#include "present/wording.h"
#include "support/escape.h"
#include "support/text.h"

namespace pipeplan {
namespace {

/// The power of ten that turns the workload's times into the microseconds of a trace. An unknown unit is shown as ms.
int microsecond_exponent(std::string_view unit) {
  if (unit == "s") return 6;
  if (unit == "us" || unit == "µs" || unit == "μs") return 0;
  return unit == "ns" ? -3 : 3;
}

/// Each device is a process, so that its memory counter is shown beside its blocks.
class Trace {
 public:
  explicit Trace(const Scene& scene)
      : scene_(scene),
        workload_(scene.workload),
        causes_(scene.timetable),
        exponent_(microsecond_exponent(workload_.spec().time_unit) - workload_.time_scale().places()) {}

  std::string text() && {
    const auto blocks = scene_.blocks_near(scene_.window);
    levels_ = MemoryLevels(workload_, {scene_.timetable.blocks.data(), blocks.data()});
    const std::vector<Position> path = causes_.critical_path();
    for (DeviceId device; device < workload_.device_count(); ++device) {
      add_device(device);
      add_memory(device, blocks.empty() ? scene_.window.from : blocks.front().start);
    }
    for (const TimedBlock& block : blocks) {
      add_block(block, std::ranges::binary_search(path, &block - scene_.timetable.blocks.data()));
      add_flows(block, blocks);
    }
    for (const Fault& fault : scene_.listed()) add_fault(fault);
    const FaultContext& context = scene_.view.fault_context;
    for (const DeviceStall& stall : context.stalls) add_stall(stall);
    if (context.omitted_block_count > 0) {
      add('i', R"("not drawn")", DeviceId(), 0,
          formatted(R"(,"cat":"omission","s":"g","args":{{"block_count":{}}})", context.omitted_block_count));
    }
    out_.replace(out_.size() - 2, 2, "\n]}\n");
    return std::move(out_);
  }

 private:
  /// Perfetto reserves process 0.
  static std::uint32_t process(DeviceId device) { return device + 1; }

  std::string microseconds(Ticks time) const {
    if (time == 0 || exponent_ >= 0) return formatted("{}{}", time, std::string(time == 0 ? 0 : exponent_, '0'));
    return -exponent_ <= Decimal::max_places ? Decimal(time, -exponent_).to_string()
                                             : formatted("{}e{}", time, exponent_);
  }

  /// `rest` is more members of the event, each after a comma.
  void add_on(std::uint32_t thread, char phase, std::string_view name, DeviceId device, Ticks time,
              std::string_view rest) {
    append(out_, "{{\"ph\":\"{}\",\"name\":{},\"pid\":{},\"tid\":{},\"ts\":{}{}}},\n", phase, name, process(device),
           thread, microseconds(time), rest);
  }

  void add(char phase, std::string_view name, DeviceId device, Ticks time, std::string_view rest) {
    add_on(process(device), phase, name, device, time, rest);
  }

  void add_device(DeviceId device) {
    add('M', R"("process_name")", device, 0,
        formatted(R"(,"args":{{"name":{}}})", json_string(workload_.label(device))));
    add('M', R"("process_sort_index")", device, 0, formatted(R"(,"args":{{"sort_index":{}}})", device));
    add('M', R"("thread_name")", device, 0, R"(,"args":{"name":"blocks"})");
  }

  void add_memory(DeviceId device, Ticks time) {
    add('C', R"("memory")", device, time,
        formatted(R"(,"args":{{"held":{}}})", workload_.memory_scale().value(levels_[device])));
  }

  /// Slices on one thread must not overlap, so each track has its own.
  std::uint32_t thread_for(DeviceId device, const TimedBlock& block) {
    const std::uint32_t track = scene_.tracks.get_track(block);
    const std::uint32_t thread = process(device) + track * workload_.device_count();
    if (track > 0 && named_threads_.insert(thread).second)
      add_on(thread, 'M', R"("thread_name")", device, 0, R"(,"args":{"name":"collisions"})");
    return thread;
  }

  void add_fault(const Fault& fault) {
    const DeviceId device = fault.device.value_or(DeviceId());
    // A cell that never runs has no time of its own.
    const DeviceStall* stall = scene_.find_stall(device);
    const Ticks time = std::min(fault.time.value_or(0), stall != nullptr ? stall->time : fault.time.value_or(0));
    add('i', json_string(info(fault.rule).name), device, time,
        formatted(R"(,"cat":"fault","s":"g","args":{{"severity":"{}","message":{}}})", to_string(fault.severity),
                  json_string(fault.message)));
  }

  /// Blocks that never run get no slices; the event of their device's stall names the first of them.
  void add_stall(const DeviceStall& stall) {
    constexpr std::size_t max_names = 100;
    std::vector<std::string> names;
    for (const Block block : std::span(stall.blocks).first(std::min(max_names, stall.blocks.size())))
      names.push_back(block_name(workload_, block));
    add('i', R"("stall")", stall.device, stall.time,
        formatted(R"(,"cat":"stall","s":"p","args":{{"reason":{},"never_run_count":{},"never_run":{}}})",
                  json_string(stall.reason), stall.blocks.size(), json_strings(names)));
  }

  void add_block(const TimedBlock& block, bool critical) {
    const Op& op = workload_.op(block.op);
    levels_.start(block.block());
    const std::string name = json_string(block_name(workload_, block.block()));
    for (const DeviceId device : op.devices) {
      add_on(thread_for(device, block), 'X', name, device, block.start,
             formatted(R"(,"dur":{},"cat":"{}","args":{{"microbatch":{},"stage":{}{})",
                       microseconds(workload_.duration(block.block())), info(op.kind).name, block.microbatch, op.stage,
                       critical ? R"(,"critical":true})" : "}"));
      if (op.memory != 0) add_memory(device, block.start);
    }
  }

  /// An arrow from each input. Either end binds to the slice that is open at its time, which was written before it.
  void add_flows(const TimedBlock& block, std::span<const TimedBlock> written) {
    const Op& op = workload_.op(block.op);
    for (const Edge& edge : op.predecessors) {
      const Position position = causes_.find({edge.op, block.microbatch});
      if (position == no_position) continue;
      const TimedBlock& input = scene_.timetable.blocks[position];
      if (&input < written.data() || &input > &block) continue;
      const std::string flow = formatted(R"(,"cat":"input","id":{})", ++flows_);
      const DeviceId source = workload_.op(edge.op).devices.front();
      const DeviceId target = op.devices.front();
      add_on(thread_for(source, input), 's', R"("input")", source, input.start, flow);
      add_on(thread_for(target, block), 'f', R"("input")", target, block.start, formatted(R"({},"bp":"e")", flow));
    }
  }

  const Scene& scene_;
  const Workload& workload_;
  Causes causes_;
  int exponent_;  ///< A tick is ten to this power microseconds.
  MemoryLevels levels_{workload_};
  std::set<std::uint32_t> named_threads_;
  std::size_t flows_ = 0;
  std::string out_ = "{\"displayTimeUnit\": \"ms\", \"traceEvents\": [\n";
};

}  // namespace

std::string to_trace(const View& view) {
  constexpr std::uint64_t most_slices_and_arrows = 600'000;
  const Scene scene(view);
  std::uint64_t size = 0;
  for (const TimedBlock& block : scene.blocks_near(scene.window)) {
    size += scene.workload.op(block.op).devices.size() + scene.workload.op(block.op).predecessors.size();
  }
  require_drawable(scene, "a trace", size, most_slices_and_arrows);
  return Trace(scene).text();
}

}  // namespace pipeplan
