#include "gpu/download.hpp"

#include <algorithm>

namespace ferry {

void Download::start(Gpu& gpu, const std::byte* source, size_t bytes) {
  stop();
  gpu_ = &gpu;
  unqueued_ = {source, bytes};
  piece_bytes_ = staging_piece(bytes);
}

std::span<const std::byte> Download::ready() {
  queue_copies();
  const Piece& piece = pieces_[oldest_];
  if (held_ == 0 || !gpu_->reached(piece.arrival)) return {};
  return {piece.chunk + consumed_, piece.bytes - consumed_};
}

void Download::consume(size_t bytes) {
  consumed_ += bytes;
  if (held_ > 0 && consumed_ == pieces_[oldest_].bytes) release_oldest();
}

void Download::stop() noexcept {
  if (held_ > 0) drain_quietly(*gpu_);
  while (held_ > 0) release_oldest();
  unqueued_ = {};
}

void Download::queue_copies() {
  while (!unqueued_.empty() && held_ < depth) {
    ChunkPool& pool = gpu_->download_pool();
    // Reading ahead uses at most half of the pool. The rest is for downloads that have no buffer
    // yet.
    if (pool.available() <= (held_ == 0 ? 0 : ChunkPool::chunks / 2)) return;
    Piece& piece = pieces_[(oldest_ + held_++) % depth];
    piece = {pool.take(), std::min(unqueued_.size(), piece_bytes_)};
    piece.arrival = gpu_->download(piece.chunk, unqueued_.first(piece.bytes));
    unqueued_ = unqueued_.subspan(piece.bytes);
  }
}

void Download::release_oldest() {
  gpu_->download_pool().give_back(pieces_[oldest_].chunk);
  oldest_ = (oldest_ + 1) % depth;
  --held_;
  consumed_ = 0;
}

}  // namespace ferry
