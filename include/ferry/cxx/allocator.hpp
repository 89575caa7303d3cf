// The part of <ferry/ferry.hpp> that gives containers the memory of ferry_alloc(3).
#ifndef FERRY_CXX_ALLOCATOR_HPP
#define FERRY_CXX_ALLOCATOR_HPP

#include <ferry/alloc.h>
#include <ferry/cxx/error.hpp>

#include <new>

namespace ferry {

// Every allocation takes whole pages, so this suits large arrays, but not node-based containers.
template <typename T>
struct allocator {
  using value_type = T;

  allocator() = default;
  template <typename Other>
  constexpr allocator(const allocator<Other> & /*other*/) noexcept {}

  [[nodiscard]] T *allocate(size_t count) const {
    static_assert(alignof(T) <= 4096, "ferry_alloc aligns to a page");
    if (count > SIZE_MAX / sizeof(T)) throw std::bad_array_new_length();
    void *buffer = nullptr;
    check(ferry_alloc(count * sizeof(T), &buffer));
    return static_cast<T *>(buffer);
  }
  void deallocate(T *buffer, size_t /*count*/) const noexcept { ferry_free(buffer); }

  template <typename Other>
  constexpr bool operator==(const allocator<Other> & /*other*/) const noexcept {
    return true;
  }
};

}  // namespace ferry

#endif
