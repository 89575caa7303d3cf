// Objects behind opaque handles. A handle is a number that is never used again, so a stale one is
// harmless. The lock guards every table.
#pragma once

#include <map>
#include <memory>

#include "base/error.hpp"

namespace ferry::api {

// Shared by all tables, so that one kind of handle cannot pass for another.
inline uint64_t next_handle_number() {
  static uint64_t number = uint64_t{1} << 63;
  return ++number;
}

template <typename Handle, typename Object>
class HandleTable {
 public:
  // Never destroyed, so that a call during exit still finds it.
  static HandleTable& instance() {
    static auto& table = *new HandleTable;
    return table;
  }

  Handle add(std::unique_ptr<Object> object) {
    const auto handle = reinterpret_cast<Handle>(next_handle_number());
    objects_.emplace(handle, std::move(object));
    return handle;
  }

  // These throw INVALID, naming the argument.
  Object& find(Handle handle, const char* name) { return *entry(handle, name)->second; }
  std::unique_ptr<Object> take(Handle handle, const char* name) {
    return std::move(objects_.extract(entry(handle, name)).mapped());
  }

 private:
  auto entry(Handle handle, const char* name) {
    const auto found = objects_.find(handle);
    if (found == objects_.end()) {
      fail(FERRY_ERR_INVALID, name,
           handle == nullptr ? " is NULL" : " was never created, or has been destroyed");
    }
    return found;
  }

  std::map<Handle, std::unique_ptr<Object>> objects_;
};

}  // namespace ferry::api
