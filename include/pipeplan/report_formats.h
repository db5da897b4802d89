#pragma once

#include <span>
#include <string>
#include <string_view>

#include "pipeplan/check_files.h"

namespace pipeplan {

struct ReportOptions {
  bool strict = false;  ///< Warnings fail a file.
  bool colour = false;  ///< For the text format.
};

/// One way to present what `check` found.
struct ReportFormat {
  std::string_view name;
  std::string (*write)(const CheckedFiles& checked, const ReportOptions& options);
};

std::span<const ReportFormat> report_formats();
/// Throws Error, with the nearest name, when there is no such format.
const ReportFormat& find_report_format(std::string_view name);

/// One finding as a compiler words it: file:line:column, the message, the offending text and a caret.
std::string finding_text(const Report& report, const Finding& finding, bool colour = false);

/// What `check --explain` prints.
std::string explanation_text(const RuleInfo& rule);

}  // namespace pipeplan
