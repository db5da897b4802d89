#pragma once

#include <string>

#include "pipeplan/timetable.h"

namespace pipeplan::test {

/// The model played tick by tick, sharing no code with the checker: the first fault, or an empty string.
/// For short schedules only.
std::string naive_fault(const Timetable& timetable);

}  // namespace pipeplan::test
