#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "helpers/scratch.h"
#include "support/text.h"

namespace pipeplan {
namespace {

using nlohmann::json;

class PlanCommand : public testing::Test {
 protected:
  PlanCommand() {
    scratch.write("config.json", R"({"model_type": "llama", "num_hidden_layers": 6, "num_key_value_heads": 8})");
  }

  test::Outcome plan(const std::string& flags, const std::string& job = "--hardware h100-80gb --gpus 8") const {
    return scratch.run(formatted("pipeplan plan config.json {} --global-batch 16 --seq-len 4096 {}", job, flags));
  }
  json best(const std::string& flags) const { return json::parse(plan(flags + " --json").out).at("plans").at(0); }

  static std::string flags_of(const json& found) {
    std::string flags = found["sequence_parallel"].get<bool>() ? "--sequence-parallel yes" : "--sequence-parallel no";
    for (const char* key : {"tp", "pp", "cp", "ep", "zero", "kind", "chunks", "layout", "recompute"})
      append(flags, " --{} {}", key, found[key].dump());
    return formatted("{} --microbatch-size {}", flags, found["microbatch_size"].dump());
  }

  test::Scratch scratch;
};

TEST_F(PlanCommand, APlansOwnSettingsGiveItsFigures) {
  for (const std::string job : {"--memory-limit 12GiB", "--memory-limit 9GiB", "--for torchtitan"}) {
    const json found = best(job + " --pp 2 --top 1");
    EXPECT_EQ(best(formatted("{} {}", job, flags_of(found))), found) << job;
  }
}

TEST_F(PlanCommand, TheLaunchPassesItsChecksAndReadsBackAsThePlan) {
  const json found = best("--pp 2 -o 'my launch'");
  EXPECT_EQ(scratch.run("pipeplan check 'my launch/megatron.args' --target megatron --gpus 8 --strict").status, 0);
  const json shown = json::parse(
      scratch.run("pipeplan show 'my launch/schedule.json' --workload 'my launch/workload.json' --json").out);
  EXPECT_EQ(shown["peak_memory"], found["peak_memory"]);
  EXPECT_LT(shown["makespan"], 1000 * found["step_seconds"].get<double>());
  EXPECT_EQ(json::parse(plan("--from 'my launch/megatron.args' --json").out)["given"], found);

  const std::string before = scratch.read("my launch/megatron.args");
  EXPECT_EQ(
      plan("--from 'my launch/megatron.args' -o 'my launch'").err,
      "pipeplan: error: -o 'my launch/megatron.args' would replace the input that was given; choose another name\n");
  EXPECT_EQ(scratch.read("my launch/megatron.args"), before);
}

TEST_F(PlanCommand, TheLaunchLineKeepsTheDirectoryAsItIs) {
  EXPECT_NE(plan(R"(--pp 2 --top 1 -o '$a "b"')").out.find(R"(grep -v '^#' '$a "b"/megatron.args' |)"),
            std::string::npos);
}

TEST_F(PlanCommand, MultiTokenLayersLeaveTheHeadUntied) {
  ASSERT_EQ(plan("--mtp-layers 1 --pp 2 --top 1 -o launch").status, 0);
  EXPECT_NE(scratch.read("launch/megatron.args").find("--untie-embeddings-and-output-weights"), std::string::npos);
}

TEST_F(PlanCommand, TheAdviceKeepsEachExpertWhole) {
  scratch.write("config.json", R"({"model_type": "mixtral", "num_hidden_layers": 2})");
  scratch.write("my.args",
                "--tensor-model-parallel-size 2 --expert-model-parallel-size 2 --num-experts 8 --sequence-parallel "
                "--micro-batch-size 1 --global-batch-size 8");
  const test::Outcome outcome = plan("--tp 2 --pp 1 --ep 8 --from my.args --memory-limit 20GiB");
  EXPECT_NE(outcome.out.find("  --expert-tensor-parallel-size 1\n"), std::string::npos) << outcome.out << outcome.err;
  EXPECT_NE(outcome.err.find("the given run has a global batch of 8, not 16"), std::string::npos) << outcome.err;
}

TEST_F(PlanCommand, TorchtitanGetsFullBackwardsUnlessAskedOtherwise) {
  ASSERT_EQ(plan("--for torchtitan --pp 4 --top 1 -o titan").status, 0);
  EXPECT_EQ(scratch.run("pipeplan check titan/schedule.csv --workload titan/workload.json --target torchtitan --strict")
                .status,
            0);
  EXPECT_NE(plan("--for torchtitan --pp 2 --kind zb-v --top 1").err.find("zb-v splits backwards"), std::string::npos);
}

TEST_F(PlanCommand, AModelThatTheFrameworkLacksIsEstimatedButNotLaunched) {
  scratch.write("config.json", R"({"model_type": "gpt2"})");
  const test::Outcome estimated = plan("--for torchtitan");
  EXPECT_EQ(estimated.status, 0);
  EXPECT_EQ(estimated.err,
            "pipeplan: note: -o refuses this plan: torchtitan 0.4 ships no 'gpt2' model to write files for; plan "
            "without -o, or try --for megatron\n");
  EXPECT_EQ(plan("--for torchtitan -o launch").status, 2);
  EXPECT_FALSE(scratch.exists("launch"));
}

TEST_F(PlanCommand, TheNoteNamesAPrecisionThatCannotBeLaunched) {
  EXPECT_EQ(
      json::parse(plan("--for torchtitan --precision fp8 --pp 1 --tp 1 --cp 1 --top 1 --json").out).at("notes"),
      json::array({"-o refuses this plan: torchtitan's only FP8 recipe is MXFP8, which needs Blackwell; leave out "
                   "--precision fp8, or try --for megatron"}));
}

TEST_F(PlanCommand, TheFewestGpusThatItNamesFitAndOneNodeFewerDoNot) {
  const std::string limit = "--memory-limit 2.5GiB";
  const test::Outcome outcome = plan(limit + " -o launch");
  ASSERT_EQ(outcome.status, 1);
  EXPECT_EQ(outcome.out, "");
  EXPECT_FALSE(scratch.exists("launch"));
  const int gpus = std::stoi(outcome.err.substr(outcome.err.rfind(' ')));
  EXPECT_EQ(plan(limit, formatted("--hardware h100-80gb --gpus {}", gpus)).status, 0);
  EXPECT_NE(plan(limit, formatted("--hardware h100-80gb --gpus {}", gpus - 8)).status, 0);
}

TEST_F(PlanCommand, SettingsThatCannotGoTogetherGetTheNumbersAndARemedy) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"--pp 3", "8 GPUs cannot be divided into groups of 3: tp 1 x pp 3 x cp 1; --pp 4 or --gpus 24 would work"},
      {"--tp 1 --pp 1 --cp 1 --microbatch-size 3",
       "--global-batch 16 is no multiple of 24: tp 1 x pp 1 x cp 1 leave 8 replicas, each with 3 sequences in a "
       "micro-batch; --microbatch-size 2 or --global-batch 24 would work"},
      {"--ep 2", "--ep 2 needs experts, and the model has none; --ep 1 would work"},
      {"--zero 3", "Megatron-LM takes --zero 0 or 1, not 3; --zero 1 would work"},
      {"--pp 2 --layout 'Ett|tttL'",
       "--layout has 5 blocks, but the model has 6; 'Ettt|tttL' would do, or leave it out"},
      {"--pp 2 --layout 'Ett|tt|ttL'",
       "--layout has 3 stages, but pp 2 x 1 chunk make 2 stages; leaving out --layout would work"},
      {"--pp 2 --kind 1f1b --chunks 2", "--kind 1f1b has 1 chunk on each rank, not 2; --chunks 1 would work"},
      {"--for torchtitan --layout 'E||t*6|L'",
       "--layout has an empty stage, which torchtitan cannot run; give each stage a layer"},
      {"--recompute some", "--recompute takes none, selective, full or a count of blocks, not 'some'"},
      {"--for megatrom", "unknown framework 'megatrom'; did you mean 'megatron'?"},
      {"--memory-limit 72", "--memory-limit 72 is in bytes; give a size such as 72GiB"}};
  for (const auto& [flags, message] : cases) {
    const test::Outcome outcome = plan(flags);
    EXPECT_EQ(outcome.status, 2) << flags;
    EXPECT_EQ(outcome.err, formatted("pipeplan: error: {}\n", message));
  }
}

