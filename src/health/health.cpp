#include "health/health.hpp"

namespace ferry {
namespace {

// Its sender has sent all that it will, and does not wait for the others to finalize.
struct Leaving {
  static constexpr Kind kind = Kind::leaving;
  bool has_shrunk;
};

}  // namespace

void Health::set_members(Context& context, int rank, std::vector<Member> members) {
  context.rank = rank;
  context.members = std::move(members);
  for (Unexpected& message : context.unexpected) {
    if (context.excludes(message.peer->rank, message.envelope.source)) messenger_.drop(message);
  }
  heartbeats.watch_successor(context);
  failures.fail_if_a_member_is_lost(context);
}

void Health::close(Context& context) {
  for (Unexpected& message : context.unexpected) messenger_.drop(message);
  failures.close(context);
  departures.close(context);
  queries.close(context);
  shrinks.close(context);
  messenger_.contexts.close(context.id);
}

void Health::announce_leaving() {
  Links& links = messenger_.links;
  // These would notice the exit even without a link.
  for (const int rank : links.roster().ranks_on_node()) links.to(rank);
  for (const int rank : heartbeats.watchers()) links.to(rank);
  for (Peer* peer : links.open_peers())
    messenger_.control.send(*peer, Leaving{shrinks.any_started()});
}

void Health::on_control(Peer& peer, const Envelope& envelope, Bytes payload) {
  switch (envelope.kind) {
    case Kind::failure: return failures.on_failure(peer, envelope, payload);
    case Kind::failure_ack: return failures.on_acknowledgement(peer, envelope);
    case Kind::departed: return departures.on_departed(peer, envelope);
    case Kind::query: return queries.on_query(peer, envelope, payload);
    case Kind::answer: return queries.on_answer(peer, envelope, payload);
    case Kind::ping: return heartbeats.on_ping(peer);
    case Kind::shrink: return shrinks.on_message(peer, header_of<ShrinkMessage>(envelope), payload);
    case Kind::leaving:
      failures.health_of(peer).may_leave = true;
      failures.health_of(peer).has_shrunk = header_of<Leaving>(envelope).has_shrunk;
      return;
    default: return;  // a pong counts just by arriving
  }
}

}  // namespace ferry
