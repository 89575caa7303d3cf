#pragma once

#include "store/store.hpp"

namespace ferry::store {

struct ServerLimits {
  // How long a client may stop in the middle of its handshake, a request or a reply.
  Duration stall = 10s;
  // Requests of more than 64 KiB are all read at once, until together they hold this much memory.
  size_t large_request_bytes = size_t{256} << 20;
  // Beyond that, only this many are read at a time. The rest wait in the kernel's buffers.
  size_t overflow_slots = 16;
  // For keys and values together. Only Ferry's client understands a server that is full.
  size_t capacity = SIZE_MAX;
};

std::shared_ptr<TcpServer> start_server(const TcpAddress& address, const std::string& token,
                                        const ServerLimits& limits);

}  // namespace ferry::store
