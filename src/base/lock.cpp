#include "base/lock.hpp"

#include <thread>
#include <utility>

#include "base/clock.hpp"
#include "base/membarrier.hpp"
#include "base/shield.hpp"

namespace ferry {
namespace {

// Enough turns in a row to outweigh the interrupt that a revocation costs.
constexpr int streak_for_bias = 256;

}  // namespace

void Lock::allow_bias() {
  if (register_for_membarrier()) allowed_by_ = __builtin_thread_pointer();
}

bool Lock::seems_held() const {
  return held_.load(std::memory_order_relaxed) || favourite_inside_.load(std::memory_order_relaxed);
}

bool Lock::try_lock() {
  if (seems_held() || held_.exchange(true, std::memory_order_acquire)) return false;
  if (is_biased()) {
    biased_to_ = nullptr;
    if (!fence_all_threads()) {  // a seccomp filter has come since
      allowed_by_ = nullptr;
      const Shield shield;
      std::this_thread::sleep_for(10ms);  // no processor holds back a store for that long
    }
  }
  if (favourite_inside_.load(std::memory_order_acquire)) {
    held_.store(false, std::memory_order_release);
    return false;
  }
  held_by_bias_ = false;
  void* const me = __builtin_thread_pointer();
  streak_ = std::exchange(last_holder_, me) == me ? std::min(streak_ + 1, streak_for_bias) : 0;
  return true;
}

void Lock::lock_without_bias() {
  if (!try_lock()) {
    contenders_.fetch_add(1, std::memory_order_relaxed);
    for (int tries = 0; !try_lock(); ++tries) {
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
  if (streak_ < streak_for_bias || allowed_by_ == nullptr || allowed_by_ == last_holder_) return;
  if (favourite_ == nullptr) favourite_ = last_holder_;
  if (favourite_ == last_holder_) biased_to_.store(favourite_, std::memory_order_relaxed);
}

void Lock::yield() {
  unlock();
  std::this_thread::yield();
  for (int tries = 0; tries < 16 && wanted() && !seems_held(); ++tries) std::this_thread::yield();
  lock();
}

}  // namespace ferry
