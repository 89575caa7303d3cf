#include "memory/cuda/uploader.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace ferry::cuda {

void Uploader::add(std::byte* target, std::span<const std::byte> bytes) {
  if (!ring_) ring_ = make_pinned(queue_.context(), chunks * chunk_bytes);
  if (target != target_ + gathered_) flush();
  while (!bytes.empty()) {
    if (filled_ == chunk_bytes) next_chunk();
    if (gathered_ == 0) target_ = target;
    const size_t taken = std::min(bytes.size(), chunk_bytes - filled_);
    memcpy(end(), bytes.data(), taken);
    filled_ += taken;
    gathered_ += taken;
    target += taken;
    bytes = bytes.subspan(taken);
  }
}

void Uploader::flush() {
  const size_t bytes = std::exchange(gathered_, 0);
  if (bytes > 0) queue_.copy(target_, end() - bytes, bytes);
}

void Uploader::next_chunk() {
  flush();
  free_after_[chunk_] = queue_.mark();
  const size_t next = (chunk_ + 1) % chunks;
  queue_.wait(free_after_[next]);
  chunk_ = next;
  filled_ = 0;
}

}  // namespace ferry::cuda
