#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/resolved.h"
#include "model/findings.h"
#include "pipeplan/check.h"
#include "pipeplan/document.h"
#include "pipeplan/schedule.h"
#include "pipeplan/workload.h"
#include "pipeplan/workload_options.h"
#include "runtimes/pytorch/program.h"
#include "runtimes/pytorch/ranks.h"

namespace pipeplan {

/// The computes of a valid schedule, as a CSV of this form has them. Reports why PyTorch could not run that file, and
/// is empty when there can be none. `offsets` has one place per block, or none.
Ranks export_ranks(const Schedule& schedule, std::span<const std::size_t> offsets, Format form, Findings& findings);

/// What the user should know about a CSV of the schedule.
std::vector<std::string> csv_notes(const Schedule& schedule);

/// The first frozen stage that comes after one with a backward. PyTorch passes gradients through it all the same.
std::optional<std::uint32_t> frozen_amid_training(const Chain& chain);

/// Gives each frozen stage of a chain that trains the B cells that PyTorch's loader needs. False when the ranks' order
/// leaves no place for them: a rank would wait for a gradient that only its own later cells lead to.
bool add_frozen_backwards(Ranks& ranks, const Chain& chain, std::uint32_t microbatches);

/// Whether the blocks that the file's numbers claim are within the limits; reports it when they are not.
bool within_limits(const Program& program, Findings& findings);

/// The file's own chain, with the costs of the flags.
WorkloadSpec chain_from_flags(const Program& program, const WorkloadOptions& run);

/// The workload that a CSV is timed with: the run's, or else the file's own chain with the costs of the flags.
/// Empty when a finding says why there is none.
std::optional<Workload> run_workload(const Program& program, const WorkloadOptions& run, Findings& findings);

/// Applies PyTorch's rules to a CSV of either form, and times its computes. Empty when the findings say why it has
/// no timetable.
std::optional<Resolved> resolve_ranks(const Document& document, const CheckOptions& options, Findings& findings);

/// Adds UNSHARD, RESHARD, REDUCE_GRAD, sends, receives and waits exactly where PyTorch's loader does by default.
/// `computes` is a valid training order of `stages`.
Ranks lower(Ranks computes, std::span<const ChainStage> stages, std::uint32_t microbatches);

// PyTorch's schedule files, as torch.distributed.pipelining loads them. See FormatInfo.

/// Reads either form. The document has no format when the text is plainly no schedule.
Document read_torch_csv(const Source& source);

void write_torch_csv(const Schedule& schedule, std::ostream& out);
void write_torch_comms_csv(const Schedule& schedule, std::ostream& out);

}  // namespace pipeplan
