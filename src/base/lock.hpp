// The one lock over the library's state. A thread that polls while holding it can see that another
// wants a turn.
//
// An atomic exchange waits for all of the thread's earlier stores, so each short message would wait
// for the cache line of the one before. The lock is therefore biased: one thread that keeps taking
// it gets to do so with a plain store and a load. Any other thread first revokes the bias, and pays
// for the missing fence with membarrier(2).
#pragma once

#include <atomic>

namespace ferry {

class Lock {
 public:
  [[gnu::always_inline]] void lock() {
    void* const me = __builtin_thread_pointer();
    if (biased_to_.load(std::memory_order_relaxed) == me) [[likely]] {
      favourite_inside_.store(true, std::memory_order_relaxed);
      std::atomic_signal_fence(std::memory_order_seq_cst);
      if (biased_to_.load(std::memory_order_acquire) == me) [[likely]] {
        held_by_bias_ = true;
        bias_used_.store(true, std::memory_order_relaxed);
        return;
      }
      favourite_inside_.store(false, std::memory_order_release);
    }
    lock_without_bias();
  }
  [[gnu::always_inline]] void unlock() {
    (held_by_bias_ ? favourite_inside_ : held_).store(false, std::memory_order_release);
  }
  bool try_lock();
  // Whether the biased thread has taken it since this was last asked.
  bool was_taken_by_bias() { return bias_used_.exchange(false, std::memory_order_relaxed); }

  bool wanted() const { return contenders_.load(std::memory_order_relaxed) > 0; }
  // Gives the core, and the lock, to whoever wants them.
  void yield();

  // Can take the kernel tens of milliseconds, so a background thread calls it. The lock is
  // never biased to that thread.
  void allow_bias();
  bool is_biased() const { return biased_to_.load(std::memory_order_relaxed) != nullptr; }

 private:
  void lock_without_bias();
  bool seems_held() const;

  std::atomic<void*> biased_to_ = nullptr;
  std::atomic<bool> favourite_inside_ = false;
  std::atomic<bool> held_ = false;
  std::atomic<bool> bias_used_ = false;
  std::atomic<void*> allowed_by_ = nullptr;
  std::atomic<int> contenders_ = 0;

  // Only the holder uses these.
  bool held_by_bias_ = false;
  void* favourite_ = nullptr;  // the only thread that it is ever biased to
  void* last_holder_ = nullptr;
  int streak_ = 0;  // of that thread
};

// As std::lock_guard, which the compiler would not inline.
class Locked {
 public:
  [[gnu::always_inline]] explicit Locked(Lock& lock) : lock_(lock) { lock_.lock(); }
  [[gnu::always_inline]] ~Locked() { lock_.unlock(); }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;

 private:
  Lock& lock_;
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
