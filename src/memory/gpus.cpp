#include "base/error.hpp"
#include "memory/gpu.hpp"

namespace ferry {

void drain_quietly(Gpu& gpu) noexcept {
  try {
    gpu.drain();
  } catch (const Error&) {
    return;
  }
}

Gpu& Gpus::operator[](int device) {
  const auto index = static_cast<size_t>(device);
  if (index < opened_.size() && opened_[index]) {
    any_was_reset_ |= opened_[index]->follow_reset();
    return *opened_[index];
  }
  auto gpu = std::make_unique<Gpu>(device);
  if (index >= opened_.size()) opened_.resize(index + 1);
  opened_[index] = std::move(gpu);
  return *opened_[index];
}

bool Gpus::any_was_reset() {
  for (const std::unique_ptr<Gpu>& gpu : opened_) any_was_reset_ |= gpu && !gpu->is_alive();
  return any_was_reset_;
}

}  // namespace ferry
