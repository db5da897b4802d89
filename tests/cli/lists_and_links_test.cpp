#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "helpers/scratch.h"
#include "helpers/workloads.h"
#include "support/text.h"

namespace pipeplan::test {
namespace {

class ListsAndLinks : public testing::Test {
 protected:
  ListsAndLinks() {
    scratch_.write("lists.json", R"({"version": 1, "devices": 2, "stages": [
{"devices": [0], "forward": [1, 1, 8, 1], "backward": [2, 2, 16, 2], "memory": [1, 1, "8B", 1.5]},
{"devices": [1], "forward": [1, 1, 8, 1], "backward": [2, 2, 16, 2]}]})");
    scratch_.write("link.json", R"({"devices": 2, "microbatches": 4, "comm_delay": 1,
"links": [{"between": [0, 1], "transfer": 5}],
"stages": [{"devices": [0], "forward": 1}, {"devices": [1], "forward": 1}]})");
    scratch_.run(
        "pipeplan generate 1f1b --workload lists.json -o plan.json; "
        "pipeplan generate inference --workload link.json -o queue.json");
  }

  nlohmann::json json_of(const std::string& line) const { return nlohmann::json::parse(scratch_.run(line).out); }
  /// The line must end with `status`, and print `text`.
  void expect_says(const std::string& line, int status, std::string_view text) const {
    const Outcome outcome = scratch_.run(line);
    EXPECT_EQ(outcome.status, status) << line;
    EXPECT_NE((outcome.out + outcome.err).find(text), std::string::npos) << line << '\n' << outcome.out << outcome.err;
  }

  Scratch scratch_;
};

TEST_F(ListsAndLinks, EachBlockHasItsOwnCostsInEveryView) {
  const nlohmann::json shown = json_of("pipeplan show plan.json --json");
  EXPECT_EQ(shown["makespan"], 56);
  EXPECT_EQ(shown["peak_memory"], nlohmann::json::parse("[9.5, 1]"));
  EXPECT_EQ(shown["per_device"][0]["busy"], 33);
  EXPECT_EQ(shown["critical_path"]["compute"], 56);
  EXPECT_EQ(shown["lower_bound"], 48);
  EXPECT_EQ(
      json_of("pipeplan convert plan.json --to torch-csv | pipeplan show - --workload lists.json --json")["makespan"],
      56);
  EXPECT_EQ(json_of("pipeplan convert plan.json --retime --forward 1 --backward 2 --json")["makespan"], 15);
  expect_says("pipeplan show plan.json -o plan.svg; cat plan.svg", 0, "0.F#0: 0 to 1, duration 1<");
  expect_says("pipeplan show plan.json -o plan.html; cat plan.html", 0, R"("durations": [1, 1, 8, 1])");
  expect_says("pipeplan show plan.json -o a.trace.json; grep 0.F#0 a.trace.json", 0, R"("dur":1000,)");
  expect_says("pipeplan compare --workload lists.json --effort 1", 0, "optimize");
}

TEST_F(ListsAndLinks, OneFOneBAdmitsWhatFits) {
  EXPECT_EQ(json_of("pipeplan generate 1f1b --workload lists.json --memory-limit 9.5 --json")["makespan"], 56);
  EXPECT_EQ(json_of("pipeplan generate 1f1b --workload lists.json --memory-limit 9 --json")["peak_memory"][0], 9);
}

TEST_F(ListsAndLinks, OnlyFilesThatNeedItAreVersion2) {
  EXPECT_EQ(json_of("cat plan.json")["version"], 2);
  EXPECT_EQ(json_of("cat queue.json")["version"], 2);
  EXPECT_FALSE(json_of("cat plan.json").contains("repetend"));
  EXPECT_EQ(scratch_.run("pipeplan convert plan.json").out, scratch_.read("plan.json"));
  EXPECT_EQ(json_of(R"(sed 's/"transfer"/"delay"/' link.json | pipeplan generate inference --workload -)")["version"],
            1);
}

TEST_F(ListsAndLinks, ListsFixTheCount) {
  const std::string count = "the workload lists the costs of 4 micro-batches, so it cannot be run with 8";
  expect_says("pipeplan generate 1f1b --workload lists.json --microbatches 8", 2, count);
  expect_says("pipeplan check plan.json --microbatches 8", 1, count);
  expect_says(R"(sed 's/"microbatches": 4/"microbatches": 8/' plan.json | pipeplan check -)", 1, count);
  expect_says("pipeplan convert plan.json --microbatches 8", 2, "has its own costs, so it has no steady state");
  expect_says("pipeplan convert plan.json --to tessel", 2, "Tessel's format has one for each op");
  expect_says(
      "pipeplan generate 1f1b --devices 2 --microbatches 6 --to torch-csv | pipeplan check - --workload lists.json", 1,
      "the file has 6 micro-batches, but the run has 4");
}

