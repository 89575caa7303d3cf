#include "training/pipe_delivery.hpp"

#include <thread>

namespace ferry::pipes {

bool Delivery::write(void* buffer, Bytes item, Instant deadline) {
  auto* const target = static_cast<std::byte*>(buffer);
  if (!item.empty() && cuda_allowed_ && cuda_driver_loaded()) {
    const Location location = locate(target);
    gates_.clear();
    gates_.cover(gpus_, stream, location);
    while (!gates_.are_open()) {
      if (Clock::now() >= deadline) return false;
      std::this_thread::sleep_for(20us);
    }
    if (location.on_device()) {
      Gpu& gpu = gpus_[location.device];
      gpu.copy(target, item.data(), item.size());
      gpu.drain();
      return true;
    }
  }
  copy_bytes(target, item.data(), item.size());
  return true;
}

}  // namespace ferry::pipes
