// A thread's own object, kept between calls. fortran/bridge/ has a symbolic link to this file,
// since its sources are installed and must build alone.
#pragma once

#include <cxxabi.h>

#include <utility>

namespace ferry {

// Declare it thread_local, in place of any thread_local that has a destructor. Programs call Ferry
// from atexit handlers and from the destructors of static and thread_local objects, when such a
// one is gone. This one is then made again.
template <typename T>
class PerThread {
 public:
  T& operator*() {
    if (value_ == nullptr) [[unlikely]] {
      value_ = new T();
      // The last argument keeps this library loaded until the thread ends.
      abi::__cxa_thread_atexit(release, this, reinterpret_cast<void*>(release));
    }
    return *value_;
  }
  T* operator->() { return &**this; }

 private:
  static void release(void* self) {
    delete std::exchange(static_cast<PerThread*>(self)->value_, nullptr);
  }

  T* value_ = nullptr;
};

}  // namespace ferry
