#include "transport/shm/process.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <cerrno>
#include <csignal>
#include <fstream>

namespace ferry {

void Process::admit_neighbours() { prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0); }

void Process::shut_out_neighbours() { prctl(PR_SET_PTRACER, 0, 0, 0, 0); }

Process::Process(const Card& card)
    : heap(card.facts.pid),
      facts_(&card.facts),
      watch_(static_cast<int>(syscall(SYS_pidfd_open, card.facts.pid, 0))) {}

bool Process::has_ended() const {
  // Linux before 5.3 has no pidfd; there an ended process shows once its launcher has reaped it.
  if (!watch_.valid()) return kill(facts_->pid, 0) != 0 && errno == ESRCH;
  pollfd ended{watch_.get(), POLLIN, 0};
  return poll(&ended, 1, 0) > 0;
}

bool Process::is_stopped() const {
  std::ifstream status("/proc/" + std::to_string(facts_->pid) + "/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("State:")) return line.find("stop") != line.npos;
  }
  return false;
}

bool Process::allows_copies() {
  if (access_ == Access::unknown) {
    uint64_t token = 0;
    const bool readable = read(reinterpret_cast<std::byte*>(&token), facts_->token_address, 8);
    access_ = readable && token == facts_->token ? Access::allowed : Access::refused;
  }
  return access_ == Access::allowed;
}

template <typename SystemCall>
bool Process::copy(SystemCall call, std::byte* local, uint64_t remote, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    const iovec here{local + done, bytes - done};
    const iovec there{reinterpret_cast<void*>(remote + done), bytes - done};
    const ssize_t moved = call(facts_->pid, &here, 1, &there, 1, 0);
    if (moved <= 0) {
      access_ = Access::refused;
      return false;
    }
    done += static_cast<size_t>(moved);
  }
  return true;
}

bool Process::read(std::byte* local, uint64_t remote, size_t bytes) {
  return copy(process_vm_readv, local, remote, bytes);
}

bool Process::write(const std::byte* local, uint64_t remote, size_t bytes) {
  return copy(process_vm_writev, const_cast<std::byte*>(local), remote, bytes);
}

}  // namespace ferry
