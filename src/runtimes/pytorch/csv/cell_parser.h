#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "runtimes/pytorch/ranks.h"

namespace pipeplan {

enum class CellFault : std::uint8_t {
  none,
  no_stage,
  unknown_word,
  no_microbatch,
  trailing_text,
  stage_limit,
  microbatch_limit,
  bundle_ending,
  bundle_size,
  bundle_member,
};

struct CellReading {
  CellFault fault = CellFault::none;
  std::string_view culprit;   ///< The cell or the member that has the fault.
  std::string_view suffixed;  ///< The first action with a suffix that PyTorch ignores, such as 1F1x.
  bool lower_case = false;
  bool old_backward = false;  ///< It has a BW, which is read as a B.

  bool is_past_limit() const { return fault == CellFault::stage_limit || fault == CellFault::microbatch_limit; }
  /// Whether it is written as a cell should be, however large its numbers.
  bool is_well_formed() const { return fault == CellFault::none || is_past_limit(); }
};

/// Appends a cell's actions to `row`, or none when it has a fault other than a suffix without digits. Offsets count
/// from `origin`.
CellReading parse_cell(std::string_view cell, const char* origin, Row& row);

/// The number of computes in a whole file, without parsing its cells.
std::size_t count_computes(std::string_view text);

/// Whether the text starts with a stage number and BW.
bool is_old_backward(std::string_view text);

/// The message for a reading with a fault.
std::string describe(const CellReading& reading);

}  // namespace pipeplan
