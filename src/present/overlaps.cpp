#include "present/overlaps.h"

#include <algorithm>
#include <array>

namespace pipeplan {

Overlaps::Overlaps(const Timetable& timetable) : first_(timetable.blocks.data()), slots_(timetable.blocks.size()) {
  struct Occupant {
    std::size_t index = 0;
    Ticks end = 0;
  };
  std::vector<std::array<Occupant, max_track_count>> occupants(timetable.workload.device_count());
  for (std::size_t index = 0; index < slots_.size(); ++index) {
    const TimedBlock& block = timetable.blocks[index];
    const std::vector<DeviceId>& devices = timetable.workload.op(block.op).devices;
    std::array<bool, max_track_count> is_occupied{};
    for (const DeviceId device : devices) {
      for (std::uint32_t track = 0; track < max_track_count; ++track) {
        const Occupant& other = occupants[device][track];
        if (other.end > block.start)
          is_occupied[track] = slots_[other.index].is_overlapped = slots_[index].is_overlapped = true;
      }
    }
    auto track = static_cast<std::uint32_t>(std::ranges::find(is_occupied, false) - is_occupied.begin());
    if (track == max_track_count) {
      --track;
      ++covered_count_;
    }
    slots_[index].track = static_cast<std::uint8_t>(track);
    track_count_ = std::max(track_count_, track + 1);
    for (const DeviceId device : devices) {
      Occupant& occupant = occupants[device][track];
      if (timetable.end(block) > occupant.end) occupant = {index, timetable.end(block)};
    }
  }
}

}  // namespace pipeplan
