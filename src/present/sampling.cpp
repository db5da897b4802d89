#include "present/sampling.h"

#include <algorithm>
#include <limits>
#include <set>

#include "support/wide.h"

namespace pipeplan {
namespace {

std::vector<ColumnRun> runs_of(const std::vector<const TimedBlock*>& cells) {
  std::vector<ColumnRun> runs;
  for (std::size_t column = 0; column < cells.size(); ++column) {
    if (runs.empty() || runs.back().block != cells[column]) runs.push_back({cells[column], column});
    ++runs.back().width;
  }
  return runs;
}

}  // namespace

std::size_t Columns::at(Ticks time) const {
  const Ticks length = window.to - window.from;
  const Wide offset = std::clamp(time, window.from, window.to) - window.from;
  return static_cast<std::size_t>((offset * count + length / 2) / length);
}

std::vector<DeviceId> spread_devices(std::uint32_t count, std::uint32_t most) {
  const std::uint32_t rows = std::min(count, most);
  std::vector<DeviceId> devices;
  devices.reserve(rows);
  for (std::uint32_t row = 0; row < rows; ++row) devices.emplace_back(row * (count - 1) / std::max(1U, rows - 1));
  return devices;
}

std::vector<DeviceId> select_devices(const Scene& scene, std::uint32_t most) {
  std::set<DeviceId> devices;
  for (const Fault& fault : scene.faults) {
    if (fault.device && devices.size() < most / 2) devices.insert(*fault.device);
  }
  const std::uint32_t count = scene.workload.device_count();
  const std::uint32_t spread_count = count <= most ? count : most - static_cast<std::uint32_t>(devices.size());
  devices.insert_range(spread_devices(count, spread_count));
  return {devices.begin(), devices.end()};
}

std::vector<std::vector<ColumnRun>> sample_blocks(const Scene& scene, std::span<const DeviceId> devices,
                                                  Columns columns, std::optional<std::uint32_t> track) {
  std::vector cells(devices.size(), std::vector<const TimedBlock*>(columns.count));
  for (const auto blocks : {scene.blocks_near(columns.window), std::span(scene.stuck)}) {
    for (const TimedBlock& block : blocks) {
      const std::size_t first = columns.at(block.start);
      const std::size_t last = columns.at(scene.timetable.end(block));
      if (first == last || (track && track != (scene.is_stuck(block) ? 0 : scene.tracks.get_track(block)))) continue;
      for (const DeviceId device : scene.workload.op(block.op).devices) {
        const auto row = std::ranges::lower_bound(devices, device);
        if (row != devices.end() && *row == device)
          std::fill_n(&cells[row - devices.begin()][first], last - first, &block);
      }
    }
  }
  std::vector<std::vector<ColumnRun>> rows;
  rows.reserve(cells.size());
  for (const auto& row : cells) rows.push_back(runs_of(row));
  return rows;
}

std::vector<Memory> sample_memory(const Timetable& timetable, DeviceId device, Columns columns) {
  const Workload& workload = timetable.workload;
  std::vector<bool> changes(workload.op_count());
  for (const OpId op : workload.device(device).ops) changes[op] = workload.op(op).memory != 0;

  std::vector<Memory> peaks(columns.count, std::numeric_limits<Memory>::min());
  Memory level = workload.device(device).static_memory;
  std::size_t column = 0;
  // A level that lasts less than a column still counts in one, so that no peak is lost.
  const auto hold_until = [&](std::size_t last) {
    if (column < peaks.size()) peaks[column] = std::max(peaks[column], level);
    for (; column < last; ++column) peaks[column] = std::max(peaks[column], level);
  };
  for (const TimedBlock& block : timetable.blocks) {
    if (block.start >= columns.window.to) break;
    if (!changes[block.op]) continue;
    if (block.start > columns.window.from) hold_until(columns.at(block.start));
    level += workload.memory(block.block());
  }
  hold_until(columns.count);
  return peaks;
}

}  // namespace pipeplan
