#include <gtest/gtest.h>

#include "helpers/csv.h"
#include "helpers/workloads.h"

namespace pipeplan::test {
namespace {

const std::string two_stages = "0F0,0F1,0B0,0B1\n1F0,1B0,1F1,1B1\n";
// The cells that end each row of that order's comms form.
const std::string first_rank_ending = "0REDUCE_GRAD,0WAIT_REDUCE_GRAD,0WAIT_SEND_F0,0WAIT_SEND_F1\n";
const std::string last_rank_ending = "1REDUCE_GRAD,1WAIT_REDUCE_GRAD,1WAIT_SEND_B0,1WAIT_SEND_B1\n";
const std::string first_rank_comms = "0F0,0SEND_F0,0F1,0SEND_F1,0RECV_B0,0B0,0RECV_B1,0B1," + first_rank_ending;
const std::string last_rank_comms = "1RECV_F0,1RECV_F1,1F0,1B0,1SEND_B0,1F1,1B1,1SEND_B1," + last_rank_ending;

/// A valid comms file in which the first occurrence of `from` has become `to`.
std::string edit_comms(std::string_view from, std::string_view to) {
  std::string text = first_rank_comms + last_rank_comms;
  return text.replace(text.find(from), from.size(), to);
}

std::string comms_faults(std::string_view from, std::string_view to) { return csv_faults(edit_comms(from, to)); }

TEST(PytorchRules, AcceptWhatRuns) {
  EXPECT_EQ(csv_faults(two_stages), "");
  EXPECT_EQ(comms_faults("", ""), "");
  EXPECT_EQ(csv_faults("0F1,0F0,0B1,0B0\n1F0,1F1,1I0,1B1,1W0\n"), "") << "only the last stage's forwards are ordered";
  EXPECT_EQ(csv_faults("0F0,1F0,3F0,3B0,1B0,0B0\n2F0,2B0\n"), "") << "any placement";
}

TEST(PytorchRules, ReportEachMissingOrRepeatedComputeOnce) {
  EXPECT_EQ(csv_faults("0F0,0F1,0B0,0B1\n1F0,1B0,1B1\n"), "missing-block@2:9");
  EXPECT_EQ(csv_faults("0F0,0I0\n"), "missing-block@1:5");
  EXPECT_EQ(csv_faults("0F0,0B0\n2F0,2B0\n"), "missing-block@2:1");
  EXPECT_EQ(csv_faults("0F1,0F2,0B1,0B2\n1F1,1B1,1F2,1B2\n"), "missing-block@1:5") << "numbered from 1";
  EXPECT_EQ(csv_faults("0F0,0F1,0B0,0B1,0F70\n1F0,1B0,1F1,1B1\n"), "missing-block@1:17") << "one stray number";
  EXPECT_EQ(csv_faults("0B1,0F0,0F1,0B0,0B1\n1F0,1B0,1F1,1B1\n"), "duplicate-block@1:17");
  EXPECT_EQ(csv_faults("0F0,0B0,0I0,0W0\n"), "duplicate-block@1:9");
  EXPECT_EQ(csv_faults("0F0,0F1,0B0,0B1,0W1\n"), "duplicate-block@1:17");
  EXPECT_EQ(csv_message("0F0,0F1,0F2,0B0\n1F0,1F1,1F2,1B0,1B1,1B2\n"),
            "rank 0 lacks 0B1 to 0B2; every stage needs a forward and a backward (B, or I and W) for each of the 3 "
            "micro-batches");
}

TEST(PytorchRules, DoNotBlameTheRestForOneBadCell) {
  EXPECT_EQ(csv_faults("0F0,0F1,0B0,0B1\n1F0,1B0,0F1,1B1\n"), "placement@2:9");
  EXPECT_EQ(comms_faults("0SEND_F1", "1SEND_F1"), "placement@1:18");
  EXPECT_EQ(comms_faults("0SEND_F1", "0SNED_F1"), "syntax@1:18");
  EXPECT_EQ(csv_faults("0F0,0B0,0B1,0F1\n1F0,1B0,1F1,1B1\n"), "dependency@1:9");
}

TEST(PytorchRules, ReportIndependentFaultsTogether) {
  EXPECT_EQ(csv_faults("0F0,0X1,0B0,0B1\n1F1,1F0,1B0\n"), "syntax@1:5 missing-block@2:1 loss-order@2:1");
  EXPECT_EQ(csv_faults("0F0,0F1,0F2,0B0,0B1,0B2\n1F0,1B0,1F1,1B1,1F2\n", {.run = {.memory_limit = 1}}),
            "missing-block@2:17 memory@1:5");
}

TEST(PytorchRules, WarnWhenTwoRanksPostTheirMessagesInOppositeOrders) {
  const std::string text = edit_comms("0F1,0SEND_F1,0RECV_B0", "0RECV_B0,0F1,0SEND_F1");
  EXPECT_EQ(csv_faults(text, {.target = Target::torchtitan}), "portability@1:5") << "one process group per direction";
  EXPECT_EQ(
      csv_message(text),
      "this may hang on NCCL, which runs all messages between two ranks in the order posted: rank 0 posts 0RECV_B0 "
      "before 0SEND_F1, but rank 1 posts 1RECV_F1 before 1SEND_B0; let `pipeplan convert` write the messages, "
      "which posts each send together with its receive");
}

TEST(PytorchRules, ADeadlockInTheCommsFormNamesItsSendsAndEndsTheTimetable) {
  const Verdict late_send = check_csv("0F0,0SEND_F0,0F1,0RECV_B0,0B0,0SEND_F1,0RECV_B1,0B1," + first_rank_ending +
                                      "1RECV_F0,1F0,1RECV_F1,1F1,1B0,1SEND_B0,1B1,1SEND_B1," + last_rank_ending);
  EXPECT_EQ(
      late_send.report.findings.at(0).message,
      "the ranks would wait for ever: rank 0 waits at 0B0 for 1SEND_B0, which rank 1 runs after 1F1; rank 1 waits "
      "at 1F1 for 0SEND_F1, which rank 0 runs after 0B0; on one of them, move the awaited send, and the compute "
      "that it follows, ahead of the waiting action; then let `pipeplan convert` put the receives in the same order");
  EXPECT_EQ(late_send.timetable->blocks.size(), 3U);
  EXPECT_EQ(late_send.report.findings[0].blocks.size(), 4U);
  EXPECT_EQ(late_send.schedule.value().blocks().size(), 8U) << "the computes alone are sound";
}

TEST(PytorchRules, TellTorchtitansSettingAndWarnOfSplitBackwards) {
  for (const auto& [kind, setting, warnings] : {std::tuple("1f1b", "\"1F1B\"", 0U),
                                                {"interleaved", "\"Interleaved1F1B\"", 0U},
                                                {"zb-h1", "\"1F1B\"", 1U},
                                                {"zb-v", "\"ZBVZeroBubble\"", 1U}}) {
    const Schedule schedule = generated(kind, {.devices = 2, .microbatches = 4});
    for (const Format format : {Format::torch_csv, Format::json}) {
      const Report report = check_csv(to_text(schedule, format), {.target = Target::torchtitan}).report;
      EXPECT_TRUE(report.valid());
      EXPECT_TRUE(report.findings.back().message.ends_with(setting)) << kind;
      EXPECT_EQ(report.count(Severity::warning), warnings) << kind;
    }
  }
}

TEST(PytorchRules, PrintADeadlocksWholeCycle) {
  const Verdict verdict = check_csv("0F0,0B0,0F1,0B1\n1F0,1F1,1B0,1B1\n");
  ASSERT_EQ(verdict.report.findings.size(), 1U);
  EXPECT_EQ(
      verdict.report.findings[0].message,
      "the ranks would wait for ever: rank 0 waits at 0B0 for 1B0, which rank 1 runs after 1F1; rank 1 waits at 1F1 "
      "for 0F1, which rank 0 runs after 0B0; on one of them, move the awaited action ahead of the waiting one");
  EXPECT_EQ(verdict.report.findings[0].blocks.size(), 4U);
  EXPECT_EQ(verdict.timetable->blocks.size(), 2U);
  EXPECT_FALSE(verdict.schedule);
  EXPECT_EQ(csv_faults("0F0,(0F1;0B0)OVERLAP_F_B,0B1\n1F0,1F1,1B0,1B1\n"), "deadlock@1:10") << "a bundle waits as one";
}

TEST(PytorchRules, HoldMessagesToTheirComputesAndEachOther) {
  EXPECT_EQ(comms_faults("0SEND_F1,", ""), "unmatched-message@1:14");
  EXPECT_EQ(comms_faults("0SEND_F1", "0SEND_F1,0SEND_F1"), "unmatched-message@1:27");
  EXPECT_EQ(comms_faults("0B1", "0B1,0SEND_B1"), "unmatched-message@1:53");
  EXPECT_EQ(comms_faults("0SEND_F0,0F1,0SEND_F1", "0F1,0SEND_F1,0SEND_F0"), "message-order@1:9");
  EXPECT_EQ(comms_faults("0F1,0SEND_F1", "0SEND_F1,0F1"), "dependency@1:14");
  EXPECT_EQ(comms_faults("0RECV_B0,0B0", "0B0,0RECV_B0"), "dependency@1:27");
  EXPECT_EQ(comms_faults("0SEND_F0,0F1,0SEND_F1,0RECV_B0,0B0", "0F1,0RECV_B0,0B0,0SEND_F0,0SEND_F1"), "deadlock@1:18");
}

TEST(PytorchRules, RequireOneWaitAfterEachSend) {
  EXPECT_EQ(comms_faults(",0WAIT_SEND_F1", ""), "unmatched-message@1:18");
  EXPECT_EQ(csv_message(edit_comms(",1WAIT_SEND_B0", "")),
            "rank 1 has no 1WAIT_SEND_B0, and PyTorch refuses a send without its wait; add it at the end of the row, "
            "or let `pipeplan convert` write the messages");
  EXPECT_EQ(comms_faults("0B0", "0B0,0WAIT_SEND_F0"), "unmatched-message@1:98");
  EXPECT_EQ(csv_message(edit_comms("0B0", "0B0,0WAIT_SEND_F0")),
            "0WAIT_SEND_F0 on rank 0 waits for the same send again; remove it, or let `pipeplan convert` write the "
            "messages");
  EXPECT_EQ(comms_faults("0B0", "0B0,0WAIT_SEND_B0"), "unmatched-message@1:40") << "stage 0 sends no gradient";
  EXPECT_EQ(comms_faults("0B0", "0B0,0WAIT_SEND_F2"), "unmatched-message@1:40") << "no such micro-batch";
  EXPECT_EQ(comms_faults("0WAIT_SEND_F0", "1WAIT_SEND_F0"), "placement@1:84");
  EXPECT_EQ(comms_faults("0WAIT_SEND_F0", "0WAIT_SEND_F"), "syntax@1:84");
  EXPECT_EQ(csv_faults("0F0,0WAIT_SEND_F0,1F0,1B0,0B0"),
            "unmatched-message@1:5 grad-reduction@1:23 grad-reduction@1:27")
      << "a wait alone makes the comms form";
}

TEST(PytorchRules, ReportAWaitBeforeItsSendWithoutTheDeadlockThatFollows) {
  const std::string text =
      "0F0,0SEND_F0,0RECV_B0,0B0,0REDUCE_GRAD,0WAIT_REDUCE_GRAD,0WAIT_SEND_F0\n"
      "1WAIT_SEND_B0,1RECV_F0,1F0,1B0,1SEND_B0,1REDUCE_GRAD,1WAIT_REDUCE_GRAD\n";
  EXPECT_EQ(csv_faults(text), "dependency@2:1");
  EXPECT_EQ(csv_message(text),
            "rank 1 runs 1WAIT_SEND_B0 before 1SEND_B0, which it needs; move 1WAIT_SEND_B0 behind 1SEND_B0");
}

TEST(PytorchRules, ReportACycleThroughAWaitUnlessAMisplacedMessageExplainsIt) {
  const std::string first_rank =
      "0F0,0SEND_F0,0WAIT_SEND_F0,0F1,0SEND_F1,0WAIT_SEND_F1,0RECV_B0,0B0,0RECV_B1,0B1,0REDUCE_GRAD,0WAIT_REDUCE_"
      "GRAD\n";
  EXPECT_EQ(csv_faults(first_rank + "1RECV_F1,1F1,1RECV_F0,1F0,1B0,1SEND_B0,1B1,1SEND_B1," + last_rank_ending),
            "message-order@1:5 loss-order@2:10");
  EXPECT_EQ(
      csv_faults(first_rank +
                 "1RECV_F0,1F0,1B0,1SEND_B0,1WAIT_SEND_B0,1RECV_F1,1F1,1B1,1SEND_B1,1REDUCE_GRAD,1WAIT_REDUCE_GRAD"),
      "deadlock@1:41 unmatched-message@2:58");
}

TEST(PytorchRules, BlockAtAWaitUntilThePeerPostsTheReceive) {
  const std::string first_rank =
      "0F0,0SEND_F0,0F1,0SEND_F1,0WAIT_SEND_F1,0RECV_B0,0B0,0RECV_B1,0B1,0REDUCE_GRAD,0WAIT_REDUCE_GRAD,0WAIT_SEND_"
      "F0\n";
  const std::string ending = "1F1,1B1,1SEND_B1,1REDUCE_GRAD,1WAIT_REDUCE_GRAD,1WAIT_SEND_B1\n";
  EXPECT_EQ(csv_faults(first_rank + "1RECV_F0,1RECV_F1,1F0,1B0,1SEND_B0,1WAIT_SEND_B0," + ending), "");

  const Verdict verdict = check_csv(first_rank + "1RECV_F0,1F0,1B0,1SEND_B0,1WAIT_SEND_B0,1RECV_F1," + ending);
  ASSERT_EQ(verdict.report.findings.size(), 1U);
  EXPECT_EQ(verdict.report.findings[0].message,
            "the ranks would wait for ever: rank 0 waits at 0WAIT_SEND_F1 for 1RECV_F1, which rank 1 runs after "
            "1WAIT_SEND_B0; rank 1 waits at 1WAIT_SEND_B0 for 0RECV_B0, which rank 0 runs after 0WAIT_SEND_F1; "
            "0WAIT_SEND_F1 blocks until 1RECV_F1 is posted, so move it later in its row");
  std::vector<std::string> blocks;
  for (const Block block : verdict.report.findings[0].blocks)
    blocks.push_back(formatted("{}#{}", verdict.timetable->workload.op(block.op).name, block.microbatch));
  EXPECT_EQ(join(blocks, " "), "0.F#1 1.F#1 1.B#0 0.B#0");
}

TEST(PytorchRules, ReportAFileWithoutWaitsOnceAndApplyTheOtherRules) {
  const std::string last_rank = "\n1RECV_F0,1F0,1B0,1SEND_B0,1REDUCE_GRAD\n";
  const std::string text = "0F0,0SEND_F0,0RECV_B0,0B0,0REDUCE_GRAD" + last_rank;
  EXPECT_EQ(csv_faults(text), "portability@1:5");
  EXPECT_EQ(csv_message(text),
            "the file has no WAIT_ cell, as in PyTorch 2.13, but 2.16 requires one for 0SEND_F0 and every other send "
            "or REDUCE_GRAD; `pipeplan convert --to torch-comms-csv` adds them");
  EXPECT_TRUE(check_csv(text).report.valid());
  EXPECT_FALSE(check_csv(text, {.target = Target::pytorch}).report.valid());
  EXPECT_EQ(csv_faults("0F0,0SEND_F0,0RECV_B0,0B0" + last_rank), "portability@1:5 grad-reduction@1:23");
  EXPECT_EQ(csv_faults("0UNSHARD,0F0,0B0,0RESHARD\n"), "grad-reduction@1:14") << "no cell needs a wait";
}

TEST(PytorchRules, WarnOfWhatHangsOnlyIfSendsBlock) {
  const std::string text = edit_comms("1RECV_F1,1F0,1B0,1SEND_B0", "1F0,1B0,1SEND_B0,1RECV_F1");
  EXPECT_EQ(csv_faults(text), "blocking-send@1:18");
  EXPECT_TRUE(check_csv(text, {.target = Target::pytorch}).report.valid());
  EXPECT_EQ(csv_faults(text, {.target = Target::torchtitan}), "portability@1:5 blocking-send@1:18");
}

TEST(PytorchRules, NeedOneReductionAfterTheLastBackward) {
  EXPECT_EQ(comms_faults(",0REDUCE_GRAD", ""), "grad-reduction@1:49");
  EXPECT_EQ(comms_faults("0B1,0REDUCE_GRAD", "0REDUCE_GRAD,0B1"), "grad-reduction@1:49");
  EXPECT_EQ(comms_faults("0B1", "0B1,0REDUCE_GRAD"), "grad-reduction@1:53");
  EXPECT_EQ(comms_faults("0B1,0REDUCE_GRAD", "0I1,0REDUCE_GRAD,0W1"), "grad-reduction@1:53");
}

TEST(PytorchRules, RequireOneWaitBetweenAReductionAndTheRanksNext) {
  const std::string remedy =
      ", which PyTorch refuses; put exactly one 1WAIT_REDUCE_GRAD after 1REDUCE_GRAD, before the rank's next "
      "REDUCE_GRAD";
  const std::string computes = "0UNSHARD,0F0,1F0,1B0,0B0,0RESHARD,";
  EXPECT_EQ(csv_faults(computes + "1REDUCE_GRAD,1WAIT_REDUCE_GRAD,0REDUCE_GRAD,0WAIT_REDUCE_GRAD"), "");
  for (const auto& [cells, column, fault] : std::vector<std::tuple<std::string, int, std::string>>{
           {"1REDUCE_GRAD,0REDUCE_GRAD", 35, "rank 0 never waits for 1REDUCE_GRAD"},
           {"1REDUCE_GRAD,1WAIT_REDUCE_GRAD,1WAIT_REDUCE_GRAD,0REDUCE_GRAD", 66,
            "rank 0 runs 1WAIT_REDUCE_GRAD 2 times"},
           {"1WAIT_REDUCE_GRAD,1REDUCE_GRAD,0REDUCE_GRAD", 35, "rank 0 runs 1WAIT_REDUCE_GRAD before 1REDUCE_GRAD"},
           {"1REDUCE_GRAD,0REDUCE_GRAD,1WAIT_REDUCE_GRAD", 48,
            "rank 0 starts 0REDUCE_GRAD while 1REDUCE_GRAD is pending"},
       }) {
    const std::string text = computes + cells + ",0WAIT_REDUCE_GRAD";
    EXPECT_EQ(csv_faults(text), formatted("grad-reduction@1:{}", column));
    EXPECT_EQ(csv_message(text), fault + remedy);
  }
}

TEST(PytorchRules, NeedGatheredParametersForEveryCompute) {
  const std::string reduction = "0REDUCE_GRAD,0WAIT_REDUCE_GRAD";
  EXPECT_EQ(csv_faults("0UNSHARD,0F0,0RESHARD,0UNSHARD,0B0," + reduction + ",0RESHARD"), "");
  EXPECT_EQ(csv_faults("0UNSHARD,0F0,0B0,0RESHARD," + reduction), "");
  EXPECT_EQ(csv_faults("0F0,0UNSHARD,0B0," + reduction + ",0RESHARD"), "sharding@1:1");
  EXPECT_EQ(csv_faults("0UNSHARD,0F0,0UNSHARD,0B0," + reduction + ",0RESHARD"), "sharding@1:14");
  EXPECT_EQ(csv_faults("0UNSHARD,0RESHARD,0UNSHARD,0F0,0B0," + reduction + ",0RESHARD"), "sharding@1:10");
  EXPECT_EQ(csv_message("0UNSHARD,0F0,0B0,0RESHARD,0UNSHARD," + reduction),
            "FSDP would crash on rank 0: 0UNSHARD has no compute after it; remove it");
}

TEST(PytorchRules, OnlyWarnOfAMissingLastReshardAfterTheReduction) {
  const std::string text = "0UNSHARD,0F0,0B0,0REDUCE_GRAD,0WAIT_REDUCE_GRAD";
  EXPECT_EQ(csv_faults(text), "sharding@1:1");
  EXPECT_EQ(csv_message(text),
            "FSDP would crash on rank 0 in the step after an eval(): 0UNSHARD has no RESHARD after it; add one after "
            "the stage's last compute");
  EXPECT_TRUE(check_csv(text, {.target = Target::pytorch}).report.valid());
  EXPECT_EQ(check_csv("0UNSHARD,0F0,0REDUCE_GRAD,0WAIT_REDUCE_GRAD,0B0").report.count(Severity::error), 2U);
}

TEST(PytorchRules, WarnOfSoundOrdersThatTheLoaderRefuses) {
  for (const std::string text :
       {"0F0,0F1\n1F0,1F1\n", "(0F0;1F0)OVERLAP_F_B,1B0,0B0\n", "0F0,0B0,0REDUCE_GRAD\n", "0F0,0B0,0WAIT_REDUCE_GRAD\n",
        "0F0,0B0,0REDUCE_GRAD,0WAIT_REDUCE_GRAD\n", "0UNSHARD,0F0,,0B0,0REDUCE_GRAD,0WAIT_REDUCE_GRAD,0RESHARD\n",
        "0F0,1F0,2F0,3F0,3I0,2I0,1I0,0I0,(0W0;1W0;2W0;3W0)OVERLAP_F_B\n"}) {
    EXPECT_TRUE(csv_faults(text).starts_with("portability@1:")) << text;
    EXPECT_EQ(check_csv(text).report.count(Severity::warning), 1U) << text;
    EXPECT_TRUE(check_csv(text).report.valid()) << text;
    EXPECT_FALSE(check_csv(text, {.target = Target::pytorch}).report.valid()) << text;
  }
  EXPECT_EQ(csv_faults("0F0,1F0,2F0,2I0,1I0,0I0,(0W0;1W0;2W0;0F1)OVERLAP_F_B,1F1,2F1,2B1,1B1,0B1\n"), "")
      << "four members, but three stages";
}

TEST(PytorchRules, AdviseEvalOnlyWhereItWorks) {
  const std::string fault = "the schedule has no backward, and PyTorch's loader refuses that; ";
  EXPECT_EQ(csv_message("0F0,2F0\n1F0,3F0\n"), fault + "to run inference, load a `gpipe` schedule and call its eval()");
  EXPECT_EQ(csv_message("0F0,3F0\n1F0,2F0\n"),
            fault +
                "a training schedule's eval() crashes if adjacent stages share a rank, as stages 1 and 2 share rank "
                "1; to run inference, pass a `gpipe` schedule to pipeplan.torch.schedule, whose eval() works, or merge "
                "such stages into one");
}

TEST(PytorchRules, HoldAFileToTorchtitansPlacements) {
  const CheckOptions titan{.target = Target::torchtitan};
  EXPECT_EQ(csv_faults("0F0,2F0,2B0,0B0\n1F0,3F0,3B0,1B0\n", titan), "");
  EXPECT_EQ(csv_faults("0F0,3F0,3B0,0B0\n1F0,2F0,2B0,1B0\n", titan), "");
  EXPECT_EQ(csv_faults("0F0,1F0,1B0,0B0\n2F0,3F0,3B0,2B0\n", titan), "placement@1:5");
  EXPECT_EQ(csv_faults("0F0,2F0,2B0,0B0\n1F0,1B0\n", titan), "placement@1:5");
  EXPECT_EQ(csv_faults("0UNSHARD,0F0,0B0,0REDUCE_GRAD,0WAIT_REDUCE_GRAD,0RESHARD\n", titan), "portability@1:1");
}

TEST(PytorchRules, ApplyToTheExportOfOtherFormats) {
  const auto valid_for = [](const Schedule& schedule, Format format, Target target) {
    return check(read_document(Source("a.json", to_text(schedule, format))), {.target = target}).report.valid();
  };
  const Schedule blocked = check_csv("0F0,1F0,1B0,0B0\n2F0,3F0,3B0,2B0\n").schedule.value();
  const Schedule t5 = generated("1f1b", {.workload = t5_workload(2), .microbatches = 4});
  for (const Format format : {Format::json, Format::tessel}) {
    EXPECT_TRUE(valid_for(blocked, format, Target::pytorch));
    EXPECT_FALSE(valid_for(blocked, format, Target::torchtitan));
    EXPECT_FALSE(valid_for(t5, format, Target::pytorch));
  }
  EXPECT_FALSE(valid_for(check_csv("0F1,0F0,0B0,0B1\n").schedule.value(), Format::json, Target::pytorch));
}

TEST(PytorchRules, TimeAFileWithTheRunsCosts) {
  EXPECT_EQ(check_csv(two_stages).schedule.value().makespan(), 9);
  EXPECT_EQ(check_csv(two_stages, {.run = {.forward = 2, .comm_delay = 1}}).schedule.value().makespan(), 14);
  const WorkloadSpec uneven = workload_from(R"({"devices": 2, "stages": [
      {"devices": [0], "forward": 1, "backward": 2},
      {"devices": [1], "forward": 3, "backward_input": 3, "backward_weight": 4}]})");
  const CheckOptions options{.run = {.workload = uneven}};
  EXPECT_EQ(check_csv(two_stages, options).schedule.value().makespan(), 23);
  EXPECT_EQ(csv_faults("0F0,0I0,0W0\n1F0,1B0\n", options), "workload-mismatch");
  EXPECT_EQ(csv_faults("1F0,1B0\n0F0,0B0\n", options), "workload-mismatch");
  EXPECT_EQ(csv_faults("0F0,0B0\n", options), "workload-mismatch");
  EXPECT_EQ(csv_faults(two_stages, {.run = {.devices = 4, .microbatches = 3}}), "workload-mismatch workload-mismatch");
}

TEST(PytorchRules, RefuseClaimsPastTheLimitsAndDoNotTimeThoseBelow) {
  EXPECT_EQ(csv_faults("0F0,0F1999999999\n"), "limit@1:5");
  EXPECT_EQ(csv_faults("0F0\n99999999999999999999F0\n"), "limit@2:1");
  EXPECT_EQ(csv_faults("0F0,0B0\n40000F0\n"), "limit@2:1");
  EXPECT_EQ(csv_faults("0F0,0B0,0F10000000\n"), "limit@1:9");
  EXPECT_EQ(csv_faults("0F0,0B0,0F99999,0B99999\n"), "missing-block@1:9");
  EXPECT_EQ(check_csv("0F0,0B0,0F99999,0B99999\n").timetable, nullptr);
}

}  // namespace
}  // namespace pipeplan::test
