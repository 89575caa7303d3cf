// Between ferry_store and Store. None of this needs the library's lock or a running Ferry.
#pragma once

#include <ferry/store.h>

#include <memory>

#include "api/entry.hpp"
#include "store/store.hpp"

namespace ferry::api {

inline constexpr Duration default_store_timeout = 300s;

// A new handle, which shares the store until the caller gives it to ferry_store_close.
ferry_store new_store_handle(std::shared_ptr<Store> store,
                             Duration timeout = default_store_timeout);

// INVALID, naming the argument, unless it is an open handle.
std::shared_ptr<Store> store_of(ferry_store store, const char* name = "store");

// The way in for calls that may block for long, and so must leave the library's lock alone.
template <typename Body>
ferry_status without_lock(const char* function, Body body) {
  try {
    body();
    return FERRY_OK;
  } catch (...) {
    return report(function);
  }
}

}  // namespace ferry::api
