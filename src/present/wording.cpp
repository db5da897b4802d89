#include "present/wording.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "model/findings.h"
#include "pipeplan/limits.h"
#include "present/text_layout.h"
#include "support/escape.h"
#include "support/text.h"

namespace pipeplan {
namespace {

/// A name may be repeated for each block, so a longer one is cut.
constexpr std::size_t most_name_width = 120;

/// The places that show `digits` digits of a number other than 0.
int places_for(Decimal number, int digits) {
  return digits + number.places() - static_cast<int>(formatted("{}", std::abs(number.digits())).size());
}

}  // namespace

std::string percent(double fraction) {
  const auto tenths = std::llround(fraction * 1000);
  if (tenths == 0 && fraction > 0) return formatted("{}%", Decimal(std::max(1LL, std::llround(fraction * 1e5)), 3));
  return formatted("{}.{}%", tenths / 10, tenths % 10);
}

Decimal short_number(Decimal number, Decimal span) {
  const int places = std::max({2, places_for(number, 4), span == 0 ? 0 : places_for(span, 2)});
  if (number.places() <= places) return number;
  std::int64_t digits = number.digits();
  for (int place = number.places(); place > places + 1; --place) digits /= 10;
  return {(digits + (digits < 0 ? -5 : 5)) / 10, places};
}

std::string time_text(const Workload& workload, Decimal time, Decimal span) {
  const std::string& unit = workload.spec().time_unit;
  return formatted("{}{}{}", short_number(time, span), unit.empty() ? "" : " ", shortened(printable(unit), 16));
}

std::string short_memory_text(Decimal amount) {
  return is_bytes(amount) ? bytes_text(amount) : short_number(amount).to_string();
}

std::string least_limit_text(Decimal amount) {
  if (is_bytes(amount)) return bytes_text(amount, /*round_up=*/true);
  const Decimal rounded = short_number(amount);
  return formatted("{}", rounded < amount ? rounded + Decimal(1, std::max(2, places_for(amount, 4))) : rounded);
}

std::string device_name(const Workload& workload, DeviceId device) {
  const std::string& name = workload.device(device).name;
  if (name.empty()) return formatted("{}", device);
  std::string text = printable(name);
  return display_width(text) <= most_name_width ? text
                                                : formatted("{}:{}", device, elide_middle(text, most_name_width));
}

std::vector<std::string> get_device_labels(const Workload& workload, std::size_t width,
                                           std::string_view number_prefix) {
  std::vector<std::string> names;
  for (const Device& device : workload.devices())
    names.push_back(device.name.empty() ? formatted("{}{}", number_prefix, names.size()) : printable(device.name));
  return abbreviate_names(std::move(names), width);
}

std::string device_title(const Workload& workload, DeviceId device) {
  return formatted("{}{}", workload.device(device).name.empty() ? "device " : "", device_name(workload, device));
}

std::string size_text(const Timetable& timetable, std::optional<std::uint32_t> microbatches) {
  return formatted("{}, {}, {}", count_of(timetable.workload.device_count(), "device"),
                   count_of(microbatches.value_or(timetable.microbatches), "micro-batch", "micro-batches"),
                   count_of(timetable.blocks.size(), "block"));
}

std::string optimality_text(const Figures& figures) {
  if (figures.optimal) return "optimal";
  const double gap = (figures.makespan - figures.lower_bound).to_double() / figures.lower_bound.to_double();
  // Rounded up, so that "at most" stays true.
  return formatted("at most {} above the best possible (lower bound {})", percent(std::ceil(gap * 1000 - 1e-9) / 1000),
                   short_number(figures.lower_bound));
}

std::string op_name(const Workload& workload, OpId op) {
  return elide_middle(printable(workload.op(op).name), most_name_width);
}

std::string block_name(const Workload& workload, Block block) {
  return formatted("{}#{}", op_name(workload, block.op), block.microbatch);
}

std::string peak_text(const Workload& workload, DeviceId device, Decimal peak) {
  const std::optional<Memory> limit = workload.device(device).memory_limit;
  if (!limit) return short_memory_text(peak);
  return formatted("{} of {}", short_memory_text(peak), short_memory_text(workload.memory_scale().value(*limit)));
}

std::string place_text(const std::optional<Place>& place) {
  return place ? formatted("line {}, column {}", place->line, place->column) : "";
}

std::string broken_rules(const Report& report, Severity severity) {
  std::vector<std::string> rules;
  for (const auto& [rule, count] : count_by_rule(report, severity))
    rules.push_back(formatted("{}{}", info(rule).name, count > 1 ? formatted(" ({})", count) : ""));
  return join(rules);
}

std::string headline(const View& view) {
  const Workload& workload = view.timetable->workload;
  std::vector<std::string> parts{
      count_of(workload.device_count(), "device"),
      count_of(view.fault_context.declared_microbatches.value_or(view.timetable->microbatches), "micro-batch",
               "micro-batches")};
  if (view.schedule) {
    parts.push_back(formatted("makespan {}{}", time_text(workload, view.figures.makespan),
                              view.figures.optimal ? " (optimal)" : ""));
    parts.push_back(formatted("bubble {}", percent(view.figures.bubble.to_double())));
  }
  if (const std::size_t errors = count_all(view.report, Severity::error); errors > 0)
    parts.push_back(formatted("invalid: {}", count_of(errors, "error")));
  if (const std::size_t warnings = count_all(view.report, Severity::warning); warnings > 0)
    parts.push_back(count_of(warnings, "warning"));
  return join(parts, " · ");
}

Ticks round_step(double least) {
  for (Ticks power = 1; power <= limits::ticks; power *= 10) {
    for (const Ticks step : {power, 2 * power, 5 * power}) {
      if (static_cast<double>(step) >= least) return step;
    }
    if (power > limits::ticks / 10) break;
  }
  return limits::ticks;
}

}  // namespace pipeplan
