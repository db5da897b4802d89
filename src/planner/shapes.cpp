#include "planner/shapes.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "model/placement.h"
#include "planner/layouts.h"
#include "support/text.h"

namespace pipeplan {
namespace {

/// More would send more messages than any run that was measured.
constexpr std::uint32_t max_searched_chunks = 16;

/// The fixed value, or else the divisors of `whole` up to `most`, ascending.
std::vector<std::uint32_t> options_among(std::optional<std::uint32_t> fixed, std::uint32_t whole,
                                         std::uint32_t most = UINT32_MAX) {
  if (fixed) return {*fixed};
  std::vector<std::uint32_t> divisors;
  for (std::uint32_t low = 1; low * low <= whole; ++low) {
    if (whole % low != 0) continue;
    divisors.push_back(low);
    if (low * low != whole) divisors.push_back(whole / low);
  }
  std::erase_if(divisors, [&](std::uint32_t divisor) { return divisor > most; });
  std::ranges::sort(divisors);
  return divisors;
}

/// The count of chunks that the kind has, or 0 if it takes any.
std::uint32_t chunks_of_kind(const Kind* kind) {
  return kind == nullptr ? 0 : kind->name == "1f1b" ? 1 : info(kind->placement).chunks;
}

/// Walks the combinations, and keeps the obstacle of the one that passed the most tests.
class ShapeWalk {
 public:
  ShapeWalk(const RunRequest& request, std::size_t wanted)
      : request_(&request), fixed_(&request.fixed), wanted_(wanted) {
    const std::uint32_t gpus = request.job.gpus;
    const auto fixed_degrees = {fixed_->tp, fixed_->pp, fixed_->cp};
    const double product = std::accumulate(fixed_degrees.begin(), fixed_degrees.end(), 1.0,
                                           [](double all, auto degree) { return all * degree.value_or(1); });
    if (std::fmod(gpus, product) != 0) {
      obstacle = formatted("{} cannot be divided into groups of {}: tp {} x pp {} x cp {}", count_of(gpus, "GPU"),
                           product, fixed_->tp.value_or(1), fixed_->pp.value_or(1), fixed_->cp.value_or(1));
      return;
    }
    const std::uint32_t free = gpus / static_cast<std::uint32_t>(product);
    const auto left = [](std::uint32_t rest, auto fixed, std::uint32_t taken) { return fixed ? rest : rest / taken; };
    const auto hidden = static_cast<std::uint32_t>(request.model->hidden_size);
    for (const std::uint32_t pp : options_among(fixed_->pp, free, std::min(request.blocks + 2, limits::devices))) {
      const std::uint32_t rest = left(free, fixed_->pp, pp);
      for (const std::uint32_t tp : options_among(fixed_->tp, rest, std::min(hidden, max_searched_tp))) {
        if (!fixed_->tp && straddles_nodes(request, tp)) continue;
        for (const std::uint32_t cp : options_among(fixed_->cp, left(rest, fixed_->tp, tp), request.job.seq_len)) {
          if (shapes.size() < wanted_) add_batches({.tp = tp, .pp = pp, .cp = cp, .dp = gpus / tp / pp / cp});
        }
      }
    }
  }

  std::vector<RunSettings> shapes;
  std::string obstacle;

 private:
  static constexpr std::uint32_t max_searched_tp = 128;
  enum class Test : std::uint8_t { none, batch, experts, framework };

  template <typename Words>
  void fail(Test test, Words words) {
    if (test <= furthest_) return;
    furthest_ = test;
    obstacle = words();
  }

  void add_batches(RunSettings shape) {
    const std::uint32_t batch = request_->job.global_batch;
    const std::uint64_t step = std::uint64_t{shape.dp} * fixed_->microbatch_size.value_or(1);
    if (batch % step != 0) {
      return fail(Test::batch, [&] {
        return formatted(
            "--global-batch {} is no multiple of {}: tp {} x pp {} x cp {} leave {}, each with {} in a micro-batch",
            batch, step, shape.tp, shape.pp, shape.cp, count_of(shape.dp, "replica"),
            count_of(step / shape.dp, "sequence"));
      });
    }
    const std::uint32_t rank = request_->job.gpus / shape.pp;
    const std::uint32_t common = std::gcd(std::max(request_->experts, 1U), rank);
    if (common % fixed_->ep.value_or(1) != 0) {
      return fail(Test::experts, [&] {
        if (request_->experts == 0) return formatted("--ep {} needs experts, and the model has none", *fixed_->ep);
        return formatted("--ep {} must divide both the {} experts and the {} of a pipeline rank", *fixed_->ep,
                         request_->experts, count_of(rank, "GPU"));
      });
    }
    shape.zero = fixed_->zero.value_or(request_->trainer().zero);
    shape.recompute = fixed_->recompute.value_or(RecomputeMethod::none);
    shape.recomputed_blocks = fixed_->recomputed_blocks;
    shape.chunks = fewest_chunks(shape.pp);
    for (const std::uint32_t size : options_among(fixed_->microbatch_size, batch / shape.dp)) {
      shape.microbatch_size = size;
      shape.microbatches = batch / shape.dp / size;
      for (const std::uint32_t ep : options_among(fixed_->ep, common)) {
        shape.ep = ep;
        const bool prefers = fixed_->sequence_parallel.value_or(shape.tp > 1);
        if (!add(shape, prefers) && prefers && !fixed_->sequence_parallel) add(shape, false);
      }
    }
  }

