// Envelopes between the ranks of a node, through rings in shared memory.
//
// A small payload shares its cell with the envelope. A larger one goes into a slot of the
// sender's pool, which is free again once every cell that points to it has been read. Slots
// are kept back for the neighbours that hold none. Should stalled readers of a very large node hold
// the whole pool, payloads for the others still trickle through the cells.
#pragma once

#include <vector>

#include "base/bytes.hpp"
#include "bootstrap/roster.hpp"
#include "memory/packing.hpp"
#include "transport/shm/doorbell.hpp"
#include "transport/shm/nearness.hpp"
#include "transport/shm/prefetch.hpp"
#include "transport/shm/segment.hpp"
#include "transport/shm/slot_pool.hpp"

namespace ferry {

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
  uint64_t room_until_ = 0;  // in the ring, as far as is known
  uint64_t reclaimed_ = 0;
  size_t slots_held_ = 0;
  std::vector<uint16_t> slots_sent_;  // of the cells on their way, to be read without a cache miss
  Nearness nearness_;
  uint64_t next_probe_ = 0;
  uint64_t token_ = 0;
  Reach known_reach_{};  // from where the two are bound
};

enum class Notice : uint32_t { staging = 1 };

class ShmLink {
 public:
  struct Arrival {
    const Envelope* envelope = nullptr;  // null if nothing has come
    Bytes payload;
  };

  // While one lives, the neighbours to wake are only noted. They are all woken when it ends.
  class Burst {
   public:
    [[gnu::always_inline]] explicit Burst(ShmLink& link) : link_(link) { link_.in_burst_ = true; }
    [[gnu::always_inline]] ~Burst() {
      link_.in_burst_ = false;
      if (!link_.sleepers_.empty()) [[unlikely]]
        link_.ring_sleepers();
    }
    Burst(const Burst&) = delete;
    Burst& operator=(const Burst&) = delete;

   private:
    ShmLink& link_;
  };

  // Collective over `ranks`, which are ascending and on this node.
  ShmLink(const Roster& roster, const std::vector<int>& ranks, Doorbell doorbell,
          const Settings& settings, Instant deadline);

  const std::vector<int>& ranks() const { return ranks_; }
  std::span<std::byte> own_region() const { return segment_.region(index_); }
  Neighbour& neighbour(size_t index) { return neighbours_[index]; }

  // Copies the envelope and a leading part of the payload, and gives that part's length; or
  // no_room, if the neighbour has to catch up first.
  size_t try_send(Neighbour& to, const Envelope& envelope, Bytes payload, const SlotFill& piece) {
    if (to.written_ == to.room_until_ && !make_room(to)) return no_room;
    if (payload.size() > whole_payload_limit) return try_send_in_slot(to, envelope, payload, piece);
    return send_in_cell(to, envelope, envelope.tag, payload);
  }

  // The same for at most a slot of strided bytes, which are packed straight into shared memory.
  size_t try_send_strided(Neighbour& to, const Envelope& envelope, const Place& source,
                          size_t bytes);

  // All or nothing, of at most a slot. `tag` stands in for the envelope's.
  [[gnu::always_inline]] bool try_send_whole(Neighbour& to, const Envelope& envelope, uint32_t tag,
                                             Bytes payload) {
    if (to.written_ == to.room_until_ && !make_room(to)) return false;
    // A copy, so that the compiler can keep a short message's envelope in registers.
    if (payload.size() > whole_payload_limit)
      return try_send_in_one_slot(to, Envelope(envelope), tag, payload);
    send_in_cell(to, envelope, tag, payload);
    return true;
  }

  // Like peek, but tries that many more times.
  [[gnu::always_inline]] Arrival await(const Neighbour& from, size_t expected_bytes, int spins) {
    const Cell& cell = from.inbox_[from.read_ & mask_];
    const uint16_t lap = lap_of(from.read_);
    const bool prefetches = expected_bytes <= whole_payload_limit && from.nearness_.is_far();
    const size_t end = prefetches ? offsetof(Cell, payload) + expected_bytes : 0;
    Seal seal = seal_of(cell);
    for (; seal.lap != lap; seal = seal_of(cell)) {
      if (spins-- == 0) return {};
      // From a far core, fetching the payload's lines along with the seal's saves a round trip.
      for (size_t at = 64; at < end; at += 64)
        prefetch_for_reading(reinterpret_cast<const std::byte*>(&cell) + at);
      idle();
    }
    const std::byte* data =
        seal.slot == no_slot ? cell.payload.data() : from.slots_ + seal.slot * slot_bytes;
    return {&cell.envelope, {data, seal.bytes}};
  }

  [[gnu::always_inline]] bool has_arrival(const Neighbour& from) const {
    return seal_of(from.inbox_[from.read_ & mask_]).lap == lap_of(from.read_);
  }
  // What it points to stays valid until pop.
  [[gnu::always_inline]] Arrival peek(const Neighbour& from) { return await(from, 0, 0); }
  // In a stream of messages, fetches a later one while this one is dealt with.
  // It is likely to be as long as this one.
  [[gnu::always_inline]] void look_ahead(const Neighbour& from, size_t cells, size_t bytes) const {
    const Cell& cell = from.inbox_[(from.read_ + cells) & mask_];
    prefetch_for_reading(&cell);
    if (bytes > whole_payload_limit) {
      if (cells == 2) prefetch_next_slot(from);
      return;
    }
    for (size_t at = on_first_line; at < bytes; at += 64) prefetch_for_reading(&cell.payload[at]);
  }
  [[gnu::always_inline]] void pop(Neighbour& from) {
    from.my_receipt_->cells_read.store(++from.read_, std::memory_order_release);
    wake(from, Sleep::until_read);
  }

