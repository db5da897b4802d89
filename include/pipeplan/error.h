#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include "pipeplan/report.h"

namespace pipeplan {

/// A request that cannot be carried out. The message is meant for the user; the command exits with 2.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A file to be read does not exist.
class MissingFile : public Error {
 public:
  using Error::Error;
};

/// Input that cannot be used. Inside a schedule file it becomes a finding of the given rule.
class InputError : public Error {
 public:
  InputError(Rule rule, const std::string& message, Offset offset = {})
      : Error(message), rule_(rule), offset_(offset) {}

  Rule rule() const { return rule_; }
  Offset offset() const { return offset_; }
  Finding finding() const { return {.rule = rule_, .message = what(), .offset = offset_}; }

 private:
  Rule rule_;
  Offset offset_;
};

/// Thrown in place of making a Schedule that would not be valid.
class InvalidSchedule : public Error {
 public:
  InvalidSchedule(const std::string& message, Report report) : Error(message), report_(std::move(report)) {}

  const Report& report() const { return report_; }

 private:
  Report report_;
};

}  // namespace pipeplan
