// Giving up on a call, as for Ctrl-C.
#pragma once

#include <atomic>
#include <chrono>
#include <thread>

namespace batcheig {

// Says whether to give up. It is asked on the calling thread only, about ten times a second.
struct Watch {
  bool (*wants_stop)(void* context) = nullptr;
  void* context = nullptr;
};

// Thrown by a call that gave up. Its outputs are incomplete.
struct Interrupted {};

class Interruption {
 public:
  static constexpr std::chrono::milliseconds interval{100};

  explicit Interruption(Watch watch) : watch_(watch) {}

  void request() { requested_ = true; }
  bool was_requested() const { return requested_; }

  // The same, after asking the watch if this is the thread and the time for it.
  bool poll() {
    if (watch_.wants_stop && !requested_ && std::this_thread::get_id() == caller_ && Clock::now() >= next_look_) {
      if (watch_.wants_stop(watch_.context)) request();
      next_look_ = Clock::now() + interval;
    }
    return requested_;
  }

 private:
  using Clock = std::chrono::steady_clock;
  const Watch watch_;
  const std::thread::id caller_ = std::this_thread::get_id();
  Clock::time_point next_look_ = Clock::now() + interval;
  std::atomic<bool> requested_{false};
};

}  // namespace batcheig
