#include "operations/file_kind.h"

#include <gtest/gtest.h>

#include "helpers/scratch.h"
#include "pipeplan/pipeplan.h"

namespace pipeplan::test {
namespace {

TEST(FileKinds, AreToldFromTheContent) {
  using enum FileKind;
  const Plan plan = generate("1f1b", {.devices = 2, .microbatches = 4000});
  const View view = show(*generate("1f1b", {.devices = 2, .microbatches = 2}).schedule);
  const std::vector<std::pair<FileKind, std::string>> cases{
      {schedule, to_text(*plan.schedule)},
      {schedule, to_text(*plan.schedule, Format::tessel)},
      {schedule, to_text(*plan.schedule, Format::torch_comms_csv)},
      {workload, project_file("schedules/t5.workload.json")},
      {model_config, project_file("examples/models/llama3-8b.json")},
      {model_config, R"({"limit": Infinity, "model_type": "mamba2"})"},
      {model, project_file("examples/models/toy-model.json")},
      {layers, project_file("examples/models/mixed-devices.json")},
      {hardware, R"({"base": "h100"})"},
      {hardware, R"({"memory": "80GiB", "tflops": 100})"},
      {launch_arguments, project_file("examples/megatron/llama3-70b.args")},
      {launch_arguments, project_file("examples/megatron/pretrain.sh")},
      {torchtitan_settings, R"({"format": "pipeplan-torchtitan"})"},
      {torchtitan_parts, R"([["tok_embeddings"], ["layers.0"]])"},
      {check_config, project_file("pipeplan.json")},
      {timeline, project_file("examples/traces/timeline.csv")},
      {timeline, "\xEF\xBB\xBFMy run\r\nStep;Rank;Stage;Op;Microbatch;Start (ms);Duration (ms)\r\n"},
      {trace, R"({"schemaVersion": 1, "traceEvents": [{"ph": "X", )"},
      {trace, R"([{"ph": "X", "name": "PP:0F0"}])"},
      {unknown, to_trace(view)},
      {unknown, to_svg(view)},
      {unknown, to_html(view)},
      {unknown, to_json(plan.figures)},
      {unknown, ""},
      {unknown, R"({"base": "main", "name": "a package"})"},
      {unknown, "model,params\nllama,8B\n"}};
  const Scratch scratch;
  for (const auto& [kind, text] : cases)
    EXPECT_EQ(identify_file(scratch.write("file", text)), kind) << text.substr(0, 80);
}

TEST(FileKinds, NoCommandReplacesAFileOfAnotherKind) {
  const Scratch scratch;
  scratch.write("run.csv", project_file("examples/traces/timeline.csv"));
  scratch.write("layers.json", R"({"devices": 1, "microbatches": 1, "layers": [{"forward": 1, "backward": 2}]})");
  scratch.write("a.csv", "0F0,0B0\n");
  ASSERT_EQ(
      scratch.run("gzip <run.csv >kept.gz; for name in kept kept.svg kept.html; do cp kept.gz $name; done").status, 0);
  for (const auto& [command, written] : std::vector<std::pair<std::string, std::string>>{
           {"generate 1f1b --devices 1 --microbatches 1 -o kept", "a schedule"},
           {"optimize --from a.csv -o kept", "a schedule"},
           {"convert a.csv -o kept", "a schedule"},
           {"compare --devices 2 --microbatches 2 --row 1f1b -o kept", "a schedule"},
           {"calibrate run.csv --schedule kept", "a schedule"},
           {"calibrate run.csv -o kept", "a workload"},
           {"partition layers.json -o kept", "a workload"},
           {"partition layers.json --to deepspeed -o kept", "a file of another kind"},
           {"show a.csv -o kept.svg", "a file of another kind"},
           {"compare a.csv -o kept.html", "a file of another kind"}}) {
    const Outcome outcome = scratch.run("pipeplan " + command);
    EXPECT_EQ(outcome.status, 2) << command;
    EXPECT_EQ(outcome.err, "pipeplan: error: '" + command.substr(command.rfind(' ') + 1) +
                               "' is a timeline, and would be replaced with " + written +
                               "; choose another name, or remove it first\n");
  }
  EXPECT_EQ(scratch.run("for name in kept kept.svg kept.html; do cmp kept.gz $name; done").out, "");
}

TEST(FileKinds, AFileOfTheSameKindOrOfNoneIsReplaced) {
  const Scratch scratch;
  const Schedule schedule = *generate("1f1b", {.devices = 1, .microbatches = 1}).schedule;
  const std::string path = scratch.write("a.csv", "notes");
  for (const Format format : {Format::json, Format::tessel, Format::torch_csv}) {
    save(schedule, path, format);
    EXPECT_EQ(scratch.read("a.csv"), to_text(schedule, format));
  }
  scratch.write("a.csv", project_file("pipeplan.json"));
  EXPECT_THROW(save(schedule, path), Error);
  EXPECT_EQ(scratch.read("a.csv"), project_file("pipeplan.json"));
}

}  // namespace
}  // namespace pipeplan::test
