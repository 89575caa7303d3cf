#include "transport/shm/slot_pool.hpp"

#include "transport/shm/pages.hpp"
#include "transport/shm/prefetch.hpp"

namespace ferry {
namespace {

constexpr size_t smallest_repeat = 2 * KiB;
constexpr size_t most_pieces_claimed = 2;

uint16_t& recent_slot(const SlotFill& piece) {
  auto& recent = piece.publication->recent_slots;
  return recent[piece.offset / piece.largest % recent.size()];
}

}  // namespace

SlotPool::SlotPool(std::byte* memory) : memory_(memory) {
  for (Slot& slot : slots_) kept_.push_back(slot);
}

uint16_t SlotPool::share_published(const SlotFill& piece) {
  if (piece.publication == nullptr) return no_slot;
  Slot& slot = slots_[recent_slot(piece)];
  if (slot.publication != piece.publication->id || slot.offset != piece.offset) return no_slot;
  if (slot.readers++ == 0) {
    slot.unlink();
    --free_slots_;
  }
  return index_of(slot);
}

uint16_t SlotPool::fill(Bytes payload, const SlotFill& piece) {
  const Stores stores = piece.stamp.way.senders_stores();
  const bool repeats =
      piece.may_repeat && payload.size() >= smallest_repeat && repeats_.is_repeat(payload);
  Slot* slot = repeats ? keep(payload, stores) : nullptr;
  if (piece.offset == 0) claim_ = {.piece_bytes = payload.size()};
  const bool fetches = slot == nullptr && stores == Stores::vector;
  claim_ = {claim_.piece_bytes, fetches ? std::min(claim_.pieces + 1, most_pieces_claimed) : 0};
  if (slot == nullptr) slot = &write(warm_.empty() ? kept_ : warm_, payload, stores);
  if (slot->readers++ == 0) --free_slots_;
  slot->offset = piece.offset;
  slot->publication = piece.publication != nullptr ? piece.publication->id : 0;
  if (piece.publication != nullptr) recent_slot(piece) = index_of(*slot);
  return index_of(*slot);
}

uint16_t SlotPool::pack(const Place& source, size_t bytes, bool is_far) {
  Slot& slot = take(warm_.empty() ? kept_ : warm_, bytes);
  // Streaming stores need not wait for a far reader's cache to give up its lines, but need long
  // runs.
  const bool streams = is_far && bytes >= 8 * KiB;
  copy_between({nullptr, streams ? packed_.data() : data_of(slot)}, source, bytes);
  if (streams) copy_with(Stores::streaming, data_of(slot), packed_.data(), bytes);
  claim_ = {bytes, streams ? 0 : most_pieces_claimed};
  slot.readers = 1;
  slot.publication = 0;
  --free_slots_;
  return index_of(slot);
}

SlotPool::Slot& SlotPool::take(List<Slot>& from, size_t bytes) {
  Slot& slot = from.front();
  slot.unlink();
  if (!std::exchange(slot.mapped, true)) map_in_one_go(data_of(slot), slot_bytes);
  slot.bytes = static_cast<uint32_t>(bytes);
  slot.repeated_source = nullptr;
  return slot;
}

SlotPool::Slot& SlotPool::write(List<Slot>& from, Bytes payload, Stores stores) {
  Slot& slot = take(from, payload.size());
  copy_with(stores, data_of(slot), payload.data(), payload.size());
  return slot;
}

// Null if the payload turns out to have changed.
SlotPool::Slot* SlotPool::keep(Bytes payload, Stores stores) {
  uint16_t& index = repeated_slots_[RepeatDetector::place_of(payload)];
  Slot* slot = &slots_[index];
  if (slot->repeated_source != payload.data() || slot->bytes != payload.size()) {
    slot = &write(kept_.empty() ? warm_ : kept_, payload, stores);
    slot->repeated_source = payload.data();
    index = index_of(*slot);
  } else if (std::memcmp(data_of(*slot), payload.data(), payload.size()) != 0) {
    slot->repeated_source = nullptr;
    repeats_.refute(payload);
    return nullptr;
  } else if (slot->readers == 0) {
    slot->unlink();
  }
  return slot;
}

void SlotPool::release(uint16_t index) {
  Slot& slot = slots_[index];
  if (--slot.readers > 0) return;
  ++free_slots_;
  if (slot.repeated_source != nullptr) return kept_.push_back(slot);
  warm_.push_front(slot);
}

// A slot's cache lines are still owned by its last reader. Prefetching them for writing saves the
// next message that wait, if it is about as long as the last.
void SlotPool::claim_lines() {
  constexpr size_t at_a_time = 512;
  size_t ahead = claim_.pieces_done;
  const Slot* slot = warm_.find([&](const Slot&) { return ahead-- == 0; });
  const size_t end = std::min(claim_.offset + at_a_time, claim_.piece_bytes);
  for (; slot != nullptr && claim_.offset < end; claim_.offset += 64) {
    prefetch_for_writing(data_of(*slot) + claim_.offset);
  }
  if (slot != nullptr && end < claim_.piece_bytes) return;
  claim_.offset = 0;
  ++claim_.pieces_done;
}

}  // namespace ferry
