#include "present/fault_layout.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "pipeplan/limits.h"
#include "present/wording.h"
#include "support/escape.h"
#include "support/text.h"

namespace pipeplan {
namespace {

/// Of the blocks that a stalled device never runs, so many are drawn, and after them only those that errors name.
constexpr std::size_t max_stuck_blocks_per_device = 8;

using BlockKey = std::pair<std::uint32_t, std::uint32_t>;
BlockKey get_key(Block block) { return {block.op, block.microbatch}; }

bool is_missing_block(const Finding& finding, const Workload& workload) {
  return finding.rule == Rule::missing_block && !finding.blocks.empty() &&
         finding.blocks.front().op < workload.op_count();
}

/// A cycle of waits names a block twice when it is both needed and next on its device.
std::vector<Block> distinct_blocks(const Finding& finding) {
  std::vector<Block> blocks = finding.blocks;
  blocks.erase(std::unique(blocks.begin(), blocks.end()), blocks.end());
  if (blocks.size() > 1 && blocks.front() == blocks.back()) blocks.pop_back();
  return blocks;
}

class FaultLayout {
 public:
  explicit FaultLayout(Scene& scene)
      : scene_(scene),
        workload_(scene.workload),
        findings_(scene.view.report.findings),
        context_(scene.view.fault_context) {
    for (const CellLocation& location : context_.locations) {
      locations_.emplace(location.offset, &location);
      if (location.block) occurrences_[get_key(*location.block)];
      if (location.stalled_index) stuck_culprits_[{location.device, *location.stalled_index}];
    }
    for (const Finding& finding : findings_) request_occurrences(finding);
    if (occurrences_.empty()) return;
    for (const TimedBlock& block : scene.timetable.blocks) record_occurrence(block);
  }

  void run() {
    for (const DeviceStall& stall : context_.stalls) place_stuck_blocks(stall);
    for (const Finding& finding : findings_) {
      if (finding.severity == Severity::note) continue;
      (finding.severity == Severity::error ? scene_.faults : scene_.warnings).push_back(make_fault(finding));
    }
  }

 private:
  void request_occurrences(const Finding& finding) {
    for (const Block block : finding.blocks) {
      occurrences_[get_key(block)];
      if (finding.rule == Rule::deadlock) cycle_blocks_.insert(get_key(block));
    }
    if (!is_missing_block(finding, workload_)) return;
    const auto [op, microbatch] = finding.blocks.front();
    for (const Edge& edge : workload_.op(op).predecessors) occurrences_[{edge.op, microbatch}];
    for (const Edge& edge : workload_.op(op).successors) occurrences_[{edge.op, microbatch}];
  }

  void record_occurrence(const TimedBlock& block) {
    constexpr std::size_t max_copies = 8;
    const auto found = occurrences_.find(get_key(block.block()));
    if (found != occurrences_.end() && found->second.size() < max_copies) found->second.push_back(block);
  }

  /// In the file's order, after all blocks that run. A gap follows each block of a cycle, for its arrows, and stands
  /// for each run of blocks that is left out.
  void place_stuck_blocks(const DeviceStall& stall) {
    Ticks start = scene_.makespan + scene_.unit;
    bool follows_omission = false;
    for (std::size_t index = 0; index < stall.blocks.size() && start <= limits::ticks; ++index) {
      const Block block = stall.blocks[index];
      const auto culprit = stuck_culprits_.find({stall.device, index});
      const bool is_in_cycle = cycle_blocks_.erase(get_key(block)) > 0;
      if (index >= max_stuck_blocks_per_device && !is_in_cycle && culprit == stuck_culprits_.end()) {
        follows_omission = true;
        continue;
      }
      if (std::exchange(follows_omission, false)) start += scene_.unit;
      const TimedBlock& placed = scene_.stuck.emplace_back(TimedBlock{start, block.op, block.microbatch});
      if (culprit != stuck_culprits_.end()) culprit->second = placed;
      record_occurrence(placed);
      start += is_in_cycle ? scene_.longest_duration + scene_.longest_duration : workload_.duration(block);
    }
  }

