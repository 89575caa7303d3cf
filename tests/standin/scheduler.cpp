#include "scheduler.hpp"

#include <algorithm>
#include <thread>

namespace standin {

constexpr std::chrono::milliseconds patience{10};

// Never destroyed, since its threads run until the process ends.
Scheduler& Scheduler::instance() {
  static auto* const scheduler = new Scheduler;
  return *scheduler;
}

Scheduler::Scheduler() { std::thread(&Scheduler::run_old_tasks, this).detach(); }

void Scheduler::add(const TaskPointer& task) {
  std::erase(task->after, nullptr);
  task->queued = std::chrono::steady_clock::now();
  pending_.push_back(task);
  // The caller may sleep until a host function wakes it.
  if (task->may_block) demand(*task);
}

bool Scheduler::poll(const TaskPointer& task) {
  if (!task) return true;
  if (task->polled && !task->wanted) demand(*task);
  task->polled = true;
  return task->done;
}

void Scheduler::wait(Lock& held, const TaskPointer& task) {
  if (!task) return;
  demand(*task);
  finished_.wait(held, [task] { return task->done; });
}

void Scheduler::demand(Task& task) {
  task.wanted = true;
  for (auto later = pending_.rbegin(); later != pending_.rend(); ++later) {
    if (!(*later)->wanted) continue;
    for (const TaskPointer& earlier : (*later)->after) earlier->wanted = true;
  }
  run_wanted();
}

void Scheduler::run_wanted() {
  const auto is_done = [](const TaskPointer& task) { return task->done; };
  for (const TaskPointer& task : pending_) {
    if (!task->wanted || task->running) continue;
    if (!std::all_of(task->after.begin(), task->after.end(), is_done)) continue;
    task->running = true;
    task->after.clear();
    if (task->may_block) {
      run_on_own_thread(task);
    } else {
      if (task->work) task->work();
      task->work = nullptr;
      task->done = true;
    }
  }
  pending_.remove_if(is_done);
  finished_.notify_all();
}

void Scheduler::run_on_own_thread(const TaskPointer& task) {
  std::thread([this, task] {
    task->work();
    const Lock held = lock();
    task->done = true;
    run_wanted();
  }).detach();
}

void Scheduler::run_old_tasks() {
  for (;;) {
    std::this_thread::sleep_for(patience);
    const Lock held = lock();
    const auto old = std::chrono::steady_clock::now() - patience;
    for (const TaskPointer& task : pending_) task->wanted |= task->queued < old;
    run_wanted();
  }
}

}  // namespace standin
