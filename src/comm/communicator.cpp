#include "comm/communicator.hpp"

#include <algorithm>

namespace ferry {

Communicator::Communicator(Engine& engine, const Settings& settings)
    : engine_(engine),
      settings_(settings),
      opened_(engine.exchange()),
      channel_(engine.workshop(), opened_.context, settings.timeout) {}

Communicator::~Communicator() {
  if (channel_.linked()) channel_.unlink();
}

void Communicator::join(std::string name, int rank, std::vector<Member> members,
                        const Roster& roster) {
  const auto is_near = [&](const Member& member) {
    return roster[member.world_rank].facts.node == roster[roster.rank()].facts.node;
  };
  shared_memory_ = settings_.transport == TransportChoice::automatic &&
                   std::all_of(members.begin(), members.end(), is_near);
  context().name = std::move(name);
  engine_.exchange().set_members(context(), rank, std::move(members));
}

void Communicator::throw_failure() {
  const Failure& failure = channel_.report_failure();
  throw Error(failure.status, failure.text);
}

}  // namespace ferry
