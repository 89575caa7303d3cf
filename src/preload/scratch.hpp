// Host memory that is kept from one call to the next.
#pragma once

#include <cstddef>
#include <memory>

namespace ferry::preload {

class Scratch {
 public:
  // The old contents are not preserved.
  std::byte* at_least(size_t bytes) {
    if (bytes > size_) {
      *this = {};
      data_ = std::make_unique_for_overwrite<std::byte[]>(bytes);
      size_ = bytes;
    }
    return data_.get();
  }

  void trim() {
    if (size_ > most_kept) *this = {};
  }

 private:
  static constexpr size_t most_kept = size_t{16} << 20;

  std::unique_ptr<std::byte[]> data_;
  size_t size_ = 0;
};

}  // namespace ferry::preload
