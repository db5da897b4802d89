#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <ranges>
#include <set>
#include <sstream>

#include "helpers/workloads.h"
#include "pipeplan/check.h"
#include "pipeplan/formats.h"
#include "pipeplan/pictures.h"
#include "pipeplan/show.h"
#include "pipeplan/terminal.h"
#include "present/scene.h"
#include "support/text.h"

// Properties of the pictures of randomly mutated files. The expectations come from the file's text alone.
namespace pipeplan {
namespace {

using nlohmann::json;
using CsvRows = std::vector<std::vector<std::string>>;

std::vector<std::string> split_at(std::string_view text, char separator) {
  return text | std::views::split(separator) | std::ranges::to<std::vector<std::string>>();
}

template <typename Items>
std::size_t pick_index(std::mt19937& random, const Items& items) {
  return test::pick(random, 0, static_cast<int>(items.size()) - 1);
}

CsvRows parse_csv_rows(std::string text) {
  std::erase(text, '\r');
  CsvRows rows;
  for (const std::string& line : split_at(text, '\n')) {
    if (!line.empty()) std::erase(rows.emplace_back(split_at(line, ',')), "");
  }
  return rows;
}

std::string format_csv_rows(const CsvRows& rows) {
  std::string text;
  for (const auto& row : rows) append(text, "{}\n", join(row, ","));
  return text;
}

/// Deletes, repeats, moves or renumbers one cell.
void mutate_csv_rows(std::mt19937& random, CsvRows& rows) {
  std::vector<std::string>& row = rows[pick_index(random, rows)];
  const std::size_t index = pick_index(random, row);
  std::string cell = row[index];
  const int mutation = test::pick(random, 0, 6);
  if (mutation != 1) row.erase(row.begin() + std::ptrdiff_t(index));
  if (mutation == 0) return;
  if (mutation == 2 && std::isdigit(cell.back()) != 0) cell.back() = static_cast<char>('0' + test::pick(random, 0, 6));
  std::vector<std::string>& target = mutation == 3 ? rows[pick_index(random, rows)] : row;
  const std::size_t nearby = std::min(index + test::pick(random, 0, 3), target.size());
  target.insert(target.begin() + std::ptrdiff_t(mutation % 2 == 0 ? nearby : pick_index(random, target)), cell);
}

/// The names of a cell's blocks: "2.I#5" and "2.W#5" for 2B5 in a workload with split backwards.
std::vector<std::string> get_cell_block_names(std::string_view cell, const Workload& workload) {
  if (cell.starts_with('(')) cell = cell.substr(1, cell.find(')') - 1);
  std::vector<std::string> names;
  if (cell.contains('_') || cell.contains("SHARD")) return names;
  for (const std::string& member : split_at(cell, ';')) {
    const bool is_split = member[1] == 'B' && !workload.find_op(formatted("{}.B", member[0]));
    for (const char kind : is_split ? std::string("IW") : std::string(1, member[1]))
      names.push_back(formatted("{}.{}#{}", member[0], kind, member.substr(2)));
  }
  return names;
}

/// A view's blocks on one device that run, in order of time.
std::vector<TimedBlock> get_device_blocks(const View& view, DeviceId device) {
  std::vector<TimedBlock> blocks;
  for (const TimedBlock& block : view.timetable->blocks) {
    if (view.timetable->workload.op(block.op).devices.front() == device) blocks.push_back(block);
  }
  return blocks;
}

/// The names of the blocks in the first `cell_count` cells of a row that are for one of the device's stages.
std::vector<std::string> get_row_block_names(const std::vector<std::string>& row, std::size_t cell_count,
                                             const Workload& workload, DeviceId device) {
  std::vector<std::string> names;
  for (const std::string& cell : std::span(row).first(cell_count)) {
    for (const std::string& name : get_cell_block_names(cell, workload)) {
      if (workload.op(workload.find_op(split_at(name, '#')[0]).value()).devices[0] == device) names.push_back(name);
    }
  }
  return names;
}

void expect_rows_are_kept(const CsvRows& rows, const View& view) {
  const Workload& workload = view.timetable->workload;
  bool has_misplaced_compute = false;
  for (DeviceId device; device < rows.size(); ++device) {
    std::vector<std::string> names;
    Ticks free_at = 0;
    for (const TimedBlock& block : get_device_blocks(view, device)) {
      EXPECT_GE(block.start, std::exchange(free_at, view.timetable->end(block)));
      names.push_back(workload.label(block.block()));
    }
    if (const DeviceStall* stall = Scene(view).find_stall(device)) {
      EXPECT_GE(stall->time, free_at);
      for (const Block block : stall->blocks) names.push_back(workload.label(block));
    }
    EXPECT_EQ(names, get_row_block_names(rows[device], rows[device].size(), workload, device));
    std::size_t block_count = 0;
    for (const std::string& cell : rows[device]) block_count += get_cell_block_names(cell, workload).size();
    has_misplaced_compute |= block_count > names.size();
  }
  EXPECT_EQ(view.fault_context.omitted_block_count > 0, has_misplaced_compute);
}

/// Whether each input has a copy that arrives by the block's start.
bool has_its_inputs(const Timetable& timetable, const TimedBlock& block) {
  return std::ranges::all_of(timetable.workload.op(block.op).predecessors, [&](const Edge& edge) {
    return std::ranges::any_of(timetable.blocks, [&](const TimedBlock& input) {
      return input.block() == Block{edge.op, block.microbatch} && timetable.end(input) + edge.delay <= block.start;
    });
  });
}

/// Expects that the peer has run all that precedes the send of each input that comes from another rank.
void expect_inputs_are_sent(const CsvRows& rows, const View& view, const TimedBlock& block) {
  const Workload& workload = view.timetable->workload;
  const Op& op = workload.op(block.op);
  for (const Edge& edge : op.predecessors) {
    const Op& producer = workload.op(edge.op);
    const DeviceId peer = producer.devices[0];
    if (peer == op.devices[0]) continue;
    const char direction = op.kind == OpKind::forward ? 'F' : 'B';
    EXPECT_TRUE(
        std::ranges::contains(rows[op.devices[0]], formatted("{}RECV_{}{}", op.stage, direction, block.microbatch)));
    const auto send =
        std::ranges::find(rows[peer], formatted("{}SEND_{}{}", producer.stage, direction, block.microbatch));
    ASSERT_NE(send, rows[peer].end()) << workload.label(block.block());
    const std::size_t earlier_count = get_row_block_names(rows[peer], send - rows[peer].begin(), workload, peer).size();
    const std::vector<TimedBlock> peer_blocks = get_device_blocks(view, peer);
    ASSERT_GE(earlier_count, 1U);
    ASSERT_LE(earlier_count, peer_blocks.size());
    EXPECT_LE(view.timetable->end(peer_blocks[earlier_count - 1]) + edge.delay, block.start);
  }
}

std::size_t count_substring(std::string_view text, std::string_view part) {
  return std::ranges::distance(text | std::views::split(part)) - 1;
}

/// Expects the same blocks at the same times in the trace and the page, and each of them in the SVG.
void expect_pictures_agree(const View& view) {
  const Workload& workload = view.timetable->workload;
  std::multiset<std::pair<std::string, double>> expected;
  for (const TimedBlock& block : view.timetable->blocks)
    expected.emplace(workload.label(block.block()), workload.time_scale().value(block.start).to_double());

  std::multiset<std::pair<std::string, double>> slices;
  std::size_t never_run_count = 0;
  const json trace = json::parse(to_trace(view));
  for (const json& event : trace["traceEvents"]) {
    if (event["ph"] == "X") slices.emplace(event["name"], event["ts"].get<double>() / 1000);
    if (event["name"] == "stall") never_run_count += event["args"]["never_run"].size();
  }
  EXPECT_EQ(slices, expected);

  const std::string html = to_html(view);
  json data;
  std::istringstream(html.substr(html.find("id=\"data\">") + 10)) >> data;
  const json& timeline = data["timelines"][0];
  std::multiset<std::pair<std::string, double>> page_blocks;
  for (const auto& [index, op] : std::views::enumerate(timeline["blocks"]["op"].get<std::vector<std::size_t>>())) {
    page_blocks.emplace(formatted("{}#{}", timeline["ops"][op]["name"].get<std::string>(),
                                  timeline["blocks"]["microbatch"][index].get<int>()),
                        timeline["blocks"]["start"][index]);
  }
  EXPECT_EQ(page_blocks, expected);

  const std::string svg = to_svg(view, {.width = 4000});
  EXPECT_EQ(count_substring(svg, ", duration "), expected.size());
  EXPECT_EQ(count_substring(svg, "never runs</title>") - count_substring(svg, "which never runs</title>"),
            timeline["stuck"].size());
  const std::string terminal = terminal_text(view);
  if (never_run_count == 0) return;
  const std::string count = count_of(never_run_count, "block");
  EXPECT_TRUE(terminal.contains("never run      " + count)) << terminal;
  EXPECT_TRUE(svg.contains("never run: " + count));
  EXPECT_EQ(data["summary"][1][1].get<std::string>().rfind(count, 0), 0U);
}

Schedule generate_small_schedule(std::mt19937& random, std::span<const char* const> kinds) {
  return test::generated(kinds[pick_index(random, kinds)], {.devices = 2, .microbatches = 4});
}

TEST(MutatedFiles, ACsvIsDrawnAsItWouldRun) {
  constexpr std::array kinds{"gpipe", "1f1b", "interleaved", "zb-h1", "zb-v", "dualpipe-v"};
  std::mt19937 random(21);
  std::set<Rule> rules;
  int stalled_count = 0;
  for (int round = 0; round < 400; ++round) {
    const Format format = round % 3 == 0 ? Format::torch_csv : Format::torch_comms_csv;
    CsvRows rows = parse_csv_rows(to_text(generate_small_schedule(random, kinds), format));
    for (int count = test::pick(random, 1, 3); count > 0; --count) mutate_csv_rows(random, rows);
    const std::string text = format_csv_rows(rows);
    SCOPED_TRACE(text);
    const View view = show(Source("mutated.csv", text), {.run = {.comm_delay = round % 2}});
    ASSERT_TRUE(view.timetable);
    expect_rows_are_kept(rows, view);
    for (const TimedBlock& block : view.timetable->blocks) {
      EXPECT_TRUE(has_its_inputs(*view.timetable, block)) << view.timetable->workload.label(block.block());
      if (format == Format::torch_comms_csv) expect_inputs_are_sent(rows, view, block);
    }
    const Scene scene(view);
    EXPECT_TRUE(!scene.has_stalls() || !view.report.valid());
    stalled_count += scene.has_stalls() ? 1 : 0;
    for (const Fault& fault : scene.faults) {
      EXPECT_TRUE(fault.device && fault.time && *fault.time < scene.window.to) << fault.message;
      EXPECT_TRUE(fault.rule != Rule::deadlock || scene.has_stalls());
      rules.insert(fault.rule);
    }
    if (round % 4 == 0) expect_pictures_agree(view);
  }
  EXPECT_GT(stalled_count, 100);
  EXPECT_LT(stalled_count, 350);
  for (const Rule rule : {Rule::placement, Rule::missing_block, Rule::duplicate_block, Rule::dependency, Rule::deadlock,
                          Rule::message_order, Rule::unmatched_message, Rule::grad_reduction, Rule::sharding})
    EXPECT_TRUE(rules.contains(rule)) << info(rule).name;
}

TEST(MutatedFiles, AFaultThatStopsNothingLeavesTheEnginesTimes) {
  const WorkloadSpec workload = test::workload_from(R"({"devices": 2, "comm_delay": 0.5,
    "links": [{"between": [0, 1], "transfer": 3}], "stages": [
      {"devices": [0], "forward": [1, 2, 1, 3], "backward_input": 2, "backward_weight": 1},
      {"devices": [1], "forward": 2, "backward_input": 1, "backward_weight": [1, 4, 2, 1]},
      {"devices": [1], "forward": 1, "backward_input": 3, "backward_weight": 1},
      {"devices": [0], "forward": 1, "backward_input": 1, "backward_weight": 2}]})");
  for (const char* kind : {"gpipe", "zb-v", "dualpipe-v"}) {
    const WorkloadOptions run{.workload = workload};
    const Schedule schedule = test::generated(kind, run);
    for (const Format format : {Format::torch_csv, Format::torch_comms_csv}) {
      const Verdict verdict = check(read_document(Source("a.csv", "junk," + to_text(schedule, format))), {.run = run});
      ASSERT_EQ(verdict.report.findings.at(0).rule, Rule::syntax);
      EXPECT_EQ(verdict.timetable->blocks, schedule.timetable().blocks) << kind;
    }
  }
}

/// Deletes, repeats, moves or renumbers one block, or gives it an unknown op.
void mutate_timed_blocks(std::mt19937& random, json& blocks, bool is_tessel) {
  const std::size_t index = pick_index(random, blocks);
  const int mutation = test::pick(random, 0, 4);
  if (mutation == 0) return blocks.erase(index);
  if (mutation == 1) blocks.push_back(json(blocks[index]));
  if (mutation <= 2) blocks[index][is_tessel ? "step" : "start"] = test::pick(random, 0, 20);
  if (mutation == 3) blocks[index][is_tessel ? "mid" : "microbatch"] = test::pick(random, 0, 6);
  if (mutation == 4) blocks[index][is_tessel ? "span" : "op"] = is_tessel ? json(7) : json("unknown");
}

TEST(MutatedFiles, ATimedFileIsDrawnAsWritten) {
  constexpr std::array kinds{"gpipe", "1f1b", "interleaved"};
  std::mt19937 random(7);
  for (int round = 0; round < 200; ++round) {
    const bool is_tessel = round % 2 == 1;
    json file = json::parse(to_text(generate_small_schedule(random, kinds), is_tessel ? Format::tessel : Format::json));
    file["repetend"] = nullptr;
    for (int count = test::pick(random, 1, 2); count > 0; --count)
      mutate_timed_blocks(random, file["blocks"], is_tessel);
    SCOPED_TRACE(file.dump());
    const View view = show(Source("mutated.json", file.dump()));
    ASSERT_TRUE(view.timetable);
    const Scene scene(view);

    std::multiset<std::pair<Ticks, std::uint32_t>> undrawn;
    for (const json& block : file["blocks"])
      undrawn.emplace(block[is_tessel ? "step" : "start"], block[is_tessel ? "mid" : "microbatch"]);
    for (const TimedBlock& block : view.timetable->blocks) {
      EXPECT_TRUE(undrawn.extract({block.start, block.microbatch}));
      // An input that is not drawn has a finding of its own, as does one with a wrong micro-batch.
      const bool is_marked = std::ranges::any_of(scene.faults, [&](const Fault& fault) {
        return std::ranges::contains(fault.blocks, block) || fault.rule == Rule::unknown_block ||
               fault.rule == Rule::syntax;
      });
      EXPECT_TRUE(is_marked || has_its_inputs(*view.timetable, block)) << scene.workload.label(block.block());
    }
    EXPECT_EQ(undrawn.size(), view.fault_context.omitted_block_count);
    EXPECT_EQ(terminal_text(view).contains("not drawn      " + count_of(undrawn.size(), "block")), !undrawn.empty());
    if (round % 3 == 0) expect_pictures_agree(view);
  }
}

}  // namespace
}  // namespace pipeplan
