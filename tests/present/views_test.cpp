#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <sstream>

#include "helpers/scratch.h"
#include "helpers/workloads.h"
#include "pipeplan/error.h"
#include "pipeplan/explanation.h"
#include "pipeplan/formats.h"
#include "pipeplan/pictures.h"
#include "pipeplan/show.h"
#include "pipeplan/terminal.h"
#include "present/wording.h"
#include "support/escape.h"

namespace pipeplan {
namespace {

using nlohmann::json;

Schedule one_f_one_b(std::uint32_t devices, std::uint32_t microbatches) {
  return test::generated("1f1b", {.devices = devices, .microbatches = microbatches});
}

View valid_view(const Schedule& schedule) { return view_of(schedule, figures_of(schedule)); }

/// The schedule's file with one block moved.
View with_block_moved(const Schedule& schedule, const std::string& op, int microbatch, int start) {
  json file = json::parse(to_text(schedule));
  file.erase("repetend");
  for (json& block : file["blocks"]) {
    if (block["op"] == op && block["microbatch"] == microbatch) block["start"] = start;
  }
  return show(Source("moved.json", file.dump()));
}

View deadlocked_view() { return show(Source("stuck.csv", "0F0,0B0,0F1,0B1\n1F0,1F1,1B0,1B1\n")); }

std::size_t occurrences(std::string_view text, std::string_view part) {
  std::size_t count = 0;
  for (std::size_t at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

std::size_t widest_line(const std::string& text) {
  std::istringstream lines(text);
  std::size_t widest = 0;
  for (std::string line; std::getline(lines, line);) widest = std::max(widest, display_width(line));
  return widest;
}

std::string timeline_of(const std::string& text) { return text.substr(0, text.find("\n\n") + 1); }

TEST(Explanation, SplitsIdleTimeByPhaseAndNamesWhatIsHeld) {
  const Explanation explanation = explain(one_f_one_b(4, 8));
  const DeviceUse& first = explanation.devices[0];
  EXPECT_EQ(first.busy, 24);
  EXPECT_EQ(first.idle.warm_up, 6);
  EXPECT_EQ(first.idle.steady_state, 0);
  EXPECT_EQ(first.idle.cool_down, 3);
  EXPECT_EQ(first.peak_time, 3);
  ASSERT_EQ(first.held.size(), 1U);
  EXPECT_EQ(first.held[0].first_microbatch, 0U);
  EXPECT_EQ(first.held[0].last_microbatch, 3U);
  EXPECT_EQ(explanation.devices[3].idle.warm_up, 3);
  EXPECT_EQ(explanation.devices[3].idle.cool_down, 6);
}

TEST(Explanation, TheBottleneckHasTheMostWork) {
  const WorkloadSpec uneven = test::workload_from(R"({"devices": 3, "stages": [
      {"devices": [0], "forward": 1, "backward": 2}, {"devices": [1], "forward": 2, "backward": 3},
      {"devices": [2], "forward": 1, "backward": 2}]})");
  EXPECT_EQ(explain(test::generated("1f1b", {.workload = uneven, .microbatches = 8})).bottleneck, DeviceId(1));
}

TEST(Explanation, TheCriticalPathTellsTransfersFromSlack) {
  const Schedule schedule = test::generated("gpipe", {.devices = 3, .microbatches = 1, .comm_delay = 2});
  const CriticalPath path = explain(with_block_moved(schedule, "0.B", 0, 20).schedule.value()).critical_path;
  EXPECT_EQ(path.blocks.size(), 6U);
  EXPECT_EQ(path.compute, 9);
  EXPECT_EQ(path.transfer, 8);
  EXPECT_EQ(path.slack, 5);
}

TEST(Explanation, MemoryThatAnotherStageFreesIsNotHeld) {
  const WorkloadSpec workload = test::workload_from(R"({"devices": 1, "ops": [
      {"name": "take", "kind": "F", "stage": 0, "devices": [0], "duration": 1, "memory": 2},
      {"name": "free", "kind": "F", "stage": 1, "devices": [0], "duration": 1, "memory": -2, "after": ["take"]},
      {"name": "more", "kind": "F", "stage": 2, "devices": [0], "duration": 1, "memory": 3, "after": ["free"]}]})");
  const Schedule schedule = test::generated("gpipe", {.workload = workload, .microbatches = 1});
  const std::vector<Holding> held = explain(schedule).devices[0].held;
  ASSERT_EQ(held.size(), 1U);
  EXPECT_EQ(schedule.workload().op(held[0].op).name, "more");
  EXPECT_EQ(held[0].memory, 3);
}