TEST_F(PlanCommand, TheHardwareThatItPrintsIsAFileOfTheSameHardware) {
  const json report = json::parse(plan("--json").out);
  scratch.write("ours.json", report["hardware"].dump());
  EXPECT_EQ(json::parse(plan("--json", "--hardware ours.json --gpus 8").out), report);
}

TEST_F(PlanCommand, BadHardwareIsNamedAtItsPlace) {
  const auto error_for = [&](std::string_view text) {
    scratch.write("ours.json", text);
    return plan("--precision fp8", "--hardware ours.json --gpus 8")
        .err.substr(std::string_view("pipeplan: error: ").size());
  };
  EXPECT_EQ(error_for(R"({"base": "h100-80gb", "memory": 80})"),
            "ours.json:1:33: 'memory' is a size such as \"80GiB\", not 80 bytes\n");
  EXPECT_EQ(error_for(R"({"base": "b200", "node_efficiency": 55})"),
            "ours.json:1:37: 'node_efficiency' must be from 0.01 to 1, not 55\n");
  EXPECT_TRUE(
      error_for(R"({"memory": "8GiB"})").starts_with("ours.json:1:1: the hardware needs 'tflops', or a 'base'"));
  EXPECT_EQ(error_for(R"({"base": "a100-80gb"})"),
            "custom hardware has no 8-bit products; leave out --precision fp8\n");
}

}  // namespace
}  // namespace pipeplan
