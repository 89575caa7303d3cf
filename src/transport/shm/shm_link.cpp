#include "transport/shm/shm_link.hpp"

#include <algorithm>
#include <bit>

#include "base/error.hpp"
#include "memory/streaming_copy.hpp"

namespace ferry {
namespace {

// Enough to keep a reader busy, few enough to stay in the cache and to leave the pool to others.
constexpr size_t slots_per_reader = 32;

uint64_t recorded_time(const Cell& cell) { return read_as<uint64_t>(cell.payload); }

void record_time(Cell& cell, uint64_t earlier, Instant since) {
  const uint64_t nanoseconds = earlier + static_cast<uint64_t>((Clock::now() - since) / 1ns);
  std::memcpy(cell.payload.data(), &nanoseconds, sizeof nanoseconds);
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
    neighbour.seals_.resize(segment_.cells_per_ring());
  }
  for (size_t slot = slot_count; slot-- > 0;) free_slots_.push_back(static_cast<uint16_t>(slot));
}

size_t ShmLink::try_send_in_slot(Neighbour& to, const Envelope& envelope, Bytes payload,
                                 const Writing& writing) {
  if (to.slots_held_ >= slots_per_reader) reclaim(to);
  if (to.slots_held_ >= slots_per_reader) return no_room;

  Seal seal{0, published_slot(writing), 0, false, false};
  if (seal.slot == no_slot) {
    if (free_slots_.empty()) {
      for (Neighbour& reader : neighbours_) {
        if (reader.slots_held_ > 0) reclaim(reader);
      }
    }
    if (free_slots_.empty()) {
      if (to.slots_held_ > 0) return no_room;
      return send_in_cell(to, envelope, payload.first(whole_payload_limit));
    }
    seal = fill_slot(to, payload.first(std::min(payload.size(), writing.piece_bytes)), writing);
  }
  seal.bytes = slots_[seal.slot].bytes;
  ++slots_[seal.slot].readers;
  ++to.slots_held_;
  return close_cell(to, envelope, seal);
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

Seal ShmLink::fill_slot(Neighbour& to, Bytes payload, const Writing& writing) {
  const uint16_t index = free_slots_.back();
  free_slots_.pop_back();
  const StoreChooser::Decision stores =
      writing.streaming == Choice::automatic
          ? to.stores_.decide(payload.size())
          : StoreChooser::Decision{writing.streaming == Choice::on};
  const Instant start = stores.timed ? Clock::now() : Instant();
  std::byte* target = pool_ + index * slot_bytes;
  if (stores.streaming) {
    streaming_copy(target, payload.data(), payload.size());
  } else {
    copy_bytes(target, payload.data(), payload.size());
  }
  if (stores.timed) {
    std::atomic_thread_fence(std::memory_order_seq_cst);  // stores still on their way count too
    record_time(next_cell(to), 0, start);
  }

  slots_[index] = {0, 0, writing.offset, static_cast<uint16_t>(payload.size())};
  if (Publication* publication = writing.publication) {
    slots_[index].publication = publication->id;
    auto& recent = publication->recent_slots;
    recent[writing.offset / writing.piece_bytes % recent.size()] = index;
  }
  return {0, index, 0, stores.streaming, stores.timed};
}

void ShmLink::add_reading_time(Neighbour& from) {
  Cell& cell = from.inbox_[from.read_ & mask_];
  record_time(cell, recorded_time(cell), std::exchange(reading_since_, {}));
}

bool ShmLink::reclaim(Neighbour& from) {
  const uint64_t read = from.their_receipt_->cells_read.load(std::memory_order_acquire);
  const bool any = read != from.reclaimed_;
  for (; from.reclaimed_ != read; ++from.reclaimed_) {
    const size_t place = from.reclaimed_ & mask_;
    const Seal seal = from.seals_[place];
    if (seal.slot == no_slot) continue;
    if (seal.timed)
      from.stores_.record(seal.bytes, seal.streamed, recorded_time(from.outbox_[place]));
    --from.slots_held_;
    if (--slots_[seal.slot].readers == 0) free_slots_.push_back(seal.slot);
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
