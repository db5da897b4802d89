#pragma once

#include "present/scene.h"

namespace pipeplan {

/// Fills in the scene's `stuck`, `faults` and `warnings`. Its other members, except `window`, must be set.
void lay_out_faults(Scene& scene);

}  // namespace pipeplan
