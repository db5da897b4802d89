#include "pipeplan/version.h"

namespace pipeplan {

std::string_view version() { return PIPEPLAN_VERSION; }

}  // namespace pipeplan
