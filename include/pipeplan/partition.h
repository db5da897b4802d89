#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pipeplan/decimal.h"
#include "pipeplan/memory_limit.h"
#include "pipeplan/plan.h"
#include "pipeplan/source.h"
#include "pipeplan/terminal.h"
#include "pipeplan/workload_spec.h"

namespace pipeplan {

/// What a partition can be written as.
enum class PartitionFormat : std::uint8_t { workload, megatron, torchtitan, device_map, deepspeed };

/// The format that `--to` calls `name`. Throws Error, with the nearest name, when there is none.
PartitionFormat find_partition_format(std::string_view name);

/// Which blocks keep only their input, and run their forward again in the backward (activation checkpointing).
enum class RecomputeMode : std::uint8_t {
  none,
  all,
  as_needed,  ///< Those that the memory limits demand, chosen together with the split.
};

/// How a Hugging Face config's time and memory are estimated. A layers file states them, and takes none of these.
struct EstimateOptions {
  static constexpr int default_tflops = 400;
  static constexpr int default_bytes_per_parameter = 16;

  std::optional<std::uint32_t> seq_len;          ///< Tokens per sequence. A config needs it.
  std::optional<std::uint32_t> microbatch_size;  ///< Sequences per micro-batch; 1 when unset.
  bool largest_microbatch = false;               ///< Find the largest size that fits, in place of `microbatch_size`.
  std::optional<Decimal> tflops;                 ///< What one device sustains.
  std::optional<Decimal> bytes_per_parameter;    ///< Weights, gradients and optimiser state together.
  RecomputeMode recompute = RecomputeMode::none;
  std::optional<std::uint32_t> mtp_layers;  ///< Multi-token prediction layers to add, as Megatron-LM builds them.
};

struct PartitionProgress {
  double done = 0;                  ///< About how much of the search is over, from 0 to 1.
  std::optional<Decimal> makespan;  ///< The shortest of the kinds and chunk counts that have been searched.
};

struct PartitionOptions {
  /// A one-way kind, or "best" for every training kind and chunk count that is safe in `format`.
  std::string kind = "1f1b";
  std::optional<std::uint32_t> chunks;  ///< Stages per device. Unset for the kind's default; with "best", for any.

  /// These beat what a layers file says. Give a count of devices or their names, not both.
  std::optional<std::uint32_t> devices;
  std::vector<std::string> device_names;
  std::optional<std::uint32_t> microbatches;
  std::optional<MemoryLimit> memory_limit;
  std::optional<Decimal> comm_delay;

  EstimateOptions estimate;
  /// What the result is meant for. The split is timed and fitted as that program will run it, and a request that it
  /// cannot run is refused before the search.
  PartitionFormat format = PartitionFormat::workload;

  /// Polled many times a second, on the thread that called partition. Once it returns true, the search ends and
  /// the best split so far is the result.
  std::function<bool()> cancelled;
  /// Called as often, on the same thread.
  std::function<void(const PartitionProgress&)> on_progress;
};

/// What a layers file or a Hugging Face config says of a model. Immutable and cheap to copy.
class ModelLayers {
 public:
  struct Content;  ///< Opaque.

  /// Throws Error, naming the file, the place and the cause.
  explicit ModelLayers(const Source& source);

  const Content& content() const { return *content_; }

 private:
  std::shared_ptr<const Content> content_;
};

struct LayerModel;

/// A model's layers, split into stages. With the status `nothing_fits`, only the message is set.
struct Partition {
  Status status = Status::ok;
  std::string message;             ///< Which memory is short, and by how much.
  std::vector<std::string> notes;  ///< What the user should know about the result.

  std::string kind;
  std::uint32_t chunks = 1;
  std::vector<StageSpec> stages;  ///< Each on one device, with the names of its layers.
  WorkloadSpec workload;          ///< The stages as ops, with each device's static memory: what generate takes.

  Decimal makespan;
  Decimal even_split_makespan;       ///< With equal layer counts, whether or not they fit.
  std::vector<Decimal> peak_memory;  ///< Per device, static memory included.
  bool optimal = false;              ///< Whether the search proved that no other split is shorter.

  /// Set for a config.
  std::optional<std::int64_t> parameters;
  std::optional<std::uint32_t> microbatch_size;

  std::shared_ptr<const LayerModel> model;  ///< Opaque; what to_text needs to know about the layers.

  Plan plan;  ///< The schedule that the figures are of, to save or to draw.

  std::vector<std::string> recomputed;  ///< The names of the layers that the figures take to be recomputed.
};

/// Splits a model into the contiguous stages whose timed schedule is shortest within each device's memory. The same
/// input always gives the same result. Throws Error when the model or the options cannot be used.
Partition partition(const ModelLayers& model, const PartitionOptions& options);
Partition partition(const Source& model, const PartitionOptions& options);

/// The text of a file. Throws Error when the format cannot express the partition, its consumer would exceed a memory
/// limit, or the status is not `ok`.
std::string to_text(const Partition& partition, PartitionFormat format = PartitionFormat::workload);
/// What the user should know about that text. Those of the format that it was made for are among the partition's notes.
/// Throws as to_text does.
std::vector<std::string> export_notes(const Partition& partition, PartitionFormat format);
/// The figures and the stages, as one JSON object on one line.
std::string to_json(const Partition& partition);
/// For people: a table of the stages, and the gain over the even split.
std::string terminal_text(const Partition& partition, const TerminalOptions& options = {});

}  // namespace pipeplan
