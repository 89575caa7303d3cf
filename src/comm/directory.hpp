// The rank and size behind each communicator's handle, which any thread can read without the lock.
#pragma once

#include <atomic>

#include "message/context.hpp"

namespace ferry {

class Directory {
 public:
  struct Entry {
    int rank, size;
  };

  // These two need the lock. No handle is 0, or is added twice.
  void add(uint64_t handle, Entry entry) {
    std::atomic<Page*>& page = pages_[slot_of(handle) / slots_per_page];
    if (page.load() == nullptr) page = new Page{};  // never freed, since a reader may be in it
    slot(handle)->entry = entry;
    slot(handle)->handle = handle;
  }
  void remove(uint64_t handle) { slot(handle)->handle = 0; }

  std::optional<Entry> find(uint64_t handle) const {
    const Slot* found = slot(handle);
    if (found == nullptr || handle == 0 || found->handle != handle) return std::nullopt;
    const Entry entry = found->entry;
    return found->handle == handle ? std::optional(entry) : std::nullopt;  // or it was replaced
  }

 private:
  struct Slot {
    std::atomic<uint64_t> handle;
    alignas(8) std::atomic<Entry> entry;
  };
  static constexpr uint32_t slots_per_page = 1024;
  using Page = std::array<Slot, slots_per_page>;

  static uint32_t slot_of(uint64_t handle) {
    return Context::slot_of(static_cast<uint32_t>(handle));
  }
  Slot* slot(uint64_t handle) const {
    Page* page = pages_[slot_of(handle) / slots_per_page];
    return page != nullptr ? &(*page)[slot_of(handle) % slots_per_page] : nullptr;
  }

  std::array<std::atomic<Page*>, Context::slot_limit / slots_per_page> pages_{};
};

inline constinit Directory directory;

}  // namespace ferry
