#include "training/pipes/delivery.hpp"

#include <thread>

#include "gpu/mover.hpp"

namespace ferry::pipes {

bool Delivery::write(void* buffer, Bytes item, const Deadline& deadline) {
  const bool cuda = !item.empty() && cuda_allowed_ && cuda_driver_loaded();
  const Tensor target = locate_tensor(buffer, item.size(), FERRY_BYTE, cuda);
  gates_.clear();
  if (cuda) gates_.cover(gpus_, stream, target.location);
  while (!gates_.are_open()) {
    if (deadline.passed()) return false;
    std::this_thread::sleep_for(20us);
  }
  Mover mover(gpus_);
  mover.copy(target, locate_tensor(item.data(), item.size(), FERRY_BYTE, false));
  mover.drain();
  return true;
}

}  // namespace ferry::pipes
