#include "calibrate/read/trace_events.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <nlohmann/json.hpp>
#include <string_view>
#include <utility>

#include "calibrate/read/event_sorter.h"
#include "pipeplan/error.h"
#include "pipeplan/limits.h"
#include "support/escape.h"
#include "support/text.h"

namespace pipeplan::calibration {
namespace {

/// The part of a file that the parser is in.
class TextWindow {
 public:
  explicit TextWindow(const ReadBytes& read) : read_(read), bytes_(1 << 16) {}

  /// An input iterator over the whole file. Any other is its end.
  struct Cursor {
    using iterator_category = std::input_iterator_tag;
    using value_type = char;
    using difference_type = std::ptrdiff_t;
    using pointer = const char*;
    using reference = const char&;

    TextWindow* window;

    reference operator*() const { return *window->next_; }
    Cursor& operator++() {
      ++window->next_;
      return *this;
    }
    bool operator==(const Cursor& /*end*/) const { return window->next_ == window->end_ && !window->slide(); }
  };

  std::size_t line() const { return lines_passed_ + 1 + static_cast<std::size_t>(std::count(begin(), next_, '\n')); }
  bool met_the_end() const { return met_the_end_; }
  /// The parser keeps all text since the last key, string or number, so each of those must be reported here.
  void mark_token() { bytes_since_token_ = 0; }

 private:
  const char* begin() const { return bytes_.data(); }

  [[gnu::noinline]] bool slide() {
    if (bytes_since_token_ > limits::trace_token_bytes) {
      throw InputError(Rule::limit, formatted("a string, or a stretch without a value, exceeds the limit of {} bytes",
                                              limits::trace_token_bytes));
    }
    const std::size_t line_count = line() - 1;
    const std::size_t count = read_(bytes_);
    lines_passed_ = line_count;
    bytes_since_token_ += count;
    // The profiler copies names into its file as they are, UTF-8 or not. Those that matter are ASCII.
    for (char& byte : std::span(bytes_).first(count)) byte = (byte & 0x80) != 0 ? '?' : byte;
    next_ = begin();
    end_ = begin() + count;
    met_the_end_ = count == 0;
    return !met_the_end_;
  }

  const ReadBytes& read_;
  std::vector<char> bytes_;
  const char* next_ = bytes_.data();
  const char* end_ = bytes_.data();
  std::size_t lines_passed_ = 0;
  std::size_t bytes_since_token_ = 0;
  bool met_the_end_ = false;
};

/// Takes nlohmann's SAX events, and holds one trace event at a time.
class EventCollector {
 public:
  explicit EventCollector(TextWindow& window) : window_(window) {}

  TraceEvents events;

  bool null() { return true; }
  bool boolean(bool /*value*/) { return true; }
  bool binary(const nlohmann::json::binary_t& /*bytes*/) { return false; }
  bool number_unsigned(std::uint64_t value) { return number_integer(static_cast<std::int64_t>(value)); }
  bool number_integer(std::int64_t value) {
    if (field_ == Field::process) event_.process = static_cast<Track>(value);
    if (field_ == Field::thread) event_.thread = static_cast<Track>(value);
    if (field_ == Field::id) event_.id = value;
    if (field_ == Field::correlation) event_.correlation = value;
    if (field_ == Field::rank && value >= 0 && value < limits::gpus) events.rank = static_cast<std::uint32_t>(value);
    return number_float(static_cast<double>(value), {});
  }
  bool number_float(double value, std::string_view /*digits*/) {
    window_.mark_token();
    if (field_ == Field::start) event_.start = value;
    if (field_ == Field::duration) event_.duration = value;
    return true;
  }
  bool string(const std::string& text) {
    window_.mark_token();
    if (field_ == Field::phase) event_.is_complete = std::string_view(text) == "X";
    if (field_ == Field::category) event_.category = text;
    if (field_ == Field::name) event_.name = text;
    if (field_ == Field::thread) event_.thread = static_cast<Track>(std::hash<std::string>()(text));
    return true;
  }

  bool key(std::string_view name) {
    window_.mark_token();
    field_ = field_named(name);
    return true;
  }

  bool start_object(std::size_t /*size*/) {
    if (depth_ == 1) in_distributed_info_ = field_ == Field::distributed_info;
    if (is_at(0)) {
      event_.category.clear();
      event_.name.clear();
      event_ = {std::move(event_.category), std::move(event_.name)};
    }
    return descend();
  }
  bool end_object() {
    ascend();
    if (is_at(0)) sort_event(event_, events);
    return true;
  }
  bool start_array(std::size_t /*size*/) {
    if (depth_ == 0 || field_ == Field::events) {
      list_depth_ = depth_ + 1;
      events.is_trace = true;
    }
    return descend();
  }
  bool end_array() {
    if (is_at(0)) list_depth_ = 0;
    return ascend();
  }

  bool parse_error(std::size_t /*count*/, const std::string& token, const nlohmann::json::exception& /*error*/) const {
    if (window_.met_the_end()) throw InputError(Rule::syntax, "the trace is cut short; export or copy it again");
    constexpr std::size_t most_shown = 30;
    const std::string_view last = std::string_view(token).substr(token.size() - std::min(token.size(), most_shown));
    throw InputError(Rule::syntax, formatted("not JSON, at {}", quote(last)));
  }

 private:
  enum class Field : std::uint8_t {
    other,
    events,
    distributed_info,
    rank,
    phase,
    category,
    name,
    start,
    duration,
    process,
    thread,
    id,
    correlation
  };

  /// Whether the parser is so many levels inside the list of events.
  bool is_at(std::size_t level) const { return list_depth_ != 0 && depth_ == list_depth_ + level; }

  Field field_named(std::string_view name) const {
    if (is_at(2)) return name == "External id" ? Field::id : name == "correlation" ? Field::correlation : Field::other;
    if (is_at(1)) {
      if (name == "ph") return Field::phase;
      if (name == "cat") return Field::category;
      if (name == "name") return Field::name;
      if (name == "ts") return Field::start;
      if (name == "dur") return Field::duration;
      return name == "pid" ? Field::process : name == "tid" ? Field::thread : Field::other;
    }
    if (depth_ == 1 && name == "traceEvents") return Field::events;
    if (depth_ == 1 && name == "distributedInfo") return Field::distributed_info;
    return depth_ == 2 && in_distributed_info_ && name == "rank" ? Field::rank : Field::other;
  }

  bool descend() {
    if (depth_++ == limits::json_depth)
      throw InputError(Rule::limit,
                       formatted("the JSON is nested deeper than the limit of {} levels", limits::json_depth));
    field_ = Field::other;
    return true;
  }
  bool ascend() {
    --depth_;
    field_ = Field::other;
    return true;
  }

  TextWindow& window_;
  std::size_t depth_ = 0;
  std::size_t list_depth_ = 0;  ///< 0 outside the list of events.
  bool in_distributed_info_ = false;
  Field field_ = Field::other;  ///< What the next value is.
  Event event_;
};

}  // namespace

TraceEvents read_trace_events(const std::string& path, const ReadBytes& read) {
  TextWindow window(read);
  EventCollector collector(window);
  try {
    nlohmann::json::sax_parse(TextWindow::Cursor{&window}, TextWindow::Cursor{&window}, &collector);
  } catch (const InputError& error) {
    throw Error(formatted("{}:{}: {}", printable(path), window.line(), error.what()));
  }
  return std::move(collector.events);
}

}  // namespace pipeplan::calibration
