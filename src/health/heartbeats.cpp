#include "health/heartbeats.hpp"

namespace ferry {
namespace {

struct Ping {
  static constexpr Kind kind = Kind::ping;
};
struct Pong {
  static constexpr Kind kind = Kind::pong;
};

// An answer may be queued behind a payload that is coming in, on a link that is this slow. The
// payload's sender needs no such allowance, because it hears this rank's pings.
constexpr double slowest_link_bytes_per_second = 10e6;

}  // namespace

Heartbeats::Heartbeats(Messenger& messenger, Failures& failures)
    : messenger_(messenger), failures_(failures) {
  const Links& links = messenger.links;
  const Settings& settings = links.settings();
  // Without a progress thread, a rank that computes is silent too.
  if (links.network().path() == FERRY_PATH_UCX && links.roster().all_have_progress_threads())
    silence_limit_ = settings.silence_limit.value_or(settings.timeout == forever ? forever : 20s);
}

void Heartbeats::watch_successor(const Context& context) {
  const Roster& roster = messenger_.links.roster();
  watchers_.insert(context.member((context.rank + context.size() - 1) % context.size()).world_rank);
  const int successor = context.member((context.rank + 1) % context.size()).world_rank;
  if (roster.node_of(successor) != roster.node_of(roster.rank())) new_successors_.insert(successor);
}

// Any source means the members that this rank has a link to, its successor among them.
void Heartbeats::await(const Context& context, int rank) {
  Links& links = messenger_.links;
  if (rank != FERRY_ANY_SOURCE) {
    failures_.health_of(links.to(context, rank)).awaited = true;
    return;
  }
  for (const Member& member : context.members) {
    if (const Peer* peer = links.find(member.world_rank)) failures_.health_of(*peer).awaited = true;
  }
}

void Heartbeats::beat(Duration since_last_beat, bool application_waits) {
  Links& links = messenger_.links;
  for (const int rank : std::exchange(new_successors_, {}))
    messenger_.control.send(links.to(rank), Ping{});
  // Indexed, because a failure can open more links.
  for (size_t i = 0; i < links.open_peers().size(); ++i) {  // NOLINT(modernize-loop-convert)
    Peer& peer = *links.open_peers()[i];
    if (peer.process != nullptr || peer.lost) continue;
    PeerHealth& health = failures_.health_of(peer);
    const bool awaited = std::exchange(health.awaited, false);
    const bool heard = std::exchange(peer.heard, false);
    if (heard) health.suspended_when_heard = AwakeClock::skipped();
    if (heard || !(awaited || peer.open_transfers > 0)) {
      health.silence = 0s;
    } else if ((awaited || application_waits) && silence_limit_ != forever) {
      count_silence(peer, since_last_beat);
    }
  }
  failures_.note_heartbeat();
}

void Heartbeats::count_silence(Peer& peer, Duration more) {
  const Duration silence = failures_.health_of(peer).silence += more;
  const Duration queueing =
      from_seconds(static_cast<double>(peer.bytes_coming) / slowest_link_bytes_per_second);
  if (silence - queueing >= silence_limit_) {
    failures_.lose(peer, join("has been silent for ", to_seconds(silence_limit_),
                              " s: its host or link is down, or it is stopped"));
  } else if (silence >= silence_limit_ / 8 && peer.unsent_control.empty()) {
    messenger_.control.send(peer, Ping{});
  }
}

void Heartbeats::on_ping(Peer& peer) { messenger_.control.send(peer, Pong{}); }

}  // namespace ferry
