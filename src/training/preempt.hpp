// Agrees on the step at which all ranks stop. It uses a store and its own threads, since the
// application may be inside a collective.
//
// A rank that gets a preemption notice sets a key. On seeing it, each rank closes its StepGate and
// publishes its last step. It then waits for all ranks' steps. The sync point is the first step
// above all of them.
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

  // For a step that the gate has stopped, returns whether it is the sync point, or nothing if the
  // ranks have not agreed within `patience`. Throws if they cannot agree.
  std::optional<bool> judge(int64_t step, Duration patience);
  // Makes `judge` throw, unless the ranks have agreed.
  void abandon(const Failure& cause);

  bool reached() const;

  // Called in a fork's child, to give the program its signal handlers back.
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
