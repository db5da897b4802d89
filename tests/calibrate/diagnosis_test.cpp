#include <gtest/gtest.h>

#include <random>

#include "helpers/recorded_runs.h"
#include "helpers/scratch.h"

namespace pipeplan::test {
namespace {

Calibration diagnosed(const std::string& timeline) { return calibrate({.sources = {Source("run.csv", timeline)}}); }

/// On one line.
std::string words_of(const Calibration& run) { return terminal_text(run, {.width = 1000}); }

testing::AssertionResult says(const Calibration& run, std::string_view words) {
  if (words_of(run).find(words) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << words_of(run);
}

/// Steps in which each block's duration is off by up to a share of it.
std::string noisy_timeline(const Schedule& schedule, double share, unsigned seed) {
  std::mt19937 random(seed);
  const auto stretch = [&](const RanBlock&) { return 1 + share * (static_cast<double>(random() % 2001) / 1000 - 1); };
  std::string text(timeline_header);
  for (int step = 0; step < 3; ++step) text += rows_of(step_of(schedule, stretch, 0.1), step);
  return text;
}

/// A schedule of two ranks from PyTorch's cells, with forwards of 20 and backwards of 40.
Schedule ordered(const std::string& cells) {
  return convert(Source("order.csv", cells), {.run = {.forward = 20, .backward = 40}}).schedule.value();
}

/// Rank 1 holds two micro-batches, and yet starts no backward until it has run both forwards of a pair.
const std::string bad_order =
    "0F0,0F1,0B0,0B1,0F2,0F3,0B2,0B3,0F4,0F5,0B4,0B5\n1F0,1F1,1B0,1B1,1F2,1F3,1B2,1B3,1F4,1F5,1B4,1B5\n";
const std::string one_at_a_time = "0F0,0B0,0F1,0B1,0F2,0B2,0F3,0B3\n1F0,1B0,1F1,1B1,1F2,1B2,1F3,1B3\n";

TEST(Diagnosis, AHealthyRunHasNoCause) {
  for (const char* kind : {"1f1b", "gpipe", "interleaved", "zb-v"}) {
    const Calibration run = diagnosed(noisy_timeline(known_schedule(kind, 4, 8, Decimal(2, 1)), 0.03, 1));
    EXPECT_EQ(join(run.causes) + join(run.warnings), "") << kind;
    EXPECT_TRUE(says(run, "none found: no stage, link, spread or order costs 5% of a step"));
  }
}

TEST(Diagnosis, AHeavyStage) {
  const auto heavy = [](std::uint32_t stage) {
    return [=](const RanBlock& block) { return block.stage == stage ? 2 : 1; };
  };
  for (const std::uint32_t stage : {0, 2, 3}) {
    const Calibration run = diagnosed(timeline_of(step_of(known_schedule("1f1b", 4, 8, 0), heavy(stage))));
    EXPECT_EQ(join(run.causes), "heavy-stage");
    EXPECT_EQ(run.bottleneck, stage);
    EXPECT_EQ(run.balanced_makespan, (8 + 3) * 75);
    EXPECT_TRUE(says(run, formatted("device {} works 960 ms a step, 60.0% more than the mean device", stage)));
    EXPECT_TRUE(
        says(run, formatted("stage {} takes 120 ms a micro-batch, and the mean stage 75 ms. Move 37.5%", stage)));
  }
}

TEST(Diagnosis, ASlowLink) {
  WorkloadSpec workload = known_schedule("1f1b", 4, 8).workload().spec();
  workload.links = {{DeviceId(1), DeviceId(2), 30}};
  const Calibration run =
      diagnosed(timeline_of(step_of(generate("1f1b", {.workload = workload, .microbatches = 8}).schedule.value())));
  EXPECT_EQ(run.causes.at(0), "slow-link");
  EXPECT_EQ(run.replayed.figures.makespan, run.measured_makespan);
  EXPECT_TRUE(says(run, "a slow link: a message between device 1 and device 2 takes 30 ms, against 1 ms elsewhere"));
  EXPECT_TRUE(
      says(diagnosed(timeline_of(step_of(known_schedule("1f1b", 4, 8, 9)))), "slow links: a message takes 9 ms"));
}

TEST(Diagnosis, SpreadBetweenMicrobatches) {
  const auto uneven = [](const RanBlock& block) { return block.microbatch % 4 == 1 ? 2.5 : 0.5; };
  const Calibration run = diagnosed(timeline_of(step_of(known_schedule("1f1b", 4, 8, 0), uneven)));
  EXPECT_EQ(join(run.causes), "spread");
  EXPECT_TRUE(says(run, "spread between micro-batches: on stage 0 they take from 30 ms to 150 ms"));
  EXPECT_TRUE(
      join(run.warnings).ends_with("the workload has one duration for each op, and the run's micro-batches differ"));
  // Chance makes some stage the heaviest, which is no reason to blame it.
  for (unsigned seed = 0; seed < 5; ++seed) {
    const std::vector<std::string> causes =
        calibrate_texts({noisy_timeline(known_schedule("1f1b", 4, 8, 0), 0.9, seed)}).causes;
    EXPECT_EQ(join(causes).substr(0, 6), "spread") << seed;
    EXPECT_EQ(std::ranges::count(causes, "heavy-stage"), 0) << seed;
  }
}

TEST(Diagnosis, ABadOrderIsBetteredWithFullBackwardsInTheSameMemory) {
  const Calibration run = diagnosed(timeline_of(step_of(ordered(bad_order))));
  EXPECT_EQ(join(run.causes), "order");
  EXPECT_EQ(std::pair(run.replayed.figures.makespan, run.optimized.figures.makespan),
            std::pair(Decimal(540), Decimal(420)));
  EXPECT_LE(run.optimized.figures.peak_memory, run.replayed.figures.peak_memory);
  EXPECT_EQ(to_text(run.optimized.schedule.value(), Format::torch_csv).find_first_of("IW"), std::string::npos);
}

TEST(Diagnosis, StallsAreNotBlamedOnTheModel) {
  const Calibration run = diagnosed(timeline_of(step_of(known_schedule("1f1b", 4, 8, 0), {}, 8)));
  EXPECT_EQ(join(run.causes), "stalls");
  EXPECT_TRUE(join(run.warnings).ends_with("the run spends time outside its ops and messages"));
}

TEST(Diagnosis, ARankThatComesLateIsNoSlowLink) {
  const auto heavy = [](const RanBlock& block) { return block.rank == 1 ? 2 : 1; };
  std::vector<RanBlock> blocks = step_of(known_schedule("1f1b", 2, 4), heavy);
  for (RanBlock& block : blocks) block.start += block.rank == 0 && block.op == 'F' && block.microbatch < 2 ? 0 : 80;
  const Calibration run = diagnosed(timeline_of(blocks));
  EXPECT_EQ(run.workload.comm_delay, 1);
  EXPECT_TRUE(says(run, "device 1 starts 80 ms after its first input is there"));
}

TEST(CalibrateCommand, TheNextCommandRunsAndKeepsThePromise) {
  for (const auto& [cells, made, gain] : std::vector<std::tuple<std::string, std::string, std::string>>{
           {bad_order, "better.json", "420 ms"},
           {one_at_a_time, "better.json", "300 ms"},
           {"0F0,0B0\n1F0,1B0\n", "as-run.html", "120 ms"}}) {
    for (const std::string flags : {"", " --schedule \"it's.json\" -o w.json", " --schedule order.csv"}) {
      const Scratch scratch;
      scratch.write("my run.csv", timeline_of(step_of(ordered(cells))));
      const std::string printed = scratch.run("pipeplan calibrate 'my run.csv'" + flags).out;
      EXPECT_NE(printed.find(gain), std::string::npos) << printed;
      const std::string next = printed.substr(printed.find("\nnext ") + 6);
      const Outcome outcome = scratch.run(next.substr(0, next.find('\n')));
      EXPECT_EQ(outcome.status, 0) << next << outcome.err;
      EXPECT_TRUE(scratch.exists(made)) << next;
      if (made == "better.json") {
        EXPECT_NE(outcome.out.find(gain + ", optimal"), std::string::npos) << outcome.out;
      }
    }
  }
}

TEST(CalibrateCommand, MistakesLoseNothing) {
  const Scratch scratch;
  const std::string timeline = timeline_of(step_of(ordered(bad_order)));
  scratch.write("run.csv", timeline);
  for (const auto& [arguments, message] : std::vector<std::pair<std::string, std::string>>{
           {"", "name the profiler's trace of each rank, or a timeline"},
           {"rum.csv", "cannot read 'rum.csv': No such file or directory; did you mean 'run.csv'?"},
           {".", "'.' is a directory; name the traces in it, as in './*'"},
           {"run.csv -o a.json --schedule ./a.json", "-o and --schedule both name './a.json'; give each its own file"},
           {"run.csv --schedule run.csv",
            "--schedule 'run.csv' would replace the trace that was given; choose another name"},
           {"run.csv -o - --json", "only one of -o, --schedule and --json can have standard output"}}) {
    const Outcome outcome = scratch.run("pipeplan calibrate " + arguments);
    EXPECT_EQ(std::tie(outcome.status, outcome.err), std::tuple(2, "pipeplan: error: " + message + "\n"));
  }
  EXPECT_EQ(scratch.run("pipeplan calibrate run.csv --schedule run.csv").status, 2);
  EXPECT_EQ(scratch.read("run.csv"), timeline);
}

}  // namespace
}  // namespace pipeplan::test
