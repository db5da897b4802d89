#pragma once

#include "pipeplan/plan.h"
#include "pipeplan/source.h"
#include "pipeplan/workload_options.h"

namespace pipeplan {

struct ConvertOptions {
  /// More micro-batches than the file has extend it along its repetend.
  WorkloadOptions run;
  /// Keeps only the file's order, and times it with the run's costs.
  bool retime = false;
  /// Removes the feed order, which only our own format holds. The caller must then feed the micro-batches in that
  /// order.
  bool drop_feed_order = false;
};

/// The schedule extended, or timed anew.
Plan convert(const Schedule& schedule, const ConvertOptions& options = {});
/// The schedule in a file of any format. Faults in PyTorch's messages are no obstacle, as only the computes are
/// kept; a note says so.
Plan convert(const Source& source, const ConvertOptions& options = {});

}  // namespace pipeplan
