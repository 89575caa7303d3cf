// Objects behind opaque handles. A handle is a number: a place in the table and, above that, a
// serial, so that a stale one is harmless. The lock guards every table.
#pragma once

#include <bit>
#include <memory>
#include <utility>
#include <vector>

#include "base/error.hpp"

namespace ferry::api {

// Shared by all tables, so that one kind of handle cannot pass for another. Never 0.
inline uint64_t next_handle_serial() {
  static uint32_t serial = 0;
  return ++serial | uint32_t{1} << 31;
}

// With a std::optional for `Holder`, adding allocates nothing once the table has grown, but may
// move the objects.
template <typename Handle, typename Object, typename Holder = std::unique_ptr<Object>>
class HandleTable {
 public:
  // Never destroyed, so that a call during exit still finds it.
  static HandleTable& instance() {
    static auto& table = *new HandleTable;
    return table;
  }

  Handle add(Holder object) {
    if (free_.empty()) {
      free_.reserve(std::bit_ceil(entries_.size() + 1));  // so that take cannot fail
      entries_.emplace_back();
      free_.push_back(entries_.size() - 1);
    }
    const size_t place = free_.back();
    free_.pop_back();
    entries_[place] = {next_handle_serial() << 32 | place, std::move(object)};
    return reinterpret_cast<Handle>(entries_[place].number);
  }

  // These throw INVALID, naming the argument.
  Object& find(const void* handle, const char* name) {
    return *entries_[place_of(handle, name)].object;
  }
  Holder take(const void* handle, const char* name) {
    const size_t place = place_of(handle, name);
    free_.push_back(place);
    return std::exchange(entries_[place].object, {});
  }

 private:
  struct Entry {
    uint64_t number = 0;
    Holder object;
  };

  size_t place_of(const void* handle, const char* name) const {
    const auto number = reinterpret_cast<uint64_t>(handle);
    const size_t place = static_cast<uint32_t>(number);
    if (place >= entries_.size() || entries_[place].number != number || !entries_[place].object) {
      fail(FERRY_ERR_INVALID, name,
           handle == nullptr ? " is NULL" : " was never created, or has been destroyed");
    }
    return place;
  }

  std::vector<Entry> entries_;
  std::vector<size_t> free_;
};

}  // namespace ferry::api
