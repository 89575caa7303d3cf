// Pools that reuse objects, so that calls in a steady state allocate nothing.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

namespace ferry {

// A reused object is not reset, so its containers keep their capacity.
template <typename Item>
class Pool {
 public:
  [[gnu::always_inline]] Item& take() {
    if (idle_.empty()) return make();
    Item* item = idle_.back();
    idle_.pop_back();
    return *item;
  }
  void give_back(Item& item) noexcept { idle_.push_back(&item); }

 private:
  [[gnu::noinline]] Item& make() {
    if (idle_.capacity() <= all_.size()) idle_.reserve(2 * all_.size() + 1);
    return all_.emplace_back();
  }

  std::deque<Item> all_;
  std::vector<Item*> idle_;
};

// A vector that keeps its items when it is cleared, and reuses them without resetting them.
template <typename Item>
class Recycled {
 public:
  void clear() { size_ = 0; }
  void reserve(size_t items) { items_.reserve(items); }
  Item& add() {
    if (begin() + size_ == std::to_address(items_.end())) [[unlikely]]
      items_.emplace_back();
    return items_[size_++];
  }

  bool empty() const { return size_ == 0; }
  Item* begin() { return items_.data(); }
  Item* end() { return items_.data() + size_; }
  Item& front() { return items_.front(); }

 private:
  std::vector<Item> items_;
  size_t size_ = 0;
};

// Uninitialised host memory in powers of two. Keeps at most `idle_limit` bytes that are not in use.
class BytePool {
 public:
  struct Allocation {
    std::unique_ptr<std::byte[]> storage;
    size_t size_class = 0;
    std::byte* data() const { return storage.get(); }
  };

  explicit BytePool(size_t idle_limit = SIZE_MAX) : idle_limit_(idle_limit) {}

  Allocation& take(size_t bytes) {
    constexpr size_t smallest = 64;
    const size_t size_class = std::bit_width(std::max(bytes, smallest) - 1);
    std::unique_ptr<Pool<Allocation>>& pool = classes_.at(size_class);
    if (!pool) pool = std::make_unique<Pool<Allocation>>();
    Allocation& block = pool->take();
    if (block.storage) {
      idle_bytes_ -= size_t{1} << size_class;
    } else {
      block.storage = std::make_unique_for_overwrite<std::byte[]>(size_t{1} << size_class);
      block.size_class = size_class;
    }
    return block;
  }
  void give_back(Allocation& block) noexcept {
    const size_t bytes = size_t{1} << block.size_class;
    if (bytes <= idle_limit_ - idle_bytes_) {
      idle_bytes_ += bytes;
    } else {
      block.storage.reset();
    }
    classes_[block.size_class]->give_back(block);
  }

 private:
  std::array<std::unique_ptr<Pool<Allocation>>, 64> classes_;
  size_t idle_limit_;
  size_t idle_bytes_ = 0;
};

}  // namespace ferry
