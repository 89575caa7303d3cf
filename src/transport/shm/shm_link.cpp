#include "transport/shm/shm_link.hpp"

#include <algorithm>
#include <bit>

#include "base/error.hpp"
#include "transport/shm/pages.hpp"

namespace ferry {
namespace {

constexpr size_t cells_between_probes = 16;

Reach reach_between(const Locality& one, const Locality& other) {
  const auto differ = [](int a, int b) { return a >= 0 && b >= 0 && a != b; };
  if (differ(one.socket, other.socket)) return Reach::other_socket;
  return differ(one.cache, other.cache) ? Reach::other_cache : Reach::shared_cache;
}

Descriptor share_segment(const Roster& roster, const std::vector<int>& ranks,
                         const Doorbell& doorbell, Instant deadline) {
  if (roster.rank() != ranks[0]) {
    Descriptor file = doorbell.take_from(roster[ranks[0]].facts.pid, deadline);
    if (!file.valid()) fail(FERRY_ERR_SYSTEM, "got no shared memory from rank ", ranks[0]);
    return file;
  }
  Descriptor file;
  Failure failure;
  const auto attempt = [&](auto step) {
    try {
      step();
    } catch (const Error&) {
      if (!failure) failure = current_failure();  // the others must still hear from us
    }
  };
  attempt([&] { file = SharedSegment::create(ranks.size()); });
  for (size_t i = 1; i < ranks.size(); ++i) {
    attempt([&] { doorbell.hand_over(roster[ranks[i]].facts.token, file, deadline); });
  }
  if (failure) throw Error(failure.status, failure.text);
  return file;
}

}  // namespace

ShmLink::ShmLink(const Roster& roster, const std::vector<int>& ranks, Doorbell doorbell,
                 const Settings& settings, Instant deadline)
    : ranks_(ranks),
      index_(position_in(ranks, roster.rank())),
      doorbell_(std::move(doorbell)),
      segment_(share_segment(roster, ranks, doorbell_, deadline), ranks.size()),
      streaming_(settings.streaming_stores),
      tuner_(segment_.copy_table(), settings, index_, ranks.size(), roster.crowded()),
      mask_(segment_.cells_per_ring() - 1),
      shift_(std::countr_zero(segment_.cells_per_ring())),
      crowded_(roster.crowded()),
      pool_(segment_.slots(index_)) {
  const size_t me = index_;
  presence_ = &segment_.presence(me);
  sleepers_.reserve(ranks.size());
  for (size_t other = 0; other < ranks.size(); ++other) {
    Neighbour& neighbour = neighbours_.emplace_back();
    neighbour.token_ = roster[ranks[other]].facts.token;
    neighbour.known_reach_ =
        reach_between(roster.locality(roster.rank()), roster.locality(ranks[other]));
    neighbour.inbox_ = segment_.ring(other, me);
    neighbour.my_receipt_ = &segment_.receipt(other, me);
    neighbour.slots_ = segment_.slots(other);
    neighbour.outbox_ = segment_.ring(me, other);
    neighbour.their_receipt_ = &segment_.receipt(me, other);
    neighbour.presence_ = &segment_.presence(other);
    neighbour.slots_sent_.resize(segment_.cells_per_ring());
  }
}

// The processor's own prefetching takes over further into a payload.
void ShmLink::prefetch_next_slot(const Neighbour& from) const {
  const Seal seal = seal_of(from.inbox_[(from.read_ + 1) & mask_]);
  if (seal.lap != lap_of(from.read_ + 1) || seal.slot == no_slot) return;
  for (size_t at = 0; at < std::min<size_t>(seal.bytes, 4 * KiB); at += 64)
    prefetch_for_reading(from.slots_ + seal.slot * slot_bytes + at);
}

size_t ShmLink::try_send_in_slot(Neighbour& to, const Envelope& envelope, Bytes payload,
                                 const SlotFill& piece) {
  CopyStamp stamp = piece.stamp;
  if (!may_hold_another_slot(to, stamp.way)) return no_room;
  uint16_t slot = pool_.share_published(piece);
  if (slot == no_slot) {
    if (!has_slot_for(to)) {
      if (to.slots_held_ > 0) return no_room;
      return send_in_cell(to, envelope, envelope.tag, payload.first(whole_payload_limit));
    }
    slot = fill_slot(payload.first(std::min(payload.size(), piece.largest)), piece, stamp);
  }
  return hand_slot(to, envelope, envelope.tag, slot, stamp);
}

size_t ShmLink::try_send_strided(Neighbour& to, const Envelope& envelope, const Place& source,
                                 size_t bytes) {
  if (to.written_ == to.room_until_ && !make_room(to)) return no_room;
  if (bytes > whole_payload_limit) {
    if (!may_hold_another_slot(to, {})) return no_room;
    if (has_slot_for(to))
      return hand_slot(to, envelope, envelope.tag,
                       pool_.pack(source, bytes, reach_of(to) != Reach::shared_cache), {});
    if (to.slots_held_ > 0) return no_room;
    bytes = whole_payload_limit;
  }
  copy_between({nullptr, next_cell(to).payload.data()}, source, bytes);
  return close_cell(to, envelope, envelope.tag, no_slot, bytes);
}

bool ShmLink::try_send_in_one_slot(Neighbour& to, const Envelope& envelope, uint32_t tag,
                                   Bytes payload) {
  if (!may_hold_another_slot(to, {}) || !has_slot_for(to)) return false;
  SlotFill piece;
  if (payload.size() >= shortest_long_copy)
    piece.stamp = choose_copy(to, {payload.size(), envelope.operation});
  const uint16_t slot = fill_slot(payload, piece, piece.stamp);
  hand_slot(to, envelope, tag, slot, piece.stamp);
  // A rank that sends many messages in a row is never idle, and for a short one this costs little.
  while (payload.size() <= shortest_long_copy && pool_.prepare_next_slots()) continue;
  return true;
}

bool ShmLink::may_hold_another_slot(Neighbour& reader, CopyWay way) {
  if (reader.slots_held_ >= way.most_slots()) reclaim(reader);
  return reader.slots_held_ < way.most_slots();
}

bool ShmLink::has_slot_for(const Neighbour& reader) {
  const auto is_free = [&] {
    const size_t kept_back = std::min(neighbours_.size() - holders_, slot_count / 2);
    return pool_.free_slots() > (reader.slots_held_ == 0 ? 0 : kept_back);
  };
  // Ranks that share a core share its caches too, so they use as few slots as they can.
  if (is_free() && (!crowded_ || pool_.has_warm_slot())) return true;
  for (Neighbour& holder : neighbours_) {
    if (holder.slots_held_ > 0) reclaim(holder);
  }
  return is_free();
}

// The receiver cannot see how long a message's first fill took, so the stamp tells it.
uint16_t ShmLink::fill_slot(Bytes payload, const SlotFill& piece, CopyStamp& stamp) {
  if (!stamp.is_timed() || piece.offset > 0) return pool_.fill(payload, piece);
  const Instant start = Clock::now();
  const uint16_t slot = pool_.fill(payload, piece);
  stamp.first_fill = static_cast<uint32_t>((Clock::now() - start) / 1ns);
  return slot;
}

size_t ShmLink::hand_slot(Neighbour& to, const Envelope& envelope, uint32_t tag, uint16_t slot,
                          CopyStamp stamp) {
  if (to.slots_held_++ == 0) ++holders_;
  std::memcpy(next_cell(to).payload.data(), &stamp, sizeof stamp);
  return close_cell(to, envelope, tag, slot, pool_.bytes_in(slot));
}

Reach ShmLink::reach_of(Neighbour& neighbour) {
  if (streaming_ != Choice::automatic)
    return streaming_ == Choice::on ? Reach::other_cache : Reach::shared_cache;
  if (neighbour.written_ >= neighbour.next_probe_) probe_and_reclaim(neighbour);
  return std::max(neighbour.known_reach_,
                  neighbour.nearness_.is_far() ? Reach::other_cache : Reach::shared_cache);
}

void ShmLink::probe_and_reclaim(Neighbour& neighbour) {
  neighbour.next_probe_ = neighbour.written_ + cells_between_probes;
  neighbour.nearness_.probe(neighbour.their_receipt_->cells_read, neighbour.reclaimed_);
  reclaim(neighbour);
}

bool ShmLink::make_room(Neighbour& to) {
  if (to.room_until_ == 0) map_in_one_go(to.outbox_, (mask_ + 1) * sizeof(Cell));
  probe_and_reclaim(to);
  return to.written_ < to.room_until_;
}

void ShmLink::reclaim(Neighbour& from) {
  const uint64_t read = from.their_receipt_->cells_read.load(std::memory_order_acquire);
  from.room_until_ = read + mask_ + 1;
  for (; from.reclaimed_ != read; ++from.reclaimed_) {
    const uint16_t slot = from.slots_sent_[from.reclaimed_ & mask_];
    if (slot == no_slot) continue;
    if (--from.slots_held_ == 0) --holders_;
    pool_.release(slot);
  }
}

void ShmLink::ring(Neighbour& neighbour) {
  if (neighbour.presence_->asleep.exchange(0) == 0) return;
  sleepers_.push_back(neighbour.token_);
  if (!in_burst_ || sleepers_.size() == sleepers_.capacity()) ring_sleepers();
}

void ShmLink::ring_sleepers() {
  doorbell_.ring(sleepers_);
  sleepers_.clear();
}

int ShmLink::arm(bool waiting_for_room) {
  presence_->asleep.store(until_written | (waiting_for_room ? until_read : 0U));
  return doorbell_.descriptor();
}

void ShmLink::disarm(bool rung) {
  presence_->asleep.store(0, std::memory_order_relaxed);
  if (rung) doorbell_.silence();
}

}  // namespace ferry
