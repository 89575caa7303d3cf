#include "training/preempt_notice.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <utility>

#include "base/error.hpp"

namespace ferry::notice {
namespace {

struct Hook {
  struct sigaction previous {};
  bool installed = false;
  // Stops endless recursion: the program's handler may call ours, while ours also calls it.
  std::atomic<bool> chaining = false;
};

std::array<Hook, NSIG> hooks;
std::atomic<bool> taking = false;
std::atomic<Instant> due = Instant::max();
std::atomic<uint32_t> changes = 0;  // a futex
static_assert(std::atomic<Instant>::is_always_lock_free);

void announce_change() {
  const int saved = errno;
  ++changes;
  syscall(SYS_futex, &changes, FUTEX_WAKE_PRIVATE, 1);
  errno = saved;
}

void await_change(uint32_t seen, Duration limit) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(limit);
  const timespec time{seconds.count(), std::chrono::nanoseconds(limit - seconds).count()};
  syscall(SYS_futex, &changes, FUTEX_WAIT_PRIVATE, seen, &time);
}

bool runs_a_function(const struct sigaction& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

void on_signal(int number, siginfo_t* info, void* context) {
  give(0s);
  Hook& hook = hooks[static_cast<size_t>(number)];
  const struct sigaction previous = hook.previous;
  if (!runs_a_function(previous) || hook.chaining.exchange(true)) return;
  if ((static_cast<unsigned>(previous.sa_flags) & SA_RESETHAND) != 0)
    hook.previous.sa_handler = SIG_DFL;
  if ((previous.sa_flags & SA_SIGINFO) != 0) {
    previous.sa_sigaction(number, info, context);
  } else {
    previous.sa_handler(number);
  }
  hook.chaining = false;
}

bool is_ours(const struct sigaction& action) { return action.sa_sigaction == on_signal; }

}  // namespace

void start_taking() {
  due = Instant::max();
  taking = true;
}

void stop_taking() {
  taking = false;
  for (int number = 1; number < NSIG; ++number) {
    Hook& hook = hooks[static_cast<size_t>(number)];
    if (!std::exchange(hook.installed, false)) continue;
    struct sigaction current {};
    sigaction(number, nullptr, &current);
    // If the program has installed another handler since, that one stays.
    if (is_ours(current)) sigaction(number, &hook.previous, nullptr);
  }
}

void check_signal(int number) {
  struct sigaction current {};
  if (number <= 0 || number >= NSIG || sigaction(number, nullptr, &current) != 0) {
    fail(FERRY_ERR_INVALID, "signal_number is ", number, ", which is not a signal");
  }
  for (const int fatal : {SIGKILL, SIGSTOP, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT}) {
    if (number != fatal) continue;
    fail(FERRY_ERR_INVALID, "signal_number is ", number, ", after which a process cannot go on");
  }
  if (hooks[static_cast<size_t>(number)].installed) {
    fail(FERRY_ERR_INVALID, "signal_number is ", number, ", which gives notice already");
  }
}

// Keeps the mask, the stack and the SA_RESTART flag of the program's handler.
void take_from_signal(int number) {
  Hook& hook = hooks[static_cast<size_t>(number)];
  struct sigaction action {};
  sigaction(number, nullptr, &action);
  if (!is_ours(action)) hook.previous = action;
  const int kept = SA_RESTART | SA_ONSTACK | SA_NOCLDSTOP | SA_NOCLDWAIT;
  action.sa_flags = SA_SIGINFO | (runs_a_function(action) ? action.sa_flags & kept : SA_RESTART);
  action.sa_sigaction = on_signal;
  if (sigaction(number, &action, nullptr) != 0) fail_with_errno("install a signal handler");
  hook.installed = true;
}

bool give(Duration delay) {
  if (!taking) return false;
  const Instant when = Clock::now() + delay;
  for (Instant earliest = due; when < earliest && !due.compare_exchange_weak(earliest, when);) {
  }
  announce_change();
  return true;
}

bool await_due(const std::stop_token& stop) {
  const std::stop_callback wake(stop, announce_change);
  for (;;) {
    const uint32_t seen = changes;
    if (stop.stop_requested()) return false;
    const Duration left = due.load() - Clock::now();
    if (left <= 0s) return true;
    await_change(seen, std::min(left, forever));
  }
}

}  // namespace ferry::notice
