#include <gtest/gtest.h>

#include <algorithm>
#include <regex>

#include "calibrate/recording.h"
#include "helpers/recorded_runs.h"
#include "support/escape.h"

namespace pipeplan::test {
namespace {

const std::string small_rows =
    "7,0,0,F,0,1000,10.5\n"
    "7,1,1,F,0,1011.5,10\n"
    "7,1,1,B,0,1021.5,20\n"
    "7,0,0,B,0,1042.5,20\n";
const std::string small_timeline = std::string(timeline_header) + small_rows;

std::string edited(const std::string& text, const char* pattern, const char* replacement) {
  return std::regex_replace(text, std::regex(pattern), replacement);
}

TEST(Timeline, EveryOneWayKindIsReplayedExactly) {
  for (const char* kind :
       {"gpipe", "1f1b", "interleaved", "looped-bfs", "zb-h1", "zb-h2", "zb-v", "v-min", "inference"}) {
    const Schedule schedule = known_schedule(kind, 3, 7);
    std::vector<RanBlock> blocks = step_of(schedule);
    std::ranges::reverse(blocks);
    const Calibration run = calibrate_texts({timeline_of(blocks)});
    EXPECT_EQ(durations_of(run.workload), durations_of(schedule.workload().spec())) << kind;
    EXPECT_EQ(run.workload.comm_delay, 1) << kind;
    EXPECT_TRUE(run.workload.links.empty()) << kind;
    EXPECT_EQ(run.measured_makespan, figures_of(schedule).makespan) << kind;
    EXPECT_TRUE(std::ranges::equal(run.replayed.schedule->blocks(), schedule.blocks())) << kind;
    EXPECT_EQ(join(run.warnings) + join(run.notes), "") << kind;
  }
}

TEST(Timeline, AsPeopleSaveItGivesTheSameResult) {
  const std::string clean = to_json(calibrate_texts({small_timeline}));
  EXPECT_EQ(clean,
            R"({"devices": 2, "microbatches": 1, "steps": 1, "bottleneck": 0, "measured_makespan": 62.5, )"
            R"("replayed_makespan": 62.5, "balanced_makespan": 62.5, "optimized_makespan": 62.5, "causes": []})");
  const std::string semicolons = replaced(small_timeline, {{',', ";"}, {'.', ","}});
  for (const std::string& saved : std::vector<std::string>{
           "\xEF\xBB\xBF" + replaced(small_timeline, {{'\n', "\r\n"}}), replaced(small_timeline, {{',', "\t"}}),
           replaced(small_timeline, {{',', " , "}}), "sep=;\n" + semicolons, edited(semicolons, ";1(\\d{3})", ";1.$1"),
           edited(semicolons, ";1(\\d{3})", ";1\u202F$1"), edited(small_timeline, ",1([\\d.]{3,5}),", ",\"1,$1\","),
           "[run 7],,\n,,,\n" + small_timeline + ",,,,,,\n\n", edited(small_timeline, "([^,\n]+)", "\"$1\""),
           edited(small_timeline, "([^,\n]+),(.*)", "$2,host,$1"), edited(small_timeline, "F,0", "forward,0.0"),
           "Step,Rank,Stage,Op,Micro-batch,Start (ms),Duration [ms]\n" + edited(small_rows, "B", "b"),
           edited(small_timeline, "([FB]),0", "$1,1"),
           edited(small_timeline, "7,1,1,B", (std::string(timeline_header) + "$&").c_str()),
           small_timeline + small_rows, small_timeline + "8,0,0,F,0,2000,10\n8,1,1,F"}) {
    EXPECT_EQ(calibration_refusal({saved}), "accepted: " + clean) << saved;
  }
}

TEST(Timeline, FaultsAreNamed) {
  const std::string header(timeline_header);
  const std::string columns = "step,rank,stage,op,microbatch,start_ms,duration_ms";
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"", "0: the file is empty; give a PyTorch profiler trace, or a timeline with the header " + columns},
           {"0F0,0B0\n",
            "0: not the record of a run; give a PyTorch profiler trace, or a timeline with the header " + columns},
           {header, "0: the timeline has no rows"},
           {edited(small_timeline, "duration_ms", "duration_s"),
            "0:1: the column 'duration_ms' is missing; a timeline has " + columns},
           {"rank," + small_timeline, "0:1: two columns are named 'rank'; keep one"},
           {header + "0,0,0,X,0,0,1\n", "0:2: op must be F, B, I or W, not 'X'"},
           {header + "0,0,0,F,0,,1\n", "0:2: start_ms is empty"},
           {header + "0,0,0,F,0,nan,1\n", "0:2: start_ms: 'nan' is not a number"},
           {header + "0,0,0,F,0,0,-1\n", "0:2: duration_ms must be 0 or more, not '-1'"},
           {header + "0,0,0.5,F,0,0,1\n", "0:2: stage must be a whole number from 0, not '0.5'"},
           {header + "0,0,0,F,1e9,0,1\n", "0:2: microbatch is 1000000000, which exceeds the limit of 19999999"},
           {header + "0,0,0,F,0,0,1,5\n",
            "0:2: the row has 8 fields and the header 7; put a number with a comma in quotes"},
           {header + "0,0,0,F,0,0,\"1,234\"\n",
            "0:2: duration_ms: the comma in '1,234' may mark decimals or thousands; save the numbers with a decimal "
            "point and no other mark"},
           {small_timeline + "7,1,1,F,0,1,1\n",
            "0:6: rank 1 already ran 1F0 of step 7, at 0:3; give the rows of one run, and number the stages through "
            "the whole model"},
           {edited(small_timeline, "7,1,1,", "7,2,2,"),
            "rank 1 is missing: stage 1 is on none of the ranks given (0, 2); give the record of every rank of the "
            "pipeline"},
           {edited(small_timeline, "7,1,1,B.*\n", ""),
            "no step is whole: in step 7, rank 1 lacks 1B0; the record is cut short, or the ranks' are of different "
            "steps"},
           {small_timeline + "7,1,1,W,0,1050,1\n",
            "no step is whole: in step 7, rank 1 has both 1B0 and 1W0, but a split backward is an I and a W; the "
            "record is cut short, or the ranks' are of different steps"},
           {small_timeline + "7,2,1,F,1,1050,1\n",
            "stage 1 ran on both rank 1 and rank 2, which are no replicas of each other; give one chain of stages, "
            "each on one rank and numbered through the whole model"},
           {edited(small_timeline, "1021.5", "990"),
            "no run has this order: 1.B#0 comes on device 1 before its input 1.F#0 can be made; are the stages "
            "numbered from the model's input, and all files of one run?"}}) {
    EXPECT_EQ(calibration_refusal({text}), message);
  }
}

