#include <algorithm>
#include <numeric>

#include "engine/rules/rules.h"
#include "support/escape.h"
#include "support/text.h"

namespace pipeplan {
namespace {

/// Reports each block that `is_fault`, in `describe`'s words, and removes it. Returns how many.
template <typename IsFault, typename Describe>
std::size_t remove_faults(Resolved& resolved, Rule rule, std::string_view remedy, Findings& findings, IsFault is_fault,
                          Describe describe) {
  std::vector<TimedBlock>& blocks = resolved.timetable.blocks;
  const Workload& workload = resolved.timetable.workload;
  std::vector<std::uint32_t> faults;
  for (std::uint32_t i = 0; i < blocks.size(); ++i) {
    if (!is_fault(i)) continue;
    faults.push_back(i);
    resolved.removed_blocks.push_back(blocks[i]);
    if (findings.overflows(rule)) continue;
    Finding finding{.rule = rule, .message = describe(blocks[i]), .time = workload.time_scale().value(blocks[i].start)};
    if (!resolved.offsets.empty()) finding.offset = resolved.offsets[i];
    if (blocks[i].op < workload.op_count()) {
      finding.device = workload.op(blocks[i].op).devices[0];
      finding.blocks = {blocks[i].block()};
    }
    findings.add(std::move(finding), remedy);
  }
  drop_blocks(blocks, resolved.offsets, [&](Position i) { return std::ranges::binary_search(faults, i); });
  return faults.size();
}

/// Returns whether the order changed.
bool sort_with_offsets(Resolved& resolved) {
  std::vector<TimedBlock>& blocks = resolved.timetable.blocks;
  if (std::ranges::is_sorted(blocks, [](const auto& a, const auto& b) { return starts_before(a, b); })) return false;
  if (resolved.offsets.empty()) {
    resolved.timetable.sort();
    return true;
  }
  std::vector<std::pair<TimedBlock, std::size_t>> placed(blocks.size());
  for (std::size_t i = 0; i < blocks.size(); ++i) placed[i] = {blocks[i], resolved.offsets[i]};
  std::ranges::sort(placed, [](const auto& a, const auto& b) { return starts_before(a.first, b.first); });
  for (std::size_t i = 0; i < blocks.size(); ++i) std::tie(blocks[i], resolved.offsets[i]) = placed[i];
  return true;
}

/// Reports a whole op or a run of whole micro-batches once, and other missing blocks one by one.
class MissingBlocks {
 public:
  MissingBlocks(const Resolved& resolved, const BlockIndex& index, Findings& findings)
      : resolved_(resolved), workload_(resolved.timetable.workload), index_(index), findings_(findings) {}

  /// Returns the micro-batches that have some blocks but not all.
  std::vector<std::uint32_t> report(bool quietly) {
    quietly_ = quietly;
    std::vector<std::uint32_t> microbatches;
    std::vector<bool> seen(workload_.op_count());
    for (const TimedBlock& block : resolved_.timetable.blocks) {
      microbatches.push_back(block.microbatch);
      seen[block.op] = true;
    }
    std::ranges::sort(microbatches);
    for (const OpId op : workload_.by_depth()) {
      if (seen[op]) {
        present_ops_.push_back(op);
      } else if (!microbatches.empty()) {
        add(formatted("op {} is never scheduled", quote(workload_.op(op).name)), "add its block for each micro-batch",
            Block{op, 0});
      }
    }

    std::vector<std::uint32_t> incomplete;
    std::uint32_t expected = 0;
    for (auto first = microbatches.begin(); first != microbatches.end();) {
      const auto last = std::upper_bound(first, microbatches.end(), *first);
      const auto count = static_cast<std::size_t>(last - first);
      report_run(expected, *first);
      if (count < workload_.op_count()) incomplete.push_back(*first);
      if (count < present_ops_.size()) report_blocks(*first, present_ops_.size() - count);
      expected = *first + 1;
      first = last;
    }
    report_run(expected, resolved_.timetable.microbatches);
    return incomplete;
  }

