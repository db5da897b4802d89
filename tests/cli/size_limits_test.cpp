#include <gtest/gtest.h>

#include "helpers/scratch.h"
#include "pipeplan/limits.h"

namespace pipeplan::test {
namespace {

class SizeLimits : public testing::Test {
 protected:
  SizeLimits() { scratch.write("config.json", R"({"model_type": "llama", "num_hidden_layers": 2})"); }

  void expect_refusal(const std::string& line, const std::string& message) const {
    const Outcome outcome = scratch.run(line);
    EXPECT_EQ(outcome.status, 2) << line;
    EXPECT_EQ(outcome.err, "pipeplan: error: " + message + '\n');
  }
  /// A file that begins with `head`, and takes no disk space for the rest.
  void write_sparse_file(const std::string& name, std::string_view head, std::uint64_t byte_count) const {
    std::filesystem::resize_file(scratch.write(name, head), byte_count);
  }

  Scratch scratch;
  const std::string plan = "pipeplan plan config.json --gpus 8 --seq-len 8192 ";
  const std::string timeline_header = "step,rank,stage,op,microbatch,start_ms,duration_ms\n";
};

TEST_F(SizeLimits, EndlessInputIsRefused) {
  const std::string unrecognized = ", and exceeds the limit of 16 MiB for unrecognized input";
  expect_refusal("pipeplan show /dev/zero", "'/dev/zero' does not begin like a schedule" + unrecognized);
  expect_refusal("yes 2>/dev/null | pipeplan convert -", "'<stdin>' does not begin like a schedule" + unrecognized);
  expect_refusal("pipeplan generate 1f1b --workload /dev/zero",
                 "'/dev/zero' does not begin like a workload" + unrecognized);
  expect_refusal("pipeplan partition /dev/zero",
                 "'/dev/zero' does not begin like a config, model or layers file" + unrecognized);
  expect_refusal("pipeplan check --config /dev/zero", "'/dev/zero' exceeds the limit of 16 MiB for a pipeplan.json");
  expect_refusal(plan + "--hardware /dev/zero", "'/dev/zero' exceeds the limit of 1 MiB for a hardware file");
  expect_refusal(plan + "--from /dev/zero", "'/dev/zero' exceeds the limit of 16 MiB for a launch file");
  EXPECT_TRUE(scratch.run("pipeplan calibrate /dev/zero").err.contains("/dev/zero: not the record of a run"));
}

TEST_F(SizeLimits, ALargeFileIsRefusedByItsSize) {
  write_sparse_file("workload.json", R"({"devices": 1,)", limits::workload_file.bytes + 1);
  expect_refusal("pipeplan generate 1f1b --workload workload.json",
                 "'workload.json' exceeds the limit of 1 GiB for a workload");
  write_sparse_file("model.json", std::string(1 << 18, ' '), limits::model_file.bytes + 1);
  expect_refusal("pipeplan partition model.json",
                 "'model.json' exceeds the limit of 128 MiB for a config, model or layers file");
}

TEST_F(SizeLimits, CheckReportsAnOversizedScheduleAndSkipsOtherLargeFiles) {
  write_sparse_file("tree/huge.json", R"({"format": "pipeplan-schedule",)", limits::schedule_file.bytes + 1);
  write_sparse_file("tree/dataset.csv", "text,label\n", limits::schedule_file.bytes + 1);
  write_sparse_file("tree/zeroed.json", "", 2 * limits::unrecognized_bytes);
  scratch.write("tree/good.csv", "0F0,0B0\n");
  const Outcome outcome = scratch.run("pipeplan check tree");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(outcome.out.contains("'tree/huge.json' exceeds the limit of 8 GiB for a schedule [limit]"))
      << outcome.out;
  EXPECT_TRUE(outcome.out.contains("tree/good.csv: ok")) << outcome.out;
  EXPECT_TRUE(outcome.out.contains("'tree/zeroed.json' does not begin like a schedule")) << outcome.out;
  EXPECT_FALSE(outcome.out.contains("dataset.csv")) << outcome.out;
}

TEST_F(SizeLimits, LargeInputOfTheExpectedKindIsRead) {
  const std::string padding(limits::unrecognized_bytes, ' ');
  scratch.write("padded.csv", "0F0,0B0" + padding + '\n');
  EXPECT_EQ(scratch.run("pipeplan convert padded.csv --to torch-csv").out, "0F0,0B0\n");
  EXPECT_EQ(scratch.run("cat padded.csv | pipeplan convert - --to torch-csv").out, "0F0,0B0\n");

  std::string comments;
  while (comments.size() <= limits::unrecognized_bytes) comments += '#' + padding.substr(0, 1 << 16) + '\n';
  scratch.write("run.csv", timeline_header + "0,0,0,F,0,0,1\n" + comments + "0,0,0,B,0,1,2\n");
  EXPECT_TRUE(scratch.run("pipeplan calibrate run.csv --json").out.contains(R"("measured_makespan": 3,)"));
}

TEST_F(SizeLimits, ARecordIsHeldToItsLimitsOnceDecompressed) {
  scratch.write("line.csv", timeline_header + std::string(limits::timeline_line_bytes + 1, '0'));
  expect_refusal("gzip line.csv; pipeplan calibrate line.csv.gz",
                 "line.csv.gz: a line of the timeline exceeds the limit of 1048576 bytes");
  scratch.write("lines.csv", timeline_header + std::string(limits::timeline_lines, '\n'));
  expect_refusal("pipeplan calibrate lines.csv", "lines.csv: the timeline exceeds the limit of 21000000 lines");
  scratch.write("trace.json", R"({"traceEvents": [)" + std::string(2 * limits::trace_token_bytes, ' '));
  expect_refusal("pipeplan calibrate trace.json",
                 "trace.json:1: a string, or a stretch without a value, exceeds the limit of 16777216 bytes");
}

TEST_F(SizeLimits, AFaultyRowIsReportedBeforeTheRestOfTheTimelineIsRead) {
  scratch.write("head.csv", timeline_header + "0,0,0,F,0,0,1\n");
  const auto append_endlessly = [](const std::string& rows) {
    return "(cat head.csv; yes '" + rows + "') 2>/dev/null | pipeplan calibrate -";
  };
  expect_refusal(append_endlessly("0,0,0,X,0,0,1"), "<stdin>:3: op must be F, B, I or W, not 'X'");
  expect_refusal(append_endlessly("0,0,0,B,0,1,2.5\n0,0,0,F,0,5,1"),
                 "<stdin>:4: rank 0 already ran 0F0 of step 0, at <stdin>:2; give the rows of one run, and number the "
                 "stages through the whole model");
}

TEST_F(SizeLimits, LinesAndTheDecimalMarkCarryOverBetweenChunks) {
  // Each CRLF straddles a multiple of 64 KiB, where the reader's blocks end.
  std::string text = "step;rank;stage;op;microbatch;start_ms;duration_ms\r\n0;0;0;F;0;0;1.500\r\n#";
  for (std::size_t line = 1; line <= 300; ++line) {
    text.resize((line << 16U) - 1, ' ');
    text += "\r\n#";
  }
  scratch.write("run.csv", text + "\r\n0;0;0;B;0;1.5;2\r\n");
  EXPECT_TRUE(scratch.run("pipeplan calibrate run.csv --json").out.contains(R"("measured_makespan": 3.5,)"));
  scratch.write("run.csv", text + "\r\n0;0;0;B;0;1500;2,5\r\n");
  expect_refusal("pipeplan calibrate run.csv",
                 "run.csv:304: this row contradicts the decimal point assumed for the rows above it; save the numbers "
                 "with a decimal point and no other mark");
}

TEST_F(SizeLimits, Utf16IsDecodedAcrossBlocks) {
  for (const bool is_big_endian : {false, true}) {
    // A surrogate pair straddles the end of the first block.
    std::u16string text = u"\uFEFFstep,rank,stage,op,microbatch,start_ms,duration_ms\n0,0,0,F,0,0,1\n#";
    text.resize((1 << 16) - 1, u' ');
    text += u"\U0001F600\n0,0,0,B,0,1,2\n";
    std::string bytes;
    for (const char16_t unit : text) {
      bytes += static_cast<char>(is_big_endian ? unit >> 8U : unit);
      bytes += static_cast<char>(is_big_endian ? unit : unit >> 8U);
    }
    scratch.write("run.csv", bytes);
    EXPECT_TRUE(scratch.run("pipeplan calibrate run.csv --json").out.contains(R"("measured_makespan": 3,)"));
  }
}

TEST_F(SizeLimits, CheckReportsABatchInTokens) {
  const std::string arguments = "--num-layers 2 --micro-batch-size 1\n--global-batch-size 4194304\n";
  const std::string message =
      "--global-batch-size 4194304 exceeds the limit of 100000 on 8 GPUs; it counts sequences, not tokens";
  for (const auto& [sequence_flag, hint] :
       {std::pair("--seq-length 8192", ": 4194304 tokens are 512 sequences of --seq-length 8192"), std::pair("", "")}) {
    scratch.write("my.args", arguments + sequence_flag);
    const Outcome outcome = scratch.run("pipeplan check my.args --target megatron --gpus 8");
    EXPECT_EQ(outcome.status, 1);
    EXPECT_TRUE(outcome.out.starts_with("my.args:2:1: error: " + message + hint + " [limit]\n")) << outcome.out;
  }
}

TEST_F(SizeLimits, ABatchInTokensIsToldSo) {
  const std::string cause =
      " 4194304 exceeds the limit of 100000 on 8 GPUs; it counts sequences, not tokens: 4194304 tokens are 512 "
      "sequences of --seq-len 8192";
  expect_refusal(plan + "--hardware h100 --global-batch 4194304", "--global-batch" + cause);
  scratch.write("my.args", "--num-layers 2 --micro-batch-size 1 --global-batch-size 4194304\n");
  expect_refusal(plan + "--hardware h100 --global-batch 8 --from my.args", "my.args: the global batch" + cause);
  const Outcome outcome =
      scratch.run(plan + "--hardware h100 --global-batch 32768 --tp 1 --pp 1 --cp 1 --microbatch-size 1");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_TRUE(
      outcome.err.contains("note: --global-batch 32768 makes a step of 268435456 tokens; it counts sequences, not "
                           "tokens: 32768 tokens are 4 sequences of --seq-len 8192\n"))
      << outcome.err;
}

}  // namespace
}  // namespace pipeplan::test
