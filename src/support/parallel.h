#pragma once

#include <cstddef>
#include <functional>

namespace pipeplan {

/// Calls `work(i)` once for each i below `count`, on up to `threads` threads (0 for all cores), the caller's
/// among them. Rethrows the exception of the lowest i that threw.
void parallel_for(std::size_t count, unsigned threads, const std::function<void(std::size_t)>& work);

}  // namespace pipeplan