TEST(Timeline, RepeatsAreDroppedWhileReading) {
  std::string text = small_timeline;
  for (int copy = 0; copy < 5000; ++copy) text += small_rows;
  EXPECT_LE(calibration::read_recording(Source("0", text)).samples.size(), 4096);
  const Calibration run = calibrate_texts({text});
  EXPECT_EQ(to_json(run), to_json(calibrate_texts({small_timeline})));
  EXPECT_EQ(join(run.notes), "0 repeats ops of rank 0 with the same times; they count once");
}

TEST(Timeline, OneLateGradientIsNoMissingRank) {
  const std::string rows =
      "0,0,0,F,0,0,10\n0,0,0,F,1,10,10\n0,1,1,F,0,11,10\n0,1,1,B,0,121,20\n"
      "0,1,1,F,1,141,10\n0,1,1,B,1,151,20\n0,0,0,B,0,142,20\n0,0,0,B,1,172,20\n";
  EXPECT_EQ(calibrate_texts({std::string(timeline_header) + rows}).measured_makespan, 192);
}

TEST(Timeline, AMissingLastRankShowsInTheWaitForIt) {
  for (const char* kind : {"1f1b", "gpipe", "zb-h1"}) {
    std::vector<RanBlock> blocks = step_of(known_schedule(kind, 4, 8));
    std::erase_if(blocks, [](const RanBlock& block) { return block.rank == 3; });
    const std::string message = calibration_refusal({timeline_of(blocks)});
    EXPECT_TRUE(message.starts_with("a rank after rank 2 seems to be missing: stage 2 is the last")) << message;
  }
}

TEST(Timeline, StartsInSecondsAreRefused) {
  std::vector<RanBlock> blocks = step_of(known_schedule("1f1b", 2, 4));
  for (RanBlock& block : blocks) block.start /= 1000;
  EXPECT_EQ(calibration_refusal({timeline_of(blocks)}),
            "most ops start while their rank still runs another, as 0F1 does during 0F0; start_ms and duration_ms must "
            "both be in milliseconds, with all their digits");
}

TEST(Timeline, OddStepsDoNotMoveTheResult) {
  const Schedule schedule = known_schedule("1f1b", 3, 6);
  std::vector<RanBlock> cut = step_of(schedule);
  cut.pop_back();
  const std::string compiling =
      rows_of(step_of(schedule, [](const RanBlock& block) { return block.stage == 1 ? 9 : 1; }), 3);
  const Calibration run = calibrate_texts({timeline_of(step_of(schedule)) + compiling + rows_of(cut, 4) +
                                           rows_of(step_of(known_schedule("1f1b", 3, 4)), 5)});
  EXPECT_EQ(run.steps, 4);
  EXPECT_EQ(durations_of(run.workload), durations_of(schedule.workload().spec()));
  EXPECT_EQ(run.measured_makespan, figures_of(schedule).makespan);
  EXPECT_EQ(join(run.notes, "\n"),
            "1 step that is cut short is left out: in step 4, rank 0 lacks 0B5\n"
            "1 step is left out that has another order or count of micro-batches than the 4 used");
}

TEST(Timeline, OneFileARankWithReplicasAndClocksOfTheirOwn) {
  const Schedule schedule = known_schedule("1f1b", 3, 6);
  std::vector<std::string> files;
  for (std::uint32_t rank = 0; rank < 6; ++rank) {
    std::vector<RanBlock> blocks = step_of(schedule);
    std::erase_if(blocks, [&](const RanBlock& block) { return block.rank != rank / 2; });
    for (RanBlock& block : blocks) {
      block.rank = rank;
      block.start += 25 * rank;
    }
    files.push_back(timeline_of(blocks));
  }
  const Calibration run = calibrate_texts(files);
  EXPECT_EQ(run.replayed.figures.makespan, figures_of(schedule).makespan);
  EXPECT_EQ(run.workload.devices[2].name, "rank 4");
  EXPECT_EQ(join(run.notes, "\n"),
            "this is the pipeline of ranks 0, 2, 4; 3 other ranks run the same stages, and are left out\n"
            "the ranks' clocks differ by up to 100.000 ms, and were set by their messages");
}

TEST(Timeline, AFrozenStageHasNoBackward) {
  std::vector<RanBlock> blocks = step_of(known_schedule("gpipe", 2, 3));
  std::erase_if(blocks, [](const RanBlock& block) { return block.stage == 0 && block.op == 'B'; });
  EXPECT_EQ(durations_of(calibrate_texts({timeline_of(blocks)}).workload), "0.F=20 1.F=20 1.B=40 ");
}

}  // namespace
}  // namespace pipeplan::test
