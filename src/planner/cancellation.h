#pragma once

#include <atomic>
#include <functional>
#include <thread>
#include <utility>

namespace pipeplan {

/// Lets every thread of a search see the caller's request to stop. The caller's function runs only on the thread that
/// made this object, and is not called again once it has returned true.
class Cancellation {
 public:
  explicit Cancellation(std::function<bool()> cancelled = {}) : cancelled_(std::move(cancelled)) {}

  /// Whether the search should stop.
  bool poll() {
    if (!was_requested_ && cancelled_ && std::this_thread::get_id() == caller_ && cancelled_()) was_requested_ = true;
    return was_requested_;
  }
  /// Whether `poll` has returned true, so that some search was cut short.
  bool was_requested() const { return was_requested_; }

 private:
  std::function<bool()> cancelled_;
  std::thread::id caller_ = std::this_thread::get_id();
  std::atomic<bool> was_requested_ = false;
};

}  // namespace pipeplan
