#include "transport/shm/shm_link.hpp"

#include <algorithm>
#include <bit>

#include "base/error.hpp"
#include "transport/shm/pages.hpp"

namespace ferry {
namespace {

// Enough to keep a reader busy, few enough to stay in the cache and to leave the pool to others.
constexpr size_t slots_per_reader = 32;

// Below this, the fence after streaming stores costs more than they save.
constexpr size_t smallest_streamed = 2 * KiB;
constexpr size_t cells_between_probes = 16;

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
  attempt([&] { file = Segment::create(ranks.size()); });
  for (size_t i = 1; i < ranks.size(); ++i) {
    attempt([&] { doorbell.hand_over(roster[ranks[i]].facts.token, file, deadline); });
  }
  if (failure) throw Error(failure.status, failure.text);
  return file;
}

}  // namespace

ShmLink::ShmLink(const Roster& roster, const std::vector<int>& ranks, Doorbell doorbell,
                 Choice streaming, Instant deadline)
    : ranks_(ranks),
      index_(position_in(ranks, roster.rank())),
      doorbell_(std::move(doorbell)),
      segment_(share_segment(roster, ranks, doorbell_, deadline), ranks.size()),
      streaming_(streaming),
      mask_(segment_.cells_per_ring() - 1),
      shift_(std::countr_zero(segment_.cells_per_ring())),
      crowded_(roster.crowded()),
      pool_(segment_.slots(index_)) {
  const size_t me = index_;
  presence_ = &segment_.presence(me);
  for (size_t other = 0; other < ranks.size(); ++other) {
    Neighbour& neighbour = neighbours_.emplace_back();
    neighbour.token_ = roster[ranks[other]].facts.token;
    neighbour.inbox_ = segment_.ring(other, me);
    neighbour.my_receipt_ = &segment_.receipt(other, me);
    neighbour.slots_ = segment_.slots(other);
    neighbour.outbox_ = segment_.ring(me, other);
    neighbour.their_receipt_ = &segment_.receipt(me, other);
    neighbour.presence_ = &segment_.presence(other);
    neighbour.slots_sent_.resize(segment_.cells_per_ring());
  }
}

size_t ShmLink::try_send_in_slot(Neighbour& to, const Envelope& envelope, Bytes payload,
                                 const SlotFill& piece) {
  if (!may_hold_another_slot(to)) return no_room;
  uint16_t slot = pool_.share_published(piece);
  if (slot == no_slot) {
    if (!has_free_slot()) {
      if (to.slots_held_ > 0) return no_room;
      return send_in_cell(to, envelope, envelope.tag, payload.first(whole_payload_limit));
    }
    slot = fill_slot(to, payload.first(std::min(payload.size(), piece.largest)), piece);
  }
  return hand_slot(to, envelope, envelope.tag, slot);
}

bool ShmLink::try_send_in_one_slot(Neighbour& to, const Envelope& envelope, uint32_t tag,
                                   Bytes payload) {
  if (!may_hold_another_slot(to) || !has_free_slot()) return false;
  hand_slot(to, envelope, tag, fill_slot(to, payload, {}));
  return true;
}

bool ShmLink::may_hold_another_slot(Neighbour& reader) {
  if (reader.slots_held_ >= slots_per_reader) reclaim(reader);
  return reader.slots_held_ < slots_per_reader;
}

// Ranks that share a core share its caches too, so they use as few slots as they can.
bool ShmLink::has_free_slot() {
  if (crowded_ ? pool_.has_warm_slot() : pool_.has_free_slot()) return true;
  for (Neighbour& reader : neighbours_) {
    if (reader.slots_held_ > 0) reclaim(reader);
  }
  return pool_.has_free_slot();
}

uint16_t ShmLink::fill_slot(Neighbour& to, Bytes payload, const SlotFill& piece) {
  const bool streams = payload.size() >= smallest_streamed && is_far(to) &&
                       (streaming_ == Choice::on || !pool_.fills_without_fetching(payload));
  return pool_.fill(payload, piece, Stores{streams});
}

size_t ShmLink::hand_slot(Neighbour& to, const Envelope& envelope, uint32_t tag, uint16_t slot) {
  ++to.slots_held_;
  return close_cell(to, envelope, tag, slot, pool_.bytes_in(slot));
}

bool ShmLink::is_far(Neighbour& neighbour) {
  if (streaming_ != Choice::automatic) return streaming_ == Choice::on;
  if (neighbour.written_ >= neighbour.next_probe_) probe_and_reclaim(neighbour);
  return neighbour.nearness_.is_far();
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
    --from.slots_held_;
    pool_.release(slot);
  }
}

void ShmLink::ring(Neighbour& neighbour) {
  if (neighbour.presence_->asleep.exchange(0) != 0) doorbell_.ring(neighbour.token_);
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
