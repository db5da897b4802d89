#pragma once

namespace pipeplan {

/// Holds the product of two 64-bit numbers.
__extension__ using Wide = __int128;

}  // namespace pipeplan
