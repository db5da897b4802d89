#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "io/json_value.h"
#include "model/findings.h"
#include "pipeplan/workload_spec.h"

namespace pipeplan {

/// The newest of our workload and schedule formats.
inline constexpr int format_version = 3;

/// The lowest that holds the workload: 2 for one with lists or transfers; 3 for one with recomputed layers,
/// `max_microbatches` or `max_outstanding_sends`.
int version_for(const WorkloadSpec& workload);

/// Whether the keys so far show a file to be a workload.
bool is_workload_json(const JsonValue& root);

/// The workload in a JSON object, not yet validated as a graph. Throws InputError; but given `faults`, a fault in
/// one stage or op goes there and the others are still read, and the result is then of no use.
WorkloadSpec parse_workload(const JsonValue& object, Findings* faults = nullptr);

/// Reads what a workload shares with a layers file, each if present: `devices`, `memory_limit`, `comm_delay`,
/// `links`, `microbatches` and `time_unit`. A device may have `extra_device_key`, which is left to the caller.
/// Links must have a `delay`, and no `transfer`.
WorkloadSpec parse_settings(const JsonValue& object, std::string_view extra_device_key = "comment");

/// Refuses a `format` other than `name`, and a `version` past `newest`. Both keys may be absent.
void require_format(const JsonValue& object, std::string_view name, int newest = 1);

/// One entry of `stages`, on one line.
std::string stage_json(const StageSpec& stage);

/// The `ops` form as a member of a schedule file: without format, version or micro-batch count.
std::string embedded_workload_json(const WorkloadSpec& workload);

}  // namespace pipeplan
