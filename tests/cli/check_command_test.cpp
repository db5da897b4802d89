#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "helpers/scratch.h"

namespace pipeplan::test {
namespace {

/// Two blocks that overlap, the second on line 4.
std::string colliding_plan(int second_start = 1) {
  return R"({"workload": {"devices": 1, "stages": [{"name": "a<b", "devices": [0], "forward": 2}]},
 "microbatches": 2, "blocks": [
  {"op": "a<b.F", "microbatch": 0, "start": 0},
  {"op": "a<b.F", "microbatch": 1, "start": )" +
         std::to_string(second_start) + "}]}";
}

TEST(CheckCommand, PointsAtTheTextAsACompilerDoes) {
  const Scratch scratch;
  scratch.write("a.json", colliding_plan());
  const Outcome outcome = scratch.run("pipeplan check a.json");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(outcome.out,
            "a.json:4:3: error: a<b.F#1 starts at 1 on device 0, where a<b.F#0 runs from 0 to 2; move one of them, or "
            "time the order anew with `convert --retime` [collision]\n"
            "  4 |   {\"op\": \"a<b.F\", \"microbatch\": 1, \"start\": 1}]}\n"
            "    |   ^\n"
            "1 file checked, 1 failed: 1 error, 0 warnings\n");
}

TEST(CheckCommand, ReportsForCiSystemsEscapeTheUsersText) {
  const Scratch scratch;
  scratch.write("x,y%\n::z.json", colliding_plan());
  scratch.write("good.json", colliding_plan(2));
  const auto report = [&](const std::string& format) { return scratch.run("pipeplan check . --format " + format).out; };
  EXPECT_TRUE(report("github").starts_with(
      "::error file=x%2Cy%25%0A%3A%3Az.json,line=4,col=3,title=pipeplan collision::a<b.F#1 "));

  const nlohmann::json run = nlohmann::json::parse(report("sarif"))["runs"][0];
  const nlohmann::json& result = run["results"][0];
  EXPECT_EQ(run["tool"]["driver"]["rules"][result["ruleIndex"].get<std::size_t>()]["id"], "collision");
  EXPECT_EQ(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "x%2Cy%25%0A%3A%3Az.json");

  const std::string junit = report("junit");
  EXPECT_NE(junit.find(R"(tests="2" failures="1")"), std::string::npos);
  EXPECT_NE(junit.find(R"(<failure type="collision" message="a&lt;b.F#1 )"), std::string::npos);
  EXPECT_EQ(junit.find("a<b"), std::string::npos);
}

TEST(CheckCommand, SearchesDirectoriesInAStableOrder) {
  const Scratch scratch;
  scratch.write("tree/z.json", colliding_plan(2));
  scratch.write("tree/deep/cut.json", colliding_plan().substr(0, 60));
  scratch.write("tree/w.json", project_file("schedules/t5.workload.json"));
  scratch.write("tree/package.json", R"({"name": "other", "blocks": [{"type": "section"}]})");
  scratch.write("tree/prices.csv", "item,price\napple,3\n");
  scratch.write("tree/.git/broken.json", "{");
  const nlohmann::json report = nlohmann::json::parse(scratch.run("pipeplan check tree --format json").out);
  std::string verdicts;
  for (const nlohmann::json& file : report["files"])
    verdicts += file["path"].dump() + file["format"].dump() + file["valid"].dump() + '\n';
  EXPECT_EQ(verdicts,
            "\"tree/deep/cut.json\"\"unknown\"false\n\"tree/w.json\"\"workload\"true\n\"tree/z.json\"\"json\"true\n");
  EXPECT_EQ(report["skipped"], 2);

  EXPECT_EQ(scratch.run("pipeplan check tree/package.json").status, 1);
  EXPECT_EQ(scratch.run("mkdir other && cp tree/package.json other && pipeplan check other tree").status, 2);
}

TEST(CheckCommand, EachFaultyStageOfAWorkloadIsReported) {
  const Scratch scratch;
  scratch.write("w.json", R"({"devices": 1, "stages": [{"devices": [], "forward": 1}, {"devices": [0], "forward": 1},
                                                       {"devices": [3], "forward": 1}]})");
  const nlohmann::json findings =
      nlohmann::json::parse(scratch.run("pipeplan check w.json --format json").out)["files"][0]["findings"];
  ASSERT_EQ(findings.size(), 2U);
  EXPECT_EQ(findings[1]["message"], "stage 2 is on device 3, but the devices are 0 to 0");
}

TEST(CheckCommand, AWorkloadWithAMisspeltKeyIsNotSkipped) {
  const Scratch scratch;
  scratch.write("tree/w.json", R"({"devices": 1, "stage": [{"devices": [0], "forward": 1}]})");
  EXPECT_TRUE(scratch.run("pipeplan check tree")
                  .out.starts_with("tree/w.json:1:16: error: unknown key 'stage'; did you mean 'stages'?"));
}

TEST(CheckCommand, StrictFailsOnWarningsButNotOnNotes) {
  const Scratch scratch;
  scratch.write("marked.sched.json", "\xEF\xBB\xBF" + project_file("schedules/1f1b.d4.m8.sched.json"));
  EXPECT_EQ(scratch.run("pipeplan check marked.sched.json").status, 0);
  EXPECT_EQ(scratch.run("pipeplan check marked.sched.json --strict").status, 1);
  const Outcome noted =
      scratch.run("pipeplan generate gpipe --devices 4 --microbatches 8 --to tessel | pipeplan check - --strict");
  EXPECT_EQ(noted.status, 0);
  EXPECT_NE(noted.out.find("runs only with exactly 8 micro-batches"), std::string::npos);
}

}  // namespace
}  // namespace pipeplan::test
