#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "present/scene.h"

// A schedule of any size, seen through a fixed number of columns and rows.
namespace pipeplan {

/// A stretch of time cut into equal columns.
struct Columns {
  Window window;
  std::size_t count = 0;

  /// The boundary between columns that is nearest to `time`, from 0 to `count`.
  std::size_t at(Ticks time) const;
};

/// Neighbouring columns of one row that show the same block, or idle time if it is null.
struct ColumnRun {
  const TimedBlock* block = nullptr;
  std::size_t first = 0;
  std::size_t width = 0;

  friend bool operator==(const ColumnRun&, const ColumnRun&) = default;
};

/// At most `most` devices in ascending order, evenly spread, with the first and the last.
std::vector<DeviceId> spread_devices(std::uint32_t count, std::uint32_t most);

/// The devices that get a row: as spread_devices, but up to half of the rows go to devices with faults.
std::vector<DeviceId> select_devices(const Scene& scene, std::uint32_t most);

/// For each of the devices, what runs in the middle of each column: on one of the scene's tracks, or on any. Stuck
/// blocks are on track 0.
std::vector<std::vector<ColumnRun>> sample_blocks(const Scene& scene, std::span<const DeviceId> devices,
                                                  Columns columns, std::optional<std::uint32_t> track = {});

/// The most memory that the device holds in each column, static memory included.
std::vector<Memory> sample_memory(const Timetable& timetable, DeviceId device, Columns columns);

}  // namespace pipeplan
