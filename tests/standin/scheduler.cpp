#include "scheduler.hpp"

#include <algorithm>
#include <thread>
#include <utility>

namespace standin {

constexpr std::chrono::milliseconds patience{10};
constexpr std::chrono::microseconds value_poll_period{50};

// Never destroyed, since its threads run until the process ends.
Scheduler& Scheduler::instance() {
  static auto* const scheduler = new Scheduler;
  return *scheduler;
}

Scheduler::Scheduler() { std::thread(&Scheduler::run_in_background, this).detach(); }

void Scheduler::add(const TaskPointer& task) {
  std::erase(task->after, nullptr);
  task->queued = std::chrono::steady_clock::now();
  pending_.push_back(task);
  // The caller may sleep until a host function wakes it.
  if (task->work.may_block) demand(*task);
  if (task->work.urgent) {
    want(*task);
    needed_.notify_one();
  }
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

void Scheduler::want(Task& task) {
  task.wanted = true;
  for (auto later = pending_.rbegin(); later != pending_.rend(); ++later) {
    if (!(*later)->wanted) continue;
    for (const TaskPointer& earlier : (*later)->after) earlier->wanted = true;
  }
}

void Scheduler::demand(Task& task) {
  want(task);
  run_wanted();
}

void Scheduler::run_wanted() {
  const auto is_done = [](const TaskPointer& task) { return task->done; };
  const bool was_held_up = std::exchange(held_up_, false);
  for (const TaskPointer& task : pending_) {
    if (!task->wanted || task->running) continue;
    if (!std::all_of(task->after.begin(), task->after.end(), is_done)) continue;
    if (task->work.may_start && !task->work.may_start()) {
      held_up_ = true;
      continue;
    }
    task->running = true;
    task->after.clear();
    if (task->work.may_block) {
      run_on_own_thread(task);
    } else {
      if (task->work.run) task->work.run();
      task->work = {};
      task->done = true;
    }
  }
  pending_.remove_if(is_done);
  finished_.notify_all();
  if (held_up_ && !was_held_up) needed_.notify_one();
}

void Scheduler::run_on_own_thread(const TaskPointer& task) {
  std::thread([this, task] {
    task->work.run();
    const Lock held = lock();
    task->work = {};
    task->done = true;
    run_wanted();
  }).detach();
}

void Scheduler::run_in_background() {
  Lock held = lock();
  for (;;) {
    const auto old = std::chrono::steady_clock::now() - patience;
    for (const TaskPointer& task : pending_) task->wanted |= task->queued < old;
    run_wanted();
    needed_.wait_for(held, held_up_ ? value_poll_period : patience);
  }
}

}  // namespace standin
