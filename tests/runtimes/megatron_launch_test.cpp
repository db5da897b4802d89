#include <gtest/gtest.h>

#include "pipeplan/check.h"
#include "pipeplan/error.h"
#include "pipeplan/kinds.h"
#include "runtimes/megatron/launch.h"
#include "runtimes/megatron/layer_layout.h"
#include "runtimes/megatron/words.h"
#include "support/text.h"

namespace pipeplan::test {
namespace {

constexpr std::string_view small_launch =
    "--num-layers 8 --pipeline-model-parallel-size 2 --micro-batch-size 1 --global-batch-size 8 ";

std::string words_text(std::string_view text) {
  std::string all;
  for (const ShellWord& word : shell_words(text)) append(all, "[{}]", word.text);
  return all;
}

Verdict launched(std::string_view text, const CheckOptions& options = {.gpus = 2}) {
  return megatron::check_launch(Source("run.args", std::string(text)), options);
}

Verdict small_launch_with(std::string_view more, const CheckOptions& options = {.gpus = 2}) {
  return launched(formatted("{}{}", small_launch, more), options);
}

std::string said(const Verdict& verdict) {
  std::vector<std::string> messages;
  messages.reserve(verdict.report.findings.size());
  for (const Finding& finding : verdict.report.findings) messages.push_back(finding.message);
  return join(messages, "\n");
}

bool mentions(const std::string& text, std::string_view words) { return text.find(words) != std::string::npos; }

TEST(ShellWords, AreSplitAsAShellSplitsThem) {
  EXPECT_EQ(words_text("a\\\r\nb 'c d'\"e\\\"\" f\\ g # h 'i\r\nj#k '';l"), "[ab][c de\"][f g][j#k][][l]");
  EXPECT_EQ(words_text("a $((1 + (2))) `# why` \"${b:-c d}\""), "[a][$((1 + (2)))][`# why`][${b:-c d}]");
  EXPECT_EQ(words_text("--note \"--a 1\" --b=\"c --d\""), "[--note][--a 1][--b=c --d]");
}

TEST(ShellWords, ListsAreOpenedAndLayoutsKeptWhole) {
  EXPECT_EQ(words_text("A=(--a E(t|)*2L) A+=(\n\"--b 1\" # c\n--d 2)"), "[--a][E(t|)*2L][--b][1][--d][2]");
  EXPECT_EQ(words_text("A=\"$A --a \\\n 1 --b \\\"t|t\\\"\" bash -c '--c 2'"),
            "[$A][--a][1][--b][t|t][bash][-c][--c][2]");
}

TEST(ShellWords, ProseAndCommandsHideNoFlags) {
  EXPECT_EQ(words_text("cat <<'END'\ndon't --a\nEND\n'b c'"), "[cat][END][dont][--a][END][b c]");
  EXPECT_EQ(words_text("$(tr \")\" '(') --a"), "[$(tr \")\" '(')][--a]");
  EXPECT_EQ(words_text("A=\"--a\n  # --b\n--c # d\" e"), "[--a][--c][e]");
}

TEST(LayerLayout, ExpandsGroupsAndThenLetters) {
  EXPECT_EQ(expand_layout("E,t*2|(t*2|)*2m*0|*2L"), "Ett|tt|tt|||L");
  for (const char* layout :
       {"E(t)L", "E((t)*2|)*2L", "Et*L", "E tL", "E()*2L", "E(t*999999|)*999999L", "t*99999999999999999999"})
    EXPECT_THROW(expand_layout(layout), InputError) << layout;
}

TEST(LayerLayout, IsMendedInItsLightestOrHeaviestStages) {
  EXPECT_EQ(mended_layout("Ett|t|ttt|ttL", 4, 9, 0), "E(tt|)*2ttt|ttL");
  EXPECT_EQ(mended_layout("E|t*5|L", 3, 0, 1), "E(|)*2mL");
}

TEST(MegatronLaunch, IsTimedAtOneALayer) {
  EXPECT_EQ(small_launch_with("").schedule.value().makespan(), (8 + 1) * 4 * 3);
  EXPECT_EQ(small_launch_with("--num-virtual-stages-per-pipeline-rank=2").schedule.value().makespan(),
            (16 + 1) * 2 * 3);
  EXPECT_EQ(small_launch_with("--pipeline-model-parallel-layout Et*4|t*4L").schedule.value().makespan(),
            (8 + 1) * 5 * 3);
  EXPECT_EQ(small_launch_with("", {.run = {.backward = 1}, .gpus = 4}).schedule.value().makespan(), (4 + 1) * 4 * 2);
  EXPECT_TRUE(small_launch_with("--pipeline-model-parallel-layout Et*8||L|").schedule);
}

TEST(MegatronLaunch, SaysEachFaultOnceWithASettingThatWorks) {
  const std::vector<std::pair<std::string_view, std::string_view>> cases{
      {"--num-layers 8.0", "needs a whole number from 1, not '8.0'"},
      {"--num-layers", "needs a value"},
      {"--num-layers 99999999999999999999", "exceeds the limit of 65536"},
      {"--num-layers \"$N\"", "'$N', and variables are not expanded; let the script print"},
      {"\nif true; then A=(--num-layers 7); fi", "inside an `if`"},
      {"--lr '3", "this quote is never closed"},
      {"--account-for-loss-in-pipeline-split=true", "takes no value"},
      {"--num-layers 7", "give --account-for-loss-in-pipeline-split, or give --decoder-last-pipeline-num-layers 3"},
      {"--num-layers-per-virtual-pipeline-stage 3", "give --num-layers-per-virtual-pipeline-stage 2"},
      {"--decoder-first-pipeline-num-layers 3 --decoder-last-pipeline-num-layers 3", "last-pipeline-num-layers 5"},
      {"--pipeline-model-parallel-layout Et*4|t*3L", "layout 'Et*4|t*4L'"},
      {"--pipeline-model-parallel-layout Et*8|m|m|L --mtp-num-layers 2", "in one stage"},
      {"--pipeline-model-parallel-layout Et*8|m||L --mtp-num-layers 1", "in the last 2 stages"},
      {"--num-virtual-stages-per-pipeline-rank 2 --global-batch-size 7", "per-virtual-pipeline-stage 4"},
      {"--tensor-model-parallel-size 2", "run on 4 GPUs, or give --tensor-model-parallel-size 1"},
      {"--micro-batch-size 3", "give --global-batch-size 9"},
      {"--global-batch-size 4000000000", "limit"},
      {"--hidden-size 100 --num-attention-heads 8", "give --num-attention-heads 10"}};
  for (const auto& [more, words] : cases) {
    const Verdict verdict = small_launch_with(more);
    EXPECT_EQ(verdict.report.count(Severity::error), 1) << more;
    EXPECT_PRED2(mentions, said(verdict), words);
  }
}

TEST(MegatronLaunch, PassesOverWhatNoRuleNeeds) {
  EXPECT_EQ(said(small_launch_with("--seq-length $S --num-experts $E --save $DIR --gpus 3\nif a; then b --lr 1; fi")),
            "");
  EXPECT_EQ(said(launched(formatted("--num-layers $N {}", small_launch))), "");
}

TEST(MegatronLaunch, NeverPassesInSilenceWhatItDidNotCheck) {
  EXPECT_FALSE(launched("").report.valid());
  EXPECT_FALSE(launched("python train.py --lr 1").report.valid());
  EXPECT_PRED2(mentions, said(launched("--micro-batch-size 1")), "no --num-layers");
  EXPECT_PRED2(mentions, said(small_launch_with("", {})), "without --gpus");
  EXPECT_PRED2(mentions, said(small_launch_with("--num_layers 7")), "spells it --num-layers");
  EXPECT_PRED2(mentions, said(small_launch_with("--hybrid-layer-pattern M*")), "is not checked");
  EXPECT_PRED2(mentions, said(small_launch_with("B=(--num-layers 6)")), "in an earlier list");
  EXPECT_FALSE(small_launch_with("", {.max_bubble = 1}).report.valid());
}

TEST(MegatronLaunch, IsHeldToTheRun) {
  const auto rule = [](WorkloadOptions run) {
    return small_launch_with("", {.run = std::move(run), .gpus = 2}).report.findings.at(0).rule;
  };
  EXPECT_EQ(said(small_launch_with(
                "", {.run = {.devices = 2, .chunks = 1, .microbatches = 8, .memory_limit = 2}, .gpus = 2})),
            "");
  EXPECT_EQ(rule({.devices = 4}), Rule::workload_mismatch);
  EXPECT_EQ(rule({.chunks = 2}), Rule::workload_mismatch);
  EXPECT_EQ(rule({.microbatches = 4}), Rule::workload_mismatch);
  EXPECT_EQ(rule({.memory_limit = 1}), Rule::memory);
  EXPECT_EQ(
      rule({.workload = small_launch_with("--pipeline-model-parallel-size 1").schedule.value().workload().spec()}),
      Rule::workload_mismatch);
}

TEST(MegatronTarget, NamesTheFlagsThatRunASchedulesOrder) {
  const auto verdict_on = [](const Verdict& launch) {
    return check(launch.schedule.value(), {.target = Target::megatron});
  };
  const Verdict grouped = verdict_on(small_launch_with(
      "--num-virtual-stages-per-pipeline-rank 2 --microbatch-group-size-per-virtual-pipeline-stage 3"));
  EXPECT_TRUE(grouped.report.valid());
  EXPECT_PRED2(mentions, said(grouped),
               "pipeline-rank 2 --microbatch-group-size-per-virtual-pipeline-stage 3 and a batch of 8");

  const Workload workload = small_launch_with("").schedule.value().workload();
  const Verdict gpipe = verdict_on({.schedule = Schedule(workload, find_kind("gpipe").order(workload, 4))});
  EXPECT_FALSE(gpipe.report.valid());
  EXPECT_PRED2(mentions, said(gpipe), "on device 0 it runs 0.B#0 where this has 0.F#2");
  EXPECT_TRUE(verdict_on({.schedule = Schedule(workload, find_kind("1f1b").order(workload, 4))}).report.valid());
}

}  // namespace
}  // namespace pipeplan::test
