#include <algorithm>
#include <sstream>

#include "pipeplan/formats.h"
#include "runtimes/runtime.h"
#include "support/escape.h"
#include "support/names.h"

namespace pipeplan {

Format format_for_path(std::string_view path) {
  const std::string lower = lower_case(path);
  for (const std::string_view picture : {".svg", ".html", ".trace.json", ".png", ".pdf"}) {
    if (!lower.ends_with(picture)) continue;
    throw Error(
        formatted("{} names a picture; save the schedule as .json, then draw it with `pipeplan show FILE -o PICTURE`",
                  quote(path)));
  }
  const auto matched_length = [&](const FormatInfo& format) {
    return lower.ends_with(format.ending) ? format.ending.size() : 0;
  };
  return std::ranges::max(formats(), {}, matched_length).format;
}

std::string to_text(const Schedule& schedule, Format format) {
  std::ostringstream out;
  out.exceptions(std::ios::badbit);
  info(format).write(schedule, out);
  return std::move(out).str();
}

std::vector<std::string> export_notes(const Schedule& schedule, Format format) {
  const auto notes = schedule_format(format).export_notes;
  return notes == nullptr ? std::vector<std::string>() : notes(schedule);
}

}  // namespace pipeplan
