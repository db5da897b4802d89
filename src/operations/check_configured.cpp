#include <algorithm>
#include <filesystem>
#include <set>

#include "io/json_value.h"
#include "model/findings.h"
#include "model/run_options.h"
#include "operations/check_flags.h"
#include "operations/config.h"
#include "operations/inputs.h"
#include "pipeplan/formats.h"
#include "runtimes/runtime.h"
#include "support/escape.h"
#include "support/glob.h"
#include "support/parallel.h"
#include "support/text.h"

namespace pipeplan {
namespace {

/// Relative to the current directory, as the paths in a report should be.
std::string nearest_config() {
  std::filesystem::path folder;
  for ([[maybe_unused]] const std::filesystem::path& level : std::filesystem::current_path()) {
    std::error_code unreadable;
    if (exists(symlink_status(folder / config_name, unreadable))) return folder / config_name;
    folder /= "..";
  }
  throw Error(formatted("name a file or a directory to check, or list them in a {} such as\n{}", config_name,
                        R"({"checks": [{"files": ["schedules/*.csv"], "devices": 4, "microbatches": 8}]})"));
}

/// Does a step on behalf of what stands at `offset` in the configuration, which gets the blame for an Error.
template <typename Step>
void on_behalf_of(std::size_t offset, std::string_view subject, const Step& step) {
  try {
    step();
  } catch (const Error& error) {
    throw InputError(Rule::syntax, formatted("{}{}", subject, error.what()), offset);
  }
}

std::string why_nothing_matches(const std::filesystem::path& folder, const std::string& pattern) {
  std::error_code missing;
  if (is_directory(folder / pattern, missing)) {
    return formatted("{} is a directory; list its files, as in {}", quote(pattern),
                     quote((std::filesystem::path(pattern) / "*.csv").string()));
  }
  try {
    // Its error suggests a near name.
    if (pattern.find_first_of("*?[") == std::string::npos && pattern != "-") Source::read(folder / pattern);
  } catch (const Error& error) {
    return error.what();
  }
  return formatted("no file to check matches {}", quote(pattern));
}

/// One spelling for each file, and one that a CI system finds in the repository.
std::filesystem::path direct_path(const std::filesystem::path& path) {
  if (path.is_relative() && std::find(path.begin(), path.end(), "..") == path.end()) return path.lexically_normal();
  return (proximate(path.parent_path()) / path.filename()).lexically_normal();
}

/// Each once, by name. A pattern never matches the configuration itself.
std::set<std::filesystem::path> files_of(const ListedRun& run, const std::filesystem::path& config, Findings& missing) {
  std::set<std::filesystem::path> files;
  for (const auto& [pattern, offset] : run.files) {
    std::string fault;
    try {
      std::set<std::filesystem::path> matches;
      for (const std::filesystem::path& match : matching_files(config.parent_path(), pattern))
        matches.insert(direct_path(match));
      matches.erase(direct_path(config));
      if (matches.empty()) fault = why_nothing_matches(config.parent_path(), pattern);
      files.merge(matches);
    } catch (const std::filesystem::filesystem_error& error) {
      fault = formatted("cannot search {}: {}", quote(error.path1().string()), error.code().message());
    }
    if (!fault.empty()) missing.add({.rule = Rule::missing_file, .message = fault, .offset = offset});
  }
  return files;
}

CheckedFile check_listed(const std::string& path, const ListedRun& run) {
  Source source;
  try {
    source = read_checked_source(path);
  } catch (const InputError& error) {
    return report_oversized_file(path, error);
  } catch (const Error& error) {
    return unreadable_file(path, error.what());
  }
  CheckedFile file;
  on_behalf_of(run.offset, formatted("for {}, ", quote(path)), [&] { file = check_file(source, run.options); });
  if (const std::string_view flag = first_given_flag(run.options); file.report.format == "workload" && !flag.empty()) {
    file.report.findings.push_back(
        {.rule = Rule::workload_mismatch,
         .message =
             formatted("this is a workload, but {} holds it to '{}', as a schedule; restore the schedule, or list "
                       "the workload in an item with only 'files'",
                       config_name, keyword_of(flag))});
  }
  for (Finding& finding : file.report.findings) {
    if (run.strict && finding.severity == Severity::warning) finding.severity = Severity::error;
  }
  return file;
}

CheckedFiles check_runs(const Source& config) {
  const std::filesystem::path folder = std::filesystem::path(config.path()).parent_path();
  std::vector<ListedRun> runs = parse_config(config.text());
  std::vector<std::pair<std::string, const ListedRun*>> queue;
  Findings missing;
  for (ListedRun& run : runs) {
    if (const std::optional<ListedPath>& workload = run.workload) {
      on_behalf_of(workload->offset, "",
                   [&] { run.options.run.workload = read_workload(read_workload_source(folder / workload->text)); });
    }
    on_behalf_of(run.offset, "", [&] { require_usable(run.options); });
    for (const std::filesystem::path& file : files_of(run, config.path(), missing))
      queue.emplace_back(file == "-" ? "./-" : file, &run);
  }

  CheckedFiles checked{std::vector<CheckedFile>(queue.size())};
  parallel_for(queue.size(), 0,
               [&](std::size_t i) { checked.files[i] = check_listed(queue[i].first, *queue[i].second); });
  if (missing.has_errors()) checked.files.push_back({make_report(config, "config", missing.take())});
  return checked;
}

}  // namespace

CheckedFiles check_configured(const std::optional<std::string>& config) {
  const Source source = Source::read(config ? *config : nearest_config(), limits::check_config_file);
  try {
    return check_runs(source);
  } catch (const InputError& error) {
    throw LocatedError(source, error);
  }
}

}  // namespace pipeplan
