#include "planner/outlook.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <queue>

#include "estimate/network.h"
#include "estimate/replicas.h"
#include "partition/evaluator.h"
#include "planner/tuning.h"

namespace pipeplan {
namespace {

/// Gives each block to the rank whose `cost(rank, blocks)` is then least, which makes the largest least.
template <typename Cost>
std::vector<std::uint32_t> deal(std::uint32_t ranks, std::uint32_t blocks, Cost cost) {
  using Offer = std::pair<double, std::uint32_t>;
  std::priority_queue<Offer, std::vector<Offer>, std::greater<>> offers;
  for (std::uint32_t rank = 0; rank < ranks; ++rank) offers.emplace(cost(rank, 1), rank);
  std::vector<std::uint32_t> counts(ranks);
  while (blocks-- > 0) {
    const std::uint32_t rank = offers.top().second;
    offers.pop();
    offers.emplace(cost(rank, ++counts[rank] + 1), rank);
  }
  return counts;
}

}  // namespace

double pipeline_delay(const Setup& setup, double bytes) {
  return setup.run.pp == 1 ? 0 : message_time(*setup.hardware, setup.job.gpus > setup.hardware->gpus_per_node, bytes);
}

Outlook::Outlook(const RunRequest& request, const RunSettings& shape)
    : request_(&request), setup_(request.setup(shape)), least_block_time_(unbounded) {
  const Kind* kind = request.fixed.kind;
  follows_1f1b_ =
      request.fixed.layout.empty() && (kind == nullptr || kind->name == "1f1b" || kind->name == "interleaved");
  const ModuleKinds& kinds = *request.kinds;
  const std::vector<ModuleCost> costs = kinds.costs(setup_);
  bool past_a_block = false;
  double tied = 0;
  for (std::size_t index = 0; index < costs.size(); ++index) {
    const ModuleCost& cost = costs[index];
    const LayerRole role = kinds.example(index).role;
    past_a_block = past_a_block || role == LayerRole::block;
    // The multi-token layers may have the rank before the head's, so they count among the blocks.
    Load& load = !past_a_block ? first_ : role == LayerRole::head ? last_ : block_;
    const double count = kinds.count(index) / (&load == &block_ ? static_cast<double>(request.blocks) : 1);
    load.time += count * cost.time();
    load.state += count * cost.static_memory;
    load.kept += count * cost.memory.kept;
    if (cost.can_be_recomputed) load.forward += count * (cost.forward.total() - cost.forward.data);
    if (role == LayerRole::block) {
      least_block_time_ = std::min(least_block_time_, cost.time());
      boundary_ = cost.output_memory;
    }
    load.working = std::max(load.working, cost.memory.working);
    shared_memory_ = std::max(shared_memory_, cost.shared_memory);
    tied = std::max(tied, cost.tied_parameters);
    trained_.dense += kinds.count(index) * cost.trained.dense;
    trained_.expert += kinds.count(index) * cost.trained.expert;
  }
  trained_.dense += tied;
  first_.state += state_memory({tied}, true, setup_);
  if (shape.pp > 1 && request.model->modules.back().uses_tied_weights())
    last_.state += state_memory({tied}, true, setup_);
}

double Outlook::recomputed(const RunSettings& settings, std::uint32_t blocks) const {
  if (settings.recompute == RecomputeMethod::full) return blocks;
  return std::min<double>(blocks, static_cast<double>(settings.recomputed_blocks) * settings.chunks);
}

double Outlook::work(const RunSettings& settings, std::uint32_t rank, std::uint32_t blocks) const {
  return (rank == 0 ? first_.time : 0) + (rank + 1 == settings.pp ? last_.time : 0) + blocks * block_.time +
         (follows_1f1b_ ? recomputed(settings, blocks) * block_.forward : 0);
}

double Outlook::peak(const RunSettings& settings, std::uint32_t rank, std::uint32_t blocks) const {
  const double after = settings.pp - 1 - rank;
  const double chunks = settings.chunks;
  const double in_flight =
      !follows_1f1b_ ? 1 / chunks
      : chunks == 1  ? std::min<double>(settings.microbatches, after + 1)
                     : std::min<double>(settings.microbatches, ((chunks - 1) * settings.pp + 2 * after + 1) / chunks) *
                           plan_tuning::memory_optimism;
  const double lean = recomputed(settings, blocks);
  const bool is_last = after == 0;
  const double working = std::max(is_last ? last_.working : 0, lean > 0 ? block_.kept : 0);
  const double optimism = least_block_time_ < block_.time * 0.999 ? plan_tuning::memory_optimism : 1;
  return shared_memory_ + working + (rank == 0 ? first_.state : 0) + (is_last ? last_.state + last_.kept : 0) +
         optimism * (blocks * block_.state + in_flight * ((blocks - lean) * block_.kept + lean * boundary_));
}

double Outlook::step(std::uint32_t chunks, double total, double busiest) const {
  const double ranks = setup_.run.pp;
  const double microbatches = setup_.run.microbatches;
  const double mean = total / ranks;
  const double round_trip = 2 * (ranks - 1) * pipeline_delay(setup_, boundary_);
  double makespan = microbatches * busiest;
  if (follows_1f1b_ && microbatches > ranks - (chunks > 1 ? 1 : 0)) {
    // Without chunks, a rank has only so many micro-batches under way, and waits for each one's round trip.
    const double lag = std::max(busiest - mean, chunks == 1 ? round_trip / ranks : 0);
    makespan = std::max(makespan, (microbatches + (ranks - 1) / chunks) * mean +
                                      std::max(0.0, microbatches - ranks - 1) * lag + round_trip);
  } else if (follows_1f1b_ && chunks == 1) {
    // Each rank's work on all micro-batches comes after one has passed the ranks before it, and before it returns.
    makespan = std::max(makespan, total / (1 - std::pow(1 - 1 / microbatches, ranks)));
  }
  const StepEnd end = step_end({trained_.dense / ranks, trained_.expert / ranks}, 0, busiest, setup_);
  return (makespan + end.total()) * plan_tuning::time_optimism;
}

double Outlook::least_step_with(std::uint32_t chunks) const {
  const double total = first_.time + last_.time + request_->blocks * block_.time;
  return step(chunks, total, std::max({total / setup_.run.pp, first_.time, last_.time}));
}

double Outlook::least_step(const RunSettings& settings) const {
  const double limit = request_->memory_limit.to_double();
  const auto cost = [&](std::uint32_t rank, std::uint32_t blocks) {
    return peak(settings, rank, blocks) > limit ? unbounded : work(settings, rank, blocks);
  };
  const std::vector<std::uint32_t> counts = deal(settings.pp, request_->blocks, cost);
  double total = 0;
  double busiest = 0;
  for (std::uint32_t rank = 0; rank < settings.pp; ++rank) {
    total += cost(rank, counts[rank]);
    // Where blocks differ, the busiest rank may have the lightest.
    busiest = std::max(busiest, cost(rank, counts[rank]) - counts[rank] * (block_.time - least_block_time_));
  }
  return total == unbounded ? unbounded : step(settings.chunks, total, std::max(busiest, total / settings.pp));
}

double Outlook::least_peak(const RunSettings& settings) const {
  const auto cost = [&](std::uint32_t rank, std::uint32_t blocks) { return peak(settings, rank, blocks); };
  const std::vector<std::uint32_t> counts = deal(settings.pp, request_->blocks, cost);
  double most = 0;
  for (std::uint32_t rank = 0; rank < settings.pp; ++rank) most = std::max(most, cost(rank, counts[rank]));
  return most;
}

}  // namespace pipeplan
