#include <memory>

#include "cli/command.h"
#include "cli/console.h"
#include "estimate/hardware.h"
#include "pipeplan/error.h"
#include "pipeplan/run_plan.h"
#include "planner/details.h"
#include "support/escape.h"
#include "support/text.h"

namespace pipeplan::cli {
namespace {

struct PlanFlags {
  std::string model;
  std::optional<std::string> hardware;
  std::optional<std::string> from;
  std::optional<std::string> output;
  RunPlanOptions options;
  bool force = false;
  bool json = false;
};

RunPlans plan_interactively(const ModelLayers& model, RunPlanOptions options) {
  Watch watch;
  options.cancelled = Watch::interrupted;
  options.on_progress = [&](const RunPlanProgress& progress) {
    watch.show(
        formatted("searching {}%{} (Ctrl-C keeps the best)", static_cast<int>(progress.done * 100),
                  progress.step_seconds ? formatted(": {:.3g} s a step", progress.step_seconds->to_double()) : ""));
  };
  return plan_run(model, options);
}

int run_plan(PlanFlags& flags) {
  if (flags.model == "-" && flags.from == "-") throw Error("only one of MODEL and --from can be standard input");
  if (flags.force && !flags.output) throw Error("--force replaces edited files, and needs -o DIRECTORY");
  const ModelLayers model(Source::read(flags.model, limits::model_file));
  flags.options.hardware = flags.hardware.value_or("");
  if (flags.from) flags.options.from = Source::read(*flags.from, limits::launch_file);
  const RunPlans result = plan_interactively(model, flags.options);
  const bool fits = result.status == Status::ok;
  const std::string usage = fits && flags.output ? save_launch(result, *flags.output, flags.force) : "";
  if (flags.json) {
    print(to_json(result) + '\n');
    if (!usage.empty()) print_message(Severity::note, usage.substr(0, usage.size() - 1));
  } else if (fits || result.details->request.fixed.are_complete()) {
    print(terminal_text(result, {output_width(), wants_colour(Stream::output)}) + (usage.empty() ? "" : '\n' + usage));
  }
  for (const std::string& note : result.notes) print_message(Severity::note, note);
  if (!fits) print_message(Severity::error, result.message);
  return fits ? 0 : 1;
}

void declare_settings(Flags& flags, RunPlanOptions& options) {
  flags.group("Searched unless given");
  flags.count("--tp", "T", options.tp, "Tensor parallelism");
  flags.count("--pp", "P", options.pp, "Pipeline parallelism");
  flags.count("--cp", "C", options.cp, "Context parallelism");
  flags.count("--ep", "E", options.ep, "Expert parallelism");
  flags.count("--zero", "0|1|3", options.zero, "Shard nothing, the optimiser, or all (FSDP)", 0);
  const auto read_yes_or_no = [&options](const std::string& word) {
    if (word != "yes" && word != "no") throw Error(formatted("expected yes or no, not {}", quote(word)));
    options.sequence_parallel = word == "yes";
  };
  flags.custom("--sequence-parallel", "yes|no", read_yes_or_no, "Divide the norms among the tensor ranks too");
  flags.count("--microbatch-size", "B", options.microbatch_size, "Sequences in a micro-batch");
  flags.text("--kind", "KIND", options.kind, "The schedule");
  flags.count("--chunks", "V", options.chunks, "Stages on each pipeline rank");
  flags.text("--layout", "STRING|even", options.layout, "The split, as Megatron-LM spells it");
  flags.text("--recompute", "HOW", options.recompute, "none, selective, full, or so many blocks of each stage");
}

Runner declare_plan(Flags& flags) {
  const auto state = std::make_shared<PlanFlags>();
  RunPlanOptions& options = state->options;
  flags.required_positional("MODEL", state->model, "A Hugging Face config.json or a model file; - for standard input");
  flags.text("--hardware", "NAME|FILE", state->hardware, join(hardware_names()));
  flags.count("--gpus", "N", options.gpus, "All the GPUs of the job");
  flags.count("--global-batch", "B", options.global_batch, "Sequences in a step");
  flags.count("--seq-len", "TOKENS", options.seq_len, "Tokens in a sequence");
  flags.text("--for", "FRAMEWORK", options.framework, "megatron (the default) or torchtitan");
  declare_settings(flags, options);
  flags.group("The run");
  flags.text("--attention", "flash|plain", options.attention, "The attention kernel (default flash)");
  flags.text("--precision", "bf16|fp8", options.precision, "Of the blocks' matrix products (default bf16)");
  flags.count("--mtp-layers", "N", options.mtp_layers, "Multi-token prediction layers (default 0)", 0);
  flags.memory("--memory-limit", "L", options.memory_limit, "For each GPU (default: 90% of its memory)");
  flags.text("--from", "FILE.args", state->from, "Compare with your own Megatron-LM arguments");
  flags.group("Output");
  flags.count("--top", "N", options.top, formatted("How many plans to list (default {})", RunPlanOptions::default_top));
  flags.text("-o,--output", "DIRECTORY", state->output, "Write the files that launch the best plan");
  flags.toggle("--force", state->force, "Replace the files there even if they were edited");
  flags.toggle("--json", state->json, "Print only the figures, as JSON");
  flags.footer(
      "The first four options are required. A hardware file changes a built-in one: {\"base\": \"h100-80gb\", "
      "\"network_gb_per_s\": 25}\n"
      "\n"
      "Examples:\n"
      "  pipeplan plan config.json --hardware h100-80gb --gpus 256 --global-batch 512 --seq-len 8192 -o launch\n"
      "  pipeplan plan config.json --hardware h100-80gb --gpus 64 --global-batch 128 --seq-len 8192 --from my.args");
  return [state] { return run_plan(*state); };
}

const Command plan_command(75, "plan", "Choose how to train a model on a cluster, and write the launch", declare_plan);

}  // namespace
}  // namespace pipeplan::cli
