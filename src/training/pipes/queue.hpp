#pragma once

#include <algorithm>
#include <vector>

namespace ferry::pipes {

// First in, first out. Unlike std::deque it allocates only when it is longer than ever before.
template <typename Value>
class Queue {
 public:
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  Value& operator[](size_t index) { return ring_[(first_ + index) % ring_.size()]; }
  Value& front() { return ring_[first_]; }

  void reserve(size_t wanted) {
    if (wanted <= ring_.size()) return;
    std::vector<Value> larger(std::max(wanted, 2 * ring_.size()));
    for (size_t i = 0; i < size_; ++i) larger[i] = (*this)[i];
    ring_.swap(larger);
    first_ = 0;
  }
  void push(const Value& value) {
    reserve(size_ + 1);
    (*this)[size_++] = value;
  }
  Value pop() {
    const Value value = front();
    first_ = (first_ + 1) % ring_.size();
    --size_;
    return value;
  }
  void clear() { size_ = 0; }

 private:
  std::vector<Value> ring_;
  size_t first_ = 0;
  size_t size_ = 0;
};

}  // namespace ferry::pipes
