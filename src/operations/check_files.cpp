#include "pipeplan/check_files.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include "io/workload_json.h"
#include "model/findings.h"
#include "operations/inputs.h"
#include "pipeplan/error.h"
#include "pipeplan/formats.h"
#include "runtimes/runtime.h"
#include "support/escape.h"
#include "support/input_file.h"
#include "support/parallel.h"
#include "support/text.h"

namespace pipeplan {
namespace {

/// How a file came to be checked, which decides whether it is given the benefit of the doubt.
enum class Origin : std::uint8_t {
  named,      ///< It must be a schedule or a workload.
  directory,  ///< It may be of another kind; but one too damaged to tell, such as an empty one, fails.
  any_file,   ///< It is skipped unless it shows itself to be ours.
};

struct FileToCheck {
  std::string path;
  Origin origin = Origin::named;
  std::size_t argument = 0;  ///< Which of the given paths it comes from.
  std::string unreadable;    ///< Why, for a folder that cannot be searched.
};

/// Hidden folders such as .git, and links to folders, are not entered.
std::vector<FileToCheck> files_below(const std::string& directory, std::size_t argument) {
  std::vector<FileToCheck> files;
  for (std::vector<std::filesystem::path> folders{directory}; !folders.empty();) {
    const std::filesystem::path folder = std::move(folders.back());
    folders.pop_back();
    std::error_code failed;
    for (std::filesystem::directory_iterator entry(folder, failed), end; !failed && entry != end;
         entry.increment(failed)) {
      const std::filesystem::path& path = entry->path();
      const std::string extension = lower_case(path.extension().string());
      std::error_code unreadable;
      if (entry->is_directory(unreadable)) {
        if (!entry->is_symlink(unreadable) && !path.filename().string().starts_with('.')) folders.push_back(path);
      } else if ((entry->is_regular_file(unreadable) || !entry->exists(unreadable)) &&
                 (extension == ".json" || extension == ".csv")) {
        files.push_back({path.lexically_normal().string(), Origin::directory, argument});
      }
    }
    if (!failed) continue;
    const std::string message = formatted("cannot search {}: {}", quote(folder.string()), failed.message());
    if (folder == directory) throw Error(message);
    files.push_back({folder.lexically_normal().string(), Origin::directory, argument, message});
  }
  std::ranges::sort(files, {}, &FileToCheck::path);
  return files;
}

CheckedFile check_workload(const Source& source, const JsonFile& file) {
  Findings findings;
  try {
    if (file.fault) throw InputError(*file.fault);
    const WorkloadSpec spec = parse_workload(file.root, &findings);
    if (!findings.has_errors()) findings = Findings(validate(spec));
    if (!findings.has_errors()) Workload(spec).require_within_limits(spec.microbatches.value_or(1));
  } catch (const InputError& error) {
    findings.add(error.finding());
  }
  return {make_report(source, "workload", findings.take())};
}

bool is_of_another_kind(const Source& source, FileContent::Owner owner, Origin origin) {
  if (origin == Origin::named || owner == FileContent::Owner::ours) return false;
  if (owner == FileContent::Owner::other) return true;
  const std::string name = lower_case(source.path());
  if (!name.ends_with(".json")) return true;
  // A merge conflict's marker, or quotes of the wrong kind, may come before the first key.
  const auto mentions = [&](std::string_view word) { return source.text().find(word) != std::string_view::npos; };
  return origin == Origin::any_file && !name.ends_with(info(Format::tessel).ending) && !mentions("pipeplan-schedule") &&
         !mentions("pipeplan-workload") && !mentions("ndevs");
}

CheckedFile with_figures(Verdict verdict) {
  // The computes alone may be a valid schedule, while the file stalls on its messages.
  const auto may_stall = [](const Finding& finding) {
    constexpr std::array rules{Rule::deadlock, Rule::dependency, Rule::unmatched_message, Rule::message_order};
    return finding.severity == Severity::error && std::ranges::contains(rules, finding.rule);
  };
  const bool runs_to_its_end = verdict.schedule && std::ranges::none_of(verdict.report.findings, may_stall);
  return {std::move(verdict.report), runs_to_its_end ? std::optional(figures_of(*verdict.schedule)) : std::nullopt};
}

CheckedFile check_document(Document document, CheckOptions options) {
  options.skips_drawing = true;
  return with_figures(check(std::move(document), options));
}

/// Empty for a file that is skipped.
std::optional<CheckedFile> check_source(const Source& source, const CheckOptions& options, Origin origin) {
  FileContent content = read_content(source);
  if (content.workload) return check_workload(source, *content.workload);
  if (is_of_another_kind(source, content.owner, origin)) return {};
  const Runtime* runtime = runtime_of(options.target);
  if (runtime != nullptr && runtime->check_launch != nullptr && content.owner != FileContent::Owner::ours) {
    require_usable(options);
    return with_figures(runtime->check_launch(source, options));
  }
  return check_document(std::move(content.document), options);
}

std::optional<CheckedFile> check_entry(const FileToCheck& file, const CheckOptions& options) {
  if (!file.unreadable.empty()) return unreadable_file(file.path, file.unreadable);
  const bool is_named = file.origin == Origin::named;
  Source source;
  try {
    source = is_named ? read_schedule_source(file.path) : read_checked_source(file.path);
  } catch (const UnrecognizedInput& error) {
    if (is_of_another_kind(error.get_head(), read_content(error.get_head()).owner, file.origin)) return {};
    return report_oversized_file(file.path, error);
  } catch (const InputError& error) {
    return report_oversized_file(file.path, error);
  } catch (const Error& error) {
    if (is_named || (file.origin == Origin::any_file && !std::filesystem::is_symlink(file.path))) throw;
    return unreadable_file(file.path, error.what());
  }
  return check_source(source, options, file.origin);
}

}  // namespace

CheckedFile unreadable_file(std::string path, std::string why) {
  return {{std::move(path), "unknown", {{.rule = Rule::missing_file, .message = std::move(why)}}}};
}

CheckedFile report_oversized_file(const std::string& path, const InputError& error) {
  return {{get_input_name(path), "unknown", {error.finding()}}};
}

CheckedFile check_file(const Source& source, const CheckOptions& options) {
  return check_source(source, options, Origin::named).value();
}

CheckedFile check_input(const ScheduleInput& input, const CheckOptions& options) {
  const auto* source = std::get_if<Source>(&input);
  return source != nullptr ? check_file(*source, options) : check_document(document_of(input), options);
}

CheckedFiles check_files(const FileSelection& selection, const CheckOptions& options) {
  require_usable(options);
  if (selection.paths.empty()) throw Error("name a file or a directory to check");
  std::vector<FileToCheck> queue;
  std::set<std::size_t> barren;  // Directories in which nothing has been checked.
  for (std::size_t i = 0; i < selection.paths.size(); ++i) {
    std::error_code missing;
    if (selection.paths[i] == "-" || !std::filesystem::is_directory(selection.paths[i], missing)) {
      queue.push_back({selection.paths[i], selection.skip_other_files ? Origin::any_file : Origin::named, i});
      continue;
    }
    barren.insert(i);
    for (FileToCheck& file : files_below(selection.paths[i], i)) queue.push_back(std::move(file));
  }

  std::vector<std::optional<CheckedFile>> results(queue.size());
  parallel_for(queue.size(), 0, [&](std::size_t i) { results[i] = check_entry(queue[i], options); });

  CheckedFiles checked;
  for (std::size_t i = 0; i < queue.size(); ++i) {
    if (results[i]) {
      checked.files.push_back(std::move(*results[i]));
      barren.erase(queue[i].argument);
    } else {
      ++checked.skipped;
    }
  }
  if (!barren.empty()) {
    throw Error(formatted("found nothing to check in {}: it holds no schedule or workload that ends in .json or .csv",
                          quote(selection.paths[*barren.begin()])));
  }
  return checked;
}

}  // namespace pipeplan
