// A forked child that is detached from its parent's MPI, UCX and threads.
#pragma once

#include <sys/types.h>

#include <functional>
#include <mutex>
#include <string>

namespace ferry::pipes {

class Child {
 public:
  // Forks, runs `work` in the child, reaps it and says how it ended: "process 7 has ended". The
  // child dies with the calling thread, and keeps its signal mask.
  std::string run(const std::function<void()>& work);
  // From any thread, at any time.
  void kill();

 private:
  void set_pid(pid_t pid);

  std::mutex mutex_;
  pid_t pid_ = 0;  // while that number cannot be another process's
  bool doomed_ = false;
};

}  // namespace ferry::pipes
