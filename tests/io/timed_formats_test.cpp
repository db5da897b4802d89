#include <gtest/gtest.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "helpers/naive_checker.h"
#include "helpers/scratch.h"
#include "helpers/workloads.h"
#include "pipeplan/check_files.h"
#include "pipeplan/convert.h"
#include "pipeplan/error.h"
#include "pipeplan/formats.h"

namespace pipeplan::test {
namespace {

Schedule loaded(const std::string& text, const ConvertOptions& options = {}) {
  const Plan plan = convert(Source("a.json", text), options);
  if (!plan.schedule) throw Error(plan.report.findings.empty() ? plan.message : plan.report.findings[0].message);
  return *plan.schedule;
}

std::string edited(std::string text, std::string_view from, std::string_view to) {
  return text.replace(text.find(from), from.size(), to);
}

/// "rule:line" for each finding but the notes.
std::string faults_in(const std::string& text, const CheckOptions& options = {}) {
  std::string faults;
  for (const Finding& finding : check_file(Source("a.json", text), options).report.findings) {
    if (finding.severity == Severity::note) continue;
    faults.append(info(finding.rule).name)
        .append(":")
        .append(std::to_string(finding.place.value_or(Place()).line))
        .append(" ");
  }
  return faults;
}

std::string small_plan(Format format) { return to_text(generated("1f1b", {.devices = 2, .microbatches = 3}), format); }

TEST(ScheduleJson, SavingThenLoadingChangesNothingHoweverItIsSpelled) {
  std::mt19937 random(7);
  for (int i = 0; i < 40; ++i) {
    WorkloadSpec spec = random_workload(random, i % 2 == 0);
    spec.comm_delay = Decimal(pick(random, 0, 3000), 3);
    spec.devices[0] = {"npu \"0\" 层", Decimal(10'005, 1), 3};
    const std::string text = to_text(generated("1f1b", {.workload = spec, .microbatches = 5}));
    EXPECT_EQ(to_text(loaded(text)), text);
    // One line, keys in another order, blocks backwards: the general parser must agree with the quick path.
    nlohmann::json respelled = nlohmann::json::parse(text);
    std::reverse(respelled["blocks"].begin(), respelled["blocks"].end());
    EXPECT_EQ(to_text(loaded(respelled.dump())), text);
  }
}

TEST(ScheduleJson, VersionOneOpensWhole) {
  const std::string saved = project_file("tests/io/version1.json");
  const Schedule schedule = loaded(saved);
  EXPECT_EQ(schedule.workload().device(DeviceId(1)).name, "npu:1");
  EXPECT_EQ(nlohmann::json::parse(to_text(schedule)), nlohmann::json::parse(saved));
}

TEST(ScheduleJson, StartsMayBeFinerThanTheCosts) {
  const Schedule schedule = loaded(edited(small_plan(Format::json), "\"start\": 10}", "\"start\": 10.25}"));
  EXPECT_EQ(figures_of(schedule).makespan, Decimal(1225, 2));
}

TEST(ScheduleJson, EachFaultIsOneFindingOnItsLine) {
  const std::string text = edited(small_plan(Format::json), "\"repetend\"", "\"comment\"");
  const auto with = [&](std::string_view to) {
    return faults_in(edited(text, R"("op": "1.F", "microbatch": 0, "start": 1},)", to));
  };
  EXPECT_EQ(with(R"("op": "9.F", "microbatch": 0, "start": 1},)"), "unknown-block:18 ");
  EXPECT_EQ(with(R"("op": "1.F", "microbatch": 0.5, "start": 1},)"), "syntax:18 ");
  EXPECT_EQ(with(R"("op": "1.F", "microbatch": 00, "start": 1},)"), "syntax:18 ");
  EXPECT_EQ(with(R"("op": "1.F", "microbatch": 0, "start": 1, "start": 1},)"), "syntax:18 ");
  EXPECT_EQ(with(R"("op": "1.F", "microbatch": 0, "start": 1},],)"), "syntax:18 ");
  EXPECT_EQ(with(R"("op": "1.F", "microbatch": 0, "start": 9223372036854775807},)"), "limit:18 ");
  EXPECT_EQ(with(R"("op": "1.F", "microbatch": 0, "start": 0},)"), "dependency:18 ");
  EXPECT_EQ(faults_in(edited(text, "\"version\": 1", "\"version\": 4")), "syntax:3 ");
  EXPECT_EQ(faults_in(edited(text, "\"microbatches\": 3", "\"microbatches\": 6000000")), "limit:13 ");
  EXPECT_EQ(faults_in(edited(text, "\"version\": 1", "\"$schema\": " + std::string(64, '[') + std::string(64, ']'))),
            "limit:3 ");
  EXPECT_EQ(faults_in(text + '\0' + "junk"), "syntax:30 ");
}

TEST(Tessel, ExportsLoadWithAndWithoutTheirWorkload) {
  std::mt19937 random(8);
  for (int i = 0; i < 60; ++i) {
    const WorkloadOptions run{.workload = random_workload(random), .microbatches = 6};
    const Schedule schedule = generated("1f1b", run);
    const std::string text = to_text(schedule, Format::tessel);
    const bool starts_briefly = run.workload->ops[schedule.workload().by_depth().front()].duration == 1;
    EXPECT_EQ(faults_in(text, {.run = run, .target = Target::nnscaler}).empty(), starts_briefly) << i;
    EXPECT_TRUE(check(read_document({"a.sched.json", text}), {.run = run, .target = Target::nnscaler}).report.valid());
    EXPECT_TRUE(std::ranges::equal(loaded(text, {run}).blocks(), schedule.blocks())) << i;
    EXPECT_EQ(figures_of(loaded(text)).peak_memory, figures_of(schedule).peak_memory) << i;
    EXPECT_EQ(to_text(loaded(nlohmann::json::parse(text).dump())), to_text(loaded(text))) << i;
  }
}

TEST(Tessel, AChainIsInferredAndAShortPlanIsCheckedExtended) {
  const std::string text = small_plan(Format::tessel);
  EXPECT_EQ(text.find("chain"), std::string::npos);
  EXPECT_EQ(faults_in(edited(text, R"("gid": 1, "step": 1,)", R"("gid": 1, "step": 0,)")), "dependency:7 ");
  EXPECT_EQ(check_file(Source("a", text), {.run = {.microbatches = 50}}).figures.value().makespan, 153);
  EXPECT_EQ(faults_in(text, {.run = {.microbatches = 2}}), "workload-mismatch:1 ");
}

TEST(Tessel, ABlockThatDisagreesWithItsGidIsOneFinding) {
  const std::string text = small_plan(Format::tessel);
  EXPECT_EQ(faults_in(edited(text, "\"device\": [0]", "\"device\": [1]")), "placement:5 ");
  EXPECT_EQ(faults_in(edited(text, "\"device\": [0]", "\"device\": []")), "placement:5 ");
  EXPECT_EQ(faults_in(edited(text, "\"span\": 1", "\"span\": 2")), "syntax:5 ");
}

TEST(Tessel, AMistypedNumberOrALostOpIsOneFinding) {
  const std::string text = to_text(generated("1f1b", {.devices = 2, .microbatches = 6}), Format::tessel);
  EXPECT_EQ(faults_in(edited(text, "\"mid\": 0", "\"mid\": 10")), "unknown-block:5 ");
  EXPECT_EQ(faults_in(edited(text, "\"gid\": 2", "\"gid\": 77")), "unknown-block:8 ");
  nlohmann::json plan = nlohmann::json::parse(text);
  std::erase_if(plan["blocks"].get_ref<nlohmann::json::array_t&>(),
                [](const nlohmann::json& block) { return block["gid"] == 2; });
  EXPECT_EQ(faults_in(plan.dump()), "missing-block:1 ");
}

TEST(Tessel, WhatNnscalerCannotLoadIsAWarningAndUnderItsTargetAnError) {
  const std::string text = small_plan(Format::tessel);
  for (const std::string& variant :
       {"\xEF\xBB\xBF" + text, "// saved by hand\n" + text, edited(text, "\"span\": 1", "\"span\": 1.0")}) {
    EXPECT_EQ(check_file(Source("a", variant)).report.count(Severity::warning), 1U);
    EXPECT_FALSE(check_file(Source("a", variant), {.target = Target::nnscaler}).passes());
    EXPECT_EQ(to_text(loaded(variant), Format::tessel), text);
  }
  EXPECT_EQ(faults_in(edited(text, "\"repetend\"", "\"repetend\": null, \"old\""), {.target = Target::nnscaler}),
            "repetend:3 ");
}

TEST(Tessel, RefusesWhatItCannotHold) {
  std::mt19937 random(9);
  for (const WorkloadOptions& run :
       std::vector<WorkloadOptions>{{.devices = 2, .forward = Decimal(15, 1), .microbatches = 2},
                                    {.devices = 2, .microbatches = 2, .comm_delay = Decimal(5, 1)},
                                    {.devices = 2, .forward = 1'000'000'000, .microbatches = 2},
                                    {.workload = random_workload(random, true), .microbatches = 2}}) {
    const Schedule schedule = generated("1f1b", run);
    EXPECT_THROW(to_text(schedule, Format::tessel), Error);
  }
}

TEST(Retime, KeepsTheOrderAndMendsTheTimes) {
  const std::string text = small_plan(Format::json);
  EXPECT_EQ(loaded(text, {.run = {.forward = 3, .backward = 5}, .retime = true}).makespan(), 32);
  EXPECT_EQ(loaded(text, {.run = {.forward = 3, .backward = 5, .microbatches = 9}, .retime = true}).makespan(), 80);
  EXPECT_EQ(to_text(loaded(edited(text, "\"start\": 10}", "\"start\": 8}"), {.retime = true})), text);
}

TEST(Retime, GivesTheSameFromEveryFormatWithSplitCostsAndMoreMicrobatches) {
  const WorkloadOptions run{.workload = workload_from(R"({"devices": 2, "comm_delay": 2, "stages": [
      {"devices": [0], "forward": 2, "backward_input": 3, "backward_weight": 1},
      {"devices": [1], "forward": 1, "backward_input": 2, "backward_weight": 2}]})"),
                            .microbatches = 9};
  for (const FormatInfo& format : formats()) {
    EXPECT_EQ(to_text(loaded(small_plan(format.format), {run, true})), to_text(generated("1f1b", run))) << format.name;
  }
}

TEST(Readers, DamagedFilesAreRejectedOrValid) {
  std::mt19937 random(10);
  const std::vector<std::string> patches{"",   "-",    "9999999999", "[",    "\"",   ",",
                                         "\n", {'\0'}, "/*",         "null", "1e18", ".5"};
  int accepted = 0;
  for (const std::string& original : {small_plan(Format::json), small_plan(Format::tessel)}) {
    for (int i = 0; i < 600; ++i) {
      std::string text = original;
      text.replace(random() % text.size(), random() % 3, patches[random() % patches.size()]);
      const Verdict verdict = check(read_document(Source("a.json", text)));
      ASSERT_TRUE(verdict.schedule || !verdict.report.valid()) << text;
      if (!verdict.report.valid() || verdict.schedule->makespan() > 1000) continue;
      ++accepted;
      EXPECT_EQ(naive_fault(verdict.schedule->timetable()), "") << text;
    }
  }
  EXPECT_GT(accepted, 20);
}

}  // namespace
}  // namespace pipeplan::test
