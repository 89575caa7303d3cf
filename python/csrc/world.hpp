// Ferry from its start to its end, with the groups that it has.
#pragma once

#include <ferry/start.h>

#include <future>
#include <set>

#include "pending.hpp"
#include "stores.hpp"

namespace ferry_torch {

class World {
 public:
  // Never destroyed, since Python may drop a group very late.
  static World& instance() {
    static World& only = *new World;
    return only;
  }

  ferry_comm comm() const { return comm_; }
  bool is_running() const { return comm_ != nullptr && ferry_is_initialized() != 0; }

  // `init` is one of Ferry's functions that start it, less its last two arguments.
  template <typename Init>
  void start(milliseconds timeout, Init init) {
    ferry_options options = FERRY_OPTIONS_INIT;
    options.timeout_seconds = options.arrival_seconds = in_seconds(timeout);
    options.progress = Interruptible::look;
    const Interruptible interruptible(nullptr);
    is_sound_ = true;
    check(init(&options, &comm_), "init_process_group");
  }

  void add(const std::shared_ptr<Group>& group) {
    const std::lock_guard held(mutex_);
    groups_.insert(group);
  }

  // Finishes its calls first. It may have been closed before.
  void close(const std::shared_ptr<Group>& group) {
    if (std::unique_lock held(mutex_); groups_.erase(group) == 0 || !is_running()) return;
    for (const std::weak_ptr<Pending>& unfinished : group->unfinished()) {
      if (const std::shared_ptr<Pending> call = unfinished.lock()) call->settle();
    }
    if (!group->destroy()) is_sound_ = false;
    check(FERRY_OK, "destroy_process_group");
  }

  // Collective.
  void stop() {
    if (!is_running()) return;
    for (const std::shared_ptr<Group>& group : groups()) close(group);
    // Ctrl-C can end this wait for the other ranks, but not that of ferry_finalize.
    if (is_sound_) {
      const Interruptible interruptible(comm_);
      ferry_comm_set_timeout(comm_, -1);
      ferry_barrier(comm_, nullptr);
      check(FERRY_OK, "destroy_process_group");
    }
    comm_ = nullptr;
    ferry_finalize();  // whose failure would be an old one, which a call has raised
  }

  // For a process that is about to exit alone.
  void abort(const char* reason) {
    for (const std::shared_ptr<Group>& group : groups()) group->abort(reason);
    ferry_comm_abort(comm_, reason);
    for (const std::shared_ptr<Group>& group : groups()) close(group);
    // No callback may be running once Python has gone.
    std::promise<void> called;
    ferry_request none = nullptr;
    const auto call = [](void* promise, ferry_status) {
      static_cast<std::promise<void>*>(promise)->set_value();
    };
    if (ferry_on_completion(&none, call, &called) == FERRY_OK) called.get_future().wait();
  }

 private:
  std::set<std::shared_ptr<Group>> groups() {
    const std::lock_guard held(mutex_);
    return groups_;
  }

  ferry_comm comm_ = nullptr;
  std::atomic<bool> is_sound_ = true;
  std::mutex mutex_;
  std::set<std::shared_ptr<Group>> groups_;
};

}  // namespace ferry_torch
