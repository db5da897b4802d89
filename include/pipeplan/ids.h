#pragma once

#include <concepts>
#include <cstdint>

namespace pipeplan {

/// A time or a duration, in the integer units of a workload's time scale.
using Ticks = std::int64_t;
/// An amount of memory, in the integer units of a workload's memory scale.
using Memory = std::int64_t;

/// A position in one flat array. It reads as a number, but no number or other index becomes one by accident.
template <typename Tag>
class Index {
 public:
  constexpr Index() = default;
  template <std::integral Number>
  constexpr explicit Index(Number value) : value_(static_cast<std::uint32_t>(value)) {}

  constexpr operator std::uint32_t() const { return value_; }
  constexpr Index& operator++() {
    ++value_;
    return *this;
  }

 private:
  std::uint32_t value_ = 0;
};

using OpId = Index<struct OpTag>;
using DeviceId = Index<struct DeviceTag>;

/// One op for one micro-batch.
struct Block {
  OpId op;
  std::uint32_t microbatch = 0;

  friend bool operator==(const Block&, const Block&) = default;
};

/// Whether a block forms a bundle with the next one on its devices, and why.
enum class Join : std::uint8_t {
  none,
  backward,  ///< An I whose W follows at once: a full backward.
  overlap,   ///< Any other bundle, such as PyTorch's OVERLAP_F_B.
};

}  // namespace pipeplan
