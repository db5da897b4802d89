#include "runtimes/global_batch.h"

#include <algorithm>

#include "pipeplan/error.h"
#include "pipeplan/limits.h"
#include "support/text.h"

namespace pipeplan {
namespace {

/// Several times the largest step that has been published.
constexpr std::uint64_t suspect_step_tokens = 1U << 28U;

GlobalBatch get_global_batch(const Job& job) { return {job.global_batch, job.gpus, job.seq_len, "--seq-len"}; }

std::uint64_t get_cluster_batch_limit(std::uint64_t gpu_count) { return limits::global_batch_per_gpu * gpu_count; }

std::string describe_batch_in_sequences(const GlobalBatch& batch) {
  constexpr std::string_view hint = "it counts sequences, not tokens";
  if (!batch.sequence_length) return std::string(hint);
  const std::uint64_t length = *batch.sequence_length;
  return formatted("{}: {} tokens are {}{} of {} {}", hint, batch.size, batch.size % length == 0 ? "" : "about ",
                   count_of(std::max<std::uint64_t>(1, batch.size / length), "sequence"), batch.sequence_length_flag,
                   length);
}

}  // namespace

std::string describe_oversized_batch(const GlobalBatch& batch, std::string_view subject) {
  const auto limit =
      std::clamp<std::uint64_t>(get_cluster_batch_limit(batch.gpu_count), limits::global_batch, limits::gpus);
  if (batch.size <= limit) return {};
  return formatted("{} {} exceeds the limit of {} on {}; {}", subject, batch.size, limit,
                   count_of(batch.gpu_count, "GPU"), describe_batch_in_sequences(batch));
}

void require_batch_within_limit(const Job& job, std::string_view subject) {
  const std::string message = describe_oversized_batch(get_global_batch(job), subject);
  if (!message.empty()) throw Error(message);
}

std::string describe_suspect_batch(const Job& job) {
  const std::uint64_t step_tokens = std::uint64_t{job.global_batch} * job.seq_len;
  if (step_tokens < suspect_step_tokens || job.global_batch < job.seq_len ||
      job.global_batch <= get_cluster_batch_limit(job.gpus))
    return {};
  return formatted("--global-batch {} makes a step of {} tokens; {}", job.global_batch, step_tokens,
                   describe_batch_in_sequences(get_global_batch(job)));
}

}  // namespace pipeplan