TEST(Explanation, AddsUpToTheFiguresOnRandomWorkloads) {
  std::mt19937 random(6);
  for (int round = 0; round < 150; ++round) {
    SCOPED_TRACE(round);
    const WorkloadOptions run{.workload = test::random_workload(random, round % 2 == 0),
                              .microbatches = test::pick(random, 1, 9)};
    const Schedule schedule = test::generated(round % 3 == 0 ? "gpipe" : "1f1b", run);
    const Figures figures = figures_of(schedule);
    const Explanation explanation = explain(schedule);
    for (DeviceId device; device < figures.devices; ++device) {
      const DeviceUse& use = explanation.devices[device];
      EXPECT_GE(std::min({use.idle.warm_up, use.idle.steady_state, use.idle.cool_down}), 0);
      EXPECT_EQ(use.busy + use.idle.warm_up + use.idle.steady_state + use.idle.cool_down, figures.makespan);
      Decimal held = run.workload->devices[device].static_memory;
      for (const Holding& holding : use.held) held += holding.memory;
      EXPECT_EQ(held, figures.peak_memory[device]);
    }
    // Timing starts every block as early as it can, so each wait must have a cause.
    const CriticalPath& path = explanation.critical_path;
    EXPECT_EQ(path.slack, 0);
    EXPECT_EQ(path.blocks.front().start, 0);
    EXPECT_EQ(schedule.timetable().end(path.blocks.back()), schedule.makespan());
  }
}

TEST(Terminal, DrawsASmallScheduleWhole) {
  const Schedule schedule = one_f_one_b(2, 3);
  EXPECT_EQ(terminal_text(schedule, figures_of(schedule)),
            "0 F0─F1─······B0────F2─B1────···B2────\n"
            "1 ···F0─B0────F1─B1────F2─B2────······\n"
            "  0              5              10\n"
            "  F forward  B backward  · idle\n"
            "\n"
            "schedule       2 devices, 3 micro-batches, 12 blocks\n"
            "makespan       12, optimal\n"
            "bubble         25.0%\n"
            "peak memory    2, 1\n");
}

TEST(Terminal, DrawsABlockOnSeveralDevicesAsOne) {
  const Schedule schedule = test::generated("1f1b", {.workload = test::t5_workload(2), .microbatches = 1});
  const std::string text = terminal_text(valid_view(schedule));
  EXPECT_TRUE(text.starts_with("0 F0─F0─···F0─")) << text;
  EXPECT_NE(text.find("\n1 │││···F0─│││"), std::string::npos) << text;
}

TEST(Terminal, ALongScheduleShowsItsPhasesAndFitsTheWidth) {
  const View view = valid_view(one_f_one_b(40, 300));
  for (const std::size_t width : {40, 80, 200}) {
    const std::string timeline = timeline_of(terminal_text(view, {.width = width}));
    EXPECT_LE(widest_line(timeline), width);
    EXPECT_LE(occurrences(timeline, "\n"), 60U);
    for (const char* part : {"warm-up", "steady state", "cool-down", "16 of 40 devices"})
      EXPECT_EQ(occurrences(timeline, part), 1U) << part;
  }
  EXPECT_LE(widest_line(terminal_text(view, {.width = 80})), 80U);
}

TEST(Terminal, ARunThatIsAllRampsHasNoSteadyState) {
  const std::string timeline = timeline_of(terminal_text(valid_view(one_f_one_b(100, 4))));
  EXPECT_EQ(occurrences(timeline, "steady state"), 0U) << timeline;
}

TEST(Terminal, SplitsTheTableThatWouldBeTooWide) {
  const View view = valid_view(one_f_one_b(4, 8));
  EXPECT_EQ(occurrences(terminal_text(view), "\ndevice "), 1U);
  const std::string narrow = terminal_text(view, {.width = 50});
  EXPECT_EQ(occurrences(narrow, "\ndevice "), 2U);
  EXPECT_LE(widest_line(narrow), 50U);
}

TEST(Terminal, UsesColourOnlyWhenAsked) {
  const View view = valid_view(one_f_one_b(2, 2));
  EXPECT_EQ(occurrences(terminal_text(view), "\x1b"), 0U);
  EXPECT_EQ(occurrences(timeline_of(terminal_text(view, {.colour = true})), "48;5;"), 8U + 2U);
}