  // From a neighbour that has died, and so will never read what it was sent.
  void take_back_slots(Neighbour& dead) {
    dead.their_receipt_->cells_read = dead.written_;
    reclaim(dead);
  }

  // For a payload of at least shortest_long_copy. The case's reach is filled in here.
  CopyStamp choose_copy(Neighbour& to, CopyCase subject) {
    subject.reach = reach_of(to);
    return tuner_.choose(subject);
  }
  // Of what peek has given.
  CopyStamp stamp_of_arrival(const Neighbour& from) const {
    const Cell& cell = from.inbox_[from.read_ & mask_];
    return seal_of(cell).slot == no_slot ? CopyStamp() : read_as<CopyStamp>(cell.payload);
  }
  CopyTuner& tuner() { return tuner_; }

  // One turn of a spinning wait.
  void idle() {
    if (!pool_.prepare_next_slots()) relax();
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
  static constexpr size_t on_first_line = 64 - offsetof(Cell, payload);  // of a cell's payload
  enum Sleep : uint32_t { until_written = 1, until_read = 2 };

  static Seal seal_of(const Cell& cell) { return cell.seal.load(std::memory_order_acquire); }
  uint16_t lap_of(uint64_t position) const {
    return static_cast<uint16_t>((position >> shift_) + 1);
  }

  Cell& next_cell(const Neighbour& to) const { return to.outbox_[to.written_ & mask_]; }

  [[gnu::always_inline]] size_t send_in_cell(Neighbour& to, const Envelope& envelope, uint32_t tag,
                                             Bytes payload) {
    // The reader keeps pulling the first cache line away, so that one is written last, in one go.
    std::byte* target = next_cell(to).payload.data();
    if (payload.size() > on_first_line) {
      const Cell& later = to.outbox_[(to.written_ + 2) & mask_];
      for (size_t at = on_first_line; at < payload.size(); at += 64)
        prefetch_for_writing(&later.payload[at]);
      copy_bytes(target + on_first_line, &payload[on_first_line], payload.size() - on_first_line);
    }
    copy_bytes(target, payload.data(), std::min(payload.size(), on_first_line));
    return close_cell(to, envelope, tag, no_slot, payload.size());
  }

  [[gnu::always_inline]] size_t close_cell(Neighbour& to, const Envelope& envelope, uint32_t tag,
                                           uint16_t slot, size_t bytes) {
    Cell& cell = next_cell(to);
    const Seal seal{lap_of(to.written_), slot, static_cast<uint32_t>(bytes)};
    cell.envelope = envelope;
    cell.envelope.tag = tag;
    cell.seal.store(seal, std::memory_order_release);
    to.slots_sent_[to.written_++ & mask_] = slot;
    // Not the very next cell, which the reader may be watching.
    prefetch_for_writing(&to.outbox_[(to.written_ + 1) & mask_]);
    wake(to, Sleep::until_written);
    return seal.bytes;
  }

  [[gnu::always_inline]] void wake(Neighbour& neighbour, Sleep reason) {
    if ((neighbour.presence_->asleep.load(std::memory_order_relaxed) & reason) != 0)
      ring(neighbour);
  }

  void prefetch_next_slot(const Neighbour& from) const;
  size_t try_send_in_slot(Neighbour& to, const Envelope& envelope, Bytes payload,
                          const SlotFill& piece);
  bool try_send_in_one_slot(Neighbour& to, const Envelope& envelope, uint32_t tag, Bytes payload);
  bool may_hold_another_slot(Neighbour& reader, CopyWay way);
  bool has_slot_for(const Neighbour& reader);
  uint16_t fill_slot(Bytes payload, const SlotFill& piece, CopyStamp& stamp);
  size_t hand_slot(Neighbour& to, const Envelope& envelope, uint32_t tag, uint16_t slot,
                   CopyStamp stamp);
  Reach reach_of(Neighbour& neighbour);
  bool make_room(Neighbour& to);
  void probe_and_reclaim(Neighbour& neighbour);
  void reclaim(Neighbour& from);
  void ring(Neighbour& neighbour);
  void ring_sleepers();

  std::vector<int> ranks_;
  size_t index_;  // of this rank among them
  Doorbell doorbell_;
  SharedSegment segment_;
  Choice streaming_;
  CopyTuner tuner_;
  size_t mask_;
  int shift_;
  std::vector<Neighbour> neighbours_;
  Presence* presence_ = nullptr;
  bool crowded_;
  bool in_burst_ = false;
  std::vector<uint64_t> sleepers_;  // the tokens of those to wake
  size_t holders_ = 0;              // neighbours that hold a slot
  SlotPool pool_;
};

}  // namespace ferry
