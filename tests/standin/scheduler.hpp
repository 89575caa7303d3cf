// Runs queued work only once someone depends on it, or it has grown old.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

namespace standin {

struct Task {
  std::function<void()> work;
  bool may_block = false;  // a host function, which gets a thread of its own
  std::vector<std::shared_ptr<Task>> after;

  std::chrono::steady_clock::time_point queued;
  bool polled = false, wanted = false, running = false, done = false;
};

using TaskPointer = std::shared_ptr<Task>;

class Scheduler {
 public:
  using Lock = std::unique_lock<std::mutex>;

  static Scheduler& instance();

  // Every other member needs this held. It also guards streams and events.
  Lock lock() { return Lock(mutex_); }

  void add(const TaskPointer& task);
  // The first poll of a task always finds it unfinished. A null task is finished.
  bool poll(const TaskPointer& task);
  void wait(Lock& held, const TaskPointer& task);

 private:
  Scheduler();
  void demand(Task& task);
  void run_wanted();
  void run_on_own_thread(const TaskPointer& task);
  void run_old_tasks();

  std::mutex mutex_;
  std::condition_variable finished_;
  std::list<TaskPointer> pending_;  // each after all that it depends on
};

}  // namespace standin
