#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "pipeplan/decimal.h"
#include "pipeplan/partition.h"
#include "pipeplan/plan.h"
#include "pipeplan/source.h"
#include "pipeplan/terminal.h"

namespace pipeplan {

struct RunPlanProgress {
  double done = 0;                      ///< About how much of the search is over, from 0 to 1.
  std::optional<Decimal> step_seconds;  ///< Of the fastest plan so far.
};

/// The flags of `pipeplan plan`. Words are as the command takes them.
struct RunPlanOptions {
  static constexpr std::uint32_t default_top = 5;

  std::string hardware;                 ///< A built-in name, or a hardware file's path ...
  std::optional<Source> hardware_file;  ///< ... or such a file's text.
  std::optional<std::uint32_t> gpus;    ///< These three are required.
  std::optional<std::uint32_t> global_batch;
  std::optional<std::uint32_t> seq_len;
  std::optional<std::string> framework;  ///< `--for`: "megatron", the default, or "torchtitan".

  // These are searched unless they are set.
  std::optional<std::uint32_t> tp;
  std::optional<std::uint32_t> pp;
  std::optional<std::uint32_t> cp;
  std::optional<std::uint32_t> ep;
  std::optional<std::uint32_t> zero;
  std::optional<bool> sequence_parallel;
  std::optional<std::uint32_t> microbatch_size;
  std::optional<std::string> kind;
  std::optional<std::uint32_t> chunks;
  std::optional<std::string> layout;     ///< In Megatron-LM's spelling, or "even".
  std::optional<std::string> recompute;  ///< "none", "selective", "full", or how many blocks of each stage.

  std::optional<std::string> attention;  ///< "flash", the default, or "plain".
  std::optional<std::string> precision;  ///< "bf16", the default, or "fp8".
  std::optional<std::uint32_t> mtp_layers;
  std::optional<MemoryLimit> memory_limit;  ///< In bytes. By default nine tenths of the hardware's memory.
  std::optional<Source> from;               ///< Megatron-LM's arguments, to estimate as `given`.
  std::optional<std::uint32_t> top;         ///< The most plans to return.

  /// Both are called on the thread that called plan_run. Once `cancelled` returns true, the search ends with the best
  /// plans so far.
  std::function<bool()> cancelled;
  std::function<void(const RunPlanProgress&)> on_progress;
};

/// One way to train a model on a cluster. Its figures are estimates.
struct RunPlan {
  std::uint32_t tp = 1;
  std::uint32_t pp = 1;
  std::uint32_t cp = 1;
  std::uint32_t ep = 1;
  std::uint32_t dp = 1;
  std::uint32_t zero = 0;
  bool sequence_parallel = false;
  std::uint32_t microbatch_size = 1;
  std::uint32_t microbatches = 1;
  std::string kind;
  std::uint32_t chunks = 1;
  std::string layout;
  std::string recompute;

  Decimal step_seconds;
  Decimal tokens_per_second_per_gpu;
  Decimal mfu;                       ///< Of the bf16 peak, from 0 to 1.
  std::vector<Decimal> peak_memory;  ///< Allocated bytes on one GPU of each pipeline rank.
  bool fits = false;
};

struct RunPlans {
  struct Details;  ///< Opaque.

  Status status = Status::ok;
  std::string message;             ///< With `nothing_fits`: by how much, and what would help.
  std::vector<std::string> notes;  ///< What the user should know about the result.
  std::int64_t parameters = 0;
  std::vector<RunPlan> plans;  ///< Fastest first. With `nothing_fits`, the nearest miss alone.
  std::optional<RunPlan> given;
  std::shared_ptr<const Details> details;
};

/// Searches the degrees of parallelism, the micro-batch size, the chunks, the recomputation and the split together, on
/// all cores. The same input always gives the same result. Throws Error when the model or the options cannot be used.
RunPlans plan_run(const ModelLayers& model, const RunPlanOptions& options);

/// Writes the files that launch the best plan into a directory, which it makes if need be, and returns how to use them.
/// Throws Error, before it writes anything, unless the status is `ok` and the framework has the model.
/// The files of an earlier plan there are replaced or removed, all or none; one that was edited needs `force`.
std::string save_launch(const RunPlans& plans, const std::string& directory, bool force = false);

/// One JSON object on one line.
std::string to_json(const RunPlans& plans);
/// For people: a table of the plans, and where the best one's time and memory go.
std::string terminal_text(const RunPlans& plans, const TerminalOptions& options = {});

}  // namespace pipeplan
