#pragma once

#include <cstddef>
#include <cstdint>

#include "pipeplan/document.h"

namespace pipeplan::fuzz {

Source source_of(const std::uint8_t* data, std::size_t size);

/// Checks, reports, draws and exports what a reader made of some bytes. Aborts when a promise is broken: a verdict
/// without a reason, or a valid schedule that does not survive saving and loading.
void exercise(const Document& document);

}  // namespace pipeplan::fuzz
