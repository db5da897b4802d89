#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "pipeplan/ids.h"
#include "pipeplan/timetable.h"

namespace pipeplan {

/// A device that never reaches the end of its order.
struct DeviceStall {
  DeviceId device;
  Ticks time = 0;             ///< When it reaches the action that it cannot complete.
  std::string reason;         ///< Names that action and what it needs.
  std::vector<Block> blocks;  ///< The blocks that never run, in the file's order.
};

/// Where the cell of a finding is in time, for a file that has no start times of its own.
struct CellLocation {
  std::size_t offset = 0;  ///< Equal to Finding::offset.
  DeviceId device;
  Ticks time = 0;  ///< When the device reaches the cell, or else the time of its stall.
  /// Set if the cell is a compute that runs: its first block, which starts at `time`.
  std::optional<Block> block;
  /// Set if the cell is a compute that never runs: the index of its first block in DeviceStall::blocks.
  std::optional<std::size_t> stalled_index;
};

/// What a picture of an invalid file needs besides its timetable and its findings. Each block of the file is in the
/// timetable, in a stall, or counted in `omitted_block_count`.
struct FaultContext {
  /// Devices that stall on a fault of their own come before those that only wait for another device.
  std::vector<DeviceStall> stalls;
  std::vector<CellLocation> locations;
  /// Blocks that have no valid op, device, duration or start.
  std::size_t omitted_block_count = 0;
  /// The file's micro-batch count, if the timetable's is higher in order to hold a block past that count.
  std::optional<std::uint32_t> declared_microbatches;
};

}  // namespace pipeplan
