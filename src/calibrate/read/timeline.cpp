#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "calibrate/read/readers.h"
#include "calibrate/read/sheet_numbers.h"
#include "calibrate/run.h"
#include "model/op_kinds.h"
#include "pipeplan/error.h"
#include "pipeplan/limits.h"
#include "runtimes/pytorch/csv/csv_scanner.h"
#include "support/escape.h"
#include "support/input_file.h"
#include "support/text.h"

namespace pipeplan::calibration {
namespace {

enum Column : std::uint8_t { step_at, rank_at, stage_at, op_at, microbatch_at, start_at, duration_at };
constexpr std::array<std::string_view, 7> column_names{"step",       "rank",     "stage",      "op",
                                                       "microbatch", "start_ms", "duration_ms"};
using Cells = std::array<std::string_view, column_names.size()>;

/// Whether the text is the name but for case and punctuation, as "Start (ms)" is.
bool is_spelling_of(std::string_view text, std::string_view name) {
  const auto letters = [](std::string_view word) {
    std::string kept = lower_case(word);
    std::erase_if(kept,
                  [](char character) { return std::string_view(" _-()[]").find(character) != std::string_view::npos; });
    return kept;
  };
  return letters(text) == letters(name);
}

struct Header {
  char delimiter = ',';
  std::uint32_t line = 0;
  std::size_t width = 0;
  std::array<std::optional<std::size_t>, column_names.size()> fields;
  std::string_view repeated;

  auto columns_found() const { return std::ranges::count_if(fields, &std::optional<std::size_t>::has_value); }
};

/// The row near the top with the most of the columns' names. Those above it are titles.
Header find_header(std::string_view text) {
  constexpr std::uint32_t most_titles = 50;
  Header best;
  for (const char delimiter : std::string_view(",;\t|")) {
    CsvScanner scanner(text, delimiter);
    for (std::uint32_t line = 1; line <= most_titles && scanner.next_row(); ++line) {
      if (std::cmp_greater(scanner.row().data() - text.data(), head_bytes)) break;
      Header header{delimiter, line};
      for (; const auto field = scanner.next_field(); ++header.width) {
        // No column name has a digit, and this test is much faster on the long rows of a schedule.
        if (std::ranges::any_of(field->text, [](char character) { return character >= '0' && character <= '9'; }))
          continue;
        for (std::size_t column = 0; column < column_names.size(); ++column) {
          if (!is_spelling_of(field->text, column_names[column])) continue;
          if (header.fields[column]) header.repeated = column_names[column];
          header.fields[column] = header.width;
        }
      }
      if (header.columns_found() > best.columns_found()) best = header;
      if (std::cmp_equal(best.columns_found(), column_names.size())) return best;
    }
  }
  return best;
}

/// Splits a stream into chunks of whole lines.
class LineChunks {
 public:
  explicit LineChunks(const ReadBytes& read) : read_(read) {}

  /// Empty at the end of the stream. The result is valid until the next call.
  std::string_view read_chunk() {
    buffer_.erase(0, chunk_size_);
    while (!is_at_end_) {
      const std::size_t size = buffer_.size();
      buffer_.resize(size + head_bytes);
      buffer_.resize(size + read_(std::span(buffer_).subspan(size)));
      is_at_end_ = buffer_.size() == size;
      if (is_at_end_ || buffer_.size() < min_chunk_bytes) continue;
      // A final carriage return may be the first half of a CRLF.
      const std::size_t line_end = std::string_view(buffer_)
                                       .substr(size, buffer_.size() - size - (buffer_.ends_with('\r') ? 1 : 0))
                                       .find_last_of("\r\n");
      if (line_end == std::string_view::npos) continue;
      chunk_size_ = size + line_end + 1;
      return std::string_view(buffer_).substr(0, chunk_size_);
    }
    chunk_size_ = buffer_.size();
    return buffer_;
  }

 private:
  /// Also how far ahead the reader looks for a number that shows the decimal mark.
  static constexpr std::size_t min_chunk_bytes = 16 * limits::mib;

