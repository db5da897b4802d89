// Beyond the rules of faults.h, what the layers refuse as they are built or run: see moe_layer.py and attention.py, and
// Transformer Engine's context_parallel.py.

#include "runtimes/megatron/trainer.h"

#include <algorithm>
#include <utility>

#include "pipeplan/error.h"
#include "runtimes/block_parts.h"
#include "runtimes/megatron/arguments.h"
#include "runtimes/megatron/faults.h"
#include "runtimes/megatron/order.h"
#include "runtimes/runtime.h"
#include "support/escape.h"
#include "support/shell.h"
#include "support/text.h"

namespace pipeplan::megatron {
namespace {

/// Whether context parallelism can trade each device's tokens for a share of its heads, as `--cp-comm-type a2a` does.
bool heads_divide_again(const BlockParts& parts, const RunSettings& settings) {
  return std::ranges::all_of(parts.attentions, [&](const Attention& attention) {
    return attention.key_heads % (std::int64_t{settings.tp} * settings.cp) == 0;
  });
}

std::string heads_obstacle(const Architecture& model, const BlockParts& parts, const RunSettings& settings) {
  for (const Attention& attention : parts.attentions) {
    if (!groups_suit_tensor(attention.key_heads, settings.tp)) {
      return formatted("--tp {} is neither a divisor nor a multiple of the model's {} key-value heads", settings.tp,
                       attention.key_heads);
    }
    if (const std::int64_t width = attention.key_heads * (attention.key_size + attention.value_size);
        width % settings.tp != 0)
      return formatted("--tp {} does not divide the keys' and values' width of {}", settings.tp, width);
  }
  if (settings.cp > 1 && has_sinks(model) && !heads_divide_again(parts, settings)) {
    return formatted(
        "with attention sinks, Megatron-LM needs --tp {} x --cp {} to divide the model's {} key-value heads",
        settings.tp, settings.cp, parts.attentions.front().key_heads);
  }
  return {};
}

std::string launch_obstacle(const Architecture& model, const Job& job) {
  try {
    Arguments unused;
    add_model(model, job, 1, unused);
    return {};
  } catch (const Error& error) {
    return formatted(
        "cannot write Megatron-LM's arguments for this {} model: {}; without -o, the plan has the degrees and the "
        "layout "
        "for a launch script of your own",
        quote(model.facts.model_type), error.what());
  }
}

void add_parallelism(const BlockParts& parts, const RunSettings& settings, const Partition& split, Arguments& out) {
  out.add(Flag::tensor, settings.tp);
  if (settings.sequence_parallel && settings.tp > 1) out.add(Flag::sequence_parallel);
  if (settings.cp > 1) {
    out.add(Flag::context, settings.cp);
    // The default ring takes neither windows nor sinks.
    if (std::ranges::any_of(parts.attentions, [](const Attention& each) { return each.window.has_value(); }))
      out.add("--cp-comm-type", heads_divide_again(parts, settings) ? "a2a" : "all_gather");
  }
  if (!parts.experts.empty()) {
    out.add(Flag::expert, settings.ep);
    out.add(Flag::expert_tensor, 1);
  }
  out.add(Flag::pipeline, settings.pp);
  if (settings.pp > 1) {
    const std::string layout = split_format(PartitionFormat::megatron).write(split);
    out.add(Flag::layout, formatted("'{}'", replaced(layout, {{'\n', ""}})));
  }
  if (const std::uint32_t group = megatron_group_size(settings.pp, settings.microbatches);
      settings.chunks > 1 && group != settings.pp)
    out.add(Flag::group, group);
  if (settings.zero > 0) out.add(Flag::distributed_optimizer);
}

void add_recomputation(const RunSettings& settings, Arguments& out) {
  if (settings.recompute == RecomputeMethod::none) return;
  if (settings.recompute == RecomputeMethod::selective) return out.add(Flag::granularity, "selective");
  const bool is_full = settings.recompute == RecomputeMethod::full;
  out.add(Flag::granularity, "full");
  out.add(Flag::recompute_method, is_full ? "uniform" : "block");
  out.add(Flag::recomputed_layers, is_full ? 1 : settings.recomputed_blocks);
}

void add_kernels(const BlockParts& parts, const Job& job, const RunSettings& settings, Arguments& out) {
  out.add("--bf16");
  if (job.fp8) {
    out.add(Flag::fp8, "hybrid");
    out.add("--fp8-recipe", "tensorwise");
  }
  // `flash` would rule out cuDNN's kernel, which latent attention and sinks need.
  out.add(Flag::attention_backend, job.plain_attention ? "unfused" : "auto");
  out.add("--no-create-attention-mask-in-dataloader");
  if (!parts.experts.empty()) {
    out.add("--moe-grouped-gemm");
    out.add("--moe-token-dispatcher-type", "alltoall");
    out.add("--moe-permute-fusion");
  }
  if (settings.zero > 0) {
    out.add(Flag::overlap_reduce);
    out.add(Flag::overlap_gather);
  }
  if (overlaps_tensor_traffic(parts, job, settings)) {
    out.comment(
        "This needs NVLink among the tensor-parallel GPUs, and UB_SKIPMC=1 where it has no multicast, as on A100.");
    out.add(Flag::overlap_tensor);
  }
}

/// The start of the file: all that does not depend on the settings but for `tp`, and so every note.
Arguments make_model_arguments(const Architecture& model, const Job& job, std::uint32_t tp) {
  Arguments out;
  out.comment(
      formatted("Arguments for Megatron-LM's pretrain_gpt.py on {}, from `pipeplan plan`.", count_of(job.gpus, "GPU")));
  out.comment("Add your data, tokenizer, learning rate and iterations after them, where your values win.");
  out.comment("For a trial on random tokens:");
  out.comment("  --mock-data --tokenizer-type NullTokenizer --lr 1e-4 --train-iters 20 --eval-iters 0");
  out.note(
      "gradient accumulation fusion needs Apex's CUDA extensions; without them, add --no-gradient-accumulation-fusion");
  if (const std::string omitted = describe_omitted_mtp_layers(model); !omitted.empty())
    out.comment("Note: " + omitted);  // `plan` itself prints this one.
  out.heading("The model");
  add_model(model, job, tp, out);
  return out;
}

std::vector<std::string> get_launch_notes(const Architecture& model, const Job& job) {
  return make_model_arguments(model, job, 1).notes;
}

LaunchFiles write_arguments(const Architecture& model, const Job& job, const RunSettings& settings,
                            const Partition& split) {
  const BlockParts parts(model);
  Arguments out = make_model_arguments(model, job, settings.tp);
  out.heading(formatted("The degrees, which leave {}", count_of(settings.dp, "data-parallel replica")));
  add_parallelism(parts, settings, split, out);
  out.heading(
      formatted("The batch: {} on each replica", count_of(settings.microbatches, "micro-batch", "micro-batches")));
  out.add(Flag::sequence, job.seq_len);
  out.add(Flag::micro_batch, settings.microbatch_size);
  out.add(Flag::global_batch, job.global_batch);
  add_recomputation(settings, out);
  out.heading("The precision, kernels and overlaps that the estimate assumes");
  add_kernels(parts, job, settings, out);

  // Before Blackwell it refuses tensor and context parallelism without this variable.
  const bool needs_variable = (settings.tp > 1 || settings.cp > 1) && job.generation != GpuGeneration::blackwell;
  const std::string_view variable = needs_variable ? "CUDA_DEVICE_MAX_CONNECTIONS=1 " : "";
  // argparse keeps a flag's last value, so the user's flags come last. xargs only parses and requotes the file: if it
  // ran torchrun, it would do so with part of the arguments after a parse error or past its command length limit.
  const auto usage = [variable](const std::string& directory) {
    return formatted(
        "PLAN=$(grep -v '^#' {} | xargs -r printf '%q ') && "
        "eval \"{}torchrun \\$NODES pretrain_gpt.py ${{PLAN:?}} \\$TRAINING\"\n"
        "where NODES has torchrun's flags, and TRAINING your data, tokenizer, learning rate and iterations",
        shell_word(directory + "/megatron.args"), variable);
  };
  return {.files = {{"megatron.args", std::move(out.text)}}, .usage = usage, .notes = std::move(out.notes)};
}

}  // namespace

bool overlaps_tensor_traffic(const BlockParts& parts, const Job& job, const RunSettings& settings) {
  return may_overlap_tensor_traffic(job, settings) && std::ranges::none_of(parts.attentions, &Attention::is_latent);
}

std::string settings_obstacle(const Architecture& model, const Job& job, const RunSettings& settings) {
  if (settings.zero > 1) return formatted("Megatron-LM takes --zero 0 or 1, not {}", settings.zero);
  if (settings.chunks > 1 && settings.pp == 1)
    return formatted("Megatron-LM runs --chunks {} only with --pp 2 or more", settings.chunks);
  if (settings.chunks > 1 && settings.microbatches < settings.pp) {
    return formatted(
        "Megatron-LM runs --chunks {} only with a micro-batch for each rank of --pp {}, and the batch gives {}",
        settings.chunks, settings.pp, settings.microbatches);
  }
  std::string obstacle = sequence_obstacle("Megatron-LM", job, settings);
  if (!obstacle.empty() || (settings.tp == 1 && settings.cp == 1 && !job.fp8)) return obstacle;

  const BlockParts parts(model);
  if (settings.tp > 1 && !settings.sequence_parallel && !parts.experts.empty())
    return formatted("Megatron-LM trains experts with --tp {} only with --sequence-parallel yes", settings.tp);
  if (parts.mtp_layers > 0 && model.hidden_size % settings.tp != 0) {
    return formatted("--tp {} does not divide the hidden size of {}, as multi-token layers need", settings.tp,
                     model.hidden_size);
  }
  obstacle = tensor_obstacle(parts, settings.tp);
  if (obstacle.empty()) obstacle = heads_obstacle(model, parts, settings);
  return obstacle.empty() ? fp8_obstacle(model, parts, job, settings) : obstacle;
}

constexpr Trainer trainer{.settings_obstacle = settings_obstacle,
                          .launch_obstacle = launch_obstacle,
                          .get_launch_notes = get_launch_notes,
                          .write = write_arguments,
                          .read = read_run,
                          .changes = changed_flags,
                          .kernels = Kernels::transformer_engine,
                          .zero = 1};

}  // namespace pipeplan::megatron
