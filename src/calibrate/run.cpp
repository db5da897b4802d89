#include "calibrate/run.h"

#include <algorithm>
#include <span>
#include <tuple>
#include <utility>

#include "pipeplan/error.h"
#include "support/escape.h"
#include "support/text.h"

namespace pipeplan::calibration {
namespace {

auto block_of(const Sample& sample) {
  return std::tie(sample.step, sample.rank, sample.stage, sample.microbatch, sample.kind);
}

[[noreturn]] void refuse_repeat(const Sample& first, const Sample& second, std::span<const Recording> files) {
  const Recording& file = files[first.file];
  const std::string other = printable(files[second.file].path);
  const std::string block = formatted("{} of {}", cell_name(first.stage, first.kind, first.microbatch),
                                      step_name(first.step, file.is_timeline));
  if (file.is_timeline) {
    throw Error(
        formatted("{}:{}: rank {} already ran {}, at {}:{}; give the rows of one run, and number the stages "
                  "through the whole model",
                  other, second.place, first.rank, block, printable(file.path), first.place));
  }
  if (first.file == second.file) throw Error(formatted("{}: rank {} runs {} twice", other, first.rank, block));
  throw Error(formatted("{} and {} are both traces of rank {}; give one trace a rank, all of the same run",
                        printable(file.path), other, first.rank));
}

/// A device runs one op at a time, or at most a pair.
void require_distinct_starts(const Run& run) {
  const std::vector<Times>& times = run.steps.front();
  std::size_t crowded = 0;
  std::size_t example = 0;
  for (std::size_t i = 1; i < times.size(); ++i) {
    if (run.slots[i].is_first || times[i].start >= times[i - 1].start + times[i - 1].work / 2) continue;
    if (crowded++ == 0) example = i;
  }
  if (2 * crowded <= times.size()) return;
  const auto name = [&](std::size_t i) {
    return cell_name(run.slots[i].stage, run.slots[i].kind, run.slots[i].microbatch);
  };
  throw Error(
      formatted("most ops start while their rank still runs another, as {} does during {}; start_ms and "
                "duration_ms must both be in milliseconds, with all their digits",
                name(example), name(example - 1)));
}

}  // namespace

std::optional<Sample> drop_repeats(std::vector<Sample>& samples, std::span<const Recording> files) {
  const auto precedes = [](const Sample& first, const Sample& second) { return block_of(first) < block_of(second); };
  const auto unsorted = std::ranges::is_sorted_until(samples, precedes);
  std::ranges::stable_sort(unsorted, samples.end(), precedes);
  std::ranges::inplace_merge(samples, unsorted, precedes);
  std::optional<Sample> repeat;
  const auto is_repeat = [&](const Sample& first, const Sample& second) {
    if (block_of(first) != block_of(second)) return false;
    if (first.times != second.times) refuse_repeat(first, second, files);
    if (!repeat) repeat = second;
    return true;
  };
  samples.erase(std::unique(samples.begin(), samples.end(), is_repeat), samples.end());
  return repeat;
}

Run assemble_run(std::vector<Recording> recordings, Remarks& remarks) {
  if (recordings.empty()) throw Error("name the profiler's trace of each rank, or a timeline");
  Run run{.is_timeline = recordings.front().is_timeline};
  std::vector<Sample> samples;
  std::uint32_t least_stages = 0;
  for (std::uint32_t file = 0; file < recordings.size(); ++file) {
    Recording& recording = recordings[file];
    if (recording.is_timeline != run.is_timeline) {
      throw Error(formatted("of {} and {}, one is a timeline and the other a profiler trace; give one kind",
                            printable(recordings.front().path), printable(recording.path)));
    }
    for (Sample& sample : std::exchange(recording.samples, {})) {
      sample.file = file;
      samples.push_back(sample);
    }
    least_stages = std::max(least_stages, recording.least_stages);
    remarks.warnings.insert(remarks.warnings.end(), recording.warnings.begin(), recording.warnings.end());
  }
  if (const std::optional<Sample> repeat = drop_repeats(samples, recordings)) {
    remarks.notes.push_back(formatted("{} repeats ops of rank {} with the same times; they count once",
                                      printable(recordings[repeat->file].path), repeat->rank));
  }
  run.layout = keep_one_pipeline(samples, least_stages, remarks);
  keep_whole_steps(samples, run, remarks);
  if (run.is_timeline) require_distinct_starts(run);
  return run;
}

std::string step_name(const StepKey& step, bool is_timeline) {
  const auto [number, count] = step;
  if (is_timeline || (number >= 0 && count == 1)) return formatted("step {}", number);
  if (count == 0) return "the step that the trace begins in";
  return number < 0 ? formatted("step {} of the trace", count) : formatted("pass {} of step {}", count, number);
}

std::string cell_name(std::uint32_t stage, OpKind kind, std::uint32_t microbatch) {
  return formatted("{}{}{}", stage, letter(kind), microbatch);
}

std::string some_of(const std::vector<std::uint32_t>& numbers) {
  constexpr std::size_t most = 8;
  if (numbers.size() <= most) return join(numbers);
  return formatted("{} and {} more", join(std::span(numbers).first(most)), numbers.size() - most);
}

}  // namespace pipeplan::calibration
