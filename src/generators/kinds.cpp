#include "pipeplan/kinds.h"

#include <algorithm>
#include <array>

#include "generators/kind_names.h"
#include "generators/layout.h"
#include "model/chain.h"
#include "model/placement.h"
#include "support/escape.h"
#include "support/text.h"

namespace pipeplan {

// Each is defined in the file of its family.
using KindOrder = Order(const Workload& workload, std::uint32_t microbatches);
// NOLINTBEGIN(readability-redundant-declaration): only in a unity build.
KindOrder gpipe_order, one_f_one_b_order, interleaved_order, looped_bfs_order, zb_h1_order, zb_h2_order, zb_v_order,
    v_half_order, v_min_order, dualpipe_v_order, dualpipe_order, chimera_order;
// NOLINTEND(readability-redundant-declaration)

namespace {

struct KindRow {
  Kind kind;
  bool (*looks_at_costs)(const Layout& layout, std::uint32_t microbatches) = nullptr;  ///< Null for never.
};

/// With several stages on a device, a period is packed with their real durations.
bool with_chunks(const Layout& layout, std::uint32_t /*microbatches*/) { return layout.chunks > 1; }
/// With too few micro-batches to fill the V, two orders are timed.
bool until_filled(const Layout& layout, std::uint32_t microbatches) { return microbatches + 1 < layout.stages(); }

constexpr auto kind_rows = std::to_array<KindRow>({
    {{"gpipe", "All forwards, then all backwards", Placement::any, Backwards::full, 1, gpipe_order}},
    {{"1f1b", "One forward, one backward; keeps within the memory limit", Placement::any, Backwards::full, 1,
      one_f_one_b_order},
     with_chunks},
    {{"interleaved", "1F1B with several chunks per device", Placement::looped, Backwards::full, 2, interleaved_order}},
    {{"looped-bfs", "All forwards, then all backwards, a chunk at a time", Placement::looped, Backwards::full, 2,
      looped_bfs_order}},
    {{"inference", "Forwards only", Placement::any, Backwards::none, 1, one_f_one_b_order}, with_chunks},
    {{"zb-h1", "Split backwards; a third of 1F1B's bubble at its peak memory", Placement::one_per_device,
      Backwards::split, 1, zb_h1_order}},
    {{"zb-h2", "Split backwards; no bubble within a device, at twice the memory", Placement::one_per_device,
      Backwards::split, 1, zb_h2_order}},
    {{"interleaved-zb", "zb-h1 with several chunks per device", Placement::looped, Backwards::split, 2, zb_h1_order}},
    {{"zb-v", "Split backwards in a V; no bubble within a device, at 1F1B's memory", Placement::v, Backwards::split, 2,
      zb_v_order},
     until_filled},
    {{"v-half", "A V at about half of 1F1B's memory", Placement::v, Backwards::split, 2, v_half_order}},
    {{"v-min", "A V at about a third of 1F1B's memory", Placement::v, Backwards::split, 2, v_min_order}},
    {{"dualpipe-v", "A V that overlaps each forward with a backward", Placement::v, Backwards::split, 2,
      dualpipe_v_order}},
    {{"dualpipe", "Two opposite pipelines that overlap each forward with a backward", Placement::two_way,
      Backwards::split, 2, dualpipe_order}},
    {{"chimera", "Two opposite 1F1B pipelines", Placement::two_way, Backwards::full, 2, chimera_order}},
});

constexpr auto kind_table = [] {
  std::array<Kind, kind_rows.size()> table{};
  std::ranges::transform(kind_rows, table.begin(), &KindRow::kind);
  return table;
}();

/// How the chain departs from the placement; empty when it does not.
std::string misplacement(Placement placement, const Workload& workload, const Chain& chain) {
  if (!chain.obstacle.empty()) return chain.obstacle;
  const std::uint32_t devices = workload.device_count();
  const auto stages = static_cast<std::uint32_t>(chain.stages.size());
  const std::vector<DeviceId> wanted = stage_devices(placement, devices, stages / devices);
  if (wanted.size() != stages)
    return formatted("the workload has {} on {}", count_of(stages, "stage"), count_of(devices, "device"));
  for (std::uint32_t s = 0; s < stages; ++s) {
    if (chain.stages[s].device != wanted[s])
      return formatted("stage {} is on device {}, not {}", s, chain.stages[s].device, wanted[s]);
  }
  const std::vector<std::uint32_t> heads = placement == Placement::two_way ? std::vector{0U, devices} : std::vector{0U};
  if (chain.heads != heads)
    return formatted("the stages that read no other are {}, not {}", join(chain.heads), join(heads));
  return {};
}

}  // namespace

std::span<const Kind> kinds() { return kind_table; }

const Kind& find_kind(std::string_view name) {
  return *std::ranges::find(kind_table, resolve_kind_name(name), &Kind::name);
}

std::string unsuitable(const Kind& kind, const Workload& workload) {
  if (kind.placement == Placement::any) return {};
  const Chain chain = chain_of(workload);
  if (const std::string fault = misplacement(kind.placement, workload, chain); !fault.empty()) {
    return formatted("{} needs {}, but {}; 1f1b, gpipe and `optimize` take any placement", kind.name,
                     info(kind.placement).description, fault);
  }
  if (kind.backwards != Backwards::none && !chain.trains())
    return formatted("{} needs backwards, but no stage has one; `generate inference` plans forwards alone", kind.name);
  for (const ChainStage& stage : chain.stages) {
    if (kind.backwards != Backwards::split || !stage.gradient || stage.weight || stage.follows_frozen) continue;
    return formatted(
        "{} needs split backwards, but the stage of {} has a full one; give it 'backward_input' and "
        "'backward_weight'{}",
        kind.name, quote(workload.op(stage.forward).name),
        workload.spec().ops[stage.forward].layers.empty()
            ? std::string()
            : formatted(", or partition the model with --kind {}", kind.name));
  }
  return {};
}

Order Layout::order(const Workload& workload) const {
  const std::uint32_t microbatches = workload.spec().microbatches.value_or(1);
  workload.require_within_limits(microbatches);
  return (own_order != nullptr ? own_order : kind->order)(workload.without_memory_limits(), microbatches);
}

bool Layout::order_depends_on_costs(std::uint32_t microbatches) const {
  const KindRow& row = kind_rows.at(kind - kind_table.data());
  return own_order == nullptr && row.looks_at_costs != nullptr && row.looks_at_costs(*this, microbatches);
}

}  // namespace pipeplan
