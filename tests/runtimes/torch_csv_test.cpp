#include <gtest/gtest.h>

#include "helpers/csv.h"
#include "helpers/workloads.h"
#include "model/findings.h"
#include "pipeplan/convert.h"
#include "pipeplan/error.h"
#include "pipeplan/limits.h"
#include "runtimes/pytorch/csv/cell_parser.h"

namespace pipeplan::test {
namespace {

const std::string clean_csv = "0F0,(0F1;0B0)OVERLAP_F_B,0B1\n1F0,1B0,1F1,1I1,1W1\n";

std::string rewritten(const std::string& text, Format format = Format::torch_csv) {
  return to_text(convert(Source("a.csv", text)).schedule.value(), format);
}

std::string export_refusal(const Schedule& schedule, Format format = Format::torch_csv) {
  try {
    return to_text(schedule, format);
  } catch (const Error& error) {
    return error.what();
  }
}

TEST(TorchCsv, KeepsBundlesAndMixedBackwardsThroughEveryFormat) {
  EXPECT_EQ(rewritten(clean_csv), clean_csv);
  EXPECT_EQ(rewritten(rewritten(clean_csv, Format::json)), clean_csv);
  EXPECT_EQ(rewritten(rewritten(clean_csv, Format::torch_comms_csv)), clean_csv);
  const std::string split_bundle = "0F0,(0B0;0F1;0I1;0W1)OVERLAP_F_B\n";
  EXPECT_EQ(rewritten(split_bundle), split_bundle);
}

TEST(TorchCsv, ReadsWhatPytorchReadsWithoutAWarning) {
  for (const std::string text : {
           "0F0,(0F1;0B0)OVERLAP_F_B,0B1\r\n1F0,1B0,1F1,1I1,1W1\r\n",
           "0F0,(0F1;0B0)OVERLAP_F_B,0B1\r1F0,1B0,1F1,1I1,1W1",
           " 0F0 ,,\"(0F1; 0B0)OVERLAP_F_B\",\t0B1,,\n,1F0,1B0,1F1,1I1,1W1\xC2\xA0\n",
       }) {
    EXPECT_EQ(rewritten(text), clean_csv);
    EXPECT_EQ(csv_faults(text), "") << text;
  }
}

TEST(TorchCsv, ReadsWhatPeopleSaveAndSaysWherePytorchWouldChoke) {
  std::string utf16 = "\xFF\xFE";
  for (const char character : clean_csv) utf16 += {character, '\0'};
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"\xEF\xBB\xBF" + clean_csv, "portability@1:1"},
      {utf16, "portability@1:1"},
      {clean_csv + "\n,,\n", "portability@3:1"},
      {"\"1F1B, by hand\",,\n" + clean_csv, "portability@1:1"},
      {"```csv\n" + clean_csv + "# was 0F0,0B0\n```\n", "portability@1:1"},
      {"0F0;(0F1;0B0)OVERLAP_F_B;0B1\n1F0;1B0;1F1;1I1;1W1\n", "portability@1:1"},
      {"0F0\t(0F1;0B0)OVERLAP_F_B\t0B1\n1F0\t1B0\t1F1\t1I1\t1W1\n", "portability@1:1"},
      {"0F0  (0F1; 0B0)OVERLAP_F_B 0B1\n1F0 1B0 1F1 1I1 1W1\n", "portability@1:1"},
      {"0F0,(0f1;0b0)overlap_f_b,0b1\n1f0,1b0,1f1,1i1,1w1\n", "portability@1:5"},
      {"0F0,(0F1;0B0)OVERLAP_F_B, \"0B1\"\n1F0,1B0,1F1,1I1,1W1\n", "portability@1:28"},
      {"Rank 0,0F0,(0F1;0B0)OVERLAP_F_B,0B1\nRank 1,1F0,1B0,1F1,1I1,1W1\n", "portability@1:1"},
      {",0,1,2,3,4\n0,0F0,(0F1;0B0)OVERLAP_F_B,0B1,,\n1,1F0,1B0,1F1,1I1,1W1\n", "portability@1:1 portability@2:1"},
  };
  for (const auto& [text, faults] : cases) {
    EXPECT_EQ(csv_faults(text), faults) << text;
    EXPECT_EQ(rewritten(text), clean_csv);
  }
}

