#include "engine/progress_thread.hpp"

#include <pthread.h>

#include "base/signals_blocked.hpp"
#include "engine/engine.hpp"

namespace ferry {
namespace {

constexpr Duration alert_period = 1ms;
constexpr Duration dozing_period = 20ms;

}  // namespace

void ProgressThread::start() {
  const SignalsBlocked blocked;
  thread_ = std::thread([this] { run(); });
  pthread_setname_np(thread_.native_handle(), "ferry-progress");
}

void ProgressThread::stop() {
  if (!thread_.joinable()) return;
  stopping_ = true;
  signal_.raise();
  engine_.wake_sleepers();
  const Unlocked unlocked(lock_);
  thread_.join();
}

void ProgressThread::run() {
  lock_.allow_bias();
  for (Duration period = dozing_period; !stopping_;) {
    signal_.await(period);
    if (!lock_.try_lock()) {
      // The application is inside, and does the work. It may have called for us, though.
      if (!dozing_.load(std::memory_order_relaxed)) period = alert_period;
      continue;
    }
    const bool needed_soon = engine_.serve_in_background(stopping_);
    const bool dozes = !std::exchange(alerted_, false) && !needed_soon;
    dozing_.store(dozes, std::memory_order_relaxed);
    period = dozes ? dozing_period : alert_period;
    lock_.unlock();
  }
}

}  // namespace ferry
