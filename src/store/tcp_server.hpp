#pragma once

#include "store/store.hpp"

namespace ferry::store {

struct ServerLimits {
  // For a client that has not greeted, has sent half a request, or does not take its replies.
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
