#include <algorithm>
#include <array>
#include <utility>

#include "model/findings.h"
#include "pipeplan/limits.h"
#include "runtimes/pytorch/csv/cell_parser.h"
#include "runtimes/pytorch/csv/csv_scanner.h"
#include "runtimes/pytorch/pytorch.h"
#include "support/text.h"

namespace pipeplan {
namespace {

/// Something that may occur all over a file, and is reported once.
struct Sightings {
  std::size_t count = 0;
  std::size_t first = 0;

  void add(std::size_t offset) {
    if (count++ == 0) first = offset;
  }
};

std::string_view delimiter_name(char delimiter) {
  return delimiter == ';' ? "semicolons" : delimiter == '\t' ? "tabs" : delimiter == '|' ? "bars" : "spaces";
}

/// Runs before any action is stored, so that a file past the limit costs no memory.
bool has_too_many_computes(std::string_view text) {
  constexpr std::size_t shortest_cell = std::string_view("0F0,").size();
  return text.size() >= shortest_cell * limits::blocks && count_computes(text) > limits::blocks;
}

class CsvReader {
 public:
  CsvReader(const Source& source, const CsvDialect& dialect) : source_(source), dialect_(dialect) {}

  Document read() {
    Document document{.source = source_};
    CsvScanner scanner(source_.text(), dialect_.delimiter);
    past_limit_ = has_too_many_computes(source_.text());
    if (past_limit_) {
      findings_.add({.rule = Rule::limit,
                     .message = formatted("the file exceeds the limit of {} blocks", limits::blocks),
                     .offset = 0});
    }
    while (!past_limit_ && scanner.next_row()) read_row(scanner);
    const bool comms = is_comms_form();
    document.format = comms ? Format::torch_comms_csv : Format::torch_csv;
    if (!past_limit_) {
      upgrade_old_dialect();
      report_layout();
      report_cells(comms);
      document.ranks = std::move(ranks_);
    }
    document.findings = findings_.take();
    return document;
  }

 private:
  std::size_t offset_of(std::string_view part) const {
    return static_cast<std::size_t>(part.data() - source_.text().data());
  }
  const Sightings& seen(ActionKind kind) const { return kinds_[static_cast<std::size_t>(kind)]; }

  static bool is_blank(CsvScanner scanner) {
    while (const auto field = scanner.next_field()) {
      if (!field->text.empty()) return false;
    }
    return true;
  }

  void read_row(CsvScanner& scanner) {
    const std::size_t offset = offset_of(scanner.row());
    if (is_blank(scanner)) {
      blank_lines_.add(offset);
    } else if (offset < dialect_.body || is_comment(scanner.row())) {
      text_lines_.add(offset);
    } else if (ranks_.size() == limits::devices) {
      findings_.add({.rule = Rule::limit,
                     .message = formatted("the rows exceed the limit of {} devices", limits::devices),
                     .offset = offset});
      past_limit_ = true;
    } else {
      read_rank(scanner);
    }
  }

  void read_rank(CsvScanner& scanner) {
    std::optional<CsvField> field = scanner.next_field();
    if (dialect_.labelled_rows && is_rank_label(field->text, ranks_.size())) {
      labels_.add(offset_of(field->text));
      field = scanner.next_field();
    }
    has_unreadable_cell_ = false;
    scratch_.clear();
    for (; field && !past_limit_; field = scanner.next_field()) read_cell(*field);
    for (const Action& action : scratch_) kinds_[static_cast<std::size_t>(action.kind)].add(action.offset);
    if (has_unreadable_cell_) scratch_.push_back({.kind = ActionKind::unreadable, .offset = offset_of(scanner.row())});
    ranks_.push_back(scratch_);
  }

  void read_cell(const CsvField& field) {
    const std::size_t offset = offset_of(field.text);
    if (field.text.empty()) return empty_cells_.add(offset);
    const std::size_t action_count = scratch_.size();
    const CellReading reading = parse_cell(field.text, source_.text().data(), scratch_);
    if (reading.fault != CellFault::none) {
      past_limit_ = reading.is_past_limit();
      const Rule rule = past_limit_ ? Rule::limit : Rule::syntax;
      if (!findings_.overflows(rule))
        findings_.add({.rule = rule, .message = describe(reading), .offset = offset_of(reading.culprit)});
    }
    if (scratch_.size() == action_count) {
      has_unreadable_cell_ = true;
      return;
    }
    if (reading.lower_case) lower_case_.add(offset);
    if (reading.old_backward) old_backwards_.add(offset);
    if (field.padded_quote) padded_quotes_.add(offset);
  }

