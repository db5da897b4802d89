// Each figure counts tensors in Transformers' code: 2 bytes a value in bf16, 4 in 32 bits. tests/estimate holds them
// against real runs.

#include "estimate/eager_memory.h"

#include <algorithm>

namespace pipeplan {
namespace {

constexpr double as_real(std::int64_t size) { return static_cast<double>(size); }

PartMemory memory_of(const Lookup& table, double /*tokens*/) {
  return {.kept = 8, .weight_gradient = 2 * as_real(table.rows) * as_real(table.width)};
}

PartMemory memory_of(const Matrix& matrix, double tokens) {
  const double inputs = as_real(matrix.inputs);
  const double outputs = as_real(matrix.outputs);
  const double input = matrix.fp32 ? 4 * inputs * (1 + outputs / tokens) : matrix.shares_input ? 0 : 2 * inputs;
  return {input + (matrix.dropout ? 2 * outputs : 0), 2 * (inputs + outputs), 2 * outputs, 2 * inputs * outputs};
}

/// An RMS norm is spelt out. It keeps its input in 32 bits, and the normalised values.
PartMemory memory_of(const Norm& norm, double /*tokens*/) {
  const double values = as_real(norm.width * norm.heads);
  if (norm.kind == NormKind::layer) return {2 * values, 4 * values, 2 * values};
  const double normalised = norm.kind == NormKind::rms_fp32 ? 4 * values : 2 * values;
  return {(norm.kind == NormKind::t5 ? 6 : 4) * values + normalised, 14 * values, normalised};
}

/// Its output is the next matrix's input, and counts there.
PartMemory memory_of(const Attention& core, double tokens) {
  // A window is a mask to SDPA, which then needs each query head to have its own copy of the keys and values.
  // A tower's chunks, which are not causal, run as sequences of their own.
  const bool masked = core.window && as_real(*core.window) <= tokens && (core.causal || !core.chunked);
  const double key_heads = as_real(masked || core.keeps_scores ? core.heads : core.key_heads);
  const double inputs =
      2 * (as_real(core.heads * core.key_size) + key_heads * as_real(core.key_size + core.value_size));
  const double kept = inputs + 2 * as_real(core.kept_values);
  const double scores = as_real(core.heads) * tokens;
  if (!core.keeps_scores) {
    const double mask = core.biased ? 2 * scores : masked ? 2 * tokens : 0;
    return {kept + mask, inputs + (core.biased ? 2 * scores : 0)};
  }
  // With sinks the softmax stays in bf16, and their half of the backward needs every score's gradient.
  const double tanh_outputs = core.capped ? 2 * scores : 0;
  return {kept + (core.sinks ? 2 : 6) * scores + tanh_outputs, inputs + 6 * scores, core.sinks ? 2 * scores : 0};
}

/// Its output is the next matrix's input too. That is all that ReLU needs, unless something comes between them.
PartMemory memory_of(const Activation& activation, double /*tokens*/) {
  const double own = activation.function == Function::gelu_formula ? 8
                     : activation.function != Function::relu       ? 2
                     : activation.dropout && !activation.gated     ? 2
                                                                   : 0;
  const double width = as_real(activation.width);
  return {(own + (activation.gated ? 4 : 0) + (activation.dropout ? 2 : 0)) * width, 4 * width};
}

/// For each of a token's experts there is a copy of its input, the network's own values, its output before and after it
/// is put back in token order, and indices. The input itself and the router's scores count here too.
PartMemory memory_of(const Experts& experts, double tokens) {
  const double width = as_real(experts.width);
  const double inner = as_real(experts.inner.width);
  const double expanded = experts.inner.gated ? 2 * inner : inner;
  const double copies = as_real(experts.per_token);
  const PartMemory activation = memory_of(experts.inner, tokens);
  return {copies * (6 * width + 2 * inner + activation.kept + 40) + 2 * width + 4 * as_real(experts.count),
          copies * std::max((experts.bf16 ? 4 : 12) * width, activation.working), copies * 2 * (expanded + width),
          2 * as_real(experts.count) * expanded * width};
}

PartMemory memory_of(const Weights& weights, double /*tokens*/) { return {2 * as_real(weights.kept_values)}; }

/// It keeps the log-probabilities. Its backward makes two gradients of their size, while the runtime holds the logits.
PartMemory memory_of(const Loss& loss, double /*tokens*/) {
  const double logits = 2 * as_real(loss.vocabulary);
  const double probabilities = loss.bf16 ? logits : 2 * logits;
  return {probabilities + (loss.capped ? logits : 0), 2 * probabilities + logits};
}

}  // namespace

PartMemory eager_memory(const Part& part, double tokens) {
  return std::visit([tokens](const auto& typed) { return memory_of(typed, tokens); }, part);
}

}  // namespace pipeplan
