#include <algorithm>
#include <map>

#include "io/timed_reader.h"
#include "pipeplan/limits.h"
#include "runtimes/nnscaler/tessel.h"
#include "support/escape.h"
#include "support/names.h"
#include "support/text.h"

namespace pipeplan {
namespace {

/// What a block says of its op. Every block of one gid should say the same.
struct Description {
  std::int64_t gid = 0;
  std::vector<std::int64_t> devices;
  bool backward = false;
  std::int64_t span = 0;
  Decimal memory;

  friend auto operator<=>(const Description&, const Description&) = default;
};

struct Usage {
  OpId number;
  std::size_t blocks = 0;
  std::size_t first_offset = 0;
  std::int64_t first_step = 0;
};

bool has_comment(std::string_view text) {
  if (text.find('/') == std::string_view::npos) return false;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); i += in_string && text[i] == '\\' ? 2 : 1) {
    if (text[i] == '"') in_string = !in_string;
    if (text[i] == '/' && !in_string) return true;
  }
  return false;
}

/// Numbers the stages by their forwards. A backward belongs to the last forward on its devices that has none yet.
void name_ops(std::vector<OpSpec>& ops) {
  std::uint32_t stages = 0;
  std::map<std::vector<DeviceId>, std::vector<std::uint32_t>> unpaired;
  for (OpSpec& op : ops) {
    if (op.kind == OpKind::forward) unpaired[op.devices].push_back(op.stage = stages++);
  }
  for (OpSpec& op : ops) {
    if (op.kind == OpKind::backward) {
      std::vector<std::uint32_t>& forwards = unpaired[op.devices];
      op.stage = forwards.empty() ? stages++ : forwards.back();
      if (!forwards.empty()) forwards.pop_back();
    }
    op.name = formatted("{}.{}", op.stage, letter(op.kind));
  }
}

class TesselReader : public TimedReader {
 public:
  explicit TesselReader(const Source& source) : TimedReader(source, Format::tessel, "\"mid\"") {}

 private:
  using Entry = std::pair<const Description, Usage>;

  void read_rest(const JsonValue& root) override {
    content_.workload.devices.resize(integer(root.at("ndevs"), 1, limits::devices));
    if (const JsonValue* chain = root.given("chain")) content_.may_be_chain = chain->boolean();
    read_frame(root);
    if (content_.repetend) {
      for (const JsonValue& end : root.at("repetend").items) integer(end, 0, limits::ticks);
    }
    if (descriptions_.empty()) root.at("blocks").fail("the plan has no blocks that can be read");
    const std::map<std::int64_t, const Entry*> usual = usual_descriptions();
    if (content_.microbatches * usual.size() > limits::blocks) {
      throw InputError(
          Rule::limit,
          formatted("'mid' {} takes the plan beyond the limit of {} blocks", content_.microbatches - 1, limits::blocks),
          highest_mid_offset_);
    }
    if (content_.microbatches * usual.size() != content_.blocks.size()) remove_stray_microbatches(content_, findings_);
    make_ops(usual);
    const bool gids_have_gap = static_cast<std::size_t>(usual.rbegin()->first - usual.begin()->first) >= usual.size();
    if (content_.unread_blocks == 0) report_unbalanced_memory(content_, gids_have_gap, findings_);
    if (source_.encoding() != Source::Encoding::utf8) {
      unportable(source_.encoding() == Source::Encoding::utf16 ? "is UTF-16" : "begins with a byte-order mark", 0);
    }
    if (has_comment(source_.text())) unportable("has comments", 0);
    if (first_float_) unportable("writes whole numbers with a point or an exponent", *first_float_);
  }

  void unportable(std::string_view how, std::size_t offset) {
    findings_.add(
        {.rule = Rule::portability,
         .severity = Severity::warning,
         .message = formatted("the file {}, which nnScaler cannot load; `convert` writes the clean form", how),
         .offset = offset});
  }

  std::int64_t integer(const JsonValue& value, std::int64_t least, std::int64_t most) {
    const std::int64_t number = value.whole(least, most);
    if (value.type == JsonValue::Type::real && !first_float_) first_float_ = value.offset;
    return number;
  }

  void read_block(const JsonValue& item) override {
    const JsonValue& direction = item.at("btype");
    if (direction.string() != "forward" && direction.text != "backward") {
      direction.fail(unknown_name("btype", direction.text, {"forward", "backward"}));
    }
    seen_.gid = integer(item.at("gid"), 0, limits::ticks);
    seen_.backward = direction.text == "backward";
    seen_.span = integer(item.at("span"), 1, limits::ticks);
    seen_.memory = item.at("memory").decimal();
    seen_.devices.clear();
    for (const JsonValue& device : item.at("device").array())
      seen_.devices.push_back(integer(device, -limits::ticks, limits::ticks));
    const auto microbatch = static_cast<std::uint32_t>(integer(item.at("mid"), 0, limits::blocks));
    const std::int64_t step = integer(item.at("step"), 0, limits::ticks);
    add_seen_block(microbatch, step, item.offset);
  }

