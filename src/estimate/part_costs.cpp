// Products are bound by the peak rate, and all else by the memory's. docs/estimates.md has the formulas.
#include "estimate/part_costs.h"

#include <algorithm>
#include <cmath>

#include "estimate/network.h"

namespace pipeplan {
namespace {

// Bytes that a forward reads and writes for each value, counted from its passes over them.
constexpr double lookup_traffic = 4;
constexpr double norm_traffic = 10;  ///< With the residual sum before it.
constexpr double rotary_traffic = 24;
constexpr double score_traffic = 13;  ///< Written, softmax, dropout, read.
constexpr double dispatch_traffic = 14;
constexpr double loss_traffic = 28;
constexpr double chunked_loss_traffic = 10;
constexpr double table_gradient_traffic = 12;  ///< For each weight of a table, in the backward.

/// A flash kernel computes whole tiles on the diagonal, and its backward computes the scores again.
constexpr double flash_tile = 128;
constexpr double flash_backward = 2.5;
constexpr double plain_backward = 1.3;

double real(std::int64_t count) { return static_cast<double>(count); }

class Costing {
 public:
  Costing(const PartPlace& place, const Setup& setup)
      : place_(place),
        setup_(&setup),
        hardware_(setup.hardware),
        tp_(setup.run.tp),
        tokens_(place.length * setup.run.microbatch_size / setup.run.cp),
        own_tokens_(setup.run.sequence_parallel ? tokens_ / tp_ : tokens_),
        fp8_(setup.job.fp8 && place.in_block) {}

  double tokens() const { return tokens_; }

  PartCost operator()(const Lookup& table) const {
    const double size = real(table.rows) * real(table.width) / (table.positions ? 1 : tp_);
    // An operation for each value keeps its time above zero on plain hardware.
    const double time = 2 * real(table.width) * tokens_ / peak();
    PartCost cost{.operations = 2 * real(table.width),
                  .forward = time,
                  .gradient = time,
                  .weight = time + table_gradient_traffic * size / bandwidth(),
                  .traffic = lookup_traffic * real(table.width) * tokens_,
                  .tensor = table.positions ? 0 : gather(table.width)};
    (table.tied ? cost.tied_parameters : cost.parameters.dense) = size;
    return cost;
  }

  PartCost operator()(const Matrix& matrix) const {
    const bool by_rows = matrix.shard == Shard::rows;
    const double inputs = real(matrix.inputs) / (by_rows ? tp_ : 1);
    const double outputs = real(matrix.outputs) / (matrix.shard == Shard::columns ? tp_ : 1);
    const double time = product(matrix.shard == Shard::none ? own_tokens_ : tokens_, inputs, outputs);
    const double shards = matrix.shard == Shard::none ? 1 : tp_;
    const double kept = matrix.shares_input ? 0 : input_bytes() * inputs * (by_rows ? tokens_ : own_tokens_);
    // A block gathers before the matrix by columns and scatters after this one. A head only gathers.
    const bool is_head = !place_.in_block && matrix.shard == Shard::columns;
    return {.operations = 2 * real(matrix.inputs) * real(matrix.outputs),
            .forward = time,
            .gradient = time,
            .weight = time,
            .tensor = by_rows   ? 2 * gather(matrix.outputs)
                      : is_head ? gather(matrix.inputs)
                                : 0,
            .memory = {.kept = kept + (matrix.dropout ? outputs * own_tokens_ : 0), .gradients = 2 * outputs * tokens_},
            .parameters = {real(parameters_of(matrix)) / shards},
            .tied_parameters = real(tied_parameters_of(matrix)) / shards};
  }

  PartCost operator()(const Norm& norm) const {
    const double values = real(norm.width) * (norm.heads > 1 ? real(norm.heads) / tp_ * tokens_ : own_tokens_);
    return {.traffic = norm_traffic * values, .memory = {2 * values}, .parameters = {real(parameters_of(norm))}};
  }

  PartCost operator()(const Attention& core) const {
    const double heads = real(core.heads) / tp_;
    const double key_heads = std::max(1.0, real(core.key_heads) / tp_);
    const double width = heads * real(core.key_size + core.value_size);
    const double rotated = tokens_ * (heads + key_heads) * real(core.key_size);
    const double inputs = 2 * (rotated + tokens_ * key_heads * real(core.value_size));
    const double window = std::min(place_.length, real(core.window.value_or(max_vocabulary)));
    const double rest = std::fmod(place_.length, window);
    const double chunk = window - rest * (window - rest) / place_.length;  // A token's, on average.
    const double sliding = core.causal ? window - window * window / (2 * place_.length) : window;
    const double span = core.chunked ? chunk / (core.causal ? 2 : 1) : sliding;
    PartCost cost{.operations = 2 * span * width * tp_,
                  .traffic = place_.rotary ? rotary_traffic * rotated : 0,
                  .memory = {inputs}};
    if (setup_->job.plain_attention) {
      const double scores = tokens_ * place_.length * heads;
      cost.forward = std::max(2 * tokens_ * place_.length * width / (peak() * hardware_->matmul_efficiency),
                              score_traffic * scores / bandwidth());
      cost.gradient = plain_backward * cost.forward;
      // The softmax's output, the dropout's, and its mask.
      (setup_->run.recompute == RecomputeMethod::selective ? cost.memory.working : cost.memory.kept) += 5 * scores;
    } else if (setup_->kernels == Kernels::eager) {
      cost.forward = cost.operations * tokens_ / (peak() * hardware_->sdpa_efficiency);
      cost.gradient = 2 * cost.forward;
    } else {
      const bool fused = setup_->kernels == Kernels::transformer_engine;
      cost.forward = 2 * tokens_ * (span + flash_tile * setup_->run.cp) * width /
                     (peak() * (fused ? hardware_->attention_efficiency : hardware_->sdpa_efficiency));
      cost.gradient = flash_backward * cost.forward;
    }
    if (setup_->run.recompute == RecomputeMethod::selective) cost.gradient += cost.forward;
    if (setup_->run.cp > 1) {
      // Keys and values pass round a ring while the kernel runs.
      const double keys = inputs - 2 * tokens_ * heads * real(core.key_size);
      const double ring = ring_time(*hardware_, setup_->run.cp, setup_->run.tp, keys * setup_->run.cp);
      cost.context = exposed_time(*hardware_, ring, cost.forward);
    }
    return cost;
  }

