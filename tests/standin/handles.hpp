// Objects that callers hold by pointer.
#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>

#include "contexts.hpp"

namespace standin {

// Faults on a handle that was destroyed, by itself or with the context that T::owner names. The
// latter kind stays in memory, so that no new object takes its address.
template <typename T>
class Handles {
 public:
  T* add(T object) {
    auto owned = std::make_unique<T>(std::move(object));
    T* const handle = owned.get();
    const std::lock_guard held(mutex_);
    objects_[handle] = std::move(owned);
    return handle;
  }

  T& check(T* handle) {
    require(handle != nullptr, CUDA_ERROR_INVALID_HANDLE);
    const std::lock_guard held(mutex_);
    if (!objects_.contains(handle)) fault("used an event, module or graph after destroying it");
    if constexpr (requires { handle->owner; }) handle->owner.context();
    return *handle;
  }

  void destroy(T* handle) {
    check(handle);
    const std::lock_guard held(mutex_);
    objects_.erase(handle);
  }

 private:
  std::mutex mutex_;
  std::unordered_map<T*, std::unique_ptr<T>> objects_;
};

}  // namespace standin
