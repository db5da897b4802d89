#include <gtest/gtest.h>

#include "helpers/workloads.h"
#include "pipeplan/pipeplan.h"

namespace pipeplan::test {
namespace {

TEST(Operations, TakeAScheduleAsTheyTakeItsFile) {
  const Schedule schedule = generated("zb-v", {.devices = 2, .microbatches = 6, .comm_delay = 1});
  const Source file("<plan>", to_text(schedule));

  const CheckOptions strict{.run = {.memory_limit = 2}, .target = Target::torchtitan};
  EXPECT_EQ(check(schedule, strict).report.findings.at(0).message,
            check(read_document(file), strict).report.findings.at(0).message);

  const ConvertOptions longer{.run = {.forward = 3, .microbatches = 9}, .retime = true};
  EXPECT_EQ(to_text(convert(schedule, longer).schedule.value()), to_text(convert(file, longer).schedule.value()));

  EXPECT_EQ(to_json(show(schedule, {.from = 2})), to_json(show(file, {.from = 2})));
  EXPECT_EQ(to_text(optimize({.effort = 1, .from = schedule}).schedule.value()),
            to_text(optimize({.effort = 1, .from = file}).schedule.value()));

  const Comparison both = compare({.files = {file, NamedSchedule(schedule, "<plan 1>")}});
  EXPECT_EQ(both.rows.at(1).name, "<plan 1>");
  EXPECT_EQ(to_json(both.rows[0].figures), to_json(both.rows[1].figures));
}

TEST(Operations, APartitionGivesThePlanThatItsFiguresAreOf) {
  const ModelLayers model(Source("model.json", R"({"layers": [{"forward": 1, "backward": 2, "repeat": 9}]})"));
  const Partition split = partition(model, {.kind = "interleaved", .devices = 2, .microbatches = 5});
  EXPECT_EQ(to_text(split.plan.schedule.value()), to_text(generated("interleaved", {.workload = split.workload})));

  // Megatron-LM's order is no kind's, so only the partition has it.
  const Partition theirs =
      partition(model, {.kind = "interleaved", .devices = 4, .microbatches = 7, .format = PartitionFormat::megatron});
  EXPECT_EQ(theirs.plan.figures.makespan, theirs.makespan);
  EXPECT_EQ(theirs.plan.figures.peak_memory, theirs.peak_memory);
}

}  // namespace
}  // namespace pipeplan::test
