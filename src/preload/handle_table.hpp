// What is known about each MPI handle. Finding it takes no lock and no call into MPI.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <type_traits>

namespace ferry::preload {

// Entries are reused but never freed, so a search may run beside changes to other handles. MPI
// forbids freeing a handle while another thread passes it.
template <typename Handle, typename Value>
class HandleTable {
 public:
  [[gnu::always_inline]] Value* find(Handle handle) {
    Entry* entry = search(bucket_of(handle), key_of(handle));
    return entry != nullptr ? &entry->value : nullptr;
  }

  Value& add(Handle handle, Value value) {
    const std::lock_guard hold(adding_);
    Bucket& bucket = bucket_of(handle);
    Entry* entry = search(bucket, vacant);
    if (entry == nullptr) bucket = entry = new Entry{vacant, bucket.load(), {}};
    entry->value = std::move(value);
    entry->key = key_of(handle);
    return entry->value;
  }

  void erase(Handle handle) {
    if (Entry* entry = search(bucket_of(handle), key_of(handle))) vacate(*entry);
  }

  // No other thread may be using the table.
  void clear() {
    for (Bucket& bucket : buckets_) {
      for (Entry* entry = bucket; entry != nullptr; entry = entry->next) vacate(*entry);
    }
  }

 private:
  struct Entry {
    std::atomic<uint64_t> key;
    Entry* next;
    Value value;
  };
  using Bucket = std::atomic<Entry*>;

  static constexpr uint64_t vacant = UINT64_MAX;
  static constexpr int bucket_bits = 10;

  // Handles are integers in MPICH and pointers in Open MPI.
  static uint64_t key_of(Handle handle) {
    if constexpr (std::is_pointer_v<Handle>) {
      return reinterpret_cast<uintptr_t>(handle);
    } else {
      return static_cast<uint32_t>(handle);
    }
  }

  Bucket& bucket_of(Handle handle) {
    constexpr uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    return buckets_[key_of(handle) * golden_ratio >> (64 - bucket_bits)];
  }

  static Entry* search(const Bucket& bucket, uint64_t key) {
    Entry* entry = bucket.load(std::memory_order_acquire);
    while (entry != nullptr && entry->key.load(std::memory_order_acquire) != key) {
      entry = entry->next;
    }
    return entry;
  }

  static void vacate(Entry& entry) {
    entry.value = {};
    entry.key = vacant;
  }

  std::array<Bucket, size_t{1} << bucket_bits> buckets_{};
  std::mutex adding_;
};

}  // namespace ferry::preload
