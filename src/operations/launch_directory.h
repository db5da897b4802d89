#pragma once

#include <span>
#include <string>

#include "runtimes/trainer.h"

namespace pipeplan {

/// Makes `files` the only plan in `directory`, which is created if need be: it writes them and removes an earlier
/// plan's other files, all or none. Throws Error, before it changes anything, when that would lose one of the files
/// `inputs`, a file of another kind, or without `force` an edit.
void write_launch_directory(const std::string& directory, std::span<const LaunchFile> files,
                            std::span<const std::string> inputs, bool force);

}  // namespace pipeplan
