#include "estimate/hardware.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <limits>
#include <ranges>
#include <utility>

#include "io/json_value.h"
#include "io/json_writer.h"
#include "io/workload_json.h"
#include "support/escape.h"
#include "support/names.h"
#include "support/text.h"

namespace pipeplan {
namespace {

constexpr double gib = 1 << 30;

/// What a generation of chips reaches of its peak.
struct Generation {
  double matmul_efficiency;
  double sdpa_efficiency;
  double tensor_overlap;
  GpuGeneration id;
};

constexpr Generation ampere{0.796, 0.315, 0, GpuGeneration::ampere};
constexpr Generation hopper{0.635, 0.179, 0.68, GpuGeneration::hopper};
constexpr Generation blackwell{0.506, 0.179, 0.22, GpuGeneration::blackwell};
/// For chips that no run was fitted to: the lowest of the others.
constexpr Generation unmeasured{0.506, 0.179, 0, GpuGeneration::unknown};
constexpr Generation cdna{unmeasured.matmul_efficiency, unmeasured.sdpa_efficiency, unmeasured.tensor_overlap,
                          GpuGeneration::cdna};

constexpr Hardware of(Generation generation, Hardware sheet) {
  sheet.memory *= gib;
  sheet.matmul_efficiency = generation.matmul_efficiency;
  sheet.sdpa_efficiency = generation.sdpa_efficiency;
  sheet.tensor_overlap = generation.tensor_overlap;
  sheet.generation = generation.id;
  return sheet;
}

// The networks are those of the makers' own nodes, with an adapter for each GPU.
constexpr std::array built_in_hardware = {
    of(ampere, {"a100-40gb", false, 40, 312, 1555, 8, 300, 25}),
    of(ampere, {"a100-80gb", false, 80, 312, 2039, 8, 300, 25}),
    of(hopper, {"h100-80gb", true, 80, 989, 3350, 8, 450, 50}),
    of(hopper, {"h200", true, 141, 989, 4800, 8, 450, 50}),
    of(blackwell, {"b200", true, 180, 2250, 8000, 8, 900, 50}),
    of(cdna, {"mi300x", true, 192, 1307, 5300, 8, 448, 50}),
    of(cdna, {"mi325x", true, 256, 1307, 6000, 8, 448, 50}),
};

struct HardwareKey {
  std::string_view name;
  double Hardware::* member;
  double least;
  double most;
};

// Within these, no time overflows.
constexpr double least_rate = 0.01;
constexpr double most_rate = 1e7;
constexpr std::size_t data_sheet_keys = 6;  ///< The first of these.
constexpr auto hardware_keys = std::to_array<HardwareKey>({
    {"memory", &Hardware::memory, 1 << 20, gib * (1 << 20)},
    {"tflops", &Hardware::tflops, least_rate, most_rate},
    {"memory_gb_per_s", &Hardware::memory_gb_per_s, least_rate, most_rate},
    {"gpus_per_node", &Hardware::gpus_per_node, 1, 1 << 24},
    {"node_gb_per_s", &Hardware::node_gb_per_s, least_rate, most_rate},
    {"network_gb_per_s", &Hardware::network_gb_per_s, least_rate, most_rate},
    {"matmul_efficiency", &Hardware::matmul_efficiency, 0.01, 1},
    {"sdpa_efficiency", &Hardware::sdpa_efficiency, 0.01, 1},
    {"tensor_overlap", &Hardware::tensor_overlap, 0, 1},
    {"attention_efficiency", &Hardware::attention_efficiency, 0.01, 1},
    {"matmul_half_size", &Hardware::matmul_half_size, 0, 1e5},
    {"memory_efficiency", &Hardware::memory_efficiency, 0.01, 1},
    {"unfused_traffic", &Hardware::unfused_traffic, 0.1, 100},
    {"node_efficiency", &Hardware::node_efficiency, 0.01, 1},
    {"network_efficiency", &Hardware::network_efficiency, 0.01, 1},
    {"data_overlap", &Hardware::data_overlap, 0, 1},
    {"latency_us", &Hardware::latency_us, 0, 1e6},
    {"launch_us", &Hardware::launch_us, 0, 1e6},
    {"routing_us", &Hardware::routing_us, 0, 1e6},
});

double read_key(const HardwareKey& key, const JsonValue& value) {
  const bool is_memory = key.member == &Hardware::memory;
  if (key.member == &Hardware::gpus_per_node)
    return static_cast<double>(value.whole(1, static_cast<std::int64_t>(key.most)));
  const Decimal number = is_memory ? value.memory() : value.decimal();
  if (number.to_double() >= key.least && number.to_double() <= key.most) return number.to_double();
  if (is_memory)
    value.fail(formatted("'memory' is a size such as \"80GiB\", not {}", count_of(number.digits(), "byte")));
  value.fail(formatted("'{}' must be from {} to {}, not {}", key.name, key.least, key.most, number));
}

/// The chip and, if the name has it, its memory in GB: {"h100", "80"} for "h100-80gb" and "NVIDIA H100 80GB HBM3".
/// Other words stay part of the chip, since a PCIe or NVL card is other hardware.
std::pair<std::string, std::string> parse_hardware_name(std::string_view name) {
  std::string chip;
  std::string gigabytes;
  const std::string words = replaced(lower_case(name), {{'_', "-"}, {' ', "-"}});
  for (const auto range : std::views::split(words, '-')) {
    const std::string_view word(range);
    const std::size_t digit_count = std::min(word.size(), word.find_first_not_of("0123456789"));
    const std::string_view unit = word.substr(digit_count);
    if (digit_count > 0 && gigabytes.empty() && unit == "gb") {
      gigabytes = word.substr(0, digit_count);
    } else if (word != "nvidia" && word != "amd" && word != "instinct" && word != "oam" && !word.starts_with("sxm") &&
               !word.starts_with("hbm")) {
      chip += word;
    }
  }
  return {chip, gigabytes};
}

Hardware read_base(const JsonValue& base) {
  const std::string& name = base.string();
  try {
    return find_built_in_hardware(name);
  } catch (const Error& error) {
    base.fail(error.what());
  }
}

Hardware parse_hardware(const JsonValue& object) {
  if (object.type != JsonValue::Type::object) object.fail(R"(expected an object such as {"base": "h100-80gb"})");
  require_format(object, "pipeplan-hardware");
  std::vector<std::string_view> known = names_of(hardware_keys);
  known.insert(known.end(), {"format", "version", "base", "fp8"});
  object.allow_only(known);

  const JsonValue* base = object.given("base");
  Hardware hardware = base != nullptr ? read_base(*base) : of(unmeasured, {});
  hardware.name = "custom";
  if (const JsonValue* fp8 = object.given("fp8")) hardware.has_fp8 = fp8->boolean();
  for (std::size_t index = 0; index < hardware_keys.size(); ++index) {
    const HardwareKey& key = hardware_keys.at(index);
    if (const JsonValue* value = object.given(key.name)) {
      hardware.*key.member = read_key(key, *value);
    } else if (base == nullptr && index < data_sheet_keys) {
      object.fail(
          formatted("the hardware needs '{}', or a 'base' to take it from: {}", key.name, join(hardware_names())));
    }
  }
  return hardware;
}

}  // namespace

Hardware plain_hardware(double tflops) {
  constexpr double endless = std::numeric_limits<double>::infinity();
  return {.tflops = tflops,
          .memory_gb_per_s = endless,
          .node_gb_per_s = endless,
          .network_gb_per_s = endless,
          .matmul_efficiency = 1,
          .sdpa_efficiency = 1,
          .matmul_half_size = 0,
          .latency_us = 0,
          .launch_us = 0,
          .routing_us = 0};
}

std::vector<std::string_view> hardware_names() { return names_of(built_in_hardware); }

const Hardware& find_built_in_hardware(std::string_view name) {
  const auto [chip, gigabytes] = parse_hardware_name(name);
  std::vector<std::string_view> matches;
  for (const Hardware& hardware : built_in_hardware) {
    auto [own_chip, own_gigabytes] = parse_hardware_name(hardware.name);
    if (own_gigabytes.empty()) own_gigabytes = formatted("{:.0f}", hardware.memory / gib);
    if (own_chip == chip && (gigabytes.empty() || gigabytes == own_gigabytes)) matches.push_back(hardware.name);
  }
  if (matches.size() == 1) return *std::ranges::find(built_in_hardware, matches.front(), &Hardware::name);
  if (matches.empty())
    throw Error(formatted("unknown hardware {}; the built-in ones are {}", quote(name), join(hardware_names())));
  throw Error(formatted("hardware {} has several memory sizes; give {}", quote(name), join(matches, " or ")));
}

Hardware find_hardware(const std::string& name) {
  // A file wins over an alias, but a directory does not: it may be the output of an earlier plan.
  std::error_code ignored;
  const bool is_path = name.find_first_of("./") != std::string::npos ||
                       (!std::ranges::contains(hardware_names(), lower_case(name)) &&
                        std::filesystem::exists(name, ignored) && !std::filesystem::is_directory(name, ignored));
  return is_path ? read_hardware(Source::read(name, limits::hardware_file)) : find_built_in_hardware(name);
}

Hardware read_hardware(const Source& source) {
  try {
    return parse_hardware(parse_json(source.text()));
  } catch (const InputError& error) {
    throw LocatedError(source, error);
  }
}

std::string to_json(const Hardware& hardware) {
  JsonObject object;
  object.add_string("format", "pipeplan-hardware").add("version", 1).add_boolean("fp8", hardware.has_fp8);
  for (const HardwareKey& key : hardware_keys) object.add(key.name, Decimal::from_double(hardware.*key.member));
  return object.text();
}

}  // namespace pipeplan
