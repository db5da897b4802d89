// What torchtitan refuses: see its config/validation.py. Its config is a Python object, so the settings are
// written as `plan` names them, and pipeplan.torchtitan.apply sets them.

#include "runtimes/torchtitan/trainer.h"

#include "io/json_writer.h"
#include "pipeplan/formats.h"
#include "runtimes/block_parts.h"
#include "runtimes/torchtitan/modules.h"
#include "support/escape.h"
#include "support/text.h"

namespace pipeplan::torchtitan {
namespace {

/// The default of torchtitan's `loss.num_chunks`.
constexpr std::uint64_t loss_chunks = 8;

std::string method_obstacle(const RunSettings& settings) {
  if (settings.zero < 2) return formatted("torchtitan takes --zero 3 or 2, not {}", settings.zero);
  if (settings.recompute == RecomputeMethod::first_blocks) {
    return formatted("torchtitan recomputes every block (--recompute full) or none, not the first {} of a stage",
                     settings.recomputed_blocks);
  }
  if (settings.recompute == RecomputeMethod::selective) {
    return "torchtitan's selective checkpointing is not --recompute selective: it keeps the attention's output and "
           "recomputes cheaper operations, which is nearest to --recompute none";
  }
  if (settings.chunks > 1 && settings.pp == 1)
    return formatted("torchtitan runs --chunks {} only with --pp 2 or more", settings.chunks);
  return {};
}

std::string settings_obstacle(const Architecture& model, const Job& job, const RunSettings& settings) {
  std::string obstacle = method_obstacle(settings);
  if (obstacle.empty()) obstacle = sequence_obstacle("torchtitan", job, settings);
  if (!obstacle.empty()) return obstacle;
  if (const std::uint64_t tokens = std::uint64_t{job.seq_len} / settings.cp * settings.microbatch_size;
      tokens % loss_chunks != 0 && (!job.splits_backwards || settings.pp <= 1)) {
    return formatted(
        "torchtitan's chunked loss needs a multiple of {} tokens on each GPU, but --seq-len {} x "
        "--microbatch-size {} / --cp {} is {}",
        loss_chunks, job.seq_len, settings.microbatch_size, settings.cp, tokens);
  }
  if (settings.pp > 1 && model.modules.back().uses_tied_weights())
    return formatted("torchtitan cannot keep the model's head tied to its embedding across --pp {}", settings.pp);

  const BlockParts parts(model);
  if (settings.pp > 1 && parts.mtp_layers > 0)
    return formatted("torchtitan runs --mtp-layers {} only with --pp 1, not {}", parts.mtp_layers, settings.pp);
  if (!parts.experts.empty() && settings.ep < settings.tp)
    return formatted("torchtitan needs --ep to be at least --tp {}, not {}", settings.tp, settings.ep);
  obstacle = tensor_obstacle(parts, settings.tp);
  for (const Attention& attention : parts.attentions) {
    if (obstacle.empty() && attention.key_heads % settings.tp != 0) {
      obstacle = formatted("torchtitan needs --tp {} to divide the model's {}", settings.tp,
                           count_of(attention.key_heads, "key-value head"));
    }
  }
  return obstacle.empty() ? fp8_obstacle(model, parts, job, settings) : obstacle;
}

std::string launch_obstacle(const Architecture& model, const Job& job) {
  if (!ships(model.facts)) {
    return formatted("torchtitan 0.4 ships no {} model to write files for; plan without -o, or try --for megatron",
                     quote(model.facts.model_type));
  }
  if (job.plain_attention) return "torchtitan has only fused attention kernels; leave out --attention plain";
  if (job.fp8 && job.generation != GpuGeneration::blackwell && job.generation != GpuGeneration::unknown)
    return "torchtitan's only FP8 recipe is MXFP8, which needs Blackwell; leave out --precision fp8, or try --for "
           "megatron";
  return {};
}

std::string settings_json(const Architecture& model, const Job& job, const RunSettings& settings) {
  const BlockParts parts(model);
  JsonObject file;
  file.add_string("format", "pipeplan-torchtitan").add("version", 1).add_string("model_type", model.facts.model_type);
  file.add("parameters", model.parameters()).add("blocks", parts.blocks).add("mtp_layers", parts.mtp_layers);
  file.add("tp", settings.tp).add("pp", settings.pp).add("cp", settings.cp).add("ep", settings.ep);
  file.add("dp", settings.dp).add("zero", settings.zero).add_boolean("sequence_parallel", settings.sequence_parallel);
  file.add("seq_len", job.seq_len).add("microbatch_size", settings.microbatch_size);
  file.add("microbatches", settings.microbatches);
  file.add_string("recompute", settings.recompute == RecomputeMethod::full ? "full" : "none");
  file.add_string("precision", job.fp8 ? "fp8" : "bf16");
  return file.lines() + '\n';
}

std::vector<std::string> get_launch_notes(const Architecture& /*model*/, const Job& job) {
  if (!job.fp8) return {};
  return {"give build_model_config an MXFP8LinearConverter, which needs Blackwell; apply refuses a model without one"};
}

LaunchFiles write_settings(const Architecture& model, const Job& job, const RunSettings& settings,
                           const Partition& split) {
  const auto usage = [](const std::string& directory) {
    return formatted(
        "pipeplan.torchtitan.apply(config, \"{}\")\n"
        "in the Python function that makes your torchtitan config, once it has its model",
        replaced(directory, {{'\\', R"(\\)"}, {'"', R"(\")"}}));
  };
  LaunchFiles launch{.files = {{"torchtitan.json", settings_json(model, job, settings)}},
                     .usage = usage,
                     .notes = get_launch_notes(model, job)};
  if (settings.pp > 1) {
    launch.files.push_back({"parts.json", write_parts(split)});
    launch.files.push_back({"schedule.csv", to_text(split.plan.schedule.value(), Format::torch_csv)});
  }
  return launch;
}

}  // namespace

constexpr Trainer trainer{.settings_obstacle = settings_obstacle,
                          .launch_obstacle = launch_obstacle,
                          .get_launch_notes = get_launch_notes,
                          .write = write_settings,
                          .zero = 3,
                          .loads_schedules = true};

}  // namespace pipeplan::torchtitan
