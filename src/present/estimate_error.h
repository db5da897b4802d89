#pragma once

#include <cstddef>
#include <string>

#include "planner/run_request.h"

namespace pipeplan {

/// States the error that was measured for the request's framework, hardware, precision and model type, or that none
/// was. The lines are wrapped to `width` columns.
std::string describe_estimate_error(const RunRequest& request, std::size_t width);

}  // namespace pipeplan