  bool is_comms_form() const {
    using enum ActionKind;
    return std::ranges::any_of(std::array{send_forward, receive_forward, send_backward, receive_backward,
                                          wait_send_forward, wait_send_backward, unshard, reshard},
                               [&](ActionKind kind) { return seen(kind).count > 0; });
  }

  /// Old files wrote BW for today's B, and B for today's I. One that splits every backward has no BW to tell by,
  /// but a W for each B.
  void upgrade_old_dialect() {
    const std::size_t plain = seen(ActionKind::backward).count - old_backwards_.count;
    const std::size_t weights = seen(ActionKind::backward_weight).count;
    const bool b_means_i =
        seen(ActionKind::backward_input).count == 0 && weights > 0 && (old_backwards_.count > 0 || weights == plain);
    if (!b_means_i && old_backwards_.count == 0) return;
    findings_.add({.rule = Rule::legacy_dialect,
                   .message = "the file is in the old dialect (BW for today's B, and B for today's I), which PyTorch "
                              "no longer runs; `pipeplan convert` upgrades it",
                   .offset = old_backwards_.count > 0 ? old_backwards_.first : seen(ActionKind::backward).first});
    if (!b_means_i) return;
    for (Row& row : ranks_) {
      for (Action& action : row) {
        if (action.kind == ActionKind::backward && !is_old_backward(source_.text().substr(action.offset)))
          action.kind = ActionKind::backward_input;
      }
    }
  }

  void warn(std::size_t offset, std::string_view fault) {
    findings_.add({.rule = Rule::portability,
                   .severity = Severity::warning,
                   .message = formatted("{}; `pipeplan convert` writes a clean file", fault),
                   .offset = offset});
  }
  void warn(const Sightings& sightings, std::string_view fault) {
    if (sightings.count == 0) return;
    warn(sightings.first,
         formatted("{}{}", fault, sightings.count > 1 ? formatted(" (the first of {})", sightings.count) : ""));
  }

  void report_layout() {
    if (source_.encoding() == Source::Encoding::utf8_bom) warn(0, "PyTorch cannot read a file with a byte-order mark");
    if (source_.encoding() == Source::Encoding::utf16) warn(0, "PyTorch cannot read a file saved as UTF-16");
    if (dialect_.delimiter != ',')
      warn(dialect_.body,
           formatted("PyTorch needs commas between the cells, not {}", delimiter_name(dialect_.delimiter)));
    warn(blank_lines_, "PyTorch would take this blank line for a rank");
    warn(text_lines_, "PyTorch would take this title or comment for a rank");
    warn(labels_, "PyTorch would take this row label for an action");
  }

  void report_cells(bool comms) {
    warn(lower_case_, "PyTorch cannot read this cell in lower case");
    warn(padded_quotes_, "PyTorch cannot read this cell with blanks before its quote");
    if (comms) {
      warn(empty_cells_, "PyTorch refuses this empty cell in a file with sends and receives");
    } else {
      const bool has_reduction = seen(ActionKind::reduce_grad).count > 0;
      warn(seen(has_reduction ? ActionKind::reduce_grad : ActionKind::wait_reduce_grad),
           "PyTorch refuses REDUCE_GRAD and its wait in a compute-only file, where it adds its own");
    }
  }

  const Source& source_;
  CsvDialect dialect_;
  Ranks ranks_;
  Row scratch_;                       ///< The row being read; copying it leaves each rank no spare capacity.
  bool has_unreadable_cell_ = false;  ///< In the row being read.
  Findings findings_;
  bool past_limit_ = false;
  std::array<Sightings, action_kind_count> kinds_;
  Sightings blank_lines_, text_lines_, labels_, empty_cells_, lower_case_, padded_quotes_, old_backwards_;
};

}  // namespace

Document read_torch_csv(const Source& source) {
  if (const std::optional<CsvDialect> dialect = detect_dialect(source.text()))
    return CsvReader(source, *dialect).read();

  const char* const message =
      "the file is no schedule: it is neither JSON nor a CSV of PyTorch's actions, such as 0F0,0B0";
  return {.source = source, .findings = {{.rule = Rule::syntax, .message = message, .offset = 0}}};
}

}  // namespace pipeplan
