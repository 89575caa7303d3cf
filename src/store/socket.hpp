// What the TCP server and its clients both need from the socket interface.
#pragma once

#include <sys/socket.h>

#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "store/store.hpp"

namespace ferry::store {

struct SocketAddress {
  sockaddr_storage storage{};
  socklen_t length = sizeof storage;

  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }
  TcpAddress numeric() const;
};

// INVALID for an empty host, a port out of range, or a token that is too long.
void check_endpoint(const TcpAddress& address, int lowest_port, const std::string& token);

// IPv4 first, so that a name means the same on both sides. PEER_LOST if it is unknown.
std::vector<SocketAddress> resolve(const TcpAddress& address);

// Non-blocking and close-on-exec; not valid, with errno set, on failure.
Descriptor open_socket(const SocketAddress& address);
// Sends small writes at once, and notices within two minutes that the other host has gone.
void tune_connection(const Descriptor& socket);
SocketAddress local_address(const Descriptor& socket);

// SYSTEM, naming the address, on failure.
Descriptor listen_on(const TcpAddress& address);

std::string error_text(int code);

}  // namespace ferry::store
