#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "estimate/hardware.h"
#include "helpers/scratch.h"
#include "pipeplan/error.h"
#include "pipeplan/kinds.h"
#include "support/text.h"

namespace pipeplan::test {
namespace {

/// The name of what `find` finds, or else the error's message.
template <typename Find>
std::string get_name_or_error(const Find& find, const std::string& word) {
  try {
    return std::string(find(word).name);
  } catch (const Error& error) {
    return error.what();
  }
}

TEST(KindNames, MayBeInAnyCaseOrAsPyTorchHasThem) {
  for (const auto& [class_name, name] :
       std::vector<std::pair<std::string, std::string>>{{"GPipe", "gpipe"},
                                                        {"1F1B", "1f1b"},
                                                        {"Interleaved1F1B", "interleaved"},
                                                        {"LoopedBFS", "looped-bfs"},
                                                        {"InterleavedZeroBubble", "interleaved-zb"},
                                                        {"ZBVZeroBubble", "zb-v"},
                                                        {"DualPipeV", "dualpipe-v"},
                                                        {"ForwardOnly", "inference"},
                                                        {"ZB_H1", "zb-h1"}}) {
    for (const std::string& word :
         {class_name, lower_case(class_name), "Schedule" + class_name, "_Schedule" + class_name})
      EXPECT_EQ(get_name_or_error(find_kind, word), name);
  }
  EXPECT_TRUE(get_name_or_error(find_kind, "PipelineScheduleMulti")
                  .starts_with("'PipelineScheduleMulti' is a base class in PyTorch"));
}

TEST(KindNames, NoTypoLeadsFromFullBackwardsToSplitOnes) {
  EXPECT_EQ(get_name_or_error(find_kind, "Interleave1F1B"),
            "unknown kind 'Interleave1F1B'; did you mean 'interleaved'?");
  EXPECT_EQ(get_name_or_error(find_kind, "interleaved-fb"),
            "unknown kind 'interleaved-fb'; did you mean 'interleaved'?");
  EXPECT_EQ(get_name_or_error(find_kind, "interleave-zb"),
            "unknown kind 'interleave-zb'; did you mean 'interleaved-zb'?");
  EXPECT_EQ(get_name_or_error(find_kind, "v-haf"), "unknown kind 'v-haf'; did you mean 'v-half'?");
  for (const std::string name : {"gpipe", "1f1b", "interleaved", "interleaved-1f1b", "looped-bfs", "chimera"}) {
    for (std::size_t index = 0; index <= name.size(); ++index) {
      for (std::size_t length = 0; length < 4; ++length) {
        for (const char* typed : {"", "b", "v", "z", "dual"}) {
          const std::string word = std::string(name).replace(index, length, typed);
          const std::string message = get_name_or_error(find_kind, word);
          const std::size_t question = message.find("mean '");
          if (question == std::string::npos || word.contains("zb") || word.contains("dual")) continue;
          const std::string suggestion = message.substr(question + 6, message.size() - question - 8);
          EXPECT_NE(find_kind(suggestion).backwards, Backwards::split) << message;
        }
      }
    }
  }
}

TEST(HardwareNames, MayOmitTheMemoryOrBeAsTheDriverHasThem) {
  for (const auto& [word, name] :
       std::vector<std::pair<std::string, std::string>>{{"h100", "h100-80gb"},
                                                        {"H100-SXM", "h100-80gb"},
                                                        {"NVIDIA H100 80GB HBM3", "h100-80gb"},
                                                        {"NVIDIA A100-SXM4-40GB", "a100-40gb"},
                                                        {"a100_80gb", "a100-80gb"},
                                                        {"h200-141gb", "h200"},
                                                        {"AMD Instinct MI300X", "mi300x"}})
    EXPECT_EQ(get_name_or_error(find_hardware, word), name);
  EXPECT_EQ(get_name_or_error(find_hardware, "A100"),
            "hardware 'A100' has several memory sizes; give a100-40gb or a100-80gb");
  for (const std::string word : {"h100-pcie", "h100-94gb", "h10"})
    EXPECT_TRUE(get_name_or_error(find_hardware, word).starts_with("unknown hardware")) << word;
}

TEST(FlagAliases, WorkWhereverTheirCounterpartsDo) {
  const Scratch scratch;
  scratch.write("config.json", R"({"model_type": "llama", "num_hidden_layers": 6})");
  scratch.write("h100/notes.txt", "a directory does not hide the hardware of its name");
  const auto run_json = [&](const std::string& line) {
    return nlohmann::json::parse(scratch.run("pipeplan " + line + " --json").out);
  };
  const nlohmann::json plan = run_json(
      "plan config.json --hardware h100 --gpus 2 --seq-len 128 --pp 2 --top 1 --kind Interleaved1F1B "
      "--global-batch-size 12 --micro-batch-size 2 --vpp 3")["plans"][0];
  EXPECT_EQ(formatted("{} {} {}", plan["microbatches"].dump(), plan["microbatch_size"].dump(), plan["chunks"].dump()),
            "6 2 3");
  const nlohmann::json split = run_json(
      "partition config.json --devices 2 --microbatches 2 --seq-len 128 --kind LoopedBFS --vpp 3 --micro-batch-size 2");
  EXPECT_EQ(split["stages"].size(), 6U);
  EXPECT_EQ(split["microbatch_size"], 2);
  EXPECT_EQ(run_json("compare --devices 2 --microbatches 2 --vpp 3 --row Interleaved1F1B -o a.csv")["blocks"], 24);

  scratch.write("pipeplan.json", R"({"checks": [{"files": ["a.csv"], "vpp": 2}]})");
  EXPECT_TRUE(scratch.run("pipeplan check").out.contains("but the run has 2 chunks on each"));
  scratch.write("pipeplan.json", R"({"checks": [{"files": ["a.csv"], "chunks": 3, "vpp": 3}]})");
  EXPECT_TRUE(scratch.run("pipeplan check").err.ends_with("'vpp' is another spelling of 'chunks'; keep one\n"));
  EXPECT_EQ(scratch.run("pipeplan check a.csv --vpp 3 --chunks 2").err,
            "pipeplan: error: --chunks: At Most 1 required but received 2; see --help\n");
}

}  // namespace
}  // namespace pipeplan::test
