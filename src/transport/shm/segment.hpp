// The memory that a node's ranks share: a part for all, then a region for each. All zeros at first.
//
// A region holds a ring of cells from each neighbour, and a pool of slots for the payloads that
// its owner sends. Its size is bounded: the more ranks, the shorter the rings.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/descriptor.hpp"
#include "base/types.hpp"
#include "transport/envelope.hpp"
#include "transport/shm/copy_tuner.hpp"

namespace ferry {

// Two cache lines, because processors fetch them in pairs.
inline constexpr size_t apart = 128;

// What the sender writes last, to say that a cell is full.
struct Seal {
  uint16_t lap;   // of the ring, from 1
  uint16_t slot;  // holds the payload, unless no_slot
  uint32_t bytes;
};
inline constexpr uint16_t no_slot = 0xffff;

// Aligned so that its first two cache lines are fetched as a pair.
struct alignas(apart) Cell {
  std::atomic<Seal> seal;
  Envelope envelope;
  std::array<std::byte, whole_payload_limit> payload;  // or a CopyStamp, if a slot has that
};
static_assert(sizeof(Cell) == 640 && std::atomic<Seal>::is_always_lock_free);

// The receiver's side of a ring.
struct alignas(apart) Receipt {
  std::atomic<uint64_t> cells_read;
};

struct alignas(apart) Presence {
  std::atomic<uint32_t> asleep;   // if set, peers ring the doorbell after a change
  std::atomic<uint32_t> notices;  // node-wide flags; only the first rank's are used
};

inline constexpr size_t slot_bytes = 32 * KiB;
inline constexpr size_t slot_count = 256;

class SharedSegment {
 public:
  // Anonymous: it has no name in /dev/shm and goes with the last process that maps it.
  // Throws if `ulimit -f` is too low for it.
  static void check_limits(size_t ranks);
  static Descriptor create(size_t ranks);

  SharedSegment(const Descriptor& file, size_t ranks);
  ~SharedSegment();
  SharedSegment(const SharedSegment&) = delete;
  SharedSegment& operator=(const SharedSegment&) = delete;

  size_t cells_per_ring() const { return layout_.cells; }  // a power of two

  CopyTuner::Table& copy_table() const {
    return *reinterpret_cast<CopyTuner::Table*>(base_ + layout_.copy_table);
  }
  // Ranks are counted within the node.
  std::span<std::byte> region(size_t owner) const {
    return {at<std::byte>(owner, 0), layout_.region_bytes};
  }
  // Side by side, so that a sender to many reads few pages.
  Presence& presence(size_t owner) const { return reinterpret_cast<Presence*>(base_)[owner]; }
  Receipt& receipt(size_t from, size_t to) const { return at<Receipt>(to, 0)[from]; }
  Cell* ring(size_t from, size_t to) const {
    return at<Cell>(to, layout_.rings) + from * layout_.cells;
  }
  std::byte* slots(size_t owner) const { return at<std::byte>(owner, layout_.slots); }

 private:
  struct Layout {
    explicit Layout(size_t ranks);
    size_t cells, copy_table, common_bytes, rings, slots, region_bytes, total_bytes;
  };

  template <typename Item>
  Item* at(size_t owner, size_t offset) const {
    return reinterpret_cast<Item*>(base_ + layout_.common_bytes + owner * layout_.region_bytes +
                                   offset);
  }

  Layout layout_;
  std::byte* base_;
};

}  // namespace ferry
