#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <vector>

#include "pipeplan/report.h"
#include "pipeplan/source.h"

namespace pipeplan {

/// Gathers findings, keeping a hundred of each rule and only the count of the rest.
class Findings {
 public:
  static constexpr std::size_t cap = 100;

  Findings() = default;
  /// Goes on from what take() gave.
  explicit Findings(std::vector<Finding> earlier);

  /// Whether a finding gets the remedy that add() is given: not if another finding is to quote it.
  bool gives_remedies = true;
  /// Of a fault that only a runtime minds: a warning, unless the file is held to one.
  Severity runtime_severity = Severity::warning;

  void add(Finding finding, std::string_view remedy = {});
  /// When the rule is at its cap: counts `more` faults and returns true, so the caller need not word them.
  bool overflows(Rule rule, std::size_t more = 1);
  bool has_errors() const { return errors_ > 0; }
  /// Grows with each error, capped or not.
  std::size_t error_count() const { return errors_; }
  /// Those within the cap, in the order added.
  std::span<const Finding> get_listed() const { return kept_; }

  /// The findings, earliest first, then one note for each rule that exceeded the cap.
  std::vector<Finding> take();

 private:
  std::vector<Finding> kept_;
  std::map<Rule, std::size_t> counts_;
  std::map<Rule, std::size_t> dropped_;
  std::size_t errors_ = 0;
};

/// A report with each finding's line, column and excerpt, worked out in one pass over the text.
Report make_report(const Source& source, std::string format, std::vector<Finding> findings);

// How many findings there are, with those that a flood's last note stands for.

std::map<Rule, std::size_t> count_by_rule(const Report& report, Severity severity);
std::size_t count_all(const Report& report, Severity severity);

}  // namespace pipeplan
