#include "transport/shm/doorbell.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <thread>

#include "base/awake_clock.hpp"
#include "base/error.hpp"

namespace ferry {
namespace {

struct Address {
  Address() = default;
  explicit Address(uint64_t token) : name{} {
    name.sun_family = AF_UNIX;
    const int letters =
        std::snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "ferry-%016" PRIx64, token);
    length = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + size_t(letters));
  }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&name); }

  sockaddr_un name;
  socklen_t length;
};

// One byte, with room for a descriptor and the sender's credentials.
struct Datagram {
  Datagram() {
    header.msg_iov = &body;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }
  Datagram(const Datagram&) = delete;
  Datagram& operator=(const Datagram&) = delete;

  char byte = 0;
  iovec body{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int)) + CMSG_SPACE(sizeof(ucred))> control{};
  msghdr header{};
};

}  // namespace

Doorbell::Doorbell(uint64_t token)
    : socket_(socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) {
  const Address address(token);
  const int on = 1;
  if (!socket_.valid() || setsockopt(descriptor(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on) != 0 ||
      bind(descriptor(), address.get(), address.length) != 0) {
    fail_with_errno("open a local socket");
  }
}

// A failure is harmless: that peer has wake-ups queued already or has exited, and every sleep has a
// time limit.
void Doorbell::ring(std::span<const uint64_t> tokens) const {
  constexpr size_t at_a_time = 64;
  std::array<Address, at_a_time> addresses;
  std::array<mmsghdr, at_a_time> rings;
  char byte = 0;
  iovec body{&byte, 1};
  while (!tokens.empty()) {
    const size_t count = std::min(tokens.size(), at_a_time);
    for (size_t i = 0; i < count; ++i) {
      addresses[i] = Address(tokens[i]);
      rings[i] = {{&addresses[i].name, addresses[i].length, &body, 1, nullptr, 0, 0}, 0};
    }
    // Unlike the C library's function, this is no cancellation point. It stops at a failure.
    const long rung = syscall(SYS_sendmmsg, descriptor(), rings.data(), count, MSG_NOSIGNAL);
    tokens = tokens.subspan(static_cast<size_t>(std::max(rung, 1L)));
  }
}

void Doorbell::silence() const {
  char byte = 0;
  (void)recv(descriptor(), &byte, 1, 0);
}

void Doorbell::hand_over(uint64_t token, const Descriptor& file, Instant deadline) const {
  Address address(token);
  Datagram datagram;
  datagram.header.msg_name = &address.name;
  datagram.header.msg_namelen = address.length;
  cmsghdr* rights = CMSG_FIRSTHDR(&datagram.header);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  rights->cmsg_len = CMSG_LEN(sizeof(int));
  const int number = file.get();
  std::memcpy(CMSG_DATA(rights), &number, sizeof number);
  datagram.header.msg_controllen = file.valid() ? CMSG_SPACE(sizeof(int)) : 0;
  while (sendmsg(descriptor(), &datagram.header, MSG_NOSIGNAL) < 0) {
    const bool passing = errno == EAGAIN || errno == EINTR || errno == ETOOMANYREFS;
    if (!passing || AwakeClock::now() > deadline)
      fail_with_errno("share memory with a rank on this node");
    std::this_thread::sleep_for(1ms);
  }
}

Descriptor Doorbell::take_from(int pid, Instant deadline) const {
  while (AwakeClock::now() < deadline) {
    Datagram datagram;
    if (recvmsg(descriptor(), &datagram.header, MSG_CMSG_CLOEXEC) < 0) {
      if (errno != EAGAIN && errno != EINTR) fail_with_errno("read a local socket");
      pollfd readable{descriptor(), POLLIN, 0};
      poll(&readable, 1, 100);
      continue;
    }
    Descriptor file;
    ucred sender{};
    for (cmsghdr* part = CMSG_FIRSTHDR(&datagram.header); part != nullptr;
         part = CMSG_NXTHDR(&datagram.header, part)) {
      if (part->cmsg_type == SCM_CREDENTIALS) std::memcpy(&sender, CMSG_DATA(part), sizeof sender);
      if (part->cmsg_type != SCM_RIGHTS) continue;
      for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= part->cmsg_len; at += sizeof(int)) {
        int number = -1;
        std::memcpy(&number, CMSG_DATA(part) + at, sizeof number);
        file = Descriptor(number);
      }
    }
    if (sender.pid == pid) return file;
  }
  fail(FERRY_ERR_TIMEOUT, "the node's first rank did not share its memory in time");
}

}  // namespace ferry