  std::uint32_t fewest_chunks(std::uint32_t pp) const {
    if (fixed_->chunks) return *fixed_->chunks;
    if (!fixed_->layout.empty()) return std::max(1U, stage_count(fixed_->layout) / pp);
    return fixed_->kind != nullptr ? fixed_->kind->default_chunks : 1;
  }

  bool add(RunSettings shape, bool sequence_parallel) {
    shape.sequence_parallel = sequence_parallel;
    std::string cause = obstacle_to(*request_, shape);
    if (cause.empty()) shapes.push_back(shape);
    if (!cause.empty()) fail(Test::framework, [&] { return cause; });
    return cause.empty();
  }

  const RunRequest* request_;
  const Choices* fixed_;
  std::size_t wanted_;
  Test furthest_ = Test::none;
};

bool has_shape(const RunRequest& request) { return !ShapeWalk(request, 1).shapes.empty(); }

/// The value that is nearest to `given`, as a ratio, and for which `works` holds.
template <typename Works>
std::optional<std::uint32_t> nearest_working(std::uint32_t given, std::vector<std::uint32_t> values, Works works) {
  std::ranges::sort(values, {}, [&](std::uint32_t value) {
    return std::pair(std::abs(std::log((value + 0.5) / (given + 0.5))), value);
  });
  values.erase(std::unique(values.begin(), values.end()), values.end());
  const auto found = std::ranges::find_if(values, works);
  return found != values.end() ? std::optional(*found) : std::nullopt;
}

/// The multiples of each step on either side of `given`.
std::vector<std::uint32_t> multiples_near(std::uint32_t given, std::initializer_list<std::uint64_t> steps) {
  std::vector<std::uint32_t> values;
  for (const std::uint64_t step : steps) {
    for (std::uint64_t count = std::max<std::uint64_t>(given / step, 4) - 3; count <= given / step + 4; ++count) {
      if (step <= max_gpus && count * step <= max_gpus) values.push_back(static_cast<std::uint32_t>(count * step));
    }
  }
  return values;
}

struct CountFlag {
  std::string_view name;
  std::optional<std::uint32_t> Choices::* choice;
  std::uint32_t RunSettings::* setting;
};

constexpr auto count_flags =
    std::to_array<CountFlag>({{"--tp", &Choices::tp, &RunSettings::tp},
                              {"--pp", &Choices::pp, &RunSettings::pp},
                              {"--cp", &Choices::cp, &RunSettings::cp},
                              {"--ep", &Choices::ep, &RunSettings::ep},
                              {"--zero", &Choices::zero, &RunSettings::zero},
                              {"--microbatch-size", &Choices::microbatch_size, &RunSettings::microbatch_size},
                              {"--chunks", &Choices::chunks, &RunSettings::chunks}});

/// Changes to one flag each that leave a shape.
std::vector<std::string> working_changes(const RunRequest& request, Cancellation& cancellation) {
  std::vector<std::string> changes;
  const auto with = [&](auto change) {
    RunRequest changed = request;
    change(changed);
    return changed;
  };
  const Choices& fixed = request.fixed;
  for (const CountFlag& flag : count_flags) {
    if (!(fixed.*flag.choice) || cancellation.poll()) continue;
    std::vector<std::uint32_t> values;
    for (const RunSettings& shape : shapes_of(with([&](RunRequest& other) { (other.fixed.*flag.choice).reset(); })))
      values.push_back(shape.*flag.setting);
    if (const auto value = nearest_working(*(fixed.*flag.choice), values, [](std::uint32_t) { return true; }))
      changes.push_back(formatted("{} {}", flag.name, *value));
  }
  if (has_shape(with([](RunRequest& other) { other.fixed.sequence_parallel.reset(); })))
    changes.push_back(formatted("--sequence-parallel {}", fixed.sequence_parallel == true ? "no" : "yes"));
  if (has_shape(with([](RunRequest& other) { other.fixed.recompute = RecomputeMethod::full; })))
    changes.emplace_back("--recompute full");
  if (has_shape(with([](RunRequest& other) { other.fixed.layout.clear(); })))
    changes.emplace_back("leaving out --layout");

  const auto vary = [&](std::string_view name, std::uint32_t Job::* count, std::initializer_list<std::uint64_t> steps) {
    const auto works = [&](std::uint32_t value) {
      return !cancellation.poll() && has_shape(with([&](RunRequest& other) { other.job.*count = value; }));
    };
    if (const auto value = nearest_working(request.job.*count, multiples_near(request.job.*count, steps), works))
      changes.push_back(formatted("{} {}", name, *value));
  };
  const std::uint64_t tp_cp =
      std::min<std::uint64_t>(std::uint64_t{fixed.tp.value_or(1)} * fixed.cp.value_or(1), max_gpus);
  const std::uint64_t group = std::min<std::uint64_t>(tp_cp * fixed.pp.value_or(1), max_gpus);
  const std::uint64_t step = std::max<std::uint64_t>(1, request.job.gpus / group) * fixed.microbatch_size.value_or(1);
  vary("--global-batch", &Job::global_batch, {step, std::min<std::uint64_t>(step, max_gpus) * fixed.pp.value_or(1)});
  vary("--gpus", &Job::gpus, {std::lcm(group, static_cast<std::uint64_t>(request.hardware.gpus_per_node))});
  vary("--seq-len", &Job::seq_len, {2 * tp_cp, 32 * tp_cp});
  return changes;
}

}  // namespace

std::vector<RunSettings> shapes_of(const RunRequest& request) { return ShapeWalk(request, SIZE_MAX).shapes; }

bool straddles_nodes(const RunRequest& request, std::uint32_t tp) {
  const auto node = static_cast<std::uint32_t>(request.hardware.gpus_per_node);
  return request.job.gpus > node && tp < node && node % tp != 0;
}

std::uint32_t most_chunks(const RunRequest& request, const RunSettings& shape) {
  const Choices& fixed = request.fixed;
  if (fixed.chunks || !fixed.layout.empty() || chunks_of_kind(fixed.kind) != 0 || shape.pp == 1) return shape.chunks;
  const std::uint32_t filled = (request.blocks + 2 + shape.pp - 1) / shape.pp;
  return std::max(shape.chunks, std::min(filled, max_searched_chunks));
}

std::string obstacle_to(const RunRequest& request, const RunSettings& settings) {
  const Choices& fixed = request.fixed;
  if (std::string cause = request.trainer().settings_obstacle(*request.model, request.job, settings); !cause.empty())
    return cause;
  if (const std::uint32_t own = chunks_of_kind(fixed.kind); own != 0 && own != settings.chunks)
    return formatted("--kind {} has {} on each rank, not {}", fixed.kind->name, count_of(own, "chunk"),
                     settings.chunks);
  const std::uint64_t stages = std::uint64_t{settings.pp} * settings.chunks;
  const auto staged = [&] {
    return formatted("pp {} x {} make {}", settings.pp, count_of(settings.chunks, "chunk"), count_of(stages, "stage"));
  };
  if (settings.pp > limits::devices || 3 * stages > limits::ops ||
      3 * stages * settings.microbatches > limits::blocks) {
    return formatted("{} with {} micro-batches, which exceeds the limits of a schedule", staged(),
                     settings.microbatches);
  }
  if (!fixed.layout.empty()) {
    const std::uint32_t spelt = stage_count(fixed.layout);
    if (spelt != stages) return formatted("--layout has {}, but {}", count_of(spelt, "stage"), staged());
    const std::size_t multi_token = fixed.layout.find('m');
    if (multi_token != std::string::npos &&
        stage_count(std::string_view(fixed.layout).substr(multi_token)) > std::max(1U, settings.pp - 1))
      return "--layout must have its multi-token layers in a last chunk, and not on the first rank";
  }
  const std::uint32_t most = request.blocks + (fixed.even_layout ? 1 : 2);
  if (!request.format().allows_empty_stages && stages > most)
    return formatted("{}, but the model's {} fill only {}", staged(), count_of(request.blocks, "block"), most);
  return {};
}

std::string why_no_shape(const RunRequest& request, Cancellation& cancellation) {
  constexpr std::size_t most_changes = 3;
  std::vector<std::string> changes = working_changes(request, cancellation);
  changes.resize(std::min(changes.size(), most_changes));
  const std::string remedy = !changes.empty()             ? formatted("{} would work", join(changes, " or "))
                             : request.fixed != Choices() ? "leave out some settings, and they are searched"
                                                          : "try another count of GPUs, batch or sequence length";
  return formatted("{}; {}", ShapeWalk(request, 1).obstacle, remedy);
}

}  // namespace pipeplan
