#include "operations/file_kind.h"
#include "pipeplan/formats.h"
#include "pipeplan/pictures.h"
#include "support/output_file.h"

namespace pipeplan {

void save(const Schedule& schedule, const std::string& path, std::optional<Format> format) {
  const FormatInfo& chosen = info(format ? *format : format_for_path(path));
  require_replaceable(path, FileKind::schedule);
  write_file(path, [&](std::ostream& out) { chosen.write(schedule, out); });
}

void save_picture(const View& view, const std::string& path, const PictureOptions& options) {
  const PictureFormat format = picture_format_for_path(path);
  require_replaceable(path, FileKind::unknown);
  switch (format) {
    case PictureFormat::svg:
      return write_file(path, to_svg(view, options));
    case PictureFormat::html:
      return write_file(path, to_html(view, options));
    case PictureFormat::trace:
      return write_file(path, to_trace(view));
  }
}

}  // namespace pipeplan
