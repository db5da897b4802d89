#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "pipeplan/view.h"

// Each function that draws throws Error when the view has no timetable.
namespace pipeplan {

enum class PictureFormat : std::uint8_t { svg, html, trace };

struct PictureOptions {
  /// The most pixels that an SVG is wide, from 400 to 20,000.
  std::uint32_t width = 960;
  /// Fades the blocks that are off the critical path. A page opens that way.
  bool critical_path = false;
};

/// The format that a file name's ending stands for: .svg, .html or .trace.json. Throws Error for any other.
PictureFormat picture_format_for_path(std::string_view path);

/// A chart with memory beneath it. A long schedule is cut to its warm-up, steady state and cool-down, and a crowded
/// one is thinned.
std::string to_svg(const View& view, const PictureOptions& options = {});
/// An interactive page that needs no other file. Throws Error, with advice, when there is too much to draw.
std::string to_html(const View& view, const PictureOptions& options = {});
/// Trace events for Perfetto. Throws Error, with advice, when there is too much to draw.
std::string to_trace(const View& view);

/// Writes the picture that the path's ending stands for, whole or not at all. Throws Error, also when
/// `path` is a file that pipeplan reads.
void save_picture(const View& view, const std::string& path, const PictureOptions& options = {});

}  // namespace pipeplan
