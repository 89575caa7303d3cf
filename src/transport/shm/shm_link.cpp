#include "transport/shm/shm_link.hpp"

#include <algorithm>
#include <bit>

#include "base/error.hpp"
#include "transport/shm/streaming_copy.hpp"

namespace ferry {
namespace {

// Enough to keep a reader busy, few enough to stay in the cache and to leave the pool to others.
constexpr size_t slots_per_reader = 32;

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
                 Instant deadline)
    : ranks_(ranks),
      index_(position_in(ranks, roster.rank())),
      doorbell_(std::move(doorbell)),
      segment_(share_segment(roster, ranks, doorbell_, deadline), ranks.size()),
      mask_(segment_.cells_per_ring() - 1),
      shift_(std::countr_zero(segment_.cells_per_ring())) {
  const size_t me = index_;
  presence_ = &segment_.presence(me);
  pool_ = segment_.slots(me);
  for (size_t other = 0; other < ranks.size(); ++other) {
    Neighbour& neighbour = neighbours_.emplace_back();
    neighbour.token_ = roster[ranks[other]].facts.token;
    neighbour.inbox_ = segment_.ring(other, me);
    neighbour.my_receipt_ = &segment_.receipt(other, me);
    neighbour.slots_ = segment_.slots(other);
    neighbour.outbox_ = segment_.ring(me, other);
    neighbour.their_receipt_ = &segment_.receipt(me, other);
    neighbour.presence_ = &segment_.presence(other);
    neighbour.slot_of_cell_.resize(segment_.cells_per_ring());
  }
  for (size_t slot = slot_count; slot-- > 0;) free_slots_.push_back(static_cast<uint16_t>(slot));
}

std::optional<size_t> ShmLink::try_send_in_slot(Neighbour& to, const Envelope& envelope,
                                                Bytes payload, const Writing& writing) {
  if (to.slots_held_ >= slots_per_reader) reclaim(to);
  if (to.slots_held_ >= slots_per_reader) return std::nullopt;

  uint16_t slot = published_slot(writing);
  if (slot == no_slot) {
    if (free_slots_.empty()) {
      for (Neighbour& reader : neighbours_) {
        if (reader.slots_held_ > 0) reclaim(reader);
      }
    }
    if (free_slots_.empty()) {
      if (to.slots_held_ > 0) return std::nullopt;
      return send_in_cell(to, envelope, payload.first(whole_payload_limit));
    }
    slot = fill_slot(payload.first(std::min(payload.size(), writing.piece_bytes)), writing);
  }
  ++slots_[slot].readers;
  ++to.slots_held_;
  return seal(to, envelope, slot, slots_[slot].bytes);
}

uint16_t ShmLink::published_slot(const Writing& writing) const {
  const Publication* publication = writing.publication;
  if (publication == nullptr) return no_slot;
  const auto& recent = publication->recent_slots;
  const uint16_t index = recent[writing.offset / writing.piece_bytes % recent.size()];
  const Slot& slot = slots_[index];
  const bool holds_it =
      slot.readers > 0 && slot.publication == publication->id && slot.offset == writing.offset;
  return holds_it ? index : no_slot;
}

uint16_t ShmLink::fill_slot(Bytes payload, const Writing& writing) {
  const uint16_t index = free_slots_.back();
  free_slots_.pop_back();
  std::byte* target = pool_ + index * slot_bytes;
  if (writing.streaming) {
    streaming_copy(target, payload.data(), payload.size());
  } else {
    std::memcpy(target, payload.data(), payload.size());
  }
  slots_[index] = {0, 0, writing.offset, payload.size()};
  if (Publication* publication = writing.publication) {
    slots_[index].publication = publication->id;
    auto& recent = publication->recent_slots;
    recent[writing.offset / writing.piece_bytes % recent.size()] = index;
  }
  return index;
}

bool ShmLink::reclaim(Neighbour& from) {
  const uint64_t read = from.their_receipt_->cells_read.load(std::memory_order_acquire);
  const bool any = read != from.reclaimed_;
  for (; from.reclaimed_ != read; ++from.reclaimed_) {
    const uint16_t slot = from.slot_of_cell_[from.reclaimed_ & mask_];
    if (slot == no_slot) continue;
    --from.slots_held_;
    if (--slots_[slot].readers == 0) free_slots_.push_back(slot);
  }
  return any;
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
