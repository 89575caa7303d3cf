#include "training/pipes/child.hpp"

#include <fcntl.h>
#include <stdio_ext.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "base/limits.hpp"

namespace ferry::pipes {
namespace {

void drop_signal_handlers() {
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action {};
    if (sigaction(number, nullptr, &action) == 0 && action.sa_handler != SIG_IGN) {
      (void)std::signal(number, SIG_DFL);
    }
  }
}

// Whether another process may be waiting for the parent to close this descriptor.
bool has_far_end(int descriptor) {
  struct stat file {};
  if (fstat(descriptor, &file) != 0) return false;
  const bool writes = (fcntl(descriptor, F_GETFL) & O_ACCMODE) != O_RDONLY;
  return S_ISSOCK(file.st_mode) || (S_ISFIFO(file.st_mode) && writes);
}

// Their numbers stay taken, so that code which remembers one cannot write to a file opened later.
// Reads and writes on them fail.
void drop_connections() {
  const Descriptor dead(open("/", O_PATH | O_CLOEXEC));
  if (!dead.valid()) fail_with_errno("open a descriptor");
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    const int descriptor = std::stoi(entry.path().filename());
    if (descriptor > STDERR_FILENO && has_far_end(descriptor)) {
      dup3(dead.get(), descriptor, O_CLOEXEC);
    }
  }
}

[[noreturn]] void leave(int status, void* = nullptr) {
  (void)std::fflush(stdout);
  _exit(status);
}

[[noreturn]] void live_as_child(pid_t parent, const std::function<void()>& work) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(EXIT_FAILURE);
  __fpurge(stdout);         // the parent will write that itself
  on_exit(leave, nullptr);  // runs before the parent's handlers, should the work call exit
  try {
    drop_signal_handlers();
    drop_connections();
    work();
  } catch (...) {
    warn("a pipe's process failed: " + current_failure().text);
    leave(EXIT_FAILURE);
  }
  leave(EXIT_SUCCESS);
}

// Its si_pid is 0 if the application has reaped the child, or ignores SIGCHLD.
siginfo_t await_exit(pid_t pid, int flags) {
  siginfo_t ending{};
  while (waitid(P_PID, static_cast<id_t>(pid), &ending, WEXITED | flags) != 0 && errno == EINTR) {
  }
  return ending;
}

std::string describe_exit(const siginfo_t& ending) {
  if (ending.si_pid == 0) return "has ended";
  if (ending.si_code == CLD_EXITED) return join("has exited with status ", ending.si_status);
  return join("was killed by signal ", ending.si_status, " (", strsignal(ending.si_status), ")");
}

}  // namespace

std::string Child::run(const std::function<void()>& work) {
  const pid_t parent = getpid();
  const pid_t pid = fork();
  if (pid < 0 && errno == EAGAIN) {
    fail(FERRY_ERR_SYSTEM, "cannot fork a pipe's process: there are too many",
         limit_behind(EAGAIN));
  }
  if (pid < 0) fail_with_errno("fork a pipe's process");
  if (pid == 0) live_as_child(parent, work);
  set_pid(pid);
  const siginfo_t ending = await_exit(pid, WNOWAIT);
  set_pid(0);
  if (ending.si_pid != 0) await_exit(pid, 0);
  return join("process ", pid, " ", describe_exit(ending));
}

void Child::set_pid(pid_t pid) {
  const std::lock_guard hold(mutex_);
  pid_ = pid;
  if (doomed_ && pid_ != 0) ::kill(pid_, SIGKILL);
}

void Child::kill() {
  const std::lock_guard hold(mutex_);
  doomed_ = true;
  if (pid_ != 0) ::kill(pid_, SIGKILL);
}

}  // namespace ferry::pipes
