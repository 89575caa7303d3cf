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
  if (index < opened_.size() && opened_[index]) return *opened_[index];
  auto gpu = std::make_unique<Gpu>(device);
  if (index >= opened_.size()) opened_.resize(index + 1);
  opened_[index] = std::move(gpu);
  return *opened_[index];
}

}  // namespace ferry
