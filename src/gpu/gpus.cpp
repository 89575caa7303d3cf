#include "base/error.hpp"
#include "base/signals_blocked.hpp"
#include "gpu/gpu.hpp"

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
  if (is_open(device)) {
    any_was_reset_ |= opened_[index]->follow_reset();
    return *opened_[index];
  }
  const auto started = starting_.extract(device);
  auto gpu = started ? started.mapped().get() : std::make_unique<Gpu>(device);
  if (index >= opened_.size()) opened_.resize(index + 1);
  opened_[index] = std::move(gpu);
  return *opened_[index];
}

bool Gpus::open_or_start(int device) {
  if (primary_context_runs(device)) {
    (*this)[device];
    return true;
  }
  if (!starting_.contains(device)) {
    const SignalsBlocked blocked;
    // If no thread can be started, operator[] opens the device instead.
    starting_.emplace(device, std::async(std::launch::async | std::launch::deferred,
                                         [device] { return std::make_unique<Gpu>(device); }));
  }
  return false;
}

bool Gpus::is_prepared(int device) const {
  const auto found = starting_.find(device);
  return found == starting_.end() ||
         found->second.wait_for(std::chrono::seconds(0)) != std::future_status::timeout;
}

bool Gpus::any_was_reset() {
  for (const std::unique_ptr<Gpu>& gpu : opened_) any_was_reset_ |= gpu && !gpu->is_alive();
  return any_was_reset_;
}

}  // namespace ferry
