#include <gtest/gtest.h>

#include <algorithm>

#include "helpers/scratch.h"
#include "pipeplan/pipeplan.h"
#include "support/text.h"

namespace pipeplan::test {
namespace {

/// In its given order, the example exceeds its memory limit under the reordered schedule.
class FeedOrder : public testing::Test {
 protected:
  static Source edit_text(std::string text, const std::string& before, const std::string& after) {
    return {"edited.json", text.replace(text.find(before), before.size(), after)};
  }

  const WorkloadSpec workload = read_workload(Source("workload", project_file("examples/workloads/documents.json")));
  const Plan plan = optimize({.run = {.workload = workload}, .effort = 1, .reorder = true});
  const std::vector<std::uint32_t> order = plan.figures.microbatch_order;
  const std::string text = to_text(*plan.schedule);
  const std::string order_member = formatted("\"microbatch_order\": [{}]", join(order));
  const Source file{"plan.json", text};
};

TEST_F(FeedOrder, IsSavedInVersion3AndSurvivesEveryOperation) {
  ASSERT_FALSE(std::ranges::is_sorted(order));
  EXPECT_TRUE(text.contains("\"version\": 3,") && text.contains(order_member)) << text;
  EXPECT_TRUE(to_text(*generate("1f1b", {.workload = workload}).schedule).contains("\"version\": 2,"));
  for (const WorkloadOptions& run : {WorkloadOptions(), WorkloadOptions{.workload = workload}}) {
    const Plan converted = convert(file, {.run = run});
    EXPECT_EQ(to_text(converted.schedule.value()), text);
    EXPECT_EQ(to_text(convert(file, {.run = run, .retime = true}).schedule.value()), text);
    EXPECT_EQ(converted.figures.microbatch_order, order);
    EXPECT_EQ(show(file, {.run = run}).figures.microbatch_order, order);
    EXPECT_EQ(check_file(file, {.run = run}).figures.value().microbatch_order, order);
    EXPECT_EQ(compare({.files = {file}, .run = run}).rows.at(0).figures.microbatch_order, order);
    EXPECT_EQ(optimize({.run = run, .effort = 1, .from = file}).figures.microbatch_order, order);
  }
}

TEST_F(FeedOrder, ASecondReorderingIsRelativeToTheFirstWorkload) {
  Timetable rotated = generate("1f1b", {.workload = workload}).schedule->timetable();
  rotated.microbatch_order = {1, 2, 3, 4, 5, 0};
  const Plan again = optimize({.effort = 1, .from = Schedule(rotated), .reorder = true});
  const std::vector<Decimal>& durations = again.schedule->workload().spec().ops[0].durations;
  EXPECT_NE(durations, workload.ops[0].durations);
  for (std::size_t index = 0; index < durations.size(); ++index)
    EXPECT_EQ(durations[index], workload.ops[0].durations[(again.figures.microbatch_order.at(index) + 5) % 6]);
}

TEST_F(FeedOrder, AWorkloadInThatOrderAlreadyIsFedAsListed) {
  const Plan converted = convert(file, {.run = {.workload = plan.schedule->workload().spec()}});
  EXPECT_EQ(converted.figures.microbatch_order, (std::vector<std::uint32_t>{0, 1, 2, 3, 4, 5}));
  EXPECT_EQ(converted.notes.at(0),
            "the workload lists its micro-batches in the file's feed order already, so feed them as listed");
}

TEST_F(FeedOrder, AFileWithoutItIsToldWhatToAdd) {
  const Source old_file = edit_text(text, order_member + ',', "");
  EXPECT_TRUE(check_file(old_file, {}).report.valid());
  const Finding finding = check_file(old_file, {.run = {.workload = workload}}).report.findings.at(0);
  EXPECT_EQ(finding.rule, Rule::workload_mismatch);
  EXPECT_TRUE(finding.message.ends_with("give the file " + order_member)) << finding.message;
  const Plan again =
      optimize({.run = {.workload = workload}, .from = old_file, .reorder = true, .cancelled = [] { return true; }});
  EXPECT_EQ(again.figures.microbatch_order, order);
}

TEST_F(FeedOrder, MustBeAPermutation) {
  for (const std::string list : {"[]", "[0, 1, 2]", "[0, 1, 2, 3, 4, 4]", "[0, 1, 2, 3, 4, 6]"}) {
    EXPECT_EQ(
        check_file(edit_text(text, order_member, "\"microbatch_order\": " + list), {}).report.findings.at(0).message,
        "'microbatch_order' must have each micro-batch from 0 to 5 once");
  }
}

TEST_F(FeedOrder, IsExtendedWithTheSchedule) {
  Timetable timetable = generate("1f1b", {.devices = 1, .microbatches = 2}).schedule->timetable();
  timetable.microbatch_order = {1, 0};
  const Plan longer = convert(Schedule(timetable), {.run = {.microbatches = 4}});
  EXPECT_EQ(longer.figures.microbatch_order, (std::vector<std::uint32_t>{1, 0, 2, 3}));
  EXPECT_TRUE(to_text(*longer.schedule, Format::torch_csv).starts_with("0F0,")) << "equal micro-batches need no order";
}

TEST_F(FeedOrder, AnExportLosesItOnlyOnRequest) {
  const Scratch scratch;
  scratch.write("plan.json", text);
  scratch.write("workload.json", to_text(workload));
  for (const std::string command : {"convert plan.json -o a.csv", "convert plan.json --to torch-comms-csv",
                                    "optimize --workload workload.json --reorder -o a.csv"}) {
    const Outcome outcome = scratch.run("pipeplan " + command);
    EXPECT_EQ(std::pair(outcome.status, outcome.out), std::pair(2, std::string()));
    EXPECT_TRUE(outcome.err.contains("only pipeplan's JSON holds the feed order")) << outcome.err;
  }
  EXPECT_FALSE(scratch.exists("a.csv"));
  EXPECT_EQ(
      scratch.run("pipeplan convert plan.json --drop-feed-order -o a.csv").err,
      formatted("pipeplan: note: the result holds only if the micro-batches are fed in the order {}\n", join(order)));
  EXPECT_TRUE(check(*plan.schedule, {.target = Target::pytorch}).report.valid());
  EXPECT_FALSE(check(*plan.schedule, {.target = Target::torchtitan}).report.valid());
}

TEST_F(FeedOrder, AnExportIsCheckedAgainstTheWorkloadInTheScheduleFile) {
  const Scratch scratch;
  scratch.write("plan.json", text);
  ASSERT_EQ(scratch.run("pipeplan convert plan.json --drop-feed-order -o plan.csv").status, 0);
  const Outcome outcome = scratch.run("pipeplan check plan.csv --workload plan.json --strict --max-makespan 1200");
  EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
  EXPECT_EQ(read_workload(file).ops[0].durations, plan.schedule->workload().spec().ops[0].durations);

  const std::string uniform = to_text(*generate("1f1b", {.devices = 2, .microbatches = 5}).schedule);
  EXPECT_EQ(read_workload(Source("uniform.json", uniform)).microbatches, 5);
  scratch.write("later.json", edit_text(text, "\"version\": 3", "\"version\": 99").text());
  const Outcome refusal = scratch.run("pipeplan check plan.csv --workload later.json");
  EXPECT_EQ(refusal.status, 2);
  EXPECT_TRUE(refusal.err.contains("later.json:3:14: this is version 99 of the format")) << refusal.err;
}

}  // namespace
}  // namespace pipeplan::test
