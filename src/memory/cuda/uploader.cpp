#include "memory/cuda/uploader.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace ferry::cuda {

void Uploader::add(std::byte* target, std::span<const std::byte> bytes) {
  if (!ring_) ring_ = make_pinned(queue_.context(), ring_bytes);
  if (target != target_ + gathered_) flush();
  // Starting afresh spares short uploads the change of halves.
  if (gathered_ == 0 && queue_.known_reached(all_free_)) filled_ = 0;
  while (!bytes.empty()) {
    if (filled_ == half_bytes) change_halves();
    if (gathered_ == 0) target_ = target;
    const size_t taken = std::min({bytes.size(), half_bytes - filled_, largest_copy - gathered_});
    memcpy(end(), bytes.data(), taken);
    filled_ += taken;
    gathered_ += taken;
    target += taken;
    bytes = bytes.subspan(taken);
    if (gathered_ == largest_copy) flush();
  }
}

void Uploader::flush() {
  const size_t bytes = std::exchange(gathered_, 0);
  if (bytes == 0) return;
  all_free_ = queue_.upcoming();
  queue_.copy(target_, end() - bytes, bytes);
}

void Uploader::change_halves() {
  flush();
  const Ticket this_half_free = queue_.mark();
  queue_.wait(other_half_free_);
  other_half_free_ = this_half_free;
  half_ = 1 - half_;
  filled_ = 0;
}

}  // namespace ferry::cuda
