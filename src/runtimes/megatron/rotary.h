#pragma once

#include <cstdint>

#include "runtimes/megatron/family.h"

namespace pipeplan::megatron {

/// Adds the flags for RoPE and its scaling. Returns whether --position-embedding-type is `rope`. Throws Error for a
/// scaling that no flag expresses.
bool add_rotary(const Family& family, const ConfigKeys& config, std::uint32_t seq_len, Arguments& arguments);

}  // namespace pipeplan::megatron
