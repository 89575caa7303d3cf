// Between ferry_store and Store. None of this needs the library's lock or a running Ferry.
#pragma once

#include <ferry/store.h>

#include <atomic>
#include <functional>
#include <memory>

#include "api/entry.hpp"
#include "store/store.hpp"

namespace ferry::api {

inline constexpr Duration default_store_timeout = 300s;

// What a ferry_store stands for. The calls that are running on it share it.
struct OpenStore {
  OpenStore(std::shared_ptr<Store> opened, Duration limit, int server_port = -1)
      : store(std::move(opened)), timeout(limit), port(server_port) {}

  Deadline deadline() const { return Deadline(timeout, closing.get_token()); }

  const std::shared_ptr<Store> store;
  std::atomic<Duration> timeout;
  const int port;
  std::function<bool(const Deadline&)> linger;  // if this process is the server
  std::stop_source closing;
};

ferry_store new_store_handle(std::shared_ptr<OpenStore> open);
// Both are INVALID, naming the argument, unless it is an open handle.
std::shared_ptr<OpenStore> open_store_of(ferry_store store, const char* name = "store");
void close_store_handle(ferry_store store);

// A new handle, which shares the store until the caller gives it to ferry_store_close.
ferry_store new_store_handle(std::shared_ptr<Store> store,
                             Duration timeout = default_store_timeout);

// INVALID, naming the argument, unless it is an open handle.
std::shared_ptr<Store> store_of(ferry_store store, const char* name = "store");

}  // namespace ferry::api
