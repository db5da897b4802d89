#include <algorithm>
#include <deque>
#include <ostream>
#include <unordered_map>

#include "io/json_writer.h"
#include "io/timed_reader.h"
#include "io/workload_json.h"
#include "model/lists.h"
#include "pipeplan/limits.h"
#include "support/escape.h"
#include "support/names.h"
#include "support/output_file.h"
#include "support/text.h"

namespace pipeplan {
namespace {

/// The version that adds "microbatch_order".
constexpr int feed_order_version = 3;

/// The blocks may precede the workload, so ops are first numbered as their names appear.
class ScheduleJsonReader : public TimedReader {
 public:
  explicit ScheduleJsonReader(const Source& source) : TimedReader(source, Format::json, "\"microbatch\"") {}

 private:
  void read_rest(const JsonValue& root) override {
    try {
      require_format(root, "pipeplan-schedule", format_version);
    } catch (const InputError&) {
      findings_ = {};  // Blocks of a later version are not ours to judge.
      throw;
    }
    root.allow_only({"format", "version", "workload", "microbatches", "microbatch_order", "repetend", "blocks"});
    content_.workload = parse_workload(root.at("workload"));
    content_.workload.microbatches.reset();
    content_.microbatches = count_microbatches(root.at("microbatches"), content_.workload.ops.size());
    if (const auto listed = content_.workload.listed_microbatches(); listed && listed != content_.microbatches)
      root.at("microbatches").fail(wrong_count_text(*listed, content_.microbatches));
    if (const JsonValue* order = root.given("microbatch_order")) read_feed_order(*order);
    read_frame(root);
    match_names();
  }

  void read_feed_order(const JsonValue& order) {
    for (const JsonValue& entry : order.array())
      content_.microbatch_order.push_back(static_cast<std::uint32_t>(entry.whole(0, limits::blocks)));
    if (!is_feed_order(content_.microbatch_order, content_.microbatches))
      order.fail(
          formatted("'microbatch_order' must have each micro-batch from 0 to {} once", content_.microbatches - 1));
  }

  static std::uint32_t count_microbatches(const JsonValue& value, std::size_t ops) {
    const std::int64_t count = value.whole(1, limits::blocks);
    if (count * ops > limits::blocks) {
      value.fail(formatted("{} micro-batches of {} ops exceed the limit of {} blocks", count, ops, limits::blocks),
                 Rule::limit);
    }
    return static_cast<std::uint32_t>(count);
  }

  OpId number_of(std::string_view name) {
    if (const auto found = numbers_.find(name); found != numbers_.end()) return found->second;
    if (names_.size() == 2 * limits::ops)
      throw InputError(Rule::limit, formatted("the blocks name ops beyond the limit of {}", limits::ops));
    const OpId number(names_.size());
    numbers_.emplace(names_.emplace_back(name), number);
    return number;
  }

  void read_block(const JsonValue& item) override {
    item.allow_only({"op", "microbatch", "start", "joins_next"});
    Join join = Join::none;
    if (const JsonValue* joins = item.given("joins_next")) {
      if (joins->string() != "backward" && joins->text != "overlap") {
        joins->fail(unknown_name("kind of bundle", joins->text, {"backward", "overlap"}));
      }
      join = joins->text == "backward" ? Join::backward : Join::overlap;
    }
    const OpId op = number_of(item.at("op").string());
    const auto microbatch = static_cast<std::uint32_t>(item.at("microbatch").whole(0, limits::blocks));
    add_block(item.at("start").non_negative(), op, microbatch, join, item.offset);
  }

  void match_names() {
    std::vector<OpId> ops(names_.size(), dropped);
    for (OpId op; op < content_.workload.ops.size(); ++op) {
      if (const auto found = numbers_.find(content_.workload.ops[op].name); found != numbers_.end())
        ops[found->second] = op;
    }
    KnownNames known(names_of(content_.workload.ops));
    for (std::size_t i = 0; i < content_.blocks.size(); ++i) {
      const OpId number = content_.blocks[i].op;
      if (ops[number] != dropped || findings_.overflows(Rule::unknown_block)) continue;
      findings_.add({.rule = Rule::unknown_block,
                     .message = formatted("the block names an {}", known.unknown("op", names_[number])),
                     .offset = content_.offsets[i]});
    }
    renumber_ops(ops);
  }

  std::deque<std::string> names_;
  std::unordered_map<std::string_view, OpId> numbers_;
};

}  // namespace

bool is_schedule_json(const JsonValue& root, const JsonValue* block) {
  if (root.has("format") && root.at("format").text == "pipeplan-schedule") return true;
  return (root.has("workload") && (root.has("blocks") || root.has("microbatches"))) ||
         (block != nullptr && block->has("op") && block->has("microbatch"));
}

std::unique_ptr<TimedReader> schedule_json_reader(const Source& source) {
  return std::make_unique<ScheduleJsonReader>(source);
}

void write_schedule_json(const Schedule& schedule, std::ostream& out) {
  const Workload& workload = schedule.workload();
  const Scale scale = workload.time_scale();
  const std::vector<std::uint32_t>& feed_order = schedule.timetable().microbatch_order;
  std::string text = formatted(
      "{{\n  \"format\": \"pipeplan-schedule\",\n  \"version\": {},\n  \"workload\": {},\n  \"microbatches\": {},\n",
      std::max(version_for(workload.spec()), feed_order.empty() ? 1 : feed_order_version),
      embedded_workload_json(workload.spec()), schedule.microbatches());
  if (!feed_order.empty()) append(text, "  \"microbatch_order\": {},\n", json_array(feed_order));
  if (const std::optional<Window>& window = schedule.repetend()) {
    append(text, "  \"repetend\": [{}, {}],\n", scale.value(window->from), scale.value(window->to));
  }
  text += "  \"blocks\": [";

  std::vector<std::string> openings;
  for (const Op& op : workload.ops())
    openings.push_back(formatted("\n    {{\"op\": {}, \"microbatch\": ", json_string(op.name)));
  for (const TimedBlock& block : schedule.blocks()) {
    drain_if_full(text, out);
    append(text, "{}{}, \"start\": {}", openings[block.op], block.microbatch, scale.value(block.start));
    if (block.join != Join::none)
      text += block.join == Join::backward ? R"(, "joins_next": "backward")" : R"(, "joins_next": "overlap")";
    text += "},";
  }
  text.pop_back();
  out << text << "\n  ]\n}\n";
}

}  // namespace pipeplan
