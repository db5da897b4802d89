#include <algorithm>
#include <string>

#include "runtimes/pytorch/csv/cell_parser.h"
#include "runtimes/pytorch/csv/csv_scanner.h"

namespace pipeplan {
namespace {

constexpr std::string_view delimiters = ",;\t| ";
constexpr std::size_t sample_bytes = 1 << 20;
constexpr std::size_t sample_cells = 500;
constexpr std::string_view decimal_digits = "0123456789";

/// What some rows' non-empty cells look like.
struct CellCensus {
  std::size_t cells = 0;
  std::size_t actions = 0;
  std::size_t near_misses = 0;  ///< An action, with more after it.
  std::size_t numbered = 0;     ///< Those that start with a number and go on.
  std::size_t run_ons = 0;      ///< The near misses that are several cells with some other delimiter.

  void add_row(CsvScanner scanner) {
    if (is_comment(scanner.row())) return;
    Row scratch;
    for (auto field = scanner.next_field(); field && actions < sample_cells; field = scanner.next_field()) {
      if (field->text.empty()) continue;
      const CellReading reading = parse_cell(field->text, field->text.data(), scratch);
      const std::size_t digits = field->text.find_first_not_of(decimal_digits);
      ++cells;
      actions += reading.is_well_formed() ? 1 : 0;
      if (reading.fault == CellFault::trailing_text) {
        const std::string_view first = field->text.substr(0, field->text.find_first_of(delimiters));
        ++near_misses;
        run_ons += parse_cell(first, first.data(), scratch).is_well_formed() ? 1 : 0;
      }
      numbered += digits != 0 && digits != std::string_view::npos ? 1 : 0;
    }
  }

  /// One numbered cell may still be a title: "1F1B on 4 ranks".
  bool is_title() const { return actions == 0 && run_ons == 0 && numbered <= 1; }
  /// Lets a table of other data pass that has a "1F1B" or a "7B2" here and there.
  bool is_schedule() const { return 4 * actions + 2 * near_misses > cells; }
};

struct DelimiterScore {
  CsvDialect dialect;
  CellCensus census;  ///< Of the rows below the titles.
};

DelimiterScore try_delimiter(std::string_view sample, char delimiter) {
  DelimiterScore trial{{.delimiter = delimiter}};
  CellCensus titles;
  for (CsvScanner scanner(sample, delimiter); trial.census.cells < sample_cells && scanner.next_row();) {
    if (trial.census.cells == 0) {
      CellCensus row;
      row.add_row(scanner);
      if (row.is_title()) {
        titles.add_row(scanner);
        continue;
      }
      trial.dialect.body = static_cast<std::size_t>(scanner.row().data() - sample.data());
      const std::string_view first = CsvScanner(scanner).next_field()->text;
      // A bare 0 with no header above it is more likely a cell that was cut short.
      trial.dialect.labelled_rows = is_rank_label(first, 0) && (first != "0" || titles.cells > 0);
    }
    trial.census.add_row(scanner);
  }
  if (trial.census.cells == 0) trial.census = titles;
  return trial;
}

}  // namespace

std::optional<CsvDialect> detect_dialect(std::string_view text) {
  std::optional<DelimiterScore> best;
  for (const char delimiter : delimiters) {
    const DelimiterScore trial = try_delimiter(text.substr(0, sample_bytes), delimiter);
    const CellCensus& census = trial.census;
    // Under the wrong delimiter, any row that starts with "1F1B" is one cell and a near miss.
    if (!census.is_schedule() || (delimiter != ',' && census.actions == 0)) continue;
    if (census.actions == census.cells) return trial.dialect;
    // By the share of actions, since the samples differ in size.
    if (!best || census.actions * best->census.cells > best->census.actions * census.cells) best = trial;
  }
  return best ? std::optional(best->dialect) : std::nullopt;
}

bool is_comment(std::string_view row) {
  row = trim_blanks(row);
  return row.starts_with('#') || row.starts_with("```");
}

bool is_rank_label(std::string_view field, std::size_t rank) {
  if (field.ends_with(':')) field.remove_suffix(1);
  const std::size_t number = field.find_first_of(decimal_digits);
  if (number == std::string_view::npos || field.substr(number) != std::to_string(rank)) return false;
  return number == 0 || number >= std::string_view("gpu").size();
}

}  // namespace pipeplan
