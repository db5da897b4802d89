#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "pipeplan/check.h"
#include "pipeplan/figures.h"

namespace pipeplan {

struct CheckedFile {
  Report report;
  std::optional<Figures> figures;  ///< Set when its blocks are a valid schedule, and no message can stall it.

  /// No errors, and when `strict` no warnings either.
  bool passes(bool strict = false) const { return report.valid() && (!strict || report.count(Severity::warning) == 0); }
};

struct CheckedFiles {
  std::vector<CheckedFile> files;  ///< In the order of the paths; a directory's files by name.
  std::size_t skipped = 0;         ///< Files of other kinds.

  bool passes(bool strict = false) const {
    return std::ranges::all_of(files, [&](const CheckedFile& file) { return file.passes(strict); });
  }
};

/// Checks one schedule, or a workload as a workload.
CheckedFile check_file(const Source& source, const CheckOptions& options = {});

struct FileSelection {
  /// Files, "-" for standard input, and directories, which are searched for .json and .csv files.
  std::vector<std::string> paths;
  /// Skips each named file that does not show itself to be a schedule or a workload. It is no failure if all are.
  bool skip_other_files = false;
};

/// Checks on all cores. Throws Error for a missing file, or a directory with nothing to check.
CheckedFiles check_files(const FileSelection& selection, const CheckOptions& options = {});

/// Holds each file that a pipeplan.json lists to its run: that at `config`, or else the nearest in or above the current
/// directory. Throws Error for a fault in the configuration itself.
CheckedFiles check_configured(const std::optional<std::string>& config = {});

}  // namespace pipeplan
