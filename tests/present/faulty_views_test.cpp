#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "helpers/scratch.h"
#include "helpers/workloads.h"
#include "pipeplan/check_files.h"
#include "pipeplan/convert.h"
#include "pipeplan/formats.h"
#include "pipeplan/pictures.h"
#include "pipeplan/show.h"
#include "pipeplan/terminal.h"
#include "present/text_layout.h"
#include "support/text.h"

namespace pipeplan {
namespace {

using nlohmann::json;

View show_csv(const std::string& text, const WorkloadOptions& run = {}) {
  return show(Source("order.csv", text), {.run = run});
}

/// "0.F#0@0 1.F#0@1".
std::string format_drawn_blocks(const View& view) {
  std::vector<std::string> texts;
  for (const TimedBlock& block : view.timetable->blocks)
    texts.push_back(formatted("{}@{}", view.timetable->workload.label(block.block()), block.start));
  return join(texts, " ");
}

std::vector<std::string> get_stall_reasons(const View& view) {
  std::vector<std::string> reasons;
  reasons.reserve(view.fault_context.stalls.size());
  for (const DeviceStall& stall : view.fault_context.stalls)
    reasons.push_back(formatted("{}: {}", stall.time, stall.reason));
  return reasons;
}

json make_schedule_json(std::uint32_t devices, std::uint32_t microbatches, Format format = Format::json) {
  json file = json::parse(to_text(test::generated("1f1b", {.devices = devices, .microbatches = microbatches}), format));
  file["repetend"] = nullptr;
  return file;
}

TEST(FaultyCsv, BothCopiesOfARepeatedCellRun) {
  const View view = show_csv("0F0,0F0,0F1,0B0,0B1\n1F0,1B0,1F1,1B1\n");
  EXPECT_EQ(format_drawn_blocks(view), "0.F#0@0 0.F#0@1 1.F#0@1 0.F#1@2 1.B#0@2 0.B#0@4 1.F#1@4 1.B#1@5 0.B#1@7");
  EXPECT_TRUE(terminal_text(view).starts_with("0 F0!F0!F1─···B0────···B1────\n     ^ duplicate-block\n"));
}

TEST(FaultyCsv, ACellRepeatedInPlaceOfAnotherStallsTheOthersConsumer) {
  const View view = show_csv("0F0,0F1,0B0,0B1\n1F0,1B0,1F1,1B0\n");
  EXPECT_EQ(format_drawn_blocks(view), "0.F#0@0 0.F#1@1 1.F#0@1 1.B#0@2 0.B#0@4 1.F#1@4 1.B#0@5");
  EXPECT_EQ(terminal_text(view),
            "0 F0─F1─······B0────···‖  B1╌╌╌╌\n"
            "1 ···F0─B0!!!!F1!B0!!!!‖\n"
            "              ^ missing-block\n"
            "                 ^ duplicate-block\n"
            "  0              5\n"
            "  F forward  B backward  · idle  ‖ what follows never runs\n"
            "\n"
            "invalid        missing-block, duplicate-block\n"
            "run            2 devices, 2 micro-batches, 7 blocks\n"
            "stalls         rank 0 stops at 0B1, which needs 1B1, but no row has it\n"
            "never run      1 block\n");
}

TEST(FaultyCsv, ARankStallsAtTheFirstCellThatLacksItsInput) {
  struct Case {
    const char* text;
    const char* drawn_blocks;
    std::vector<std::string> reasons;
  };
  const std::string waits_for_gradient = "1: rank 0 waits at 0B0 for 1SEND_B0, which never runs";
  for (const Case& each : std::vector<Case>{
           {"0F0,0RECV_B0,0B0\n1RECV_F0,1F0,1B0,1SEND_B0",
            "0.F#0@0",
            {"0: rank 1 stops at 1F0, which needs 0SEND_F0, but no row has it", waits_for_gradient}},
           {"0F0,0SEND_F0,0RECV_B0,0B0\n1F0,1RECV_F0,1B0,1SEND_B0",
            "0.F#0@0",
            {"0: rank 1 stops at 1F0, which needs 1RECV_F0, but that comes later in the row", waits_for_gradient}},
           {"0SEND_F0,0F0,0RECV_B0,0B0\n1RECV_F0,1F0,1B0,1SEND_B0",
            "",
            {"0: rank 0 stops at 0SEND_F0, which needs 0F0, but that comes later in the row",
             "0: rank 1 waits at 1F0 for 0SEND_F0, which never runs"}},
           {"0F0,0SEND_F0,0RECV_B0,0B0\n1RECV_F0,1F0,1B0,1WAIT_SEND_B0,1SEND_B0",
            "0.F#0@0 1.F#0@1 1.B#0@2",
            {"4: rank 1 stops at 1WAIT_SEND_B0, which needs 1SEND_B0, but that comes later in the row",
             waits_for_gradient}},
           {"0F0,0SEND_F0,1RECV_F0,1F0", "0.F#0@0", {"1: rank 0 stops at 0SEND_F0, which has no peer"}},
           {"0F0,1F1,0F1\n1F0,1F1,1F1",
            "0.F#0@0 1.F#0@1",
            {"1: rank 0 stops at 1F1, which is not for one of its stages",
             "2: rank 1 waits at 1F1 for 0F1, which never runs"}}}) {
    SCOPED_TRACE(each.text);
    const View view = show_csv(each.text);
    EXPECT_EQ(format_drawn_blocks(view), each.drawn_blocks);
    EXPECT_EQ(get_stall_reasons(view), each.reasons);
  }
}

TEST(FaultyCsv, ACellWithASuffixRunsAsItsAction) {
  for (const auto& [suffixed, clean] : {std::pair("1F0,1B0,1F1x,1B1", "1F0,1B0,1F1,1B1"),
                                        std::pair("1F0,(1F1*;1B0)OVERLAP_F_B,1B1", "1F0,(1F1;1B0)OVERLAP_F_B,1B1")}) {
    const std::string first_row = "0F0,0F1,0B0,0B1\n";
    const View view = show_csv(first_row + suffixed);
    EXPECT_EQ(format_drawn_blocks(view), format_drawn_blocks(show_csv(first_row + clean)));
    EXPECT_EQ(join(get_stall_reasons(view)), "");
    EXPECT_TRUE(terminal_text(view).contains("invalid        syntax\n")) << terminal_text(view);
  }
}

TEST(FaultyCsv, AnUnreadableCellStallsNoRank) {
  for (const Format format : {Format::torch_csv, Format::torch_comms_csv}) {
    const std::string clean = to_text(test::generated("zb-h1", {.devices = 3, .microbatches = 3}), format);
    for (std::size_t index = clean.find(','); index != std::string::npos; index = clean.find(',', index + 1)) {
      const std::string text = std::string(clean).insert(index + 1, "?");
      const View view = show_csv(text);
      ASSERT_TRUE(view.timetable) << text;
      EXPECT_EQ(join(get_stall_reasons(view)), "") << text;
      EXPECT_GE(view.timetable->blocks.size(), 3 * 3 * 3 - 1) << text;
    }
  }
  EXPECT_EQ(join(get_stall_reasons(show_csv("0F0,0F1,0B0,0B1,?\n1F0,1B0,1F1\n"))),
            "6: rank 0 stops at 0B1, which needs 1B1, but no row has it");
}

TEST(FaultyCsv, CheckGivesFiguresOnlyToAFileThatFinishes) {
  const test::Scratch scratch;
  scratch.write("late.csv", "0F0,0F1,0SEND_F0,0SEND_F1\n1RECV_F0,1F0,1RECV_F1,1F1\n");
  scratch.write("unsent.csv", "0F0,0F1,0SEND_F0\n1RECV_F0,1F0,1RECV_F1,1F1\n");
  const CheckedFiles checked = check_files({.paths = {scratch.path("late.csv"), scratch.path("unsent.csv")}});
  EXPECT_EQ(checked.files.at(0).figures.value().makespan, 4);
  EXPECT_FALSE(checked.files.at(1).figures);
}

TEST(FaultyCsv, AReceiveWaitsForTheSendThatItsOrderMatches) {
  const View view = show_csv("0F0,0SEND_F0,0F1,0SEND_F1\n1RECV_F1,1RECV_F0,1F0,1F1\n");
  EXPECT_EQ(format_drawn_blocks(view), "0.F#0@0 0.F#1@1 1.F#0@2 1.F#1@3");
}

TEST(FaultyCsv, AWaitEndsAtTheReceiveThatItsOrderMatches) {
  const View view = show_csv("0F0,0SEND_F0,0WAIT_SEND_F0,0F1,0SEND_F1,0WAIT_SEND_F1\n1RECV_F1,1F1,1RECV_F0,1F0\n");
  EXPECT_EQ(format_drawn_blocks(view), "0.F#0@0 0.F#1@1 1.F#1@2 1.F#0@3");
}

TEST(FaultyCsv, ALongStallIsCountedAndItsStartIsDrawn) {
  std::string text = to_text(test::generated("1f1b", {.devices = 2, .microbatches = 500}), Format::torch_csv);
  text.erase(text.find("1F200,"), 6);
  const std::string terminal = terminal_text(show_csv(text));
  EXPECT_TRUE(terminal.contains("never run      1197 blocks, of which 16 are drawn\n")) << terminal;
  EXPECT_TRUE(terminal.substr(terminal.find("where it stops")).contains("B199")) << terminal;
}

TEST(DelayedMessages, ALateSendDelaysItsConsumerButNotAConversion) {
  const std::string text = "0F0,0F1,0SEND_F0,0SEND_F1\n1RECV_F0,1F0,1RECV_F1,1F1\n";
  const View view = show_csv(text);
  EXPECT_EQ(format_drawn_blocks(view), "0.F#0@0 0.F#1@1 1.F#0@2 1.F#1@3");
  EXPECT_EQ(view.figures.makespan, 4);
  EXPECT_EQ(convert(Source("order.csv", text)).figures.makespan, 3);
}

TEST(DelayedMessages, AnEarlyWaitBlocksUntilThePeerPostsItsReceive) {
  const View view = show_csv(
      "0F0,0SEND_F0,0F1,0SEND_F1,0WAIT_SEND_F1,0F2,0SEND_F2,0WAIT_SEND_F0,0WAIT_SEND_F2\n"
      "1RECV_F0,1F0,1RECV_F1,1F1,1RECV_F2,1F2\n",
      {.comm_delay = 2});
  EXPECT_EQ(format_drawn_blocks(view), "0.F#0@0 0.F#1@1 1.F#0@3 0.F#2@4 1.F#1@4 1.F#2@7");
  EXPECT_EQ(view.figures.makespan, 8);
}

TEST(FaultyJson, ARepeatedBlockAndOnePastTheCountAreDrawn) {
  json file = make_schedule_json(1, 1);
  file["blocks"].push_back({{"op", "0.F"}, {"microbatch", 0}, {"start", 2}});
  file["blocks"].push_back({{"op", "0.F"}, {"microbatch", 7}, {"start", 9}});
  file["blocks"].push_back({{"op", "1.F"}, {"microbatch", 0}, {"start", 5}});
  const View view = show(Source("plan.json", file.dump()));
  EXPECT_EQ(terminal_text(view),
            "0 F0!B0────··················F7!\n"
            "        F0!\n"
            "        ^ duplicate-block\n"
            "                             ^ unknown-block\n"
            "  0              5              10\n"
            "  F forward  B backward  · idle\n"
            "\n"
            "invalid        duplicate-block, unknown-block (2)\n"
            "drawn          1 device, 1 micro-batch, 4 blocks\n"
            "not drawn      1 block with an invalid op, device, micro-batch or time\n");
  EXPECT_TRUE(to_svg(view).contains("1 device · 1 micro-batch · invalid: 3 errors"));
  EXPECT_TRUE(to_trace(view).contains(R"("cat":"omission","s":"g","args":{"block_count":1})"));
}

TEST(FaultyJson, EachOfThreeCollidingBlocksHasItsOwnThread) {
  json file = make_schedule_json(1, 3);
  for (json& block : file["blocks"]) block["start"] = block["op"] == "0.F" ? 0 : 1 + 2 * block["microbatch"].get<int>();
  const std::string trace = to_trace(show(Source("plan.json", file.dump())));
  for (const int microbatch : {0, 1, 2})
    EXPECT_TRUE(trace.contains(formatted(R"("name":"0.F#{}","pid":1,"tid":{},)", microbatch, microbatch + 1)));
}

TEST(FaultyJson, TheDeviceOfAFaultIsAmongThoseDrawn) {
  json file = make_schedule_json(200, 1);
  file["blocks"][1]["start"] = 0;
  const View view = show(Source("plan.json", file.dump()));
  EXPECT_TRUE(terminal_text(view).contains("^ dependency"));
  EXPECT_TRUE(to_svg(view).contains("<title>1.F#0: 0 to 1, duration 1</title>"));
}

TEST(FaultyTessel, ABlockThatContradictsItsOpIsMarkedAtItsStep) {
  json file = make_schedule_json(1, 3, Format::tessel);
  file["blocks"][2]["span"] = 5;
  const std::string terminal = terminal_text(show(Source("plan.sched.json", file.dump())));
  EXPECT_TRUE(terminal.starts_with("0 F0─B0────···B1────F2─B2────\n           ^ syntax\n")) << terminal;
}

TEST(LongNames, AreCutWhereTheyDoNotDiffer) {
  using Names = std::vector<std::string>;
  EXPECT_EQ(abbreviate_names({"cluster-east-node-17/cuda:0", "cluster-east-node-17/cuda:1", "cpu"}, 16),
            (Names{"cluster…7/cuda:0", "cluster…7/cuda:1", "cpu"}));
  EXPECT_EQ(abbreviate_names({"cluster-east-node17.example.org", "cluster-east-node18.example.org"}, 16),
            (Names{"…node17.…ple.org", "…node18.…ple.org"}));
  EXPECT_EQ(abbreviate_names({"aaaa-1-aaaaaaaa", "aaaa-2-aaaaaaaa", "bbbb-1-aaaaaaaa"}, 8),
            (Names{"0:aa…aaa", "1:aa…aaa", "2:bb…aaa"}));
  EXPECT_EQ(abbreviate_names({"东东东东东东丝东东东东", "东东东东东东丞东东东东"}, 9), (Names{"…丝…东东", "…丞…东东"}));
}

TEST(LongNames, DevicesStayDistinctInEveryView) {
  WorkloadSpec workload = test::t5_workload(2);
  for (const int index : {0, 1}) workload.devices[index].name = formatted("{:x<150}-gpu{}-{:y<150}", "", index, "");
  const Schedule schedule = test::generated("1f1b", {.workload = workload, .microbatches = 2});
  const View view = view_of(schedule, figures_of(schedule));
  const std::string terminal = terminal_text(view);
  for (const int index : {0, 1}) {
    const std::string label = formatted("…gpu{}-yyy", index);
    EXPECT_NE(terminal.find(label), terminal.rfind(label)) << "in the timeline and the table\n" << terminal;
    EXPECT_TRUE(to_svg(view).contains('>' + label));
    EXPECT_TRUE(to_html(view).contains(R"("label": ")" + label));
    EXPECT_TRUE(to_html(view).contains(formatted(R"("name": "{}:xxx)", index)));
    EXPECT_TRUE(to_trace(view).contains(workload.devices[index].name));
  }
}

}  // namespace
}  // namespace pipeplan
