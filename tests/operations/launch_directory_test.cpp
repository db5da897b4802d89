#include "operations/launch_directory.h"

#include <gtest/gtest.h>

#include "helpers/scratch.h"
#include "pipeplan/error.h"
#include "support/output_file.h"
#include "support/text.h"

namespace pipeplan::test {
namespace {

class LaunchDirectory : public testing::Test {
 protected:
  /// Returns the error's message from after the directory's path, or an empty string.
  std::string write_plan(const std::vector<LaunchFile>& files, bool force = false) const {
    try {
      write_launch_directory(scratch.path("launch"), files, {}, force);
      return {};
    } catch (const Error& error) {
      const std::string message = error.what();
      return message.substr(message.find("launch") + std::string_view("launch").size());
    }
  }
  /// Each line of each file but the manifest, after the file's name.
  std::string dump_files() const {
    return scratch.run("cd launch; grep -r --exclude .pipeplan-manifest . | LC_ALL=C sort").out;
  }

  Scratch scratch;
  const std::vector<LaunchFile> megatron_plan{{"megatron.args", "--num-layers 2\n"}, {"workload.json", "m\n"}};
  const std::vector<LaunchFile> torchtitan_plan{
      {"torchtitan.json", "t\n"}, {"schedule.csv", "t\n"}, {"workload.json", "t\n"}};
};

TEST_F(LaunchDirectory, ASecondPlanReplacesAllOfTheFirstAndNothingElse) {
  EXPECT_EQ(write_plan(torchtitan_plan), "");
  scratch.write("launch/notes.txt", "mine\n");
  scratch.write("launch/parts.json", "mine\n");
  EXPECT_EQ(write_plan(megatron_plan), "");
  EXPECT_EQ(dump_files(), "megatron.args:--num-layers 2\nnotes.txt:mine\nparts.json:mine\nworkload.json:m\n");
}

TEST_F(LaunchDirectory, AnEditedFileIsReplacedOrRemovedOnlyWithForce) {
  write_plan(megatron_plan);
  scratch.write("launch/megatron.args", "--num-layers 2\r\n");
  EXPECT_EQ(write_plan(megatron_plan), "") << "other line endings are no edit";
  scratch.write("launch/megatron.args", "--num-layers 3\n");
  for (const auto& plan : {megatron_plan, torchtitan_plan}) {
    EXPECT_EQ(write_plan(plan),
              "', this plan would replace or remove megatron.args (edited since `plan` wrote there); give --force to "
              "do so, or choose another directory");
    EXPECT_EQ(dump_files(), "megatron.args:--num-layers 3\nworkload.json:m\n");
  }
  EXPECT_EQ(write_plan(torchtitan_plan, true), "");
  EXPECT_EQ(dump_files(), "schedule.csv:t\ntorchtitan.json:t\nworkload.json:t\n");
}

TEST_F(LaunchDirectory, APlanWithoutAManifestNeedsForceUnlessItIsTheSame) {
  for (const LaunchFile& file : megatron_plan) scratch.write("launch/" + file.name, file.text);
  scratch.write("launch/schedule.csv", "mine\n");
  EXPECT_EQ(write_plan(megatron_plan), "");
  EXPECT_TRUE(scratch.exists("launch/schedule.csv"));

  scratch.write("launch/torchtitan.json", R"({"format": "pipeplan-torchtitan"})");
  EXPECT_TRUE(write_plan(megatron_plan)
                  .contains("schedule.csv, torchtitan.json (not in .pipeplan-manifest, so possibly edited)"));
  EXPECT_EQ(write_plan(megatron_plan, true), "");
  EXPECT_EQ(dump_files(), "megatron.args:--num-layers 2\nworkload.json:m\n");
}

TEST_F(LaunchDirectory, OnlyLaunchArgumentsThatPlanWroteCountAsAnEarlierPlan) {
  scratch.write("launch/megatron.args", "--num-layers 9\n");
  EXPECT_EQ(write_plan(torchtitan_plan, true), "");
  EXPECT_TRUE(scratch.exists("launch/megatron.args"));
  scratch.write("launch/megatron.args", "# Arguments on 8 GPUs, from `pipeplan plan`.\n--num-layers 9\n");
  EXPECT_EQ(write_plan(torchtitan_plan, true), "");
  EXPECT_FALSE(scratch.exists("launch/megatron.args"));
}

TEST_F(LaunchDirectory, ForceReplacesNoFileOfAnotherKind) {
  scratch.write("launch/workload.json", R"({"model_type": "llama"})");
  EXPECT_TRUE(
      write_plan(megatron_plan, true).starts_with("/workload.json' is a model's config, and would be replaced"));
  EXPECT_EQ(dump_files(), "workload.json:{\"model_type\": \"llama\"}\n");
}

TEST_F(LaunchDirectory, AManifestNamesNoFileOutsideItsDirectory) {
  scratch.write("outside.txt", "mine");
  scratch.write("launch/.pipeplan-manifest", "0  ../outside.txt\n0  " + scratch.path("outside.txt"));
  EXPECT_EQ(write_plan(megatron_plan, true), "");
  EXPECT_EQ(scratch.read("outside.txt"), "mine");
}

TEST_F(LaunchDirectory, AFailedWriteLeavesTheEarlierPlanAndNoNewDirectory) {
  scratch.write("config.json", R"({"model_type": "llama", "num_hidden_layers": 4})");
  const std::string command =
      "pipeplan plan config.json --hardware h100 --gpus 2 --global-batch 128 --seq-len 128 --pp 2 --microbatch-size 1 "
      "--layout even --chunks 1 ";
  ASSERT_EQ(scratch.run(command + "-o launch").status, 0);
  const std::string earlier_plan = dump_files();
  // Only the schedule, which is written last, exceeds this size.
  for (const std::string directory : {"launch", "new/launch"}) {
    EXPECT_EQ(scratch.run(formatted("ulimit -f 16; {}--recompute full -o {}", command, directory)).err,
              "pipeplan: error: cannot write '" + directory + "/schedule.json': File too large\n");
  }
  EXPECT_EQ(dump_files(), earlier_plan);
  EXPECT_FALSE(scratch.exists("new"));
}

TEST_F(LaunchDirectory, AFailedRenameIsRolledBack) {
  const std::vector<std::string> removed{scratch.path("launch/missing"), scratch.write("launch/stale", "old\n")};
  const std::vector<FileText> written{{scratch.write("launch/kept", "old\n"), "new\n"}};
  EXPECT_THROW(replace_files(written, removed), Error);
  EXPECT_EQ(dump_files(), "kept:old\nstale:old\n");
}

}  // namespace
}  // namespace pipeplan::test
