#include "training/ranks.hpp"

namespace ferry::training {

// A call's latency grows with the ranks on a node, and again between nodes.
size_t Ranks::large_bytes() const {
  constexpr size_t most = 4 * MiB;
  const bool one_node = communicator_.call(Operation::barrier).shared_memory;
  return one_node ? std::min(32 * KiB * size(), most) : most;
}

// At first in turns too short to sleep: nothing would wake a sleeper when the stream is done.
void Ranks::await(Gates& gates) const {
  if (gates.are_open()) return;
  Channel& channel = communicator_.channel();
  const Channel::Visit visit(channel);
  const auto done = [&] { return channel.context().failure || gates.are_open(); };
  WaitingSince since = Clock::now();
  const Instant restless_until = *since + std::min(channel.timeout, Wait::first_check);
  while (!engine_.await(done, 1ms) && Clock::now() < restless_until) continue;
  const auto stall = [&] {
    return Stall{join("copying for \"", channel.context().name, "\""), {}};
  };
  wait_until(engine_, channel, done, stall, &since);
  communicator_.check_usable();
}

void Ranks::end(const Failure& cause) const {
  engine_.exchange().fail_context(communicator_.context(), cause);
  communicator_.channel().advance();
  communicator_.channel().report_failure();
}

void Ranks::abort(const Failure& cause) const {
  end(cause);
  const Failure& first = communicator_.context().failure;
  throw Error(first.status, first.text);
}

void Ranks::abort_for_exception() const {
  const Failure cause = current_failure();
  const bool promises_a_usable_comm =
      cause.status == FERRY_ERR_INVALID || cause.status == FERRY_ERR_TRUNCATED;
  abort({promises_a_usable_comm ? FERRY_ERR_SYSTEM : cause.status,
         join("rank ", rank(), " of \"", communicator_.context().name, "\": ", cause.text)});
}

void StreamWait::await(const Location& location) {
  Communicator& communicator = ranks_.communicator();
  if (!lender_) lender_.emplace(ranks_.engine(), communicator.channel(), Request::Kind::transfers);
  Gates& gates = (**lender_).gates;
  gates.cover(ranks_.gpus(), communicator.stream, location);
  ranks_.await(gates);
}

}  // namespace ferry::training
