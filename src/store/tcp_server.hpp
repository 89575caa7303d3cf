#pragma once

#include "store/store.hpp"

namespace ferry::store {

struct ServerLimits {
  // For a client that has not greeted, has sent half a request, or does not take its replies.
  Duration stall = 10s;
  // How many requests of more than 64 KiB are read at a time. The rest wait in the kernel.
  size_t large_requests = 16;
  // For keys and values together. Only Ferry's client understands a server that is full.
  size_t capacity = SIZE_MAX;
};

std::shared_ptr<TcpServer> start_server(const TcpAddress& address, const std::string& token,
                                        const ServerLimits& limits);

}  // namespace ferry::store