  void add_occurrences(Block block, Fault& fault) {
    // A cycle passes through a block once, even if the file repeats it.
    for (const TimedBlock& copy : occurrences_[get_key(block)]) {
      if (!std::ranges::contains(fault.blocks, copy)) fault.blocks.push_back(copy);
      if (fault.rule == Rule::deadlock) return;
    }
  }

  void point_at_cell(const CellLocation& location, Fault& fault) {
    fault.device = location.device;
    fault.time = location.time;
    std::optional<TimedBlock> culprit;
    if (location.stalled_index) {
      culprit = stuck_culprits_[{location.device, *location.stalled_index}];
    } else if (location.block) {
      const std::vector<TimedBlock>& copies = occurrences_[get_key(*location.block)];
      const auto copy = std::ranges::find(copies, location.time, &TimedBlock::start);
      if (copy != copies.end()) culprit = *copy;
    }
    if (!culprit) return;
    fault.time = culprit->start;
    if (fault.rule == Rule::deadlock) return;
    fault.blocks.push_back(*culprit);
    if (fault.rule == Rule::duplicate_block) add_occurrences(culprit->block(), fault);
  }

  /// Marks the blocks that lack it as an input, and points at the end of its own last input, or else at the first of
  /// those.
  void point_at_missing_block(Block block, Fault& fault) {
    const Op& op = workload_.op(block.op);
    fault.device = op.devices.front();
    for (const Edge& edge : op.successors) add_occurrences({edge.op, block.microbatch}, fault);
    if (fault.time) return;
    for (const Edge& edge : op.predecessors) {
      for (const TimedBlock& input : occurrences_[{edge.op, block.microbatch}])
        fault.time = std::max(fault.time.value_or(0), scene_.timetable.end(input));
    }
    if (!fault.time && !fault.blocks.empty()) fault.time = fault.blocks.front().start;
  }

  Fault make_fault(const Finding& finding) {
    Fault fault{.rule = finding.rule,
                .severity = finding.severity,
                .message = formatted("{}{}{}", place_text(finding.place), finding.place ? ": " : "",
                                     printable(finding.message))};
    for (const Block block : distinct_blocks(finding)) add_occurrences(block, fault);
    const auto location = finding.offset ? locations_.find(*finding.offset) : locations_.end();
    if (finding.severity == Severity::error && finding.rule != Rule::memory && location != locations_.end()) {
      point_at_cell(*location->second, fault);
      return fault;
    }
    if (finding.device && *finding.device < workload_.device_count()) fault.device = finding.device;
    const Scale scale = workload_.time_scale();
    // The memory rule times an invalid CSV without its faulty cells, so only its block tells the time in the picture.
    const bool is_at_block = finding.rule == Rule::deadlock || (finding.rule == Rule::memory && !fault.blocks.empty());
    if (fault.device && finding.time && finding.time->places() <= scale.places() && !is_at_block) {
      fault.time = scale.ticks(*finding.time);
    } else if (!fault.blocks.empty()) {
      fault.time = fault.blocks.front().start;
      if (finding.rule != Rule::memory) fault.device = workload_.op(fault.blocks.front().op).devices.front();
    }
    if (is_missing_block(finding, workload_)) point_at_missing_block(finding.blocks.front(), fault);
    return fault;
  }

  Scene& scene_;
  const Workload& workload_;
  const std::vector<Finding>& findings_;
  const FaultContext& context_;
  std::map<std::size_t, const CellLocation*> locations_;  ///< By offset.
  /// Where the blocks that findings are about are drawn: nowhere, once, or several times if repeated.
  std::map<BlockKey, std::vector<TimedBlock>> occurrences_;
  std::set<BlockKey> cycle_blocks_;  ///< Those of a deadlock that have not been placed.
  /// Where the cells of errors that never run are drawn, by device and index in its stall.
  std::map<std::pair<std::uint32_t, std::size_t>, std::optional<TimedBlock>> stuck_culprits_;
};

}  // namespace

void lay_out_faults(Scene& scene) { FaultLayout(scene).run(); }

}  // namespace pipeplan
