#include "planner/run_request.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "generators/kind_names.h"
#include "planner/layouts.h"
#include "runtimes/global_batch.h"
#include "support/escape.h"
#include "support/names.h"
#include "support/text.h"

namespace pipeplan {
namespace {

/// The rest is for the driver's context, communication buffers and the allocator's waste.
constexpr double usable_memory = 0.9;

std::uint32_t required_count(std::optional<std::uint32_t> value, std::string_view flag, std::string_view meaning,
                             std::uint32_t most) {
  if (!value) throw Error(formatted("give {}, {}", flag, meaning));
  if (*value == 0) throw Error(formatted("{} must be at least 1", flag));
  if (*value > most) throw Error(formatted("{} {} exceeds the limit of {}", flag, *value, most));
  return *value;
}

/// Whether a flag has the second of its two words. The first is the default.
bool is_second(const std::optional<std::string>& word, std::string_view what, std::string_view first,
               std::string_view second) {
  if (word && word != first && word != second) throw Error(unknown_name(what, *word, {first, second}));
  return word == second;
}

const Runtime* find_framework(const std::string& name) {
  std::vector<std::string_view> names = target_names();
  std::erase_if(names, [](std::string_view target) { return runtime_of(find_target(target))->trainer == nullptr; });
  if (std::ranges::count(names, name) == 0) throw Error(unknown_name("framework", name, names));
  return runtime_of(find_target(name));
}

/// A layout has no letter for a tower, or for a second embedding, so each stays with the layer after it.
Architecture plannable_model(const ModelLayers& layers, std::uint32_t mtp_layers) {
  const std::optional<Architecture>& described = layers.content().architecture;
  if (!described) {
    throw Error(
        "plan needs a Hugging Face config or a model file, whose parts it can divide among GPUs; a layers file has "
        "only "
        "their costs, and is for `pipeplan partition`");
  }
  Architecture model = with_multi_token_layers(*described, mtp_layers);
  std::vector<Module>& modules = model.modules;
  const auto is_lettered = [](const Module& module) {
    return module.role == LayerRole::block || module.role == LayerRole::mtp;
  };
  const auto first = std::ranges::find(modules, LayerRole::block, &Module::role);
  if (first == modules.end()) throw Error("plan needs a model with at least one layer whose role is 'block'");
  const auto end = std::find_if(modules.rbegin(), modules.rend(), is_lettered).base();
  for (auto module = modules.begin(); module != modules.end(); ++module) {
    if (is_lettered(*module) || module + 1 == first) continue;
    module->keep_with_next = true;
    if (module > first && module < end) module->role = LayerRole::other;
  }
  return model;
}

void fix_recompute(const std::string& word, Choices& fixed) {
  if (word.empty() || word.find_first_not_of("0123456789") != std::string::npos) {
    const bool is_selective = word == "selective";
    if (!is_selective && word != "none" && word != "full")
      throw Error(formatted("--recompute takes none, selective, full or a count of blocks, not {}", quote(word)));
    fixed.recompute = is_selective     ? RecomputeMethod::selective
                      : word == "none" ? RecomputeMethod::none
                                       : RecomputeMethod::full;
    return;
  }
  fixed.recomputed_blocks = parse_count(word, 0);
  fixed.recompute = fixed.recomputed_blocks > 0 ? RecomputeMethod::first_blocks : RecomputeMethod::none;
}

void fix_kind(const std::string& word, RunRequest& request) {
  const std::string_view name = resolve_kind_name(word, {optimized_kind});
  if (!request.trainer().loads_schedules && name != "1f1b" && name != "interleaved") {
    throw Error(
        formatted("{} runs only its own orders, 1f1b and interleaved, so it cannot run --kind {}; leave that "
                  "out, or plan --for torchtitan",
                  request.runtime->name, name));
  }
  request.optimizes = request.insists_on_optimize = name == optimized_kind;
  if (request.optimizes) return;
  const Kind& kind = find_kind(name);
  if (kind.backwards == Backwards::none || kind.placement == Placement::two_way)
    throw Error(formatted("plan takes the kinds that train one copy of the model, and {} is none of them", name));
  request.fixed.kind = &kind;
  request.job.splits_backwards = kind.backwards == Backwards::split;
}

}  // namespace

bool Choices::are_complete() const {
  return tp && pp && cp && microbatch_size && recompute && (pp == 1U || !layout.empty() || (even_layout && chunks));
}

RunRequest::RunRequest(const ModelLayers& layers, const RunPlanOptions& options)
    : model(std::make_shared<const Architecture>(plannable_model(layers, options.mtp_layers.value_or(0)))),
      kinds(std::make_shared<const ModuleKinds>(*model)),
      runtime(find_framework(options.framework.value_or("megatron"))),
      fixed{options.tp,     options.pp,
            options.cp,     options.ep,
            options.zero,   options.microbatch_size,
            options.chunks, options.sequence_parallel},
      optimizes(trainer().loads_schedules) {
  if (options.hardware.empty() && !options.hardware_file)
    throw Error(formatted("give --hardware: {}, or a file", join(hardware_names())));
  hardware = options.hardware_file ? read_hardware(*options.hardware_file) : find_hardware(options.hardware);
  job = {required_count(options.gpus, "--gpus", "how many the job has", max_gpus),
         required_count(options.global_batch, "--global-batch", "the sequences in a step", UINT32_MAX),
         required_count(options.seq_len, "--seq-len", "the tokens in a sequence", limits::seq_len),
         is_second(options.attention, "attention", "flash", "plain"),
         is_second(options.precision, "precision", "bf16", "fp8")};
  require_batch_within_limit(job, "--global-batch");
  job.largest_overlapped_tp = hardware.tensor_overlap > 0 ? static_cast<std::uint32_t>(hardware.gpus_per_node) : 0;
  job.generation = hardware.generation;
  if (job.fp8 && !hardware.has_fp8)
    throw Error(formatted("{} hardware has no 8-bit products; leave out --precision fp8", hardware.name));
  memory_limit = options.memory_limit.value_or(Decimal::from_double(std::round(usable_memory * hardware.memory)));
  if (!is_bytes(memory_limit))
    throw Error(formatted("--memory-limit {} is in bytes; give a size such as 72GiB", memory_limit));

  for (const Module& module : model->modules) {
    if (module.role == LayerRole::block) ++blocks;
    for (const Part& part : module.parts) {
      if (const auto* routed = std::get_if<Experts>(&part))
        experts = std::gcd(experts, static_cast<std::uint32_t>(routed->count));
    }
  }
  for (const auto& count :
       {options.tp, options.pp, options.cp, options.ep, options.microbatch_size, options.chunks, options.top}) {
    if (count == 0U) throw Error("degrees, sizes and counts must be at least 1");
  }
  if (options.zero > 3U) throw Error(formatted("--zero goes from 0 to 3, not {}", *options.zero));
  if (options.recompute) fix_recompute(*options.recompute, fixed);
  if (options.kind) fix_kind(*options.kind, *this);
  fixed.even_layout = options.layout == "even";
  if (options.layout && !fixed.even_layout) fixed.layout = read_layout(*options.layout, *model, format());
}

Layout RunRequest::layout(const RunSettings& settings) const {
  const Kind& usual = find_kind(settings.chunks == 1 ? "1f1b" : "interleaved");
  return format().as_run({fixed.kind != nullptr ? fixed.kind : &usual, settings.pp, settings.chunks});
}

std::string recompute_text(const RunSettings& settings) {
  constexpr std::array words = {"none", "selective", "", "full"};
  if (settings.recompute == RecomputeMethod::first_blocks) return formatted("{}", settings.recomputed_blocks);
  return words.at(static_cast<std::size_t>(settings.recompute));
}

}  // namespace pipeplan
