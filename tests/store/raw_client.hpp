// The wire protocol by hand, with none of the library's code.
#pragma once

#include <arpa/inet.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/descriptor.hpp"
#include "support.hpp"

namespace ferry::test {

template <typename Number>
std::string wire(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

inline std::string u8(int number) { return wire(static_cast<uint8_t>(number)); }
inline std::string u64(uint64_t number) { return wire(number); }
inline std::string sized(const std::string& text) { return u64(text.size()) + text; }
inline const std::string hello = u8(0) + wire<uint32_t>(0x3c85f7ce);

// A loopback socket that holds a port of the test's own.
class HeldPort {
 public:
  HeldPort() {
    const int yes = 1;
    socklen_t length = sizeof address_;
    auto* const address = reinterpret_cast<sockaddr*>(&address_);
    setsockopt(socket_.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    if (bind(socket_.get(), address, length) != 0 ||
        getsockname(socket_.get(), address, &length) != 0) {
      fail_with_errno("bind");
    }
  }

  int port() const { return ntohs(address_.sin_port); }
  // Until then it refuses connections, and a server may take the port.
  void listen() const { ::listen(socket_.get(), 8); }
  Descriptor accept() const { return Descriptor(::accept(socket_.get(), nullptr, nullptr)); }

 private:
  Descriptor socket_{socket(AF_INET, SOCK_STREAM, 0)};
  sockaddr_in address_{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
};

class RawClient {
 public:
  explicit RawClient(int port, const std::string& first = hello) {
    const timeval limit{60, 0};
    for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
      setsockopt(socket_.get(), SOL_SOCKET, option, &limit, sizeof limit);
    const sockaddr_in address{
        AF_INET, htons(static_cast<uint16_t>(port)), {htonl(INADDR_LOOPBACK)}, {}};
    if (connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
      fail_with_errno("connect");
    }
    send(first);
  }

  // As much as the server takes before it hangs up.
  void send(const std::string& bytes) const {
    ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }

  std::string receive(size_t count) const {
    std::string bytes(count, '\0');
    const ssize_t got = recv(socket_.get(), bytes.data(), count, MSG_WAITALL);
    bytes.resize(static_cast<size_t>(std::max<ssize_t>(got, 0)));
    return bytes;
  }

  std::string ask(const std::string& request, size_t reply_bytes) const {
    send(request);
    return receive(reply_bytes);
  }

  bool answers() const { return ask(u8(13) + "ping", 4) == "ping"; }

  bool is_dropped(Duration within = patience) const {
    pollfd watched{socket_.get(), POLLRDHUP, 0};
    return poll(&watched, 1, static_cast<int>(within / 1ms)) == 1;
  }

 private:
  Descriptor socket_{socket(AF_INET, SOCK_STREAM, 0)};
};

}  // namespace ferry::test
