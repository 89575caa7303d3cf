#include "transport/ucx/death_check.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

#include <cerrno>
#include <filesystem>

namespace ferry {
namespace {

// A dying process closes its sockets one by one, so it may accept a first attempt.
constexpr Duration attempt_interval = 200ms;
constexpr Duration checking_time = 1500ms;

}  // namespace

std::set<std::string> listening_addresses() {
  std::set<std::string> addresses;
  std::error_code without_proc;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", without_proc)) {
    const int descriptor = std::stoi(entry.path().filename());
    int listens = 0;
    socklen_t flag_bytes = sizeof listens;
    sockaddr_storage address{};
    socklen_t bytes = sizeof address;
    if (getsockopt(descriptor, SOL_SOCKET, SO_ACCEPTCONN, &listens, &flag_bytes) == 0 &&
        listens != 0 &&
        getsockname(descriptor, reinterpret_cast<sockaddr*>(&address), &bytes) == 0 &&
        (address.ss_family == AF_INET || address.ss_family == AF_INET6)) {
      addresses.emplace(reinterpret_cast<const char*>(&address), bytes);
    }
  }
  return addresses;
}

DeathCheck::Verdict DeathCheck::advance() {
  int error = 0;
  socklen_t bytes = sizeof error;
  if (socket_.valid()) getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &error, &bytes);
  const Instant now = Clock::now();
  if (error != ECONNREFUSED && now >= next_attempt_) {
    if (now > start_ + checking_time) return Verdict::unknown;
    next_attempt_ = now + attempt_interval;
    const auto* const address = reinterpret_cast<const sockaddr*>(address_.data());
    socket_ = Descriptor(socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (connect(socket_.get(), address, static_cast<socklen_t>(address_.size())) != 0)
      error = errno;
  }
  return error == ECONNREFUSED ? Verdict::dead : Verdict::pending;
}

}  // namespace ferry