  PartCost operator()(const Activation& activation) const { return activate(activation, tokens_ / tp_); }

  PartCost operator()(const Experts& experts) const {
    const double width = real(experts.width);
    const double inner = real(experts.inner.width);
    const double expanded = experts.inner.gated ? 2 * inner : inner;
    const double held = real(experts.count) / setup_->run.ep;
    const double routed = own_tokens_ * real(experts.per_token);  // As many arrive as leave, if the load is even.
    PartCost cost = activate(experts.inner, routed);
    cost.operations = 2 * real(experts.per_token) * (expanded + inner) * width;
    cost.forward = cost.gradient = cost.weight =
        held * (product(routed / held, width, expanded) + product(routed / held, inner, width));
    cost.traffic += dispatch_traffic * routed * width;
    cost.expert = setup_->run.ep == 1 ? 0 : 2 * all_to_all_time(*hardware_, setup_->run.ep, 2 * routed * width);
    cost.waiting = hardware_->routing_us / 1000;
    cost.memory = {.kept = cost.memory.kept + routed * (input_bytes() * (width + inner) + 2 * width),
                   .working = std::max(cost.memory.working, 4 * routed * width),
                   .gradients = 2 * routed * (expanded + width)};
    cost.parameters.expert = real(parameters_of(experts)) / setup_->run.ep;
    return cost;
  }

  PartCost operator()(const Weights& weights) const {
    const double time = 2 * real(weights.multiplies) * own_tokens_ / (peak() * hardware_->matmul_efficiency);
    return {.operations = 2 * real(weights.multiplies),
            .forward = time,
            .gradient = time,
            .weight = time,
            .traffic = 4 * real(weights.kept_values) * own_tokens_,
            .memory = {2 * real(weights.kept_values) * own_tokens_},
            .parameters = {real(weights.count)}};
  }

  /// Megatron-LM keeps a 32-bit softmax, and makes its gradient in 16 bits. torchtitan works a chunk at a time.
  PartCost operator()(const Loss& loss) const {
    const double logits = real(loss.vocabulary) / tp_ * tokens_;
    // The plain loss keeps bf16 logits and fp32 log-probabilities, and its backward makes two fp32 gradients.
    if (setup_->job.splits_backwards && setup_->run.pp > 1)
      return {.traffic = loss_traffic * logits, .memory = {6 * logits, 8 * logits}};
    if (setup_->kernels == Kernels::pytorch) return {.traffic = chunked_loss_traffic * logits, .memory = {2 * logits}};
    return {.traffic = loss_traffic * logits, .memory = {4 * logits, 2 * logits}};
  }

 private:
  // For each millisecond.
  double peak() const { return hardware_->tflops * 1e9; }
  double bandwidth() const { return hardware_->memory_gb_per_s * hardware_->memory_efficiency * 1e6; }

  double input_bytes() const { return fp8_ ? 1 : 2; }

  /// Small matrices spend more of their time on moving their operands.
  double product(double rows, double inputs, double outputs) const {
    const double overhead = hardware_->matmul_half_size * (1 / rows + 1 / inputs + 1 / outputs);
    return 2 * rows * inputs * outputs * ((fp8_ ? 0.5 : 1) + overhead) / (peak() * hardware_->matmul_efficiency);
  }

  double gather(std::int64_t width) const {
    return ring_time(*hardware_, setup_->run.tp, 1, 2 * tokens_ * real(width));
  }

  PartCost activate(const Activation& activation, double rows) const {
    const double bytes = 2 * rows * real(activation.width);
    // Unfused, a gate's result is kept as well as both halves of the input.
    const double kept = !activation.gated ? 1 : setup_->kernels == Kernels::transformer_engine ? 2 : 3;
    const double touched = activation.gated ? 3 : 2;
    return {.traffic = touched * bytes, .memory = {kept * bytes, touched * bytes}};
  }

  PartPlace place_;
  const Setup* setup_;
  const Hardware* hardware_;
  double tp_;
  double tokens_;      ///< That the GPU's share of a sharded part sees.
  double own_tokens_;  ///< That it sees of any other part.
  bool fp8_;
};

}  // namespace

PartCost part_cost(const Part& part, const PartPlace& place, const Setup& setup) {
  const Costing costing(place, setup);
  PartCost cost = std::visit(costing, part);
  if (setup.kernels == Kernels::eager) {
    cost.memory = eager_memory(part, place.length);
    for (double* bytes : {&cost.memory.kept, &cost.memory.working, &cost.memory.gradients}) *bytes *= costing.tokens();
    cost.memory.working += cost.memory.weight_gradient;
  }
  return cost;
}

}  // namespace pipeplan