TEST_F(ListsAndLinks, BadInputIsNamedAtItsPlace) {
  const auto refused = [&](std::string_view file, std::string_view edit, std::string_view text) {
    expect_says(formatted("sed '{}' {} >bad.json; pipeplan generate gpipe --workload bad.json", edit, file), 2, text);
  };
  refused("lists.json", "3s/16, 2/16/", ":3:55: 'backward' of stage 1 has 3 entries, but 'forward' of stage 0 has 4");
  refused("lists.json", "3s/16, 2/16, 0/", ":3:66: 'backward' must be positive");
  refused("lists.json", "3s/1, 1, 8, 1//", ":3:29: 'forward' of stage 1 is an empty list");
  refused("lists.json", "s/version/microbatches/",
          ":1:18: 'microbatches' is 1, but 'forward' of stage 0 has 4 entries");
  refused("link.json", R"(3s/\[1\]/[0, 1]/)",
          ":3:44: op '1.F' is on 2 devices at once, so it cannot receive from '0.F' across the link between devices 0 "
          "and 1");
  scratch_.write("layers.json", R"({"devices": 2, "links": [{"between": [0, 1], "delay": 1, "transfer": 5}],
                                    "layers": [{"forward": 1}, {"forward": 1}]})");
  expect_says("pipeplan partition layers.json --microbatches 4", 2, "a link's 'transfer' time is for workloads");
}

TEST_F(ListsAndLinks, AFileIsHeldToEveryEntry) {
  expect_says("sed '3s/16, 2/16, 3/' lists.json | pipeplan check plan.json --workload -", 1,
              "op '1.B' takes 2 for micro-batch 3, but in the workload 3");
  expect_says(
      "sed 's/1, 1, 8/8, 1, 1/; s/2, 2, 16/16, 2, 2/; s/1, 1, \"8B\"/8, 1, 1/' lists.json | pipeplan check plan.json "
      "--workload -",
      1, R"(if the run feeds them so, give the file "microbatch_order": [1, 2, 0, 3])");
}

TEST_F(ListsAndLinks, MessagesQueue) {
  const nlohmann::json shown = json_of("pipeplan show queue.json --json");
  EXPECT_EQ(shown["makespan"], 23);
  EXPECT_EQ(shown["optimal"], true);
  EXPECT_EQ(shown["bottleneck_link"], nlohmann::json::parse(R"({"from": 0, "to": 1, "busy": 20, "queued": 12})"));
  EXPECT_EQ(json_of("pipeplan convert queue.json --retime --comm-delay 3 --json")["makespan"], 25);
  expect_says("pipeplan show queue.json", 0, "the link from device 0 to device 1, busy 87.0% of the time");
  expect_says(
      R"(sed 's/"start": 22/"start": 21/' queue.json | pipeplan check -)", 1,
      "arrives at 22: it is sent at 4, waits until 16 in the queue of the link from device 0 to device 1, behind "
      "a message from 0.F#2, and takes 5 to cross, before a delay of 1");
}

TEST(Channels, ABundleSendsAtItsEndInTheOrderOfTheConsumers) {
  const Workload workload(workload_from(R"({"devices": 2, "links": [{"between": [0, 1], "transfer": 10}], "ops": [
      {"name": "a", "kind": "F", "stage": 0, "devices": [0], "duration": 1},
      {"name": "b", "kind": "F", "stage": 1, "devices": [0], "duration": 1},
      {"name": "after b", "kind": "F", "stage": 2, "devices": [1], "duration": 1, "after": ["b"]},
      {"name": "after a", "kind": "F", "stage": 3, "devices": [1], "duration": 2, "after": ["a"]}]})"));
  const auto makespan = [&](Join join) {
    return Schedule(workload, {1, {{{OpId(0), 0, join}, {OpId(1)}}, {{OpId(2)}, {OpId(3)}}}}).makespan();
  };
  EXPECT_EQ(makespan(Join::none), 1 + 10 + 10 + 1 + 2);
  EXPECT_EQ(makespan(Join::overlap), 2 + 10 + 10 + 2);
}

}  // namespace
}  // namespace pipeplan::test
