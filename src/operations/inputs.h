#pragma once

#include <string>

#include "pipeplan/check_files.h"
#include "pipeplan/convert.h"
#include "pipeplan/error.h"
#include "pipeplan/schedule_input.h"
#include "pipeplan/show.h"

namespace pipeplan {

/// What a file says, or what the schedule's file would say, less the places in its text.
Document document_of(const ScheduleInput& input);

/// The same blocks with another Timetable::microbatch_order.
Schedule with_feed_order(const Schedule& schedule, std::vector<std::uint32_t> order);

// The workflows. The public functions are these, for one kind of input.

CheckedFile check_input(const ScheduleInput& input, const CheckOptions& options);
Plan convert_document(Document document, const ConvertOptions& options);
View show_input(const ScheduleInput& input, const ShowOptions& options);

/// The `missing-file` error of a file that should have been checked.
CheckedFile unreadable_file(std::string path, std::string why);
/// The `limit` error of a file that is too large to be read.
CheckedFile report_oversized_file(const std::string& path, const InputError& error);

/// Throws Error, naming the flag, for options that no file could be checked against.
void require_usable(const CheckOptions& options);

}  // namespace pipeplan
