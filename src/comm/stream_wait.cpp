#include "comm/stream_wait.hpp"

namespace ferry {

// At first in turns too short to sleep: nothing would wake a sleeper when the stream is done.
void await_gates(Engine& engine, Communicator& communicator, Gates& gates) {
  if (gates.are_open()) return;
  Channel& channel = communicator.channel();
  const Channel::Visit visit(channel);
  const auto done = [&] { return channel.context().failure || gates.are_open(); };
  WaitingSince since = AwakeClock::now();
  const Instant restless_until = *since + std::min(channel.timeout, Wait::first_check);
  while (!engine.await(done, 1ms) && AwakeClock::now() < restless_until) continue;
  const auto stall = [&] {
    return Stall{join("copying for \"", channel.context().name, "\""), {}};
  };
  wait_until(engine, channel, done, stall, &since);
  communicator.check_usable();
}

void StreamWait::await(const Location& location) {
  if (!lender_) lender_.emplace(engine_, communicator_.channel(), Request::Kind::transfers);
  Gates& gates = (**lender_).gates;
  gates.cover(engine_.workshop().gpus, communicator_.stream, location);
  gates.cover_kernels(engine_.workshop().gpus, location);
  await_gates(engine_, communicator_, gates);
  last_ = location;
}

}  // namespace ferry
