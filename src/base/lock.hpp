// The one lock over the library's state. Cheaper than a mutex when free, and a thread that polls
// while holding it can see that another wants a turn.
#pragma once

#include <atomic>
#include <thread>

#include "base/clock.hpp"
#include "base/shield.hpp"

namespace ferry {

class Lock {
 public:
  bool try_lock() { return !held_.exchange(true, std::memory_order_acquire); }
  void unlock() { held_.store(false, std::memory_order_release); }
  void lock() {
    if (!try_lock()) [[unlikely]]
      contend();
  }

  bool wanted() const { return contenders_.load(std::memory_order_relaxed) > 0; }

  // Gives the core, and the lock, to whoever wants them.
  void yield() {
    unlock();
    std::this_thread::yield();
    for (int tries = 0; tries < 16 && wanted() && !held_.load(std::memory_order_relaxed); ++tries) {
      std::this_thread::yield();
    }
    lock();
  }

 private:
  [[gnu::noinline]] void contend() {
    contenders_.fetch_add(1, std::memory_order_relaxed);
    for (int tries = 0; held_.load(std::memory_order_relaxed) || !try_lock(); ++tries) {
      if (tries < 64) {
        relax();
      } else if (tries < 1024) {
        std::this_thread::yield();  // the holder may share this core
      } else {
        const Shield shield;
        std::this_thread::sleep_for(50us);
      }
    }
    contenders_.fetch_sub(1, std::memory_order_relaxed);
  }

  std::atomic<bool> held_ = false;
  std::atomic<int> contenders_ = 0;
};

// Releases a held lock for a scope.
class Unlocked {
 public:
  explicit Unlocked(Lock& lock) : lock_(lock) { lock_.unlock(); }
  ~Unlocked() { lock_.lock(); }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;

 private:
  Lock& lock_;
};

}  // namespace ferry
