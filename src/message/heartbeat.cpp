// Notices ranks on other hosts that have gone silent, as after a cut link or a host's crash, which
// no connection reports for many minutes.
//
// A stopped rank is silent too, and may come back. So silence counts only while the application is
// waiting for that rank. Each rank also connects to the one after it in each communicator, so that
// somebody hears at once when a process ends.
#include "base/awake_clock.hpp"
#include "message/exchange.hpp"

namespace ferry {
namespace {

// An answer may be queued behind a payload that is coming in, on a link that is this slow. Its
// sender needs no such allowance: it hears this rank's pings.
constexpr double slowest_link_bytes_per_second = 10e6;

}  // namespace

Duration Exchange::choose_silence_limit() const {
  // Without a progress thread, a rank that computes says nothing either.
  if (network_path_ != FERRY_PATH_UCX || !roster_.all_have_progress_threads()) return forever;
  return settings_.silence_limit.value_or(settings_.timeout == forever ? forever : 20s);
}

void Exchange::watch_successor(const Context& context) {
  const Member& predecessor = context.member((context.rank + context.size() - 1) % context.size());
  listens_to_this_rank_[static_cast<size_t>(predecessor.world_rank)] = true;
  const int successor = context.member((context.rank + 1) % context.size()).world_rank;
  if (roster_.node_of(successor) != roster_.node_of(self_->rank))
    new_successors_.push_back(successor);
}

// Any source means the members that this rank has a connection to, its successor among them.
void Exchange::listen_for(const Context& context, int rank) {
  if (rank != FERRY_ANY_SOURCE) {
    peer_at(context.member(rank).world_rank).sought = true;
    return;
  }
  for (const Member& member : context.members) {
    if (Peer* peer = peers_[static_cast<size_t>(member.world_rank)].get()) peer->sought = true;
  }
}

void Exchange::beat(Duration since_last_beat, bool application_waits) {
  for (const int rank : std::exchange(new_successors_, {}))
    send_note(peer_at(rank), {.kind = Kind::ping});
  // Indexed, because a failure can make more peers known.
  for (size_t i = 0; i < known_peers_.size(); ++i) {  // NOLINT(modernize-loop-convert)
    Peer& peer = *known_peers_[i];
    const bool sought = std::exchange(peer.sought, false);
    if (peer.process != nullptr || !peer.lost.empty()) continue;
    const bool heard = std::exchange(peer.heard, false);
    if (heard) peer.suspended_when_heard = AwakeClock::skipped();
    if (heard || !(sought || peer.open_transfers > 0)) {
      peer.silence = 0s;
    } else if (sought || application_waits) {
      endure_silence(peer, since_last_beat);
    }
  }
}

void Exchange::endure_silence(Peer& peer, Duration more) {
  if (silence_limit_ == forever) return;
  peer.silence += more;
  const Duration queueing =
      from_seconds(static_cast<double>(peer.bytes_coming) / slowest_link_bytes_per_second);
  if (peer.silence - queueing >= silence_limit_) {
    lose(peer, join("has been silent for ", to_seconds(silence_limit_),
                    " s: its host or link is down, or it is stopped"));
  } else if (peer.silence >= silence_limit_ / 8 && peer.notes.empty()) {
    send_note(peer, {.kind = Kind::ping});
  }
}

}  // namespace ferry
