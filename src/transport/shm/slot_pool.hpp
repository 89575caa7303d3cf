// The slots in which a rank puts eager payloads for its neighbours.
//
// Writing a slot is the main cost, because it takes the cache lines from their last reader. So a
// slot is not written if it already holds the bytes, either for another reader of the same message
// or from an identical earlier message.
#pragma once

#include "base/list.hpp"
#include "memory/copy.hpp"
#include "memory/packing.hpp"
#include "transport/shm/repeat_detector.hpp"
#include "transport/shm/segment.hpp"

namespace ferry {

// The longest payload that is kept in slots, in case it is sent again: half of the pool.
inline constexpr size_t longest_kept = slot_count / 2 * slot_bytes - 1;

// One payload for several neighbours: each piece of it is written once.
struct Publication {
  uint64_t id = 0;
  std::array<uint16_t, 64> recent_slots{};
};

// Which piece of a payload to put in a slot.
struct SlotFill {
  size_t largest = slot_bytes;  // a multiple of largest_element
  size_t offset = 0;
  Publication* publication = nullptr;
  bool may_repeat = true;  // false if its whole message is too long to be kept
  CopyStamp stamp{};
};

class SlotPool {
 public:
  explicit SlotPool(std::byte* memory);

  // Whether a recently used slot is free.
  bool has_warm_slot() const { return !warm_.empty(); }
  size_t free_slots() const { return free_slots_; }

  // These three add a reader to a slot and return it. The first returns no_slot if it finds none,
  // and the others need a free slot.
  uint16_t share_published(const SlotFill& piece);
  uint16_t fill(Bytes payload, const SlotFill& piece);
  uint16_t pack(const Place& source, size_t bytes, bool is_far);

  size_t bytes_in(uint16_t slot) const { return slots_[slot].bytes; }
  void release(uint16_t slot);

  // Prefetches the next free slots while the rank is idle. Returns false if there was nothing to
  // do.
  bool prepare_next_slots() {
    if (claim_.pieces_done >= claim_.pieces) return false;
    claim_lines();
    return true;
  }

 private:
  struct Slot : Linked<> {
    uint32_t readers = 0;
    uint32_t bytes = 0;
    const std::byte* repeated_source = nullptr;
    uint64_t publication = 0;
    size_t offset = 0;
    bool mapped = false;
  };

  // How much of the next free slots is worth taking into this core's cache.
  struct Claim {
    size_t piece_bytes = 0;
    size_t pieces = 0;
    size_t pieces_done = 0;
    size_t offset = 0;
  };

  uint16_t index_of(const Slot& slot) const { return static_cast<uint16_t>(&slot - slots_.data()); }
  std::byte* data_of(const Slot& slot) const { return memory_ + index_of(slot) * slot_bytes; }
  Slot& take(List<Slot>& from, size_t bytes);
  Slot& write(List<Slot>& from, Bytes payload, Stores stores);
  Slot* keep(Bytes payload, Stores stores);
  void claim_lines();

  std::byte* memory_;
  std::array<Slot, slot_count> slots_;
  List<Slot> warm_;  // free; the latest first
  List<Slot> kept_;  // free, and never used or holding a repeat; the oldest first
  size_t free_slots_ = slot_count;
  RepeatDetector repeats_;
  std::array<uint16_t, RepeatDetector::places> repeated_slots_{};
  Claim claim_;
  std::array<std::byte, slot_bytes> packed_{};  // stays in the cache
};

}  // namespace ferry
