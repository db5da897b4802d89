#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <variant>

// What layers are made of. A part says what it is and how it shards, never what it costs. Widths are per token.
namespace pipeplan {

/// How tensor parallelism divides a matrix. After `columns` each device has a share of the outputs. `rows` takes such
/// shares, and the devices then add up their results.
enum class Shard : std::uint8_t { none, columns, rows };

/// An embedding table.
struct Lookup {
  std::int64_t rows = 0;
  std::int64_t width = 0;
  bool tied = false;       ///< All of a model's tied parts share one table.
  bool positions = false;  ///< Its rows are positions, not tokens, and each device has them all.

  bool operator==(const Lookup&) const = default;
};

struct Matrix {
  std::int64_t inputs = 0;
  std::int64_t outputs = 0;
  Shard shard = Shard::none;
  bool bias = false;
  bool shares_input = false;  ///< An earlier part of the layer reads the same tensor, and keeps it.
  bool tied = false;
  bool dropout = false;  ///< On its outputs.
  bool fp32 = false;     ///< It works on a 32-bit copy of its input, as some routers do.
  bool reused = false;   ///< Its weights are those of an earlier part of the layer.

  bool operator==(const Matrix&) const = default;
};

/// `rms_fp32` also applies its weight in 32 bits. `t5` is an RMS norm that reads its input in both widths.
enum class NormKind : std::uint8_t { rms, rms_fp32, layer, t5 };

struct Norm {
  std::int64_t width = 0;
  NormKind kind = NormKind::rms;
  bool bias = false;
  std::int64_t heads = 1;  ///< How many vectors of this width a token has. They share the weights, and shard as heads.

  bool operator==(const Norm&) const = default;
};

/// The core alone: the projections around it are matrices.
struct Attention {
  std::int64_t heads = 0;
  std::int64_t key_heads = 0;
  std::int64_t key_size = 0;  ///< Of one head's query and key.
  std::int64_t value_size = 0;
  bool causal = true;
  std::optional<std::int64_t> window;  ///< The most tokens that one attends to.
  bool keeps_scores = false;           ///< Transformers runs it without a fused kernel.
  bool biased = false;                 ///< Each score has a bias for the two positions.
  bool sinks = false;            ///< Each head has one more score, which is learnt. Those are weights of the layer.
  std::int64_t kept_values = 0;  ///< What Transformers keeps beside its inputs and output, in units of 16 bits.
  bool chunked = false;          ///< The windows lie end to end, and do not slide.
  bool capped = false;           ///< The scores go through a tanh.

  bool is_latent() const { return key_size != value_size; }
  bool operator==(const Attention&) const = default;
};

/// `gelu_formula` is spelt out in several operations, as Transformers' "gelu_new" is.
enum class Function : std::uint8_t { relu, gelu, gelu_formula, silu };

/// Between a feed-forward network's matrices, so it shards as they do. A gated one takes twice its width.
struct Activation {
  std::int64_t width = 0;
  Function function = Function::silu;
  bool gated = false;
  bool dropout = false;

  bool operator==(const Activation&) const = default;
};

/// Routed feed-forward networks, which expert parallelism shards, each whole. Their router and any shared experts are
/// matrices.
struct Experts {
  std::int64_t count = 0;
  std::int64_t per_token = 0;
  std::int64_t width = 0;  ///< Of an expert's input and output.
  Activation inner;
  bool bias = false;
  bool bf16 = false;  ///< Their outputs are weighted and added without going to 32 bits.

  bool operator==(const Experts&) const = default;
};

/// Any other weights, which each device holds whole, with about what using them takes.
struct Weights {
  std::int64_t count = 0;
  std::int64_t multiplies = 0;
  std::int64_t kept_values = 0;  ///< For the backward, in units of 16 bits.

  bool operator==(const Weights&) const = default;
};

/// Cross-entropy, on logits that shard by columns.
struct Loss {
  std::int64_t vocabulary = 0;
  bool capped = false;  ///< The logits go through a tanh first.
  bool bf16 = false;    ///< They are not taken to 32 bits.

  bool operator==(const Loss&) const = default;
};

using Part = std::variant<Lookup, Matrix, Norm, Attention, Activation, Experts, Weights, Loss>;

// Within these, one part's parameters fit 64 bits.
inline constexpr std::int64_t max_width = 1 << 20;
inline constexpr std::int64_t max_count = 1 << 16;
inline constexpr std::int64_t max_vocabulary = 1 << 30;
// Of a whole model.
inline constexpr std::int64_t max_parameters = std::int64_t{1} << 50;
inline constexpr std::size_t max_parts = 1 << 20;

/// Without the tied table.
std::int64_t parameters_of(const Part& part);
/// The size of the tied table if the part uses it, or else 0.
std::int64_t tied_parameters_of(const Part& part);

/// Calls the one of `cases` that takes the part's type.
template <typename... Cases>
auto match(const Part& part, Cases... cases) {
  struct All : Cases... {
    using Cases::operator()...;
  };
  return std::visit(All{cases...}, part);
}

}  // namespace pipeplan