TEST(TorchCsv, NamesWhatIsWrongWithACell) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"F1", "'F1' is not an action; write the stage, the action and the micro-batch, as in 2F5"},
      {"0SNED_F1", "'0SNED_F1' names no action; did you mean SEND_F?"},
      {"0F", "'0F' has no micro-batch number; write it after the action, as in 2F5"},
      {"0F1.5",
       "'0F1.5' goes on after its action, and PyTorch would silently ignore the rest; write one action a cell"},
      {"(0F1;0B1)F", "the bundle '(0F1;0B1)F' does not end with )OVERLAP_F_B"},
      {"(0F1,0B1)OVERLAP_F_B",
       "the bundle '(0F1,0B1)OVERLAP_F_B' needs two or more actions with semicolons between them, as in "
       "(0F3;3B1)OVERLAP_F_B"},
      {"(0RESHARD;0F1)OVERLAP_F_B",
       "'0RESHARD' cannot be in a bundle, which holds only F, B, I and W; give it a cell of its own"},
  };
  for (const auto& [cell, message] : cases) {
    EXPECT_EQ(csv_message("0F0,0B0," + cell), message);
    EXPECT_EQ(csv_faults("0F0,0B0," + cell), cell.starts_with("(0R") ? "syntax@1:10" : "syntax@1:9");
  }
}

TEST(TorchCsv, TakesNoRankForATitle) {
  EXPECT_EQ(csv_faults("1F0;1B0;1F1;1B1\n0F0,0F1,0B0,0B1\n"), "syntax@1:1");
  EXPECT_EQ(csv_faults("0X0,0Y0\n1F0,1B0\n"), "syntax@1:1 syntax@1:5");
}

TEST(TorchCsv, CapsFloodsAndRows) {
  std::string cells;
  for (int i = 0; i < 500; ++i) append(cells, "0F{},0X{},", i, i);
  EXPECT_EQ(check_csv(cells).report.count(Severity::error), Findings::cap);
  std::string rows;
  for (std::uint32_t rank = 0; rank <= limits::devices; ++rank) append(rows, "{}F0\n", rank);
  EXPECT_EQ(csv_faults(rows), "limit@4097:1");
}

TEST(TorchCsv, LeavesOtherTablesWithoutAFormat) {
  for (const std::string text :
       {"name,age\nAda,36\n", "kind,model,bubble\n1F1B,7B,0.27\n1F1B,70B,0.24\n", "id,a,b,c\n12B4,1,2,3\n"}) {
    EXPECT_EQ(read_document(Source("a.csv", text)).format, std::nullopt) << text;
    EXPECT_EQ(csv_faults(text), "syntax@1:1");
  }
}

TEST(TorchCsv, UpgradesTheOldDialect) {
  EXPECT_EQ(csv_faults("0F0,0BW0\n1F0,1B0,1W0\n"), "legacy-dialect@1:5");
  EXPECT_EQ(rewritten("0F0,0BW0\n1F0,1B0,1W0\n"), "0F0,0B0\n1F0,1I0,1W0\n");
  EXPECT_EQ(rewritten("0F0,0B0,0W0\n1F0,1B0,1W0\n"), "0F0,0I0,0W0\n1F0,1I0,1W0\n");
  EXPECT_EQ(rewritten("0F0,0BW0\n1F0,1B0\n"), "0F0,0B0\n1F0,1B0\n") << "with no W, a B can only be whole";
}

TEST(TorchCsv, CountsNoWaitTowardTheLimitOnBlocks) {
  EXPECT_EQ(count_computes("0F0,0SEND_F0,0WAIT_SEND_F0,(0i0;0w0)OVERLAP_F_B,0BW1,0wait_reduce_grad,0W1"), 5U);
}

