#include "gpu/cuda/uploader.hpp"

#include <algorithm>
#include <cstring>

#include "base/bytes.hpp"

namespace ferry::cuda {

void Uploader::add(std::span<std::byte> buffer, size_t offset, std::span<const std::byte> bytes) {
  if (!ring_) ring_ = make_pinned(queue_.context(), ring_bytes);
  const size_t piece = staging_piece(buffer.size());
  while (!bytes.empty()) {
    Region& region = region_for(&buffer[offset], std::min(piece, buffer.size() - offset));
    const size_t taken = std::min(bytes.size(), region.bytes - region.filled);
    memcpy(ring_.get() + region.start + region.filled, bytes.data(), taken);
    region.filled += taken;
    offset += taken;
    bytes = bytes.subspan(taken);
    if (region.filled < region.bytes) return;
    queue_copy(region);
    // So that a full ring waits for its oldest copy, and not for all of them.
    if (offset < buffer.size()) queue_.mark();
  }
}

void Uploader::flush() {
  for (size_t position = 0; gathering_ > 0; ++position) {
    if (region_at(position).copied == 0) queue_copy(region_at(position));
  }
}

// Returns the region that is being filled and continues at `target`, or else a new one of that
// size.
Uploader::Region& Uploader::region_for(std::byte* target, size_t bytes) {
  for (size_t position = held_, unseen = gathering_; unseen > 0;) {
    Region& region = region_at(--position);
    if (region.copied != 0) continue;
    if (region.target + region.filled == target) return region;
    --unseen;
  }
  const size_t start = make_room(bytes);
  ++gathering_;
  return region_at(held_++) = {start, bytes, 0, target, 0};
}

// Returns the offset of the free space in the ring.
size_t Uploader::make_room(size_t bytes) {
  while (held_ > 0 && region_at(0).copied != 0 && queue_.known_reached(region_at(0).copied)) {
    drop_oldest();
  }
  for (; held_ > 0; drop_oldest()) {
    Region& oldest = region_at(0);
    const Region& newest = region_at(held_ - 1);
    const size_t end = round_up(newest.start + newest.bytes, 64);
    const bool wrapped = newest.start < oldest.start;
    if (held_ < most_regions) {
      if (end + bytes <= (wrapped ? oldest.start : ring_bytes)) return end;
      if (!wrapped && bytes <= oldest.start) return 0;
    }
    if (oldest.copied == 0) queue_copy(oldest);
    if (oldest.copied == queue_.upcoming()) queue_.mark();
    queue_.wait(oldest.copied);
  }
  return 0;
}

void Uploader::queue_copy(Region& region) {
  region.copied = queue_.upcoming();
  --gathering_;
  queue_.copy(region.target, ring_.get() + region.start, region.filled);
}

void Uploader::drop_oldest() {
  oldest_ = (oldest_ + 1) % most_regions;
  --held_;
}

}  // namespace ferry::cuda
