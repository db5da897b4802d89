#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "calibrate/recording.h"
#include "pipeplan/ids.h"

namespace pipeplan::calibration {

/// What the user should know about how the files were taken.
struct Remarks {
  std::vector<std::string> warnings;
  std::vector<std::string> notes;
};

/// Where the stages of one pipeline ran.
struct Layout {
  std::vector<std::uint32_t> ranks;  ///< Per device, ascending.
  std::vector<DeviceId> devices;     ///< Per stage.
};

/// A block's place in the order that ran.
struct Slot {
  DeviceId device;
  std::uint32_t stage = 0;
  std::uint32_t microbatch = 0;
  OpKind kind = OpKind::forward;
  bool overlaps_next = false;
  bool overlaps_previous = false;
  bool is_first = false;              ///< On its device.
  std::optional<std::size_t> sender;  ///< The slot on another device whose output it needs.
};

/// The whole steps of one pipeline that ran in one order.
struct Run {
  Layout layout;
  bool is_timeline = false;
  std::uint32_t microbatches = 0;
  std::vector<Slot> slots;                ///< Each device's in turn.
  std::vector<std::vector<Times>> steps;  ///< Each with the times of all slots.
};

/// Throws Error when the files do not make up one whole step.
Run assemble_run(std::vector<Recording> recordings, Remarks& remarks);

/// Sorts the samples by step and block, removes exact copies and returns the first of those. Throws Error when two
/// samples of one block differ. A sorted prefix is not sorted again.
std::optional<Sample> drop_repeats(std::vector<Sample>& samples, std::span<const Recording> files);

/// Removes the samples of other replicas. Throws Error when a stage is missing, or was on several ranks of a pipeline.
Layout keep_one_pipeline(std::vector<Sample>& samples, std::uint32_t least_stages, Remarks& remarks);

/// Fills in the run's order and steps, from samples that are sorted by step and of which no two are one block's.
void keep_whole_steps(std::vector<Sample>& samples, Run& run, Remarks& remarks);

/// "step 12".
std::string step_name(const StepKey& step, bool is_timeline);
/// "2F5", as PyTorch has it.
std::string cell_name(std::uint32_t stage, OpKind kind, std::uint32_t microbatch);
/// The first few of a list that may be long.
std::string some_of(const std::vector<std::uint32_t>& numbers);

}  // namespace pipeplan::calibration