TEST(Terminal, PointsAtAFaultEvenDeepInALongSchedule) {
  const std::string text = terminal_text(with_block_moved(one_f_one_b(2, 500), "1.F", 100, 300));
  EXPECT_EQ(occurrences(text, "around a fault"), 1U) << text;
  EXPECT_EQ(occurrences(text, "^ collision"), 1U) << text;
}

TEST(Svg, HasOneShapeForABlockOnSeveralDevices) {
  const std::string svg =
      to_svg(valid_view(test::generated("1f1b", {.workload = test::t5_workload(4), .microbatches = 8})));
  EXPECT_EQ(occurrences(svg, "<title>embed.F#0: 0 to 1, duration 1</title>"), 1U);
  EXPECT_EQ(occurrences(svg, "#7: "), 12U);
  for (const char* part : {">repetend<", ">Memory<", ">forward<", ">on several devices<"})
    EXPECT_EQ(occurrences(svg, part), 1U) << part;
}

TEST(Svg, MarksBundlesAndChunks) {
  const std::string plain = to_svg(valid_view(one_f_one_b(2, 2)));
  EXPECT_EQ(occurrences(plain, "bundle") + occurrences(plain, "chunk"), 0U);
  WorkloadSpec split = test::workload_from(R"({"devices": 1, "stages": [
      {"devices": [0], "forward": 1, "backward_input": 1, "backward_weight": 1}, {"devices": [0], "forward": 1, "backward_input": 1, "backward_weight": 1}]})");
  const std::string svg = to_svg(valid_view(test::generated("1f1b", {.workload = split, .microbatches = 2})));
  EXPECT_EQ(occurrences(svg, ">bundle<"), 1U);
  EXPECT_EQ(occurrences(svg, "(chunks 0, 1)"), 3U);
}

