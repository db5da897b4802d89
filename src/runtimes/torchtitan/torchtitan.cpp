#include <algorithm>

#include "runtimes/pytorch/pytorch.h"
#include "runtimes/pytorch/rules/rules.h"
#include "runtimes/runtime.h"
#include "runtimes/torchtitan/modules.h"
#include "runtimes/torchtitan/trainer.h"

namespace pipeplan {
namespace {

/// The first stage that is not where the placement has it, or else the stage count.
std::uint32_t first_departure(const Program& program, Placement placement) {
  std::uint32_t stage = 0;
  while (stage < program.stage_count() &&
         program.rank_of(stage) == info(placement).device_of(stage, program.rank_count()))
    ++stage;
  return stage;
}

/// torchtitan places the stages by the schedule that its configuration names, and never compares that with the file.
void name_setting(const Program& program, bool is_looped, Findings& findings) {
  const std::uint32_t chunks = program.stage_count() / program.rank_count();
  const std::string_view name = !is_looped ? "ZBVZeroBubble" : chunks == 1 ? "1F1B" : "Interleaved1F1B";
  findings.add({.rule = Rule::placement,
                .severity = Severity::note,
                .message = formatted(
                    "torchtitan places the stages as the file does only with pipeline_parallel_schedule = \"{}\"{}",
                    name, chunks > 2 ? formatted(" and {} model parts", program.stage_count()) : "")});
}

void check_titan_backwards(const Program& program, Findings& findings) {
  // The last stage has the loss, so it is the one to point at.
  const Action* split = nullptr;
  for (std::uint32_t stage = program.stage_count(); split == nullptr && stage-- > 0;)
    split = first_split_backward(program, stage);
  if (split == nullptr) return;
  findings.add(
      {.rule = Rule::split_backward,
       .severity = Severity::warning,
       .message = formatted(
           "{} splits a backward; torchtitan's default chunked loss then gives the last norm no gradient, with no "
           "error, and FlexAttention crashes; choose a kind with full backwards, or use plain cross-entropy and SDPA",
           *split),
       .offset = split->offset,
       .device = DeviceId(program.rank_of(split->stage))});
}

void check_titan_placement(const Program& program, Findings& findings) {
  const std::uint32_t ranks = program.rank_count();
  const std::uint32_t stages = program.stage_count();
  const std::uint32_t looped = first_departure(program, Placement::looped);
  const std::uint32_t fitting = std::max(looped, stages == 2 * ranks ? first_departure(program, Placement::v) : 0);
  if (fitting == stages && stages % ranks == 0) return name_setting(program, looped == stages, findings);

  const std::uint32_t stage = std::min(fitting, stages - 1);
  const std::uint32_t rank = program.rank_of(stage);
  const std::string fault = fitting < stages ? formatted("stage {} is on rank {}", stage, rank)
                                             : formatted("{} stages do not divide among {} ranks", stages, ranks);
  report_at(findings, Rule::placement, rank, program.first_of(stage),
            "{}, but torchtitan gives each rank equally many: stage s to rank s mod {}, or two each in a V", fault,
            ranks);
}

void check_for_torchtitan(const TargetFile& file, Findings& findings) {
  const std::optional<Ranks>& given = file.document.ranks;
  const Ranks exported = given || file.schedule == nullptr
                             ? Ranks()
                             : export_ranks(*file.schedule, file.resolved.offsets, Format::torch_csv, findings);
  if (!given && exported.empty()) return;
  const Program program(given ? *given : exported, given ? file.document.format.value() : Format::torch_csv);
  if (program.form() == Format::torch_comms_csv) {
    const Row& row = program.ranks().front();
    const auto other = std::ranges::find_if_not(row, &Action::is_compute);
    report_at(findings, Rule::portability, 0, other != row.end() ? *other : row.front(),
              "torchtitan loads only the compute-only form; `pipeplan convert --to torch-csv` writes it");
  }
  check_titan_placement(program, findings);
  check_titan_backwards(program, findings);
}

constexpr SplitFormat torchtitan_parts{
    .format = PartitionFormat::torchtitan,
    .name = "torchtitan",
    .write = torchtitan::write_parts,
    .layers_obstacle = torchtitan::parts_obstacle,
    .place = torchtitan::keep_encoders_with_the_embedding,
    .harm_of_split_backwards = "under torchtitan's default loss the final norm silently gets no gradient",
    .export_notes = torchtitan::parts_notes,
    .way_to_recompute = "pipeplan.torchtitan.apply sets that, given the Partition or a schedule of its workload"};

}  // namespace

extern constexpr Runtime torchtitan_runtime{
    "torchtitan", Target::torchtitan, check_for_torchtitan, {}, &torchtitan_parts, nullptr, &torchtitan::trainer};

}  // namespace pipeplan
