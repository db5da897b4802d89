// A launch directory has a manifest with the name and the checksum of each file that `plan` wrote there. It tells the
// plan's files from the user's, and an edited file from one that can be made again.

#include "operations/launch_directory.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <set>
#include <vector>

#include "operations/file_kind.h"
#include "pipeplan/error.h"
#include "support/escape.h"
#include "support/output_file.h"
#include "support/text.h"

namespace pipeplan {
namespace {

constexpr std::string_view manifest_name = ".pipeplan-manifest";

/// The checksum of each file, by name.
using Manifest = std::map<std::string, std::string>;

/// 64-bit FNV-1a. It ignores carriage returns, which a checkout on Windows adds without any edit.
template <typename Iterator>
std::string compute_checksum(Iterator first, Iterator last) {
  std::uint64_t hash = 0xCBF29CE484222325;
  for (; first != last; ++first) {
    if (*first != '\r') hash = (hash ^ static_cast<unsigned char>(*first)) * 0x100000001B3;
  }
  return formatted("{:016x}", hash);
}

std::string compute_file_checksum(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  return compute_checksum(std::istreambuf_iterator(file), std::istreambuf_iterator<char>());
}

/// A line that names no file directly in the directory is ignored.
Manifest read_manifest(const std::filesystem::path& path) {
  Manifest manifest;
  if (std::error_code ignored; !is_regular_file(path, ignored)) return manifest;
  std::ifstream file(path);
  for (std::string checksum, name; file >> checksum >> name;) {
    if (!name.contains('/') && !name.starts_with('.')) manifest[name] = checksum;
  }
  return manifest;
}

/// The files of a plan that no manifest lists, as in a directory that release 0.1 wrote. They are told by the
/// framework's own file, so that a schedule.csv without one counts as the user's.
std::vector<std::string> find_unlisted_plan_files(const std::filesystem::path& directory, const Manifest& manifest) {
  std::vector<std::string> names;
  if (!manifest.contains("torchtitan.json") &&
      identify_file(directory / "torchtitan.json") == FileKind::torchtitan_settings)
    names = {"torchtitan.json", "parts.json", "schedule.csv"};
  if (identify_file(directory / "megatron.args") == FileKind::launch_arguments &&
      Source::read(directory / "megatron.args", limits::launch_file).text().contains("from `pipeplan plan`"))
    names.emplace_back("megatron.args");
  return names;
}

/// Throws Error for the existing files among `names` whose content is neither the earlier plan's nor the new one's.
void require_unedited(const std::filesystem::path& directory, const std::set<std::string>& names,
                      const Manifest& old_manifest, const Manifest& new_manifest) {
  std::vector<std::string> edited_names;
  std::vector<std::string> unlisted_names;
  for (const std::string& name : names) {
    const std::string checksum = compute_file_checksum(directory / name);
    const auto has_checksum = [&](const Manifest& manifest) {
      return manifest.contains(name) && manifest.at(name) == checksum;
    };
    if (has_checksum(old_manifest) || has_checksum(new_manifest)) continue;
    (old_manifest.contains(name) ? edited_names : unlisted_names).push_back(printable(name));
  }
  std::vector<std::string> causes;
  if (!edited_names.empty()) causes.push_back(formatted("{} (edited since `plan` wrote there)", join(edited_names)));
  if (!unlisted_names.empty())
    causes.push_back(formatted("{} (not in {}, so possibly edited)", join(unlisted_names), manifest_name));
  if (causes.empty()) return;
  throw Error(
      formatted("in {}, this plan would replace or remove {}; give --force to do so, or choose another directory",
                quote(directory.string()), join(causes, " and ")));
}

/// The directories on the way to `directory` that do not exist yet, innermost first.
std::vector<std::filesystem::path> find_missing_directories(std::filesystem::path directory) {
  std::vector<std::filesystem::path> missing;
  for (std::error_code ignored; directory.has_relative_path() && !exists(symlink_status(directory, ignored));
       directory = directory.parent_path())
    missing.push_back(directory);
  return missing;
}

void replace_plan(const std::filesystem::path& directory, std::span<const LaunchFile> files,
                  std::span<const std::string> inputs, bool force) {
  const Manifest old_manifest = read_manifest(directory / manifest_name);
  Manifest new_manifest;
  for (const LaunchFile& file : files) new_manifest[file.name] = compute_checksum(file.text.begin(), file.text.end());

  std::set<std::string> names(std::from_range, find_unlisted_plan_files(directory, old_manifest));
  for (const auto& [name, checksum] : old_manifest) names.insert(name);
  for (const auto& [name, checksum] : new_manifest) names.insert(name);
  std::error_code ignored;
  std::erase_if(names, [&](const std::string& name) { return !exists(directory / name, ignored); });
  std::vector<std::string> removed;
  for (const std::string& name : names) {
    const std::string path = directory / name;
    if (!std::filesystem::is_regular_file(path, ignored))
      throw Error(formatted("cannot replace {}: it is not a regular file", quote(path)));
    for (const std::string& input : inputs) require_other_file(path, input, "input");
    if (!new_manifest.contains(name)) removed.push_back(path);
  }

  std::string manifest_text;
  for (const auto& [name, checksum] : new_manifest) append(manifest_text, "{}  {}\n", checksum, name);
  // The manifest comes first, so that after a crash it still lists each file that is there.
  std::vector<FileText> written{{directory / manifest_name, manifest_text}};
  for (const LaunchFile& file : files) {
    written.push_back({directory / file.name, file.text});
    require_replaceable(written.back().path, file.text);
  }
  if (!force) require_unedited(directory, names, old_manifest, new_manifest);
  replace_files(written, removed);
}

}  // namespace

void write_launch_directory(const std::string& directory, std::span<const LaunchFile> files,
                            std::span<const std::string> inputs, bool force) {
  const std::vector<std::filesystem::path> created_directories = find_missing_directories(directory);
  std::error_code error;
  try {
    std::filesystem::create_directories(directory, error);
    if (error) throw Error(formatted("cannot make the directory {}: {}", quote(directory), error.message()));
    replace_plan(directory, files, inputs, force);
  } catch (...) {
    for (const std::filesystem::path& path : created_directories) std::filesystem::remove(path, error);
    throw;
  }
}

}  // namespace pipeplan