  void add_seen_block(std::uint32_t microbatch, std::int64_t step, std::size_t offset) {
    if (descriptions_.size() >= 2 * limits::ops) {
      throw InputError(Rule::limit, formatted("the blocks describe ops beyond the limit of {}", limits::ops), offset);
    }
    std::ranges::sort(seen_.devices);
    Usage& usage = descriptions_.try_emplace(seen_, Usage{OpId(descriptions_.size()), 0, offset, step}).first->second;
    ++usage.blocks;
    add_block(step, usage.number, microbatch, Join::none, offset);
    if (microbatch >= content_.microbatches) {
      content_.microbatches = microbatch + 1;
      highest_mid_offset_ = offset;
    }
  }

  /// What is wrong with the devices; empty when nothing is.
  std::string placement_fault(const Description& op) const {
    const auto count = static_cast<std::int64_t>(content_.workload.devices.size());
    if (op.devices.empty()) return formatted("gid {} has no device; list at least one", op.gid);
    const std::int64_t outermost = op.devices.front() < 0 ? op.devices.front() : op.devices.back();
    if (outermost >= 0 && outermost < count) return {};
    return formatted("gid {} is on device {}, but the devices are 0 to {}", op.gid, outermost, count - 1);
  }

  /// Each gid is what most of its blocks say.
  std::map<std::int64_t, const Entry*> usual_descriptions() const {
    std::map<std::int64_t, const Entry*> usual;
    const auto weight = [&](const Entry& entry) {
      return std::pair(placement_fault(entry.first).empty(), entry.second.blocks);
    };
    for (const Entry& entry : descriptions_) {
      const Entry*& best = usual[entry.first.gid];
      if (best == nullptr || weight(entry) > weight(*best)) best = &entry;
    }
    return usual;
  }

  /// Blocks that say otherwise, and the lone block of a mistyped gid, are reported and dropped.
  void make_ops(const std::map<std::int64_t, const Entry*>& usual) {
    const bool ops_have_many_blocks = content_.blocks.size() >= 3 * usual.size();
    std::vector<OpSpec>& ops = content_.workload.ops;
    std::vector<OpId> numbers(descriptions_.size(), dropped);
    for (const Entry& entry : descriptions_) {
      const auto& [op, usage] = entry;
      if (usual.at(op.gid) != &entry) {
        report_odd(entry, usual.at(op.gid)->first);
        continue;
      }
      if (usage.blocks == 1 && ops_have_many_blocks) {
        report_dropped(
            entry, {.rule = Rule::unknown_block,
                    .message = formatted(
                        "this is the only block of gid {}; correct its 'gid', or add one for each micro-batch", op.gid),
                    .offset = usage.first_offset});
        continue;
      }
      if (const std::string fault = placement_fault(op); !fault.empty())
        throw InputError(Rule::placement, fault, usage.first_offset);
      numbers[usage.number] = OpId(ops.size());
      ops.push_back({.kind = op.backward ? OpKind::backward : OpKind::forward,
                     .duration = op.span,
                     .memory = op.memory,
                     .offset = usage.first_offset});
      for (const std::int64_t device : op.devices) ops.back().devices.emplace_back(device);
    }
    name_ops(ops);
    renumber_ops(numbers);
  }

  void report_odd(const Entry& entry, const Description& usual) {
    const Description& odd = entry.first;
    Finding finding{.rule = Rule::placement, .message = placement_fault(odd), .offset = entry.second.first_offset};
    if (odd.devices == usual.devices) {
      const std::string_view key = odd.span != usual.span           ? "span"
                                   : odd.backward != usual.backward ? "btype"
                                                                    : "memory";
      finding.rule = Rule::syntax;
      finding.message =
          formatted("gid {} has another '{}' here than in its other blocks; an op is the same for every micro-batch",
                    odd.gid, key);
    } else if (finding.message.empty()) {
      finding.message = formatted(
          "gid {} is on devices [{}] here, but on [{}] in its other blocks; an op has the same devices for every "
          "micro-batch",
          odd.gid, join(odd.devices), join(usual.devices));
    }
    report_dropped(entry, std::move(finding));
  }

  /// Gives the finding the device and the step of the entry's first block, so that pictures can mark it.
  void report_dropped(const Entry& entry, Finding finding) {
    if (placement_fault(entry.first).empty()) {
      finding.device = DeviceId(entry.first.devices.front());
      finding.time = entry.second.first_step;
    }
    findings_.add(std::move(finding));
  }

  Description seen_;  ///< Kept between blocks for its storage.
  std::map<Description, Usage> descriptions_;
  Offset first_float_;
  Offset highest_mid_offset_;
};

}  // namespace

std::unique_ptr<TimedReader> tessel_reader(const Source& source) { return std::make_unique<TesselReader>(source); }

}  // namespace pipeplan
