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

struct Work {
  std::function<void()> run = nullptr;
  std::function<bool()> may_start = nullptr;  // polled, and holds up the stream until it is true
  bool may_block = false;                     // a host function, which gets a thread of its own
  bool urgent = false;                        // its caller watches memory, and will not ask for it
  std::shared_ptr<void> while_queued = nullptr;  // let go once it has run
};

struct Task {
  Work work;
  std::vector<std::shared_ptr<Task>> after;

  std::chrono::steady_clock::time_point queued;
  bool polled = false, wanted = false, running = false, done = false;
};

using TaskPointer = std::shared_ptr<Task>;

class Scheduler {
 public:
  using Lock = std::unique_lock<std::mutex>;

  static Scheduler& instance();

  // Every other member needs this held. It also guards streams, events and captures.
  Lock lock() { return Lock(mutex_); }

  void add(const TaskPointer& task);
  // The first poll of a task always finds it unfinished. A null task is finished.
  bool poll(const TaskPointer& task);
  void wait(Lock& held, const TaskPointer& task);

 private:
  Scheduler();
  void want(Task& task);
  void demand(Task& task);
  void run_wanted();
  void run_on_own_thread(const TaskPointer& task);
  void run_in_background();

  std::mutex mutex_;
  std::condition_variable finished_, needed_;
  bool held_up_ = false;            // wanted work waits for a value in memory
  std::list<TaskPointer> pending_;  // each after all that it depends on
};

}  // namespace standin
