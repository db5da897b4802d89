#pragma once

#include <string_view>

#include "pipeplan/decimal.h"

namespace pipeplan {

/// A memory limit as the user gave it: a number in the workload's own unit, or a size such as "80GiB". A size is
/// refused for a workload whose memory is not in bytes, where it could never be exceeded.
class MemoryLimit : public Decimal {
 public:
  using Decimal::Decimal;
  constexpr MemoryLimit(Decimal amount) : Decimal(amount) {}

  /// Throws InputError for text that Decimal::parse_memory refuses.
  static MemoryLimit parse(std::string_view text) {
    MemoryLimit limit = parse_memory(text);
    limit.is_size_ = text.ends_with('B') || text.ends_with('b');
    return limit;
  }

  bool is_size() const { return is_size_; }

 private:
  bool is_size_ = false;
};

}  // namespace pipeplan
