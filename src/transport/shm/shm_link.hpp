// Envelopes between the ranks of a node, through rings in shared memory.
//
// A small payload shares its cell with the envelope. A larger one goes into a slot of the
// sender's pool, which is free again once every cell that points to it has been read. Should
// stalled readers hold the whole pool, payloads for the others still trickle through the cells.
#pragma once

#include <vector>

#include "base/bytes.hpp"
#include "bootstrap/roster.hpp"
#include "transport/shm/doorbell.hpp"
#include "transport/shm/segment.hpp"
#include "transport/shm/store_chooser.hpp"

namespace ferry {

inline void prefetch_for_writing(const void* address) {
#if defined(__x86_64__)
  asm("prefetchw (%0)" : : "r"(address));  // the builtin gives this only with -mprfchw
#else
  __builtin_prefetch(address, 1);
#endif
}

// One payload for several neighbours: each piece of it is written once.
struct Publication {
  uint64_t id = 0;
  std::array<uint16_t, 64> recent_slots{};
};

// How to write a payload into slots.
struct Writing {
  size_t piece_bytes = slot_bytes;  // a multiple of largest_element
  Choice streaming = Choice::off;
  Publication* publication = nullptr;
  size_t offset = 0;  // of these bytes within the publication
};

// A rank on this node, perhaps this rank itself.
class Neighbour {
  friend class ShmLink;

  Cell* inbox_ = nullptr;
  Receipt* my_receipt_ = nullptr;
  const std::byte* slots_ = nullptr;
  uint64_t read_ = 0;

  Cell* outbox_ = nullptr;
  Receipt* their_receipt_ = nullptr;
  Presence* presence_ = nullptr;
  uint64_t written_ = 0;
  uint64_t reclaimed_ = 0;
  size_t slots_held_ = 0;
  std::vector<Seal> seals_;  // of the cells on their way, to be read without a cache miss
  StoreChooser stores_;
  uint64_t token_ = 0;
};

enum class Notice : uint32_t { staging = 1 };

class ShmLink {
 public:
  struct Arrival {
    const Envelope* envelope = nullptr;  // null if nothing has come
    Bytes payload;
  };

  // Collective over `ranks`, which are ascending and on this node.
  ShmLink(const Roster& roster, const std::vector<int>& ranks, Doorbell doorbell, Instant deadline);

  const std::vector<int>& ranks() const { return ranks_; }
  std::span<std::byte> own_region() const { return segment_.region(index_); }
  Neighbour& neighbour(size_t index) { return neighbours_[index]; }

  // Copies the envelope and a leading part of the payload, and gives that part's length; or
  // no_room, if the neighbour has to catch up first.
  size_t try_send(Neighbour& to, const Envelope& envelope, Bytes payload, const Writing& writing) {
    if (to.written_ - to.reclaimed_ > mask_ && !reclaim(to)) return no_room;
    if (payload.size() > whole_payload_limit)
      return try_send_in_slot(to, envelope, payload, writing);
    return send_in_cell(to, envelope, payload);
  }

  // What it points to stays valid until pop.
  Arrival peek(const Neighbour& from) {
    const Cell& cell = from.inbox_[from.read_ & mask_];
    const Seal seal = cell.seal.load(std::memory_order_acquire);
    if (seal.lap != lap_of(from.read_)) return {};
    if (seal.timed) [[unlikely]]
      reading_since_ = Clock::now();
    const std::byte* data =
        seal.slot == no_slot ? cell.payload.data() : from.slots_ + seal.slot * slot_bytes;
    return {&cell.envelope, {data, seal.bytes}};
  }
  void pop(Neighbour& from) {
    if (reading_since_ != Instant()) [[unlikely]]
      add_reading_time(from);
    from.my_receipt_->cells_read.store(++from.read_, std::memory_order_release);
    wake(from, Sleep::until_read);
  }

  // Has neighbours ring the doorbell. A ring can be missed by an instant, because senders pay for
  // no fence: look again after arming, and make the first sleep short.
  int arm(bool waiting_for_room);
  void disarm(bool rung);

  // Keeps a notice from being printed by every rank.
  bool first_on_node_to_say(Notice notice) {
    const auto bit = static_cast<uint32_t>(notice);
    return (segment_.presence(0).notices.fetch_or(bit) & bit) == 0;
  }

 private:
  enum Sleep : uint32_t { until_written = 1, until_read = 2 };

  struct Slot {
    uint32_t readers = 0;
    uint64_t publication = 0;
    size_t offset = 0;
    uint16_t bytes = 0;
  };

  uint16_t lap_of(uint64_t position) const {
    return static_cast<uint16_t>((position >> shift_) + 1);
  }

  Cell& next_cell(const Neighbour& to) const { return to.outbox_[to.written_ & mask_]; }

  size_t send_in_cell(Neighbour& to, const Envelope& envelope, Bytes payload) {
    // The reader keeps pulling the first cache line away, so that one is written last, in one go.
    constexpr size_t on_first_line = 64 - offsetof(Cell, payload);
    std::byte* target = next_cell(to).payload.data();
    if (payload.size() > on_first_line) {
      copy_bytes(target + on_first_line, &payload[on_first_line], payload.size() - on_first_line);
    }
    copy_bytes(target, payload.data(), std::min(payload.size(), on_first_line));
    return close_cell(to, envelope,
                      {0, no_slot, static_cast<uint16_t>(payload.size()), false, false});
  }

  size_t close_cell(Neighbour& to, const Envelope& envelope, Seal seal) {
    Cell& cell = next_cell(to);
    seal.lap = lap_of(to.written_);
    cell.envelope = envelope;
    cell.seal.store(seal, std::memory_order_release);
    to.seals_[to.written_++ & mask_] = seal;
    // Not the very next cell, which the reader may be watching.
    prefetch_for_writing(&to.outbox_[(to.written_ + 1) & mask_]);
    wake(to, Sleep::until_written);
    return seal.bytes;
  }

  void wake(Neighbour& neighbour, Sleep reason) {
    if ((neighbour.presence_->asleep.load(std::memory_order_relaxed) & reason) != 0)
      ring(neighbour);
  }

  size_t try_send_in_slot(Neighbour& to, const Envelope& envelope, Bytes payload,
                          const Writing& writing);
  uint16_t published_slot(const Writing& writing) const;
  Seal fill_slot(Neighbour& to, Bytes payload, const Writing& writing);
  void add_reading_time(Neighbour& from);
  bool reclaim(Neighbour& from);
  void ring(Neighbour& neighbour);

  std::vector<int> ranks_;
  size_t index_;  // of this rank among them
  Doorbell doorbell_;
  Segment segment_;
  size_t mask_;
  int shift_;
  std::vector<Neighbour> neighbours_;
  Presence* presence_ = nullptr;
  std::byte* pool_ = nullptr;
  Instant reading_since_;  // a timed piece
  std::array<Slot, slot_count> slots_{};
  std::vector<uint16_t> free_slots_;
};

}  // namespace ferry
