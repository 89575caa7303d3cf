// A rank's datagram socket. Neighbours use it to wake the rank, and at start-up to pass it the
// node's shared memory. The name is abstract, so nothing is left behind however the job ends.
#pragma once

#include <cstdint>
#include <span>

#include "base/clock.hpp"
#include "base/descriptor.hpp"

namespace ferry {

class Doorbell {
 public:
  explicit Doorbell(uint64_t token);

  int descriptor() const { return socket_.get(); }
  // One system call serves dozens.
  void ring(std::span<const uint64_t> tokens) const;
  void silence() const;

  // An invalid `file` tells the other side that none is coming.
  void hand_over(uint64_t token, const Descriptor& file, Instant deadline) const;
  // Ignores whatever other processes send.
  // Deadlines are by the AwakeClock.
  Descriptor take_from(int pid, Instant deadline) const;

 private:
  Descriptor socket_;
};

}  // namespace ferry
