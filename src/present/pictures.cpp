#include "pipeplan/pictures.h"

#include "pipeplan/error.h"
#include "present/scene.h"
#include "present/wording.h"
#include "support/escape.h"
#include "support/text.h"

namespace pipeplan {

PictureFormat picture_format_for_path(std::string_view path) {
  if (path.ends_with(".svg")) return PictureFormat::svg;
  if (path.ends_with(".html") || path.ends_with(".htm")) return PictureFormat::html;
  if (path.ends_with(".trace.json")) return PictureFormat::trace;
  throw Error(
      formatted("cannot tell which picture {} should be; end its name in .svg, .html or .trace.json", quote(path)));
}

void require_drawable(const Scene& scene, std::string_view picture, std::uint64_t size, std::uint64_t most) {
  if (size <= most) return;
  const auto [from, to] = scene.window;
  // Rounding up can make it two and a half times longer, and blocks are not spread evenly.
  const Ticks length =
      round_step(static_cast<double>(to - from) * static_cast<double>(most) / static_cast<double>(size) / 4);
  const Scale scale = scene.workload.time_scale();
  throw Error(formatted("{} are too many for {}; draw a part, as with --window {}:{}, or an SVG, which takes any size",
                        count_of(scene.blocks_near(scene.window).size(), "block"), picture, scale.value(from),
                        scale.value(from + length)));
}

}  // namespace pipeplan
