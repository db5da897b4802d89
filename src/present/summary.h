#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "pipeplan/explanation.h"
#include "pipeplan/figures.h"
#include "pipeplan/terminal.h"
#include "present/scene.h"

// The figures and the explanation in words, for the terminal and the page alike.

namespace pipeplan {

struct SummaryLine {
  std::string heading;
  std::string text;
};

std::vector<SummaryLine> figure_lines(const Schedule& schedule, const Figures& figures);
std::vector<SummaryLine> explanation_lines(const Schedule& schedule, const Explanation& explanation);

/// For an invalid file: where and why devices stall, and how many of its blocks the picture lacks.
std::vector<SummaryLine> describe_incomplete_run(const Scene& scene);

inline constexpr std::string_view device_table_alignment = "lrrrrrrl";
/// A row of headings, then a row for each device; past `most_rows`, a sample with the bottleneck and the fullest.
std::vector<std::vector<std::string>> device_table(const Schedule& schedule, const Figures& figures,
                                                   const Explanation& explanation, std::uint32_t most_rows);

/// A row of characters per device, with an axis and a legend.
std::string terminal_timeline(const Scene& scene, const TerminalOptions& options);

}  // namespace pipeplan
