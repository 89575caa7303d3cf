#include "engine/progress_thread.hpp"

#include <pthread.h>

#include "base/signals_blocked.hpp"
#include "engine/engine.hpp"

namespace ferry {
namespace {

constexpr Duration alert_period = 1ms;
constexpr Duration dozing_period = 20ms;
// The kernel serialises revocations of the lock's bias across all of a node's ranks. So while the
// application keeps calling, the thread revokes it only this often.
constexpr Duration shortest_bias = 15ms;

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
  Instant last_turn;
  for (Duration period = dozing_period; !stopping_;) {
    signal_.await(period);
    const bool defers = lock_.was_taken_by_bias() && Clock::now() < last_turn + shortest_bias;
    if (defers || !lock_.try_lock()) {
      // The application is inside, and does the work. It may have called for us, though.
      if (!dozing_.load(std::memory_order_relaxed)) period = alert_period;
      continue;
    }
    const bool needed_soon = engine_.serve_in_background(stopping_);
    const bool dozes = !std::exchange(alerted_, false) && !needed_soon;
    dozing_.store(dozes, std::memory_order_relaxed);
    period = dozes ? dozing_period : alert_period;
    lock_.unlock();
    last_turn = Clock::now();
  }
}

}  // namespace ferry