  const ReadBytes& read_;
  std::string buffer_;
  std::size_t chunk_size_ = 0;
  bool is_at_end_ = false;
};

/// Validates each chunk before it reads the next, so that a fault costs little more than the text before it.
class TimelineReader {
 public:
  TimelineReader(const std::string& path, const ReadBytes& read)
      : recording_{.path = path, .is_timeline = true},
        chunks_(read),
        chunk_(chunks_.read_chunk()),
        header_(find_header(chunk_)),
        numbers_(header_.delimiter),
        line_(header_.line) {}

  Recording read() && {
    require_columns();
    for (; !chunk_.empty(); chunk_ = chunks_.read_chunk()) {
      detect_decimal_mark();
      for_each_row([&](const Cells& cells) {
        add_sample(sample_of(cells));
        return true;
      });
      chunk_first_line_ = line_;
    }
    if (recording_.samples.empty()) throw Error(formatted("{}: the timeline has no rows", printable(recording_.path)));
    if (cut_line_ != 0) {
      recording_.warnings.push_back(
          formatted("{}:{}: the last row is cut short, and is left out", printable(recording_.path), cut_line_));
    }
    return std::move(recording_);
  }

 private:
  [[noreturn]] void fail(std::string_view why) const {
    throw Error(formatted("{}:{}: {}", printable(recording_.path), line_, why));
  }

  void require_columns() const {
    require_timeline_header(recording_.path, chunk_);
    for (std::size_t column = 0; column < column_names.size(); ++column) {
      if (header_.fields[column]) continue;
      fail(formatted("the column {} is missing; a timeline has {}", quote(column_names[column]),
                     join(column_names, ",")));
    }
    if (!header_.repeated.empty()) fail(formatted("two columns are named {}; keep one", quote(header_.repeated)));
  }

  void detect_decimal_mark() {
    if (numbers_.is_mark_known()) return;
    const SheetNumbers earlier = numbers_;
    for_each_row([&](const Cells& cells) {
      numbers_.notice(cells[start_at]);
      numbers_.notice(cells[duration_at]);
      if (earlier.has_seen_mark() && earlier.uses_decimal_comma() != numbers_.uses_decimal_comma()) {
        fail(
            formatted("this row contradicts the decimal {} assumed for the rows above it; save the numbers with a "
                      "decimal point and no other mark",
                      earlier.uses_decimal_comma() ? "comma" : "point"));
      }
      return !numbers_.is_mark_known();
    });
  }

  /// Drops repeated rows whenever the sample count has doubled, which adds no sorting to that of assemble_run.
  void add_sample(const Sample& sample) {
    std::vector<Sample>& samples = recording_.samples;
    if (samples.size() == limits::blocks) fail(formatted("the file exceeds the limit of {} rows", limits::blocks));
    samples.push_back(sample);
    if (samples.size() < deduplication_size_) return;
    // One repeat is kept, for the note of assemble_run.
    if (const std::optional<Sample> repeat = drop_repeats(samples, {&recording_, 1})) samples.push_back(*repeat);
    deduplication_size_ = std::max(deduplication_size_, 2 * samples.size());
  }

