#include "present/page/page.h"

#include "page_assets.h"
#include "pipeplan/pictures.h"
#include "present/scene.h"
#include "present/wording.h"

namespace pipeplan {
namespace {

/// JSON in which no text can end the script element that holds it.
std::string script_safe(std::string_view json) { return replaced(json, {{'<', "\\u003c"}}); }

}  // namespace

std::string page_html(Page page) {
  std::vector<std::string> summary;
  summary.reserve(page.summary.size());
  for (const auto& [heading, text] : page.summary) summary.push_back(json_strings({heading, text}));
  std::vector<std::string> table;
  table.reserve(page.table.size());
  for (const auto& row : page.table) table.push_back(json_strings(row));
  const std::string title = page.title.empty() ? "Pipeline schedule" : printable(page.title);
  page.extras.add_string("title", title)
      .add_string("headline", page.headline)
      .add("summary", json_array(summary))
      .add("table", json_array(table))
      .add_string("alignment", page.alignment)
      .add("timelines", json_array(page.timelines));

  return formatted(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'">
<title>{}</title>
<style>
{}</style>
</head>
<body>
{}<script type="application/json" id="data">{}</script>
<script type="module">{}</script>
</body>
</html>
)",
                   xml_text(title), page_assets::style, page_assets::body, script_safe(page.extras.text()),
                   page_assets::script);
}

std::string to_html(const View& view, const PictureOptions& options) {
  const Scene scene(view);
  require_drawable(scene, "a page", page_size(scene), most_page_size);
  Page page{.title = view.title, .headline = headline(view), .timelines = {timeline_data(scene, "")}};
  page.extras.add_boolean("criticalPath", options.critical_path);
  if (view.schedule) {
    const Explanation explanation = explain(*view.schedule);
    page.summary = figure_lines(*view.schedule, view.figures);
    for (const SummaryLine& line : explanation_lines(*view.schedule, explanation)) page.summary.push_back(line);
    page.table = device_table(*view.schedule, view.figures, explanation, 128);
    page.alignment = device_table_alignment;
  } else {
    page.summary = describe_incomplete_run(scene);
  }
  return page_html(std::move(page));
}

}  // namespace pipeplan
