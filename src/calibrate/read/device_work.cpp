// On an accelerator the host only queues kernels. The profiler repeats a span on each stream, from the first to the
// last kernel that the span's own thread launched outside any inner span. That misses a backward, whose kernels
// autograd launches from another thread, so the span is widened to all kernels launched while it was open. Its work is
// its extent on the stream that computes most, less the communication kernels there. Those on other streams, such
// as a receive that is posted early, run beside the work and take nothing from it.

#include <algorithm>
#include <iterator>
#include <map>
#include <optional>
#include <string_view>
#include <utility>

#include "calibrate/read/trace_events.h"

namespace pipeplan::calibration {
namespace {

/// One span's extent on each stream.
using Extents = std::vector<Interval>;

void widen(Extents& extents, const Interval& interval) {
  const auto extent = std::ranges::find(extents, interval.track, &Interval::track);
  if (extent == extents.end()) return extents.push_back(interval);
  extent->start = std::min(extent->start, interval.start);
  extent->end = std::max(extent->end, interval.end);
}

/// A device's span belongs to the host's with its name and id, or else to the last of that name that began before it.
void add_device_spans(const TraceEvents& events, std::vector<Extents>& extents) {
  std::map<std::pair<std::string_view, std::int64_t>, std::size_t> by_id;
  std::map<std::pair<std::string_view, double>, std::size_t> by_start;
  for (std::size_t i = 0; i < events.spans.size(); ++i) {
    const ComputeSpan& span = events.spans[i];
    if (span.id != 0) by_id[{span.name, span.id}] = i;
    by_start[{span.name, span.start}] = i;
  }
  for (const ComputeSpan& span : events.device_spans) {
    if (const auto same = by_id.find({span.name, span.id}); same != by_id.end()) {
      widen(extents[same->second], span);
    } else if (const auto later = by_start.upper_bound({span.name, span.end});
               later != by_start.begin() && std::prev(later)->first.first == span.name) {
      widen(extents[std::prev(later)->second], span);
    }
  }
}

void add_launched_kernels(TraceEvents& events, std::vector<Extents>& extents) {
  std::ranges::sort(events.launches, {}, &Launch::correlation);
  for (const Kernel& kernel : events.kernels) {
    const auto launch = std::ranges::lower_bound(events.launches, kernel.correlation, {}, &Launch::correlation);
    if (kernel.communicates || launch == events.launches.end() || launch->correlation != kernel.correlation) continue;
    const auto next = std::ranges::upper_bound(events.spans, launch->time, {}, &ComputeSpan::start);
    if (next != events.spans.begin() && launch->time <= std::prev(next)->end)
      widen(extents[next - events.spans.begin() - 1], kernel);
  }
}

struct StreamWork {
  double computing = 0;  ///< The time in kernels that do not communicate.
  Times times;
};

/// The kernels are sorted by stream and start, and those of one stream do not overlap.
StreamWork work_within(const Interval& extent, const std::deque<Kernel>& kernels) {
  constexpr double slack = 0.002;  // The profiler widens a span by a little, to nest its kernels in a viewer.
  auto kernel = std::ranges::lower_bound(kernels, std::pair(extent.track, extent.start - slack), {},
                                         [](const Kernel& each) { return std::pair(each.track, each.start); });
  StreamWork work{.times = {.start = extent.start, .end = extent.end}};
  Times& times = work.times;
  if (kernel != kernels.begin() && std::prev(kernel)->track == extent.track && !std::prev(kernel)->communicates)
    times.ready = std::min(extent.start, std::prev(kernel)->end);
  double communicating = 0;
  for (; kernel != kernels.end() && kernel->track == extent.track && kernel->start < extent.end; ++kernel) {
    const double start = std::max(kernel->start, times.start);
    const double end = std::max(start, std::min(kernel->end, extent.end));
    if (!kernel->communicates) {
      work.computing += end - start;
    } else if (work.computing == 0 && start <= times.start + slack) {
      times.start = end;
    } else if (end >= extent.end - slack) {
      times.end = std::min(times.end, start);
    } else {
      communicating += end - start;
    }
  }
  times.end = std::max(times.start, times.end);
  times.work = std::max(0.0, times.end - times.start - communicating);
  return work;
}

}  // namespace

std::vector<Times> device_work(TraceEvents& events) {
  std::vector<Extents> extents(events.spans.size());
  add_device_spans(events, extents);
  add_launched_kernels(events, extents);
  std::ranges::sort(events.kernels, {}, [](const Kernel& kernel) { return std::pair(kernel.track, kernel.start); });

  std::vector<std::optional<Times>> found(extents.size());
  std::optional<double> next_start;
  for (std::size_t i = 0; i < extents.size(); ++i) {
    std::pair<double, double> most(-1, 0);
    for (const Interval& extent : extents[i]) {
      const StreamWork work = work_within(extent, events.kernels);
      if (std::pair(work.computing, work.times.work) <= most) continue;
      most = {work.computing, work.times.work};
      found[i] = work.times;
      next_start = work.times.end;
    }
  }
  if (!next_start) return {};

  // A span with no kernel, such as the first stage's I, still makes the stream wait for its input: it ends when the
  // next one starts.
  std::vector<Times> work(extents.size());
  for (std::size_t i = work.size(); i-- > 0;) {
    work[i] = found[i].value_or(Times{.start = *next_start, .end = *next_start});
    next_start = work[i].start;
    work[i].ready = std::min(work[i].start, std::max(work[i].ready, events.spans[i].start));
  }
  return work;
}

}  // namespace pipeplan::calibration
