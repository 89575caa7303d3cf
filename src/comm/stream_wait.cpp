#include "comm/stream_wait.hpp"

namespace ferry {

// At first in turns too short to sleep: nothing would wake a sleeper when the stream is done.
void StreamWait::await(Gates& gates) {
  if (gates.are_open()) return;
  Channel& channel = communicator_.channel();
  const Channel::Visit visit(channel);
  const auto done = [&] { return channel.context().failure || gates.are_open(); };
  WaitingSince since = AwakeClock::now();
  const Instant sleepless_until =
      *since + std::min(channel.timeout_of_this_thread(), Wait::first_check);
  while (!engine_.await(done, 1ms) && AwakeClock::now() < sleepless_until) continue;
  const auto stall = [&] {
    return Stall{join("copying for \"", channel.context().name, "\""), {}};
  };
  wait_until(engine_, channel, done, stall, &since);
  communicator_.check_usable();
}

void StreamWait::await(const Location& location) {
  if (!lender_)
    (*lender_.emplace(engine_, communicator_.channel(), Request::Kind::transfers)).gates.clear();
  Gates& gates = (**lender_).gates;
  gates.cover(communicator_.gpus(), communicator_.stream, location);
  gates.cover_kernels(communicator_.gpus(), location);
  await(gates);
  last_ = location;
}

}  // namespace ferry
