#include "comm/communicator.hpp"

#include "comm/stream/stream_queue.hpp"

namespace ferry {

Communicator::Communicator(Engine& engine, const Settings& settings)
    : engine_(engine),
      settings_(settings),
      opened_(engine),
      channel_(engine.resources(), opened_.context, settings.timeout) {}

// Its thread uses the rest.
Communicator::~Communicator() { stream_queue.reset(); }

void Communicator::join(std::string name, int rank, std::vector<Member> members,
                        const Roster& roster) {
  std::vector<Locality> localities;
  localities.reserve(members.size());
  for (const Member& member : members) localities.push_back(roster.locality(member.world_rank));
  hierarchy_ = Hierarchy(localities);
  shared_memory_ = hierarchy_.nodes() == 1 && settings_.transport == TransportChoice::automatic;
  context().name = std::move(name);
  engine_.health().set_members(context(), rank, std::move(members));
}

void Communicator::end(const Failure& cause) {
  engine_.health().failures.fail(context(), cause);
  channel_.advance();
  channel_.report_failure();
}

void Communicator::end_for_exception() {
  channel_.fail_for_exception();
  channel_.advance();
  engine_.wake_sleepers();
}

void Communicator::poll() {
  engine_.poll_once();
  check_usable();
}

void Communicator::finish_queued_calls() {
  if (!stream_queue) return;
  stream_queue->finish_calls(0s);
  check_usable();
}

void Communicator::discard(Request& request) {
  if (request.channel != nullptr) request.conclude();
  engine_.requests().discard(request);
}

void Communicator::throw_failure() {
  if (stream_queue) stream_queue->let_streams_drain();
  const Failure& failure = channel_.report_failure();
  throw Error(failure.status, failure.text);
}

}  // namespace ferry
