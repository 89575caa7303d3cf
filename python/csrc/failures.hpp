// Ferry's statuses as PyTorch's exceptions, and Python's signals as the end of a wait.
#pragma once

#include <c10/util/Exception.h>
#include <ferry.h>
#include <pybind11/pybind11.h>
#include <unistd.h>

#include <chrono>
#include <exception>
#include <string>
#include <utility>

namespace ferry_torch {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

inline constexpr milliseconds signal_period{100};

// An exception cannot pass through Ferry. It waits here, and takes the place of Ferry's own
// failure.
inline thread_local std::exception_ptr held_back;

inline double in_seconds(std::chrono::duration<double> time) { return time.count(); }

// `call` is PyTorch's name for what has failed.
[[noreturn]] inline void throw_failure(ferry_status status, const char* call) {
  if (held_back) std::rethrow_exception(std::exchange(held_back, nullptr));
  std::string text = ferry_last_error();
  if (!text.starts_with(call)) text = call + (": " + text);
  if (status == FERRY_ERR_TIMEOUT)
    text += " (init_process_group and new_group take a timeout argument)";
  if (status == FERRY_ERR_INVALID) C10_THROW_ERROR(ValueError, text);
  if (status == FERRY_ERR_UNSUPPORTED) C10_THROW_ERROR(NotImplementedError, text);
  C10_THROW_ERROR(DistBackendError, text);
}

inline void check(ferry_status status, const char* call) {
  if (status != FERRY_OK || held_back) [[unlikely]]
    throw_failure(status, call);
}

// Runs Python's signal handlers, and throws what they raise.
inline void run_signal_handlers() {
  if (gettid() != getpid()) return;
  const pybind11::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw pybind11::error_already_set();
}

// While one exists, a signal handler that raises ends this thread's wait in Ferry. That aborts the
// communicator, since nothing else takes back the buffers of a call.
class Interruptible {
 public:
  explicit Interruptible(ferry_comm comm) : comm_(comm), outer_(std::exchange(innermost, this)) {}
  ~Interruptible() { innermost = outer_; }
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;

  // Ferry's progress hook. A short wait never takes the GIL.
  static void look(void* /*context*/) {
    Interruptible* const wait = innermost;
    if (wait == nullptr || held_back) return;
    const Clock::time_point now = Clock::now();
    if (now < wait->next_look_) return;
    if (std::exchange(wait->next_look_, now + signal_period) == Clock::time_point()) return;
    try {
      run_signal_handlers();
    } catch (...) {
      held_back = std::current_exception();
      if (wait->comm_ != nullptr) ferry_comm_abort(wait->comm_, "it was interrupted by a signal");
    }
  }

 private:
  static inline thread_local Interruptible* innermost = nullptr;

  ferry_comm comm_;
  Interruptible* outer_;
  Clock::time_point next_look_;
};

}  // namespace ferry_torch
