#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <random>

#include "helpers/scratch.h"
#include "helpers/workloads.h"
#include "pipeplan/compare.h"
#include "pipeplan/error.h"
#include "pipeplan/formats.h"
#include "pipeplan/kinds.h"
#include "pipeplan/show.h"

namespace pipeplan {
namespace {

const ComparisonRow& row_named(const Comparison& comparison, std::string_view name) {
  return comparison.rows.at(std::ranges::find(comparison.rows, name, &ComparisonRow::name) - comparison.rows.begin());
}

Source file_of(const std::string& kind, const WorkloadOptions& run) {
  return {kind + ".json", to_text(test::generated(kind, run))};
}

/// Expects the row's makespan and peaks of a schedule, and the comparison's limit if the row fits it.
void expect_own_figures(const Comparison& comparison, const ComparisonRow& row, const Schedule& schedule) {
  const Figures figures = figures_of(schedule);
  EXPECT_EQ(figures.makespan, row.figures.makespan);
  EXPECT_EQ(figures.peak_memory, row.figures.peak_memory);
  EXPECT_EQ(schedule.workload().spec().memory_limit == comparison.memory_limit, row.fits);
}

/// Runs each row's command, and expects the row's figures of what it prints and of the file that it writes.
void expect_reproducible(const test::Scratch& scratch, const Comparison& comparison) {
  for (const ComparisonRow& row : comparison.rows) {
    SCOPED_TRACE(row.command);
    EXPECT_EQ(row.command.find_first_of("|<>;"), std::string::npos);
    const test::Outcome outcome = scratch.run(row.command + " --json");
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(outcome.out, to_json(row.figures) + '\n');
    const View written = show(Source::read(scratch.path(row.command.substr(row.command.rfind(' ') + 1))));
    expect_own_figures(comparison, row, written.schedule.value());
  }
}

TEST(Compare, AllKindsDoTheSameWorkAndAreRanked) {
  const Comparison comparison = compare({.run = {.devices = 4, .microbatches = 8, .memory_limit = 4}, .effort = 1});
  ASSERT_EQ(comparison.rows.size(), 12U);
  EXPECT_TRUE(
      std::ranges::is_sorted(comparison.rows, {}, [](const ComparisonRow& row) { return row.figures.makespan; }));
  for (const ComparisonRow& row : comparison.rows) {
    const Workload& workload = row.schedule.workload();
    const Decimal peak = std::ranges::max(row.figures.peak_memory);
    EXPECT_EQ(workload.time_scale().value(workload.device(DeviceId(0)).load), 3) << row.name;
    EXPECT_EQ(workload.memory_scale().value(std::ranges::max(row.schedule.timetable().peak_memory())), peak)
        << row.name;
    EXPECT_EQ(row.fits, peak <= 4) << row.name;
    ASSERT_EQ(row.exceeded_limit.has_value(), !row.fits) << row.name;
    if (row.fits) continue;
    EXPECT_EQ(row.exceeded_limit->peak_memory, peak) << row.name;
    EXPECT_EQ(row.exceeded_limit->memory_limit, 4) << row.name;
  }
  EXPECT_EQ(row_named(comparison, "1f1b").figures.makespan, (8 + 3) * 3);
  EXPECT_EQ(row_named(comparison, "interleaved").figures.makespan, Decimal(16 + 3) * Decimal(15, 1));
  EXPECT_EQ(row_named(comparison, "optimize").figures.makespan, comparison.recommended()->figures.makespan);
  EXPECT_NE(comparison.recommended()->name, "optimize") << "a named kind is simpler when it is as good";
}

TEST(Compare, OneChunkIsTheSameWorkToo) {
  const Comparison comparison = compare({.run = {.devices = 2, .chunks = 1, .microbatches = 4}, .effort = 1});
  EXPECT_EQ(row_named(comparison, "interleaved").figures.makespan, row_named(comparison, "1f1b").figures.makespan);
}

TEST(Compare, EachCommandMakesItsRow) {
  const WorkloadOptions run{
      .devices = 3, .forward = 2, .backward = 5, .microbatches = 4, .comm_delay = Decimal(3, 1), .memory_limit = 2};
  const Comparison comparison = compare({.run = run, .effort = 1, .seed = 3});
  expect_reproducible(test::Scratch(), comparison);
  EXPECT_EQ(row_named(comparison, "optimize").figures.makespan, comparison.recommended()->figures.makespan);
}

TEST(Compare, OptimizeTriesAVEvenWhenNoVKindFits) {
  // With a slow link, it pays that a V has fewer crossings than a loop of as many chunks.
  const WorkloadOptions run{.devices = 3, .microbatches = 4, .comm_delay = 1, .memory_limit = Decimal(15, 1)};
  const Comparison comparison = compare({.run = run, .effort = 1});
  EXPECT_FALSE(row_named(comparison, "v-min").fits);
  EXPECT_EQ(unsuitable(find_kind("zb-v"), row_named(comparison, "optimize").schedule.workload()), "");
  expect_reproducible(test::Scratch(), comparison);
}

TEST(Compare, AWorkloadGetsTheKindsThatSuitIt) {
  WorkloadSpec workload = test::t5_workload(2);
  workload.memory_limit = 3;
  const test::Scratch scratch;
  scratch.write("it's t5.json", to_text(workload));
  const Comparison comparison =
      compare({.run = {.workload = workload, .microbatches = 5}, .workload_path = "it's t5.json", .effort = 1});
  EXPECT_EQ(comparison.rows.size(), 3U);
  EXPECT_FALSE(row_named(comparison, "gpipe").fits);
  EXPECT_EQ(comparison.memory_limit, 3);
  expect_reproducible(scratch, comparison);
}

TEST(Compare, ChunksThatDoNotDivideEvenlyStillFit) {
  const Comparison comparison =
      compare({.run = {.devices = 2, .chunks = 6, .microbatches = 2, .memory_limit = 2}, .effort = 1});
  EXPECT_TRUE(row_named(comparison, "looped-bfs").fits);
  EXPECT_EQ(row_named(comparison, "looped-bfs").figures.peak_memory[0], 2);
}

TEST(Compare, ThirdsAreRoundedOnlyOnce) {
  const Comparison comparison =
      compare({.run = {.devices = 4, .chunks = 3, .microbatches = 8, .memory_limit = 4}, .effort = 1});
  EXPECT_EQ(row_named(comparison, "interleaved-zb").figures.makespan, 25);
  EXPECT_EQ(row_named(comparison, "interleaved").figures.makespan, 27);
  EXPECT_EQ(row_named(comparison, "interleaved").figures.peak_memory[0], 5);
  EXPECT_EQ(row_named(comparison, "looped-bfs").figures.peak_memory[0], 8);
  const ComparisonRow& best = comparison.rows.front();
  const std::string shown = terminal_text(view_of(best.schedule, best.figures));
  EXPECT_EQ(shown.find("0.00"), std::string::npos) << shown;
  expect_reproducible(test::Scratch(), comparison);
}

TEST(Compare, ARowIsItsWholeSharesScheduleDividedByItsChunks) {
  std::mt19937 random(11);
  for (int round = 0; round < 120; ++round) {
    SCOPED_TRACE(round);
    const std::string kind = std::array{"interleaved", "interleaved-zb", "looped-bfs", "dualpipe-v"}[round % 4];
    const std::uint32_t chunks = kind == "dualpipe-v" ? 2 : test::pick(random, 2, 7);
    const auto cost = [&] { return Decimal(test::pick(random, 100, 3'000'000), round % 3 == 0 ? 2 : 6); };
    WorkloadOptions run{.devices = test::pick(random, 1, 4),
                        .chunks = chunks,
                        .forward = cost(),
                        .backward_input = cost(),
                        .backward_weight = cost(),
                        .microbatches = test::pick(random, 1, 9),
                        .comm_delay = cost()};
    Comparison comparison = compare({.run = run, .row = kind});
    // The peak that the table gives is a limit that the row fits.
    run.memory_limit = std::ranges::max(comparison.rows.at(0).figures.peak_memory);
    comparison = compare({.run = run, .row = kind});
    const ComparisonRow& row = comparison.rows.at(0);
    EXPECT_TRUE(row.fits);
    expect_own_figures(comparison, row, row.schedule);

    run.memory_limit.reset();
    run.comm_delay = *run.comm_delay * chunks;
    EXPECT_EQ(row.figures.makespan, figures_of(test::generated(kind, run)).makespan / chunks);
  }
}

TEST(Compare, ARowsFileIsNotNamedLikeItsWorkload) {
  const Comparison comparison = compare(
      {.run = {.workload = test::t5_workload(2), .microbatches = 2}, .workload_path = "gpipe.json", .row = "gpipe"});
  EXPECT_EQ(comparison.rows.at(0).command,
            "pipeplan compare --workload gpipe.json --microbatches 2 --row gpipe -o gpipe.plan.json");
}

TEST(Compare, ARecommendedSplitComesWithTheBestFullBackwards) {
  const auto first_note = [](const WorkloadOptions& run) { return compare({.run = run, .effort = 1}).notes.at(0); };
  EXPECT_EQ(first_note({.devices = 2, .microbatches = 4}),
            "interleaved-zb splits its backwards, which is unsafe under torchtitan's default loss, torch.compile, DDP "
            "and recomputation; the best with full backwards is interleaved, at 13.5");
  EXPECT_TRUE(first_note({.devices = 2, .microbatches = 4, .memory_limit = 2}).ends_with("is 1f1b, at 15"));
  // On one device all rows are equally long, so there is nothing to gain by a split.
  const Comparison alone = compare({.run = {.devices = 1, .microbatches = 2}, .effort = 1});
  EXPECT_EQ(alone.recommended()->name, "1f1b");
  EXPECT_EQ(terminal_text(alone).find("unsafe"), std::string::npos);

  const Comparison files = compare({.files = {file_of("zb-h1", {.devices = 2, .microbatches = 4})}});
  EXPECT_TRUE(files.notes.at(0).ends_with("; no row with full backwards fits"));
}

TEST(Compare, AnInterruptKeepsTheFinishedRowsAndStartsNoOther) {
  for (const std::string_view last : {"1f1b", "optimize"}) {
    std::vector<std::string> begun;
    const Comparison comparison =
        compare({.run = {.devices = 2, .microbatches = 4},
                 .cancelled = [&] { return !begun.empty() && begun.back() == last; },
                 .on_progress = [&](std::string_view row, double) { begun.emplace_back(row); }});
    EXPECT_EQ(begun.back(), last);
    EXPECT_EQ(comparison.rows.size(), last == "1f1b" ? 2U : 11U);
    EXPECT_EQ(comparison.warnings,
              std::vector<std::string>{"the comparison was interrupted, and has only the rows that were finished"});
  }
  EXPECT_TRUE(compare({.files = {file_of("1f1b", {.devices = 2, .microbatches = 4})}, .cancelled = [] { return true; }})
                  .rows.empty());
}

TEST(Compare, FilesKeepTheirWarningsAndOneWithErrorsIsNotOptimal) {
  const Comparison comparison = compare({.files = {Source("marked.csv",
                                                          "\xEF\xBB\xBF"
                                                          "0F0,0F1,0B0,0B1\n"),
                                                   Source("stuck.csv", "0F0,0B0,0F1,0B1\n1F0,1F1,1B0,1B1\n")},
                                         .run = {.memory_limit = 1}});
  EXPECT_FALSE(comparison.rows.at(0).fits);
  EXPECT_FALSE(comparison.rows.at(0).figures.optimal);
  ASSERT_EQ(comparison.warnings.size(), 2U);
  EXPECT_TRUE(comparison.warnings[0].starts_with("marked.csv, line 1, column 1: ")) << comparison.warnings[0];
  EXPECT_TRUE(comparison.warnings[0].ends_with(" [portability]"));
  EXPECT_EQ(comparison.warnings[1], "stuck.csv is left out, as it is invalid: deadlock");
}

TEST(Compare, RefusesCostsThatWouldMakeTheWorkDiffer) {
  EXPECT_THROW(
      compare({.run = {.devices = 2, .backward = 5, .backward_input = 1, .backward_weight = 1, .microbatches = 2}}),
      Error);
  EXPECT_THROW(compare({.run = {.microbatches = 2}}), Error);
}

TEST(Compare, AFileOverTheLimitIsListedButNotRecommended) {
  const Comparison comparison =
      compare({.files = {file_of("gpipe", {.devices = 2, .microbatches = 4}),
                         file_of("1f1b", {.devices = 2, .microbatches = 4, .memory_limit = 1})},
               .run = {.memory_limit = 2}});
  EXPECT_EQ(terminal_text(comparison),
            "2 schedules · 2 devices · 4 micro-batches · memory limit 2\n"
            "\n"
            "schedule    makespan  vs best  bubble  peak memory  fits\n"
            "gpipe.json        15   -37.5%   20.0%            4  no: device 0 needs 4, limit 2\n"
            "1f1b.json         24            50.0%            1  yes\n"
            "\n"
            "recommended  1f1b.json, the shortest that fits. With a limit of 4, gpipe.json would be 37.5% shorter\n");
}

TEST(Compare, ARowThatDoesNotFitNamesTheDeviceAndItsLimit) {
  const WorkloadSpec workload = test::workload_from(R"({"microbatches": 4,
      "devices": [{"name": "big", "static_memory": 10, "memory_limit": 20}, {"name": "small", "memory_limit": 2.5}],
      "stages": [{"devices": [0], "forward": 1, "backward": 2}, {"devices": [1], "forward": 1, "backward": 2}]})");
  const Source file("gpipe.csv", "0F0,0F1,0F2,0F3,0B0,0B1,0B2,0B3\n1F0,1F1,1F2,1F3,1B0,1B1,1B2,1B3\n");
  for (const Comparison& comparison : {compare({.run = {.workload = workload}, .row = "gpipe"}),
                                       compare({.files = {file}, .run = {.workload = workload}})}) {
    EXPECT_TRUE(terminal_text(comparison).contains("14  no: small needs 4, limit 2.5\n"));
    EXPECT_TRUE(terminal_text(comparison, {.width = 62})
                    .contains("14  no\n\nover limit   " + comparison.rows[0].name + ": small needs 4, limit 2.5\n"));
    EXPECT_TRUE(to_html(comparison).contains("which does not fit: small needs 4, limit 2.5"));
    EXPECT_EQ(
        nlohmann::json::parse(to_json(comparison))["rows"][0]["exceeded_limit"],
        nlohmann::json::parse(
            R"({"device": 1, "device_name": "small", "peak_memory": 4, "memory_limit": 2.5, "device_count": 1})"));
  }
  const Source serial("serial.csv", "0F0,0B0,0F1,0B1,0F2,0B2,0F3,0B3\n1F0,1B0,1F1,1B1,1F2,1B2,1F3,1B3\n");
  EXPECT_TRUE(terminal_text(compare({.files = {file, serial}, .run = {.workload = workload}}), {.width = 200})
                  .contains("With a limit of 4 on small, gpipe.csv would be 37.5% shorter"));
}

TEST(Compare, FilesWithDifferentWorkAreNotRanked) {
  const Comparison comparison = compare({.files = {file_of("gpipe", {.devices = 2, .microbatches = 8}),
                                                   file_of("1f1b", {.devices = 2, .microbatches = 4})}});
  EXPECT_EQ(comparison.rows[0].name, "gpipe.json");
  EXPECT_EQ(comparison.recommended(), nullptr);
  EXPECT_EQ(comparison.warnings,
            std::vector<std::string>{
                "the files are not ranked, as their total work differs: 48 in gpipe.json, but 24 in 1f1b.json"});
}

TEST(CompareCommand, ExitsWithOneForAnInvalidFileOrWhenNothingFits) {
  const test::Scratch scratch;
  scratch.write("good.csv", "0F0,0B0\n1F0,1B0\n");
  scratch.write("bad.csv", "0F0,0B0\n1B0,1F0\n");
  const test::Outcome outcome = scratch.run("pipeplan compare bad.csv good.csv --json -o page.html");
  EXPECT_EQ(outcome.status, 1);
  const auto printed = nlohmann::json::parse(outcome.out);
  EXPECT_EQ(printed["recommended"], "good.csv");
  EXPECT_EQ(printed["invalid"][0], "bad.csv");
  EXPECT_TRUE(scratch.exists("page.html"));

  EXPECT_EQ(scratch.run("pipeplan compare --devices 2 --microbatches 2 --memory-limit 0.5").status, 1);
  EXPECT_EQ(scratch.run("pipeplan compare good.csv -o page.svg").status, 2);
}

TEST(CompareCommand, WritesARowInAnyFormatButOnlyIfItFits) {
  const test::Scratch scratch;
  const std::string run = "pipeplan compare --devices 2 --microbatches 4 --memory-limit 2 ";
  const test::Outcome split = scratch.run(run + "--row zb-v -o plan.csv");
  EXPECT_EQ(split.status, 0);
  EXPECT_NE(split.err.find("zb-v splits its backwards"), std::string::npos) << split.err;
  EXPECT_TRUE(scratch.read("plan.csv").starts_with("0F0,"));

  const test::Outcome large = scratch.run(run + "--row gpipe -o no.json");
  EXPECT_EQ(large.status, 1);
  EXPECT_EQ(large.err,
            "pipeplan: error: gpipe does not fit: device 0 peaks at 4, above its memory limit of 2; raise "
            "--memory-limit, or choose another row\n");
  EXPECT_NE(scratch.run(run + "--row zb-vv -o no.json").err.find("did you mean 'zb-v'"), std::string::npos);
  for (const char* flags :
       {"--row 1f1b", "--row 1f1b -o no.html", "--row chimera -o no.json", "plan.csv --row 1f1b -o no.json"})
    EXPECT_EQ(scratch.run(run + flags).status, 2) << flags;
  EXPECT_FALSE(scratch.exists("no.json"));
}

TEST(CompareCommand, NeitherItNorShowReplacesAnInput) {
  const test::Scratch scratch;
  const std::string workload = to_text(test::t5_workload(2));
  const std::string schedule = to_text(test::generated("1f1b", {.workload = test::t5_workload(2), .microbatches = 2}));
  scratch.write("plan.html", schedule);
  for (const char* name : {"w.json", "w.html"}) scratch.write(name, workload);
  for (const char* line : {"compare --workload w.json --microbatches 2 --row 1f1b -o ./w.json",
                           "compare --workload w.html --microbatches 2 -o ./w.html", "compare plan.html -o ./plan.html",
                           "show plan.html -o ./plan.html", "show plan.html --workload w.html -o ./w.html"}) {
    EXPECT_EQ(scratch.run(std::string("pipeplan ") + line).status, 2) << line;
  }
  EXPECT_EQ(scratch.read("plan.html"), schedule);
  for (const char* name : {"w.json", "w.html"}) EXPECT_EQ(scratch.read(name), workload);
}

}  // namespace
}  // namespace pipeplan
