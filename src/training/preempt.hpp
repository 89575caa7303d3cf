// Agrees on the step at which all ranks stop, through a store and on threads of its own, since the
// application may be inside a collective.
//
// A rank with notice sets a key. On seeing it, each rank closes its gate and publishes its last
// step. It goes no further until it has all ranks' steps; the first step above them all is the one.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/error.hpp"
#include "bootstrap/launcher.hpp"

namespace ferry {

// One at a time in a process.
class Preemption {
 public:
  Preemption(std::shared_ptr<Store> store, Identity identity, Duration timeout);
  ~Preemption();
  Preemption(const Preemption&) = delete;
  Preemption& operator=(const Preemption&) = delete;

  // For a step that the gate has not let through: whether it is the one, or nothing if the ranks
  // have not agreed within `patience`. Throws if they cannot.
  std::optional<bool> judge(int64_t step, Duration patience);
  // Makes `judge` throw, unless the ranks have agreed.
  void abandon(const Failure& cause);

  bool reached() const;

  // For a fork's child, whose signals are its own again.
  static void disown();

 private:
  void pass_on_notice(const std::stop_token& stop);
  void agree_on_notice(const std::stop_token& stop);
  std::jthread spawn(const char* name, void (Preemption::*work)(const std::stop_token&));

  const std::shared_ptr<Store> store_;
  const Identity identity_;
  const Duration timeout_;

  mutable std::mutex mutex_;
  std::condition_variable settled_;
  std::optional<int64_t> published_step_;
  std::optional<int64_t> highest_step_;  // of all ranks
  std::optional<int64_t> sync_point_;
  Failure failure_;

  std::jthread herald_;
  std::jthread listener_;
};

}  // namespace ferry