  /// Visits the chunk's rows until `visit` returns false. Skips blank rows, comments, the headers of files that were
  /// joined, and consecutive copies of a row after the first copy, which suffices for the note on repeats.
  template <typename Visit>
  void for_each_row(const Visit& visit) {
    CsvScanner scanner(chunk_, header_.delimiter);
    std::string_view previous_row;
    std::size_t copy_count = 0;
    for (line_ = chunk_first_line_; scanner.next_row(); ++line_) {
      copy_count = std::exchange(previous_row, scanner.row()) == scanner.row() ? copy_count + 1 : 0;
      if (copy_count > 1 || line_ <= header_.line || is_comment(scanner.row())) continue;
      Cells cells;
      std::size_t width = 0;
      for (std::size_t position = 0; const auto field = scanner.next_field(); ++position) {
        const auto column = std::ranges::find(header_.fields, position);
        if (column != header_.fields.end()) cells[column - header_.fields.begin()] = field->text;
        if (!field->text.empty()) width = position + 1;
      }
      const auto blanks = static_cast<std::size_t>(std::ranges::count(cells, std::string_view()));
      if (blanks == cells.size() || (cells[op_at].size() == 2 && is_spelling_of(cells[op_at], "op"))) continue;
      if (width > header_.width) {
        fail(formatted("the row has {} fields and the header {}; put a number with a comma in quotes", width,
                       header_.width));
      }
      if (blanks > 0 && scanner.row().data() + scanner.row().size() == chunk_.data() + chunk_.size()) {
        cut_line_ = line_;
      } else if (!visit(cells)) {
        return;
      }
    }
  }

  Decimal number(const Cells& cells, Column column) const {
    if (cells[column].empty()) fail(formatted("{} is empty", column_names[column]));
    try {
      return numbers_.read(cells[column]);
    } catch (const InputError& error) {
      fail(formatted("{}: {}", column_names[column], error.what()));
    }
  }

  std::int64_t whole(const Cells& cells, Column column, std::int64_t limit) const {
    const Decimal value = number(cells, column);
    if (!value.is_whole() || value < 0)
      fail(formatted("{} must be a whole number from 0, not {}", column_names[column], quote(cells[column])));
    if (value >= limit)
      fail(formatted("{} is {}, which exceeds the limit of {}", column_names[column], value, limit - 1));
    return value.digits();
  }

  double time(const Cells& cells, Column column, double limit) const {
    const Decimal value = number(cells, column);
    if (std::abs(value.to_double()) > limit) {
      fail(formatted("{} is {}, which exceeds the limit of {:.0f}; is it in milliseconds?", column_names[column], value,
                     limit));
    }
    return value.to_double();
  }

  OpKind kind(std::string_view text) const {
    for (const OpKindInfo& known : op_kinds) {
      if (text.size() == 1 ? (text[0] & ~0x20) == letter(known.kind) : is_spelling_of(text, known.name))
        return known.kind;
    }
    fail(formatted("op must be F, B, I or W, not {}", quote(text)));
  }

  Sample sample_of(const Cells& cells) const {
    Sample sample{.step = {whole(cells, step_at, std::numeric_limits<std::int64_t>::max()), 0},
                  .rank = static_cast<std::uint32_t>(whole(cells, rank_at, limits::gpus)),
                  .stage = static_cast<std::uint32_t>(whole(cells, stage_at, limits::ops)),
                  .microbatch = static_cast<std::uint32_t>(whole(cells, microbatch_at, limits::blocks)),
                  .kind = kind(cells[op_at]),
                  .place = line_};
    Times& times = sample.times;
    times.start = time(cells, start_at, latest_time);
    times.work = time(cells, duration_at, longest_duration);
    if (times.work < 0) fail(formatted("duration_ms must be 0 or more, not {}", quote(cells[duration_at])));
    times.end = times.start + times.work;
    return sample;
  }

  Recording recording_;
  LineChunks chunks_;
  std::string_view chunk_;
  Header header_;
  SheetNumbers numbers_;
  std::uint32_t line_;
  std::uint32_t chunk_first_line_ = 1;
  std::uint32_t cut_line_ = 0;
  std::size_t deduplication_size_ = 1 << 12;
};

}  // namespace

bool has_timeline_header(std::string_view text) { return find_header(text).columns_found() >= 3; }

void require_timeline_header(const std::string& path, std::string_view head) {
  if (has_timeline_header(head)) return;
  throw Error(formatted("{}: {}; give a PyTorch profiler trace, or a timeline with the header {}", printable(path),
                        head.empty() ? "the file is empty" : "not the record of a run", join(column_names, ",")));
}

Recording read_timeline(const std::string& path, const ReadBytes& read) { return TimelineReader(path, read).read(); }

}  // namespace pipeplan::calibration
