// How good and how quick partition's search is, on generated models of 128 layers.
// Usage: pipeplan_bench_partition [--long]. With --long, each case is also searched with ten times the effort.
// Where the search chooses what to recompute, the even and the balanced split recompute every block.

#include <array>
#include <cstdio>
#include <ctime>
#include <random>
#include <string_view>

#include "partition/split_search.h"

namespace pipeplan {
namespace {

constexpr std::uint32_t layer_count = 128;

enum class Profile : std::uint8_t { transformer, uneven, mixed_devices, tight_memory, recomputing, one_number };
constexpr std::array profile_names = {"transformer",  "uneven layers", "mixed devices",
                                      "tight memory", "recomputing",   "one number"};

struct Shape {
  const char* kind;
  std::uint32_t devices;
  std::uint32_t chunks;
  std::uint32_t microbatches;
};

bool recomputes(Profile profile) { return profile == Profile::recomputing || profile == Profile::one_number; }

LayerModel generated_model(Profile profile, const Shape& shape) {
  std::mt19937 random(7);
  const auto draw = [&](int low, int high) { return Decimal(low + static_cast<int>(random() % (high - low + 1))); };
  LayerModel model{.settings = {.comm_delay = 2, .microbatches = shape.microbatches}};
  for (std::uint32_t index = 0; index < layer_count; ++index) {
    Layer layer{.forward = 20, .gradient = 22, .weight = 18, .memory = 2, .static_memory = 10};
    if (profile == Profile::transformer || recomputes(profile)) {
      if (index == 0) layer.forward = layer.gradient = layer.weight = 1;
      if (index + 1 == layer_count) layer.forward = layer.gradient = layer.weight = 45;
    } else {
      layer = {.forward = draw(5, 35), .gradient = draw(5, 40), .weight = draw(5, 30), .memory = draw(1, 3)};
      layer.static_memory = draw(5, 15);
    }
    if (recomputes(profile)) {
      layer.memory = 100;
      layer.static_memory = 500;
      layer.working_memory = 50;
      layer.output_memory = 1;
      if (index > 0 && index + 1 < layer_count) layer.recomputed = {layer.forward, 5, 150};
    }
    layer.weight_memory = layer.memory;
    model.layers.push_back(layer);
  }
  // As for PyTorch, and as for Megatron-LM.
  if (profile == Profile::recomputing) model.buffers = MessageBuffers::pytorch;
  model.allows_empty_stages = profile == Profile::one_number;
  model.settings.devices.resize(shape.devices);
  for (std::uint32_t device = 0; device < shape.devices; ++device) {
    model.speeds.push_back(profile == Profile::mixed_devices ? draw(2, 6) / 4 : 1);
  }
  return model;
}

/// Gives every device a share of the mean of the even split's peaks.
void tighten_memory(LayerModel& model, const Layout& layout, WorkMeter& meter, double share) {
  for (DeviceSpec& device : model.settings.devices) device.memory_limit = 0;
  const Pipeline pipeline(layout, model);
  const Evaluator evaluator(model, pipeline, meter);
  const Loads loads = evaluator.loads(even_split(model, layout.stages()));
  double total = 0;
  for (DeviceId device(0); device < layout.devices; ++device) total += evaluator.excess(device, loads);
  for (DeviceSpec& device : model.settings.devices)
    device.memory_limit = static_cast<int>(share * total / layout.devices);
}

void measure(Profile profile, const Shape& shape, bool long_search) {
  const Layout layout{&find_kind(shape.kind), shape.devices, shape.chunks};
  LayerModel model = generated_model(profile, shape);
  WorkMeter meter;
  if (profile == Profile::tight_memory) tighten_memory(model, layout, meter, 1.05);
  if (recomputes(profile)) {
    tighten_memory(model, layout, meter, 0.85);
    model.recompute = profile == Profile::recomputing ? Recompute::automatic : Recompute::fewest_first_blocks;
  }

  const std::clock_t begin = std::clock();
  const BestSplit best = search_layout(model, layout, meter, Wanted::shortest, full_effort);
  const double seconds = static_cast<double>(std::clock() - begin) / CLOCKS_PER_SEC;

  LayerModel simple = model;
  if (recomputes(profile)) simple.recompute = Recompute::all;
  const Pipeline pipeline(layout, simple);
  Evaluator evaluator(simple, pipeline, meter);
  const auto ratio = [&](const Cuts& cuts) { return best.makespan / evaluator.makespan(evaluator.loads(cuts)); };
  const auto sum = [](DeviceId /*device*/, const StageLoad& load) { return load.total_time(); };
  std::printf("%-14s %-12s %2u x %u, m %3u  %7.2f  %7.4f  %8.4f  %6s", profile_names.at(static_cast<int>(profile)),
              shape.kind, shape.devices, shape.chunks, shape.microbatches, seconds,
              ratio(even_split(model, layout.stages())), ratio(balanced_split(evaluator, sum)),
              best.proven ? "yes" : "no");
  if (long_search) {
    std::printf("  %7.4f",
                best.makespan / search_layout(model, layout, meter, Wanted::shortest, 10 * full_effort).makespan);
  }
  std::printf("\n");
}

}  // namespace
}  // namespace pipeplan

int main(int argc, char** argv) try {
  using namespace pipeplan;
  const bool long_search = argc > 1 && std::string_view(argv[1]) == "--long";
  std::printf("%-42s  %7s  %7s  %8s  %6s%s\n", "makespan as a share of another split's", "CPU s", "even", "balanced",
              "proven", long_search ? "   longer" : "");
  for (const Shape& shape : {Shape{"1f1b", 8, 1, 32}, Shape{"1f1b", 16, 1, 32}, Shape{"zb-v", 16, 2, 32},
                             Shape{"interleaved", 16, 4, 32}, Shape{"interleaved", 16, 4, 256}}) {
    for (const Profile profile : {Profile::transformer, Profile::uneven, Profile::mixed_devices, Profile::tight_memory,
                                  Profile::recomputing, Profile::one_number}) {
      measure(profile, shape, long_search);
    }
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
