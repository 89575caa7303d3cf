#include "comm/communicator.hpp"

#include <algorithm>

namespace ferry {

Communicator::Communicator(Engine& engine, const Settings& settings)
    : engine_(engine),
      settings_(settings),
      opened_(engine),
      channel_(engine.resources(), opened_.context, settings.timeout) {}

void Communicator::join(std::string name, int rank, std::vector<Member> members,
                        const Roster& roster) {
  std::vector<int> node_ids;
  node_ids.reserve(members.size());
  for (const Member& member : members) node_ids.push_back(roster.node_of(member.world_rank));
  const bool one_node = std::equal(node_ids.begin() + 1, node_ids.end(), node_ids.begin());
  shared_memory_ = one_node && settings_.transport == TransportChoice::automatic;
  if (!one_node) nodes_.emplace(node_ids);
  context().name = std::move(name);
  engine_.health().set_members(context(), rank, std::move(members));
}

void Communicator::end(const Failure& cause) {
  engine_.health().failures.fail(context(), cause);
  channel_.advance();
  channel_.report_failure();
}

void Communicator::discard(Request& request) {
  if (request.channel != nullptr) request.conclude();
  engine_.requests().discard(request);
}

void Communicator::throw_failure() {
  const Failure& failure = channel_.report_failure();
  throw Error(failure.status, failure.text);
}

}  // namespace ferry