TEST(TorchCsv, UpgradesTheCommsFormWithoutWaits) {
  const std::string old_form = "0F0,0SEND_F0,0RECV_B0,0B0,0REDUCE_GRAD\n1RECV_F0,1F0,1B0,1SEND_B0,1REDUCE_GRAD\n";
  EXPECT_EQ(rewritten(old_form, Format::torch_comms_csv),
            "0UNSHARD,0F0,0SEND_F0,0RECV_B0,0B0,0WAIT_SEND_F0,0REDUCE_GRAD,0WAIT_REDUCE_GRAD,0RESHARD\n"
            "1UNSHARD,1RECV_F0,1F0,1B0,1SEND_B0,1REDUCE_GRAD,1WAIT_REDUCE_GRAD,1RESHARD,1WAIT_SEND_B0\n");
}

// tests/pytorch compares whole files with the installed PyTorch's.
TEST(TorchCsv, LowersWithAWindowOfThreeStages) {
  EXPECT_EQ(rewritten("0F0,1F0,2F0,3F0,3B0,2B0,1B0,0B0\n4F0,4I0,4W0\n", Format::torch_comms_csv),
            "0UNSHARD,1UNSHARD,2UNSHARD,0F0,0RESHARD,3UNSHARD,1F0,2F0,3F0,3SEND_F0,3RECV_B0,3B0,3WAIT_SEND_F0,"
            "3REDUCE_GRAD,3WAIT_REDUCE_GRAD,3RESHARD,0UNSHARD,2B0,2REDUCE_GRAD,2WAIT_REDUCE_GRAD,2RESHARD,1B0,"
            "1REDUCE_GRAD,1WAIT_REDUCE_GRAD,1RESHARD,0B0,0REDUCE_GRAD,0WAIT_REDUCE_GRAD,0RESHARD\n"
            "4UNSHARD,4RECV_F0,4F0,4I0,4SEND_B0,4W0,4REDUCE_GRAD,4WAIT_REDUCE_GRAD,4RESHARD,4WAIT_SEND_B0\n");
}

TEST(TorchCsv, RefusesWhatPytorchCouldNotRun) {
  const auto expect_refusal = [](const Schedule& schedule, const std::string& reason) {
    const std::string message = export_refusal(schedule);
    EXPECT_TRUE(message.starts_with("cannot export") && message.find(reason) != std::string::npos) << message;
  };
  expect_refusal(generated("1f1b", {.workload = t5_workload(2), .microbatches = 2}), "on 2 devices at once");
  expect_refusal(generated("chimera", {.devices = 2, .microbatches = 2}), "only one chain");
  expect_refusal(generated("inference", {.devices = 2, .microbatches = 2}), "needs backwards");
  expect_refusal(generated("inference", {.devices = 1, .chunks = 2, .microbatches = 2}), "stages 0 and 1 share rank 0");
  expect_refusal(check_csv("0F1,0F0,0B0,0B1\n").schedule.value(), "runs 0F1 before 0F0");
  const WorkloadSpec idle =
      workload_from(R"({"devices": 2, "stages": [{"devices": [0], "forward": 1, "backward": 2}]})");
  expect_refusal(generated("gpipe", {.workload = idle, .microbatches = 2}), "device 1 has none");

  const Schedule feeding = check_csv("(0F0;1F0)OVERLAP_F_B,1B0,0B0\n").schedule.value();
  expect_refusal(feeding, "0F0 feeds 1F0");
  EXPECT_EQ(csv_faults(to_text(feeding, Format::torch_comms_csv), {.target = Target::pytorch}), "");

  const Schedule wide = check_csv("0F0,1F0,2F0,3F0,3I0,2I0,1I0,0I0,(0W0;1W0;2W0;3W0)OVERLAP_F_B\n").schedule.value();
  expect_refusal(wide, "the bundle that starts with 0W0 has 4 stages, but PyTorch loads at most 3");
  EXPECT_EQ(csv_faults(to_text(wide, Format::torch_comms_csv), {.target = Target::pytorch}), "");
}

}  // namespace
}  // namespace pipeplan::test
