// Handles on objects that need neither a running Ferry nor its lock. A handle is a number that is
// never reused, so a stale one is harmless. A forked child cannot use its parent's, whose threads
// it lacks and whose sockets it shares.
#pragma once

#include <pthread.h>

#include <mutex>
#include <unordered_map>

#include "base/error.hpp"

namespace ferry::api {

// `First` keeps one kind of handle from passing for another.
template <typename Handle, typename Value, uintptr_t First>
class OwnHandles {
 public:
  // Never destroyed: at exit, other threads may still be using their objects.
  static OwnHandles& instance() {
    static OwnHandles* const table = [] {
      auto* const made = new OwnHandles;
      pthread_atfork([] { instance().mutex_.lock(); }, [] { instance().mutex_.unlock(); },
                     [] {
                       instance().first_own_ = instance().next_;
                       instance().mutex_.unlock();
                     });
      return made;
    }();
    return *table;
  }

  Handle add(Value value) {
    const std::lock_guard hold(mutex_);
    values_.emplace(next_, std::move(value));
    return reinterpret_cast<Handle>(next_++);
  }

  // Gives what `use` makes of the value, under the table's lock. Throws INVALID, with the
  // argument's `name` and the `kind` of object that it should be.
  template <typename Use>
  auto with(Handle handle, const char* name, const char* kind, Use use) {
    const std::lock_guard hold(mutex_);
    return use(find(handle, name, kind)->second);
  }

  Value take(Handle handle, const char* name, const char* kind) {
    const std::lock_guard hold(mutex_);
    return std::move(values_.extract(find(handle, name, kind)).mapped());
  }

  // For a handle that `with` has accepted. An empty value ends it.
  void put_back(Handle handle, Value value) {
    const std::lock_guard hold(mutex_);
    const auto entry = values_.find(reinterpret_cast<uintptr_t>(handle));
    if (value) {
      entry->second = std::move(value);
    } else {
      values_.erase(entry);
    }
  }

 private:
  auto find(Handle handle, const char* name, const char* kind) {
    const auto entry = values_.find(reinterpret_cast<uintptr_t>(handle));
    if (handle == nullptr) fail(FERRY_ERR_INVALID, name, " is NULL");
    if (entry == values_.end())
      fail(FERRY_ERR_INVALID, name, " is not a ", kind, ", or has been closed");
    if (entry->first < first_own_) {
      fail(FERRY_ERR_INVALID, name, " belongs to the process that this one was forked from");
    }
    return entry;
  }

  std::mutex mutex_;
  std::unordered_map<uintptr_t, Value> values_;
  uintptr_t next_ = First;
  uintptr_t first_own_ = First;
};

}  // namespace ferry::api
