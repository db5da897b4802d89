#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "estimate/run.h"

// A global batch counts sequences, but papers and recipes often state it in tokens.
namespace pipeplan {

struct GlobalBatch {
  std::uint64_t size = 0;
  std::uint64_t gpu_count = 0;
  std::optional<std::uint64_t> sequence_length;
  std::string_view sequence_length_flag;
};

/// The message for a batch that exceeds its limit, and empty for any other. `subject` is what it calls the batch.
std::string describe_oversized_batch(const GlobalBatch& batch, std::string_view subject);

/// Throws that message as an Error, for the job's global batch.
void require_batch_within_limit(const Job& job, std::string_view subject);

/// A note for a global batch that is within its limit but looks like a token count. Empty for any other.
std::string describe_suspect_batch(const Job& job);

}  // namespace pipeplan
