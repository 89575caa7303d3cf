// Advances requests, and answers other ranks, while the application computes.
//
// Waking a thread costs more than a small message, so a post does not: once alerted, the thread
// looks in every millisecond for as long as posts keep coming.
#pragma once

#include <atomic>
#include <thread>

#include "engine/sleep.hpp"

namespace ferry {

class Engine;

class ProgressThread {
 public:
  ProgressThread(Lock& lock, Engine& engine) : lock_(lock), engine_(engine) {}
  ~ProgressThread() { stop(); }
  ProgressThread(const ProgressThread&) = delete;
  ProgressThread& operator=(const ProgressThread&) = delete;

  // These need the lock.
  bool runs() const { return thread_.joinable(); }
  void start();
  void stop();
  [[gnu::always_inline]] void alert() {
    alerted_ = true;
    if (!dozing_.load(std::memory_order_relaxed)) return;
    dozing_.store(false, std::memory_order_relaxed);
    signal_.raise();
  }

 private:
  void run();

  Lock& lock_;
  Engine& engine_;
  Signal signal_;
  bool alerted_ = false;
  std::atomic<bool> dozing_ = true;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace ferry
