// A hash table of first-in, first-out queues. It is intrusive: every operation takes constant time,
// and only the table's growth allocates.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace ferry {

struct QueueKey {
  QueueKey() = default;
  QueueKey(uint32_t first, uint32_t second, uint32_t third)
      : pair(uint64_t{first} << 32 | second), last(third) {}
  bool operator==(const QueueKey&) const = default;

  uint64_t pair = 0;
  uint32_t last = 0;
};

// The base of an item, which is in at most one table at a time.
class Keyed {
 public:
  Keyed() = default;
  // A copy is in no table. Lets containers of idle items grow.
  Keyed(const Keyed& /*other*/) noexcept {}
  Keyed& operator=(const Keyed&) = delete;

  bool in_table() const { return next_ != nullptr; }

 private:
  template <typename>
  friend class KeyedQueues;

  QueueKey key_;
  // A ring of the items that have this key.
  Keyed* next_ = nullptr;
  Keyed* previous_ = nullptr;
  // The first item of each queue is also in its bucket's chain.
  Keyed** chain_link_ = nullptr;  // what points to this item; null unless it is the first
  Keyed* chain_next_ = nullptr;
};

template <typename Item>
class KeyedQueues {
 public:
  KeyedQueues() = default;
  KeyedQueues(const KeyedQueues&) = delete;
  KeyedQueues& operator=(const KeyedQueues&) = delete;

  bool empty() const { return queues_ == 0; }

  // Null if no item has that key.
  [[gnu::always_inline]] Item* front(const QueueKey& key) {
    return static_cast<Item*>(first_of(key));
  }

  // If the table cannot grow, this throws before it has changed anything.
  [[gnu::always_inline]] void push_back(const QueueKey& key, Item& item) {
    Keyed& node = item;
    node.key_ = key;
    if (Keyed* first = first_of(key)) {
      node.chain_link_ = nullptr;
      node.next_ = first;
      node.previous_ = std::exchange(first->previous_, &node);
      node.previous_->next_ = &node;
      return;
    }
    if (2 * queues_ >= buckets_.size()) [[unlikely]]
      grow();
    ++queues_;
    node.next_ = node.previous_ = &node;
    chain(node, &bucket_of(key), bucket_of(key));
  }

  [[gnu::always_inline]] void remove(Item& item) {
    Keyed& node = item;
    Keyed* const next = std::exchange(node.next_, nullptr);
    if (next == &node) {
      --queues_;
      *node.chain_link_ = node.chain_next_;
      if (node.chain_next_ != nullptr) node.chain_next_->chain_link_ = node.chain_link_;
      return;
    }
    next->previous_ = node.previous_;
    node.previous_->next_ = next;
    if (node.chain_link_ != nullptr) chain(*next, node.chain_link_, node.chain_next_);
  }

 private:
  static constexpr size_t first_buckets = 256;

  // Fibonacci hashing, which spreads consecutive keys evenly.
  Keyed*& bucket_of(const QueueKey& key) {
    return buckets_[(key.pair * 0xd6e8feb86659fd93 + key.last) * 0x9e3779b97f4a7c15 >> shift_];
  }

  [[gnu::always_inline]] Keyed* first_of(const QueueKey& key) {
    Keyed* first = bucket_of(key);
    while (first != nullptr && first->key_ != key) first = first->chain_next_;
    return first;
  }

  static void chain(Keyed& node, Keyed** link, Keyed* next) {
    node.chain_link_ = link;
    node.chain_next_ = next;
    *link = &node;
    if (next != nullptr) next->chain_link_ = &node.chain_next_;
  }

  [[gnu::noinline]] void grow() {
    const std::vector<Keyed*> old =
        std::exchange(buckets_, std::vector<Keyed*>(2 * buckets_.size()));
    --shift_;
    for (Keyed* first : old) {
      while (first != nullptr) {
        Keyed& moved = *std::exchange(first, first->chain_next_);
        chain(moved, &bucket_of(moved.key_), bucket_of(moved.key_));
      }
    }
  }

  std::vector<Keyed*> buckets_ = std::vector<Keyed*>(first_buckets);
  int shift_ = 64 - std::countr_zero(first_buckets);
  size_t queues_ = 0;
};

}  // namespace ferry