TEST(Svg, StaysSmallForAnySchedule) {
  EXPECT_LT(to_svg(valid_view(one_f_one_b(4, 5000))).size(), 200'000U);
  const std::string wide = to_svg(valid_view(one_f_one_b(200, 250)));
  EXPECT_LT(wide.size(), 2'000'000U);
  EXPECT_EQ(occurrences(wide, "128 of 200 devices") + occurrences(wide, "thinned"), 2U);
}

TEST(Svg, NamesEachFaultByItsRule) {
  EXPECT_EQ(occurrences(to_svg(with_block_moved(one_f_one_b(2, 2), "0.F", 1, 0)), ">1. collision<"), 1U);
  const std::string stuck = to_svg(deadlocked_view());
  for (const char* part : {">1. deadlock<", "<title>1.F#0: 1 to 2", "0.B#0 never runs", "1.F#1 never runs"}) {
    EXPECT_EQ(occurrences(stuck, part), 1U) << part;
  }
}

TEST(Pictures, NamesStayText) {
  WorkloadSpec workload = test::t5_workload(2);
  workload.devices[0].name = workload.time_unit = "</script><b>\x1b[2J\xff";
  View view = valid_view(test::generated("1f1b", {.workload = workload, .microbatches = 2}));
  view.title = workload.time_unit;
  for (const std::string& picture : {to_svg(view), to_html(view)}) EXPECT_EQ(occurrences(picture, "<b>"), 0U);
  for (const std::string& text : {to_svg(view), to_html(view), to_trace(view), terminal_text(view)}) {
    EXPECT_EQ(text.find_first_of("\x1b\xff"), std::string::npos);
  }
}

TEST(Trace, HasSlicesCountersAndPairedFlows) {
  WorkloadSpec workload = test::t5_workload(2);
  workload.time_unit = "us";
  const Schedule schedule =
      test::generated("1f1b", {.workload = workload, .microbatches = 3, .comm_delay = Decimal(25, 2)});
  std::map<std::string, std::vector<json>> events;
  const json trace = json::parse(to_trace(valid_view(schedule)));
  for (const json& event : trace["traceEvents"]) events[event["ph"]].push_back(event);

  EXPECT_EQ(events["X"].size(), 3U * (4 * 2 + 4));
  EXPECT_EQ(events["X"].back()["ts"].get<double>() + 1, figures_of(schedule).makespan.to_double());
  EXPECT_EQ(events["C"].back()["args"]["held"], 0);
  ASSERT_EQ(events["s"].size(), events["f"].size());
  ASSERT_GE(events["s"].size(), 3U * 7);
  for (std::size_t flow = 0; flow < events["s"].size(); ++flow) {
    EXPECT_EQ(events["s"][flow]["id"], events["f"][flow]["id"]);
    EXPECT_LT(events["s"][flow]["ts"], events["f"][flow]["ts"]);
  }
}

TEST(Trace, PutsCollidingSlicesOnAnotherThread) {
  const std::string trace = to_trace(with_block_moved(one_f_one_b(2, 2), "0.F", 1, 0));
  EXPECT_TRUE(json::accept(trace));
  EXPECT_EQ(occurrences(trace, R"("name":"0.F#1","pid":1,"tid":3)"), 1U);
  EXPECT_EQ(occurrences(trace, R"("ph":"i","name":"collision")"), 1U);
}

TEST(Trace, RefusesTooMuchAndSuggestsAWindowThatWorks) {
  WorkloadSpec workload = test::workload_from(R"({"devices": 1000, "stages": [{"devices": [0], "forward": 1}]})");
  for (DeviceId device(1); device < 1000; ++device) workload.ops[0].devices.push_back(device);
  View view = valid_view(test::generated("gpipe", {.workload = workload, .microbatches = 601}));
  try {
    to_trace(view);
    ADD_FAILURE();
  } catch (const Error& error) {
    EXPECT_STREQ(
        error.what(),
        "601 blocks are too many for a trace; draw a part, as with --window 0:200, or an SVG, which takes any size");
  }
  view.window = Window{5, 7};
  EXPECT_EQ(occurrences(to_trace(view), R"("ph":"X")"), 2000U);
}

TEST(Show, PointsAtWhereAMissingBlockIsDue) {
  json file = json::parse(to_text(one_f_one_b(2, 1)));
  file.erase("repetend");
  file["blocks"].erase(2);
  const std::string text = terminal_text(show(Source("plan.json", file.dump())));
  EXPECT_NE(text.find("1 ···F0─············\n        ^ missing-block\n"), std::string::npos) << text;
}

TEST(Show, PointsAtWhereAnOrderStops) {
  const std::string text = terminal_text(show(Source("order.csv", "0F0,0B0,0B1,0F1\n")));
  EXPECT_TRUE(text.starts_with("0 F0─B0────‖  B1!!!!F1╌\n              ^ dependency\n")) << text;
}

TEST(Show, AFileWithErrorsHasNoFigures) {
  const char* const crossed_messages =
      "0F0,0RECV_B0,0B0,0SEND_F0,0REDUCE_GRAD\n1RECV_F0,1F0,1B0,1SEND_B0,1REDUCE_GRAD\n";
  const char* const no_reduction = "0F0,0SEND_F0,0RECV_B0,0B0\n1RECV_F0,1F0,1B0,1SEND_B0,1REDUCE_GRAD\n";
  for (const char* file : {crossed_messages, no_reduction}) {
    const View view = show(Source("order.csv", file));
    ASSERT_FALSE(view.report.valid()) << file;
    for (const std::string& text : {terminal_text(view), to_svg(view), to_json(view)})
      EXPECT_EQ(occurrences(text, "optimal") + occurrences(text, "makespan"), 0U) << text;
    EXPECT_EQ(occurrences(to_html(view), "optimal"), 0U);
  }
}

TEST(Show, CountsTheErrorsThatAreNotListed) {
  json file = json::parse(to_text(test::generated("inference", {.devices = 1, .microbatches = 250})));
  file.erase("repetend");
  for (json& block : file["blocks"]) block["start"] = block["microbatch"].get<int>() / 2;
  const View view = show(Source("pairs.json", file.dump()));
  EXPECT_EQ(occurrences(terminal_text(view), "collision (125)"), 1U);
  EXPECT_EQ(occurrences(to_html(view), "invalid: 125 errors"), 1U);
  for (const char* part : {"invalid: 125 errors", "and 119 more"})
    EXPECT_EQ(occurrences(to_svg(view), part), 1U) << part;
}

TEST(Show, ListsWarningsAndSaysWhereAFaultIs) {
  const View warned = show(Source("order.csv", "0F0,0B0\n\n1F0,1B0\n"));
  EXPECT_EQ(occurrences(terminal_text(warned), "warnings       portability\n"), 1U);
  for (const std::string& picture : {to_svg(warned), to_html(warned)}) {
    EXPECT_EQ(occurrences(picture, " · 1 warning"), 1U);
    EXPECT_EQ(occurrences(picture, "invalid: "), 0U);
  }
  const View faulty = show(Source("order.csv", "0F0,0B0,0B1,0F1\n"));
  for (const auto& [view, place] : {std::pair(warned, "line 2, column 1: "), std::pair(faulty, "line 1, column 9: ")}) {
    for (const std::string& picture : {to_svg(view), to_html(view), to_trace(view)})
      EXPECT_GE(occurrences(picture, place), 1U) << place;
  }
}

TEST(Wording, NumbersForPeopleHaveAFewDigits) {
  for (const auto& [exact, shown] : std::map<std::string, std::string>{{"0", "0"},
                                                                       {"130.25", "130.25"},
                                                                       {"18.522134", "18.52"},
                                                                       {"1523.445001", "1523.45"},
                                                                       {"0.333333", "0.3333"},
                                                                       {"0.000012", "0.000012"},
                                                                       {"24.999975", "25"},
                                                                       {"-1.666667", "-1.667"}}) {
    EXPECT_EQ(short_number(Decimal::parse(exact)).to_string(), shown);
  }
  EXPECT_EQ(short_number(Decimal::parse("1523.445678"), Decimal::parse("0.004")).to_string(), "1523.4457");
  EXPECT_EQ(least_limit_text(Decimal::parse("5.333333")), "5.334");
  EXPECT_EQ(least_limit_text(Decimal::parse_memory("6GiB")), "6 GiB");
  EXPECT_EQ(least_limit_text(Decimal::parse_memory("6GiB") + 1), "6.01 GiB");

  const View view =
      valid_view(test::generated("1f1b", {.devices = 2, .forward = Decimal::parse("18.522134"), .microbatches = 2}));
  for (const std::string& text : {terminal_text(view), to_svg(view)}) {
    EXPECT_GE(occurrences(text, "61.57"), 1U);
    EXPECT_EQ(occurrences(text, ".5221") + occurrences(text, ".0442") + occurrences(text, ".5664"), 0U);
  }
}

TEST(Show, AWindowCoversWhatWasAskedFor) {
  const Source source("plan.json", to_text(one_f_one_b(2, 3)));
  EXPECT_EQ(show(source, {.from = Decimal(25, 1), .to = Decimal(45, 1)}).window, (Window{2, 5}));
  EXPECT_EQ(show(source, {.from = 4}).window, (Window{4, 12}));
  EXPECT_THROW(show(source, {.from = 12}), Error);
  EXPECT_THROW(show(source, {.from = 5, .to = 3}), Error);
}

TEST(ShowCommand, PrintsJsonWithTheFiguresAtTheTop) {
  const test::Scratch scratch;
  const test::Outcome outcome =
      scratch.run("pipeplan generate 1f1b --devices 4 --microbatches 8 | pipeplan show - --json -o a.svg");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const json shown = json::parse(outcome.out);
  EXPECT_EQ(shown["makespan"], 33);
  EXPECT_EQ(shown["per_device"][0]["idle"]["warm_up"], 6);
  EXPECT_EQ(shown["critical_path"]["compute"], 33);
  EXPECT_TRUE(scratch.read("a.svg").starts_with("<svg"));
}

TEST(ShowCommand, DrawsAnInvalidScheduleButNotAnUnreadableOne) {
  const test::Scratch scratch;
  scratch.write("stuck.csv", "0F0,0B0,0F1,0B1\n1F0,1F1,1B0,1B1\n");
  scratch.write("cut.json", R"({"format": "pipeplan-schedule", )");
  const test::Outcome stuck = scratch.run("pipeplan show stuck.csv -o stuck.html");
  EXPECT_EQ(stuck.status, 1);
  EXPECT_NE(stuck.out.find("^ deadlock"), std::string::npos) << stuck.out;
  EXPECT_TRUE(scratch.exists("stuck.html"));

  const test::Outcome cut = scratch.run("pipeplan show cut.json --json -o cut.svg");
  EXPECT_EQ(cut.status, 1);
  EXPECT_EQ(json::parse(cut.out)["findings"][0]["rule"], "syntax");
  EXPECT_FALSE(scratch.exists("cut.svg"));
}

TEST(ShowCommand, RefusesBadFlagsBeforeWriting) {
  const test::Scratch scratch;
  scratch.write("plan.json", to_text(one_f_one_b(2, 2)));
  for (const char* flags :
       {"-o a.png", "-o plan.json", "--window 5", "--window a:b", "--width 10 -o a.svg", "--critical-path"}) {
    const test::Outcome outcome = scratch.run(std::string("pipeplan show plan.json ") + flags);
    EXPECT_EQ(outcome.status, 2) << flags;
    EXPECT_EQ(outcome.out, "") << flags;
  }
  EXPECT_FALSE(scratch.exists("a.svg"));
}

}  // namespace
}  // namespace pipeplan
