#include "calibrate/read/event_sorter.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <string_view>

#include "pipeplan/error.h"
#include "pipeplan/limits.h"
#include "runtimes/pytorch/csv/cell_parser.h"
#include "support/escape.h"
#include "support/text.h"

namespace pipeplan::calibration {
namespace {

constexpr std::string_view span_prefix = "PP:";
constexpr std::string_view step_prefix = "ProfilerStep#";

std::optional<Interval> interval_of(const Event& event) {
  if (!event.start || !event.duration) return {};
  const double start = *event.start / 1000;
  const double duration = *event.duration / 1000;
  if (std::abs(start) > latest_time || duration < 0 || duration > longest_duration) return {};
  return Interval{start, start + duration, event.process * 0x9E3779B1U + event.thread};
}

/// NCCL's kernels, which AMD's RCCL names alike, and those of Intel's oneCCL and the like.
bool is_communication(std::string_view kernel) {
  const std::string_view head = kernel.substr(0, kernel.find_first_of("<("));
  return head.find("ccl") != std::string_view::npos;
}

void add_span(const Event& event, TraceEvents& events) {
  const std::string_view cell = std::string_view(event.name).substr(span_prefix.size());
  Row actions;
  const CellReading reading = parse_cell(cell, cell.data(), actions);
  if (reading.is_past_limit()) throw InputError(Rule::limit, describe(reading));
  // Each release of PyTorch has more kinds of action than the last, and only the computes matter.
  if (reading.fault != CellFault::none) return;
  const Action& first = actions.front();
  if (first.kind == ActionKind::send_forward || first.kind == ActionKind::receive_backward)
    events.least_stages = std::max(events.least_stages, first.stage + 2);
  if (!first.is_compute()) return;
  const std::optional<Interval> interval = interval_of(event);
  if (!interval)
    throw InputError(Rule::syntax, formatted("the span {} has no usable 'ts' and 'dur'", quote(event.name)));
  std::vector<ComputeSpan>& spans = event.category == "gpu_user_annotation" ? events.device_spans : events.spans;
  if (spans.size() == limits::blocks)
    throw InputError(Rule::limit, formatted("the trace exceeds the limit of {} spans", limits::blocks));
  spans.push_back({*interval, std::move(actions), event.name, event.id});
}

void add_annotation(std::string_view name, const Interval& interval, TraceEvents& events) {
  if (name.starts_with(step_prefix)) {
    ProfilerStep& step = events.steps.emplace_back(ProfilerStep{.start = interval.start});
    std::from_chars(name.data() + step_prefix.size(), name.data() + name.size(), step.number);
  } else if (name.substr(std::min<std::size_t>(1, name.size())).starts_with("ccl:")) {
    events.uses_device = true;
  } else if (name.ends_with(":recv")) {
    events.receipts.push_back(interval.end);
  }
}

}  // namespace

void sort_event(const Event& event, TraceEvents& events) {
  if (!event.is_complete) return;
  if (event.name.starts_with(span_prefix)) return add_span(event, events);
  const std::optional<Interval> interval = interval_of(event);
  if (!interval) return;
  const std::string_view category = event.category;
  if (category == "cpu_op") {
    events.host_ops.push_back(*interval);
  } else if (category == "kernel" || category == "gpu_memcpy" || category == "gpu_memset") {
    events.kernels.push_back({*interval, is_communication(event.name), event.correlation});
  } else if (category.ends_with("_runtime") || category.ends_with("_driver")) {
    if (event.correlation != 0) events.launches.push_back({event.correlation, interval->start});
  } else if (category == "user_annotation") {
    add_annotation(event.name, *interval, events);
  }
}

}  // namespace pipeplan::calibration
