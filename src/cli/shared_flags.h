#pragma once

#include <optional>
#include <string>
#include <utility>

#include "cli/command.h"
#include "pipeplan/document.h"
#include "pipeplan/plan.h"
#include "pipeplan/workload_options.h"

namespace pipeplan::cli {

/// The WORKLOAD flags.
class WorkloadFlags {
 public:
  void declare(Flags& flags);
  /// Reads the workload file, if one was named. Throws Error.
  WorkloadOptions options() const;
  const std::optional<std::string>& path() const { return path_; }

 private:
  std::optional<std::string> path_;
  WorkloadOptions options_;
};

/// The OUTPUT flags.
class OutputFlags {
 public:
  OutputFlags() = default;
  /// For a command that declares them itself.
  OutputFlags(std::string path, bool json) : path_(std::move(path)), json_(json) {}

  void declare(Flags& flags);
  Format format() const;
  /// Throws Error for an unknown format or a path that cannot be written or has another kind of file, so that no work
  /// is done in vain.
  void validate(const WorkloadFlags& workload) const;
  /// Throws Error when the format cannot take the schedule. Writes nothing.
  void require_exportable(const Schedule& schedule) const;
  /// Writes the schedule, prints what goes with it or why there is none, and returns the exit status.
  int emit(const Plan& plan) const;

 private:
  std::optional<std::string> path_;
  std::optional<std::string> format_;
  bool json_ = false;
};

}  // namespace pipeplan::cli
