#include "store/socket.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <system_error>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "store/protocol.hpp"

namespace ferry::store {
namespace {

void set_socket_option(const Descriptor& socket, int level, int option, int value) {
  (void)setsockopt(socket.get(), level, option, &value, sizeof value);
}

// Not valid, with `error` set, on failure.
Descriptor try_to_listen(const SocketAddress& address, int& error) {
  Descriptor socket = open_socket(address);
  if (socket.valid()) {
    // The last server's closed connections must not keep the port. A live server still does.
    set_socket_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
    if (address.storage.ss_family == AF_INET6)
      set_socket_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    if (bind(socket.get(), address.get(), address.length) == 0 &&
        listen(socket.get(), INT_MAX) == 0) {
      return socket;
    }
  }
  error = errno;
  return {};
}

}  // namespace

TcpAddress SocketAddress::numeric() const {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  const int code = getnameinfo(get(), length, host.data(), host.size(), port.data(), port.size(),
                               NI_NUMERICHOST | NI_NUMERICSERV);
  if (code != 0) fail(FERRY_ERR_SYSTEM, "cannot read a socket's address: ", gai_strerror(code));
  return {host.data(), std::stoi(port.data())};
}

void check_endpoint(const TcpAddress& address, int lowest_port, const std::string& token) {
  if (address.host.empty()) fail(FERRY_ERR_INVALID, "host is empty");
  if (address.port < lowest_port || address.port > UINT16_MAX) {
    fail(FERRY_ERR_INVALID, "port is ", address.port, ", but must be ", lowest_port, " to ",
         UINT16_MAX);
  }
  if (token.size() > longest_token) {
    fail(FERRY_ERR_INVALID, "token has ", token.size(), " bytes, and the limit is ", longest_token);
  }
}

std::vector<SocketAddress> resolve(const TcpAddress& address) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  hints.ai_flags = AI_NUMERICSERV;
  addrinfo* first = nullptr;
  errno = 0;
  const int code =
      getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &first);
  if (code != 0 && (errno == EMFILE || errno == ENOMEM)) fail_with_errno("look up a store's host");
  if (code != 0)
    fail(FERRY_ERR_PEER_LOST, "cannot resolve ", address.host, ": ", gai_strerror(code));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, freeaddrinfo);

  std::vector<SocketAddress> found;
  for (const int family : {AF_INET, AF_INET6}) {
    for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
      if (entry->ai_family != family) continue;
      SocketAddress& next = found.emplace_back();
      next.length = entry->ai_addrlen;
      std::memcpy(&next.storage, entry->ai_addr, next.length);
    }
  }
  return found;
}

Descriptor open_socket(const SocketAddress& address) {
  return Descriptor(
      socket(address.storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

void tune_connection(const Descriptor& socket) {
  set_socket_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  set_socket_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_socket_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 60);
  set_socket_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 10);
  set_socket_option(socket, IPPROTO_TCP, TCP_KEEPCNT, 6);
}

SocketAddress local_address(const Descriptor& socket) {
  SocketAddress address;
  if (getsockname(socket.get(), address.get(), &address.length) != 0) {
    fail_with_errno("read a socket's address");
  }
  return address;
}

Descriptor listen_on(const TcpAddress& address) {
  std::vector<SocketAddress> candidates;
  try {
    candidates = resolve(address);
  } catch (const Error& unknown) {
    fail(FERRY_ERR_SYSTEM, "cannot listen on ", address.text(), ": ", unknown.what());
  }
  int error = EADDRNOTAVAIL;
  for (const SocketAddress& candidate : candidates) {
    Descriptor socket = try_to_listen(candidate, error);
    if (socket.valid()) return socket;
    // Do not try the host's next address: clients would reach the server that has the port first.
    if (error == EADDRINUSE) break;
  }
  const char* hint = error == EADDRINUSE      ? " (the port is busy: another job may have it)"
                     : error == EADDRNOTAVAIL ? " (that is not an address of this machine)"
                                              : "";
  fail(FERRY_ERR_SYSTEM, "cannot listen on ", address.text(), ": ", error_text(error), hint,
       limit_behind(error));
}

std::string error_text(int code) { return std::generic_category().message(code); }

}  // namespace ferry::store