 private:
  void add(std::string message, std::string_view remedy, std::optional<Block> block = {}) {
    if (quietly_) return;
    Finding finding{.rule = Rule::missing_block, .message = std::move(message), .offset = resolved_.blocks_offset};
    if (block) {
      finding.device = workload_.op(block->op).devices[0];
      finding.blocks = {*block};
      point_at_input(finding, *block);
    }
    findings_.add(std::move(finding), remedy);
  }

  /// A missing block has no place of its own; that of its last input is the nearest.
  void point_at_input(Finding& finding, Block block) const {
    for (const Edge& edge : workload_.op(block.op).predecessors) {
      const std::uint32_t position = index_.find(edge.op, block.microbatch);
      if (position == no_position) continue;
      const Decimal ready = workload_.time_scale().value(resolved_.timetable.end(resolved_.timetable.blocks[position]) +
                                                         workload_.transfer(edge.op, block.op) + edge.delay);
      if (finding.time > ready) continue;
      finding.time = ready;
      if (!resolved_.offsets.empty()) finding.offset = resolved_.offsets[position];
    }
  }

  void report_run(std::uint32_t from, std::uint32_t to) {
    if (from == to) return;
    const std::string which =
        to - from == 1 ? formatted("micro-batch {} has", from) : formatted("micro-batches {} to {} have", from, to - 1);
    add(formatted("{} no blocks, in a run of {}", which, resolved_.timetable.microbatches),
        "add them, or correct the count");
  }

  void report_blocks(std::uint32_t microbatch, std::size_t lacking) {
    if (quietly_ || findings_.overflows(Rule::missing_block, lacking)) return;
    for (const OpId op : present_ops_) {
      if (index_.find(op, microbatch) != no_position) continue;
      add(formatted("{} is not scheduled", workload_.label(Block{op, microbatch})),
          formatted("add it on {}", workload_.label(workload_.op(op).devices[0])), Block{op, microbatch});
    }
  }

  const Resolved& resolved_;
  const Workload& workload_;
  const BlockIndex& index_;
  Findings& findings_;
  std::vector<OpId> present_ops_;
  bool quietly_ = false;
};

}  // namespace

BlockIndex check_block_set(Resolved& resolved, std::vector<std::uint32_t>& incomplete, Findings& findings) {
  const Timetable& timetable = resolved.timetable;
  const Workload& workload = timetable.workload;
  const std::vector<TimedBlock>& blocks = timetable.blocks;
  const std::size_t unknown = remove_faults(
      resolved, Rule::unknown_block, "remove it, or correct its number or the count", findings,
      [&](std::uint32_t i) {
        return blocks[i].op >= workload.op_count() || blocks[i].microbatch >= timetable.microbatches;
      },
      [&](const TimedBlock& block) {
        if (block.op >= workload.op_count()) return formatted("the workload has no op number {}", block.op);
        return formatted("{} is past the run's micro-batches, 0 to {}", workload.label(block.block()),
                         timetable.microbatches - 1);
      });

  BlockIndex index(timetable);
  const auto first_copy = [&](const TimedBlock& block) { return index.find(block.op, block.microbatch); };
  const bool has_repeats = index.has_repeats();
  if (has_repeats) {
    remove_faults(
        resolved, Rule::duplicate_block, "remove one, or correct its micro-batch", findings,
        [&](std::uint32_t i) { return first_copy(blocks[i]) != i; },
        [&](const TimedBlock& block) {
          return formatted("{} is scheduled twice, at {} and at {}", workload.label(block.block()),
                           workload.time_scale().text(blocks[first_copy(block)].start),
                           workload.time_scale().text(block.start));
        });
  }
  if (sort_with_offsets(resolved) || has_repeats) index = BlockIndex(timetable);

  // Blocks that could not be read or named were most likely meant to be the missing ones.
  const std::size_t missing = std::size_t{workload.op_count()} * timetable.microbatches - blocks.size();
  if (missing > 0)
    incomplete = MissingBlocks(resolved, index, findings).report(missing <= unknown + resolved.unread_blocks);
  return index;
}

}  // namespace pipeplan
