#include <limits>
#include <memory>

#include "cli/command.h"
#include "cli/console.h"
#include "operations/file_kind.h"
#include "pipeplan/error.h"
#include "pipeplan/partition.h"
#include "runtimes/runtime.h"
#include "support/escape.h"
#include "support/names.h"
#include "support/output_file.h"
#include "support/text.h"

namespace pipeplan::cli {
namespace {

struct PartitionFlags {
  std::string model;
  std::optional<std::string> kind;
  std::optional<std::string> output;
  PartitionOptions options;
  bool json = false;
};

bool looks_numeric(const std::string& text) { return text.find_first_not_of("+-.0123456789") == std::string::npos; }

std::uint32_t positive_count(const std::string& text, std::string_view alternative) {
  const Decimal count = looks_numeric(text) && !text.empty() ? Decimal::parse(text) : 0;
  if (!count.is_whole() || count < 1 || count > std::numeric_limits<std::uint32_t>::max()) {
    throw Error(formatted("expected a whole number from 1, or {}, not {}", alternative, quote(text)));
  }
  return static_cast<std::uint32_t>(count.digits());
}

void read_device_list(const std::string& text, PartitionOptions& options) {
  if (looks_numeric(text)) {
    options.devices = positive_count(text, "names such as cuda:0,cuda:1");
    return;
  }
  for (std::size_t first = 0; first <= text.size();) {
    const std::size_t comma = std::min(text.find(',', first), text.size());
    std::string name = text.substr(first, comma - first);
    name.erase(name.find_last_not_of(' ') + 1);
    name.erase(0, name.find_first_not_of(' '));
    options.device_names.push_back(name);
    first = comma + 1;
  }
}

void read_microbatch_size(const std::string& text, EstimateOptions& options) {
  options.largest_microbatch = text == "max";
  if (!options.largest_microbatch) options.microbatch_size = positive_count(text, "'max'");
}

Partition partition_interactively(const Source& model, PartitionOptions options) {
  Watch watch;
  options.cancelled = Watch::interrupted;
  options.on_progress = [&](const PartitionProgress& progress) {
    watch.show(formatted("searching {}%{} (Ctrl-C keeps the best)", static_cast<int>(progress.done * 100),
                         progress.makespan ? formatted(": makespan {}", *progress.makespan) : ""));
  };
  return partition(model, options);
}

int run_partition(PartitionFlags& flags) {
  flags.options.kind = flags.kind.value_or(flags.options.kind);
  const bool to_file = flags.output && !is_standard_output(*flags.output);
  if (to_file) {
    require_other_file(*flags.output, flags.model, "model");
    const PartitionFormat format = flags.options.format;
    require_replaceable(*flags.output, format == PartitionFormat::workload     ? FileKind::workload
                                       : format == PartitionFormat::torchtitan ? FileKind::torchtitan_parts
                                                                               : FileKind::unknown);
  }
  const Partition result = partition_interactively(Source::read(flags.model, limits::model_file), flags.options);
  if (result.status != Status::ok) {
    print_message(Severity::error, result.message);
    return 1;
  }
  const std::string text = to_text(result, flags.options.format);
  if (to_file) write_file(*flags.output, text);
  if (flags.json) {
    print(to_json(result) + '\n');
  } else {
    print(to_file ? terminal_text(result, {output_width(), wants_colour(Stream::output)}) : text);
  }
  for (const std::string& note : result.notes) print_message(Severity::note, note);
  return 0;
}

void declare_estimates(Flags& flags, EstimateOptions& options) {
  flags.group("Estimates for a config");
  flags.count("--seq-len", "TOKENS", options.seq_len, "Tokens in a sequence (required)");
  flags.custom(
      "--microbatch-size", "N|max", [&options](const std::string& text) { read_microbatch_size(text, options); },
      "Sequences in a micro-batch (default 1), or the most that fit");
  flags.number("--tflops", "T", options.tflops,
               formatted("What one device sustains (default {})", EstimateOptions::default_tflops));
  flags.number("--bytes-per-parameter", "B", options.bytes_per_parameter,
               formatted("Weights, gradients and optimiser state (default {}, or that of --to's framework)",
                         EstimateOptions::default_bytes_per_parameter));
  const auto set_recompute = [&options](bool is_on, bool is_auto) {
    options.recompute = is_auto ? RecomputeMode::as_needed : is_on ? RecomputeMode::all : RecomputeMode::none;
  };
  flags.toggle(
      "--recompute", "auto", set_recompute,
      "Keep only each block's input, and run its forward again; --recompute=auto does so only where memory demands it");
  flags.count("--mtp-layers", "N", options.mtp_layers, "Multi-token prediction layers to add (default 0)", 0);
}

Runner declare_partition(Flags& flags) {
  const auto state = std::make_shared<PartitionFlags>();
  PartitionOptions& options = state->options;
  flags.required_positional("MODEL", state->model,
                            "A Hugging Face config.json, a model file or a layers file; - for standard input");
  flags.text("--kind", "KIND", state->kind, "The schedule to split for (default 1f1b), or 'best' to try them all");
  flags.count("--chunks", "V", options.chunks, "Stages on each device (default: the kind's)");
  flags.custom(
      "--devices", "N|NAME,...", [&options](const std::string& text) { read_device_list(text, options); },
      "How many devices, or their names");
  flags.count("--microbatches", "M", options.microbatches, "Micro-batches in a step");
  flags.memory("--memory-limit", "L", options.memory_limit, "Each device's memory, such as 80GiB");
  flags.number("--comm-delay", "C", options.comm_delay, "The delay between devices (for a config, in ms)");
  declare_estimates(flags, options.estimate);
  flags.group("Output");
  flags.text("-o,--output", "FILE", state->output, "Write here, and print a table of the stages");
  flags.custom(
      "--to", "FORMAT", [&options](const std::string& text) { options.format = find_partition_format(text); },
      formatted("{} (the first is the default)", join(names_of(split_formats()))));
  flags.toggle("--json", state->json, "Print only the figures and the stages, as JSON");
  flags.footer(
      "Built in: Llama, Mistral, Mixtral, Qwen2, Qwen3, DeepSeek-V2 and V3, Kimi K2, GLM-4.5, gpt-oss,\n"
      "Gemma 2 and 3, Phi-3, OLMo 2, GPT-NeoX, GPT-2, T5 and mT5. For any other config, make a model file:\n"
      "  python -c 'import pipeplan.transformers as t; t.describe(\"config.json\", \"model.json\")'\n"
      "Costs that you measured go in a layers file:\n"
      "  {\"devices\": 4, \"microbatches\": 16, \"layers\": [\n"
      "    {\"name\": \"block\", \"forward\": 4, \"backward\": 8, \"memory\": 1, \"static_memory\": 3, \"repeat\": "
      "24},\n"
      "    {\"name\": \"head\", \"forward\": 9, \"backward\": 18}]}\n"
      "\n"
      "Ctrl-C writes the best split so far.\n"
      "\n"
      "Examples:\n"
      "  pipeplan partition config.json --devices 4 --microbatches 16 --seq-len 4096 -o workload.json\n"
      "  pipeplan partition layers.json --kind interleaved --chunks 4 --to megatron\n"
      "  pipeplan partition layers.json --kind best --memory-limit 80GiB --to torchtitan -o parts.json");
  return [state] { return run_partition(*state); };
}

const Command partition_command(70, "partition", "Split a model's layers into the stages that fit and run fastest",
                                declare_partition);

}  // namespace
}  // namespace pipeplan::cli
