// Notices ranks on other hosts that have gone silent, as after a cut link or a host's crash, which
// no connection reports for many minutes.
//
// A rank listens for those that it has transfers with and, so that somebody listens for every
// rank, for the one after it in each communicator.
#include "message/exchange.hpp"

namespace ferry {
namespace {

// Time that this process spent stopped or starved is not the other rank's silence.
constexpr Duration longest_beat = 1s;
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

void Exchange::beat(Duration since_last_beat) {
  for (const int rank : std::exchange(new_successors_, {})) peer_at(rank).is_successor = true;
  // Indexed, because a failure can make more peers known.
  for (size_t i = 0; i < known_peers_.size(); ++i) {  // NOLINT(modernize-loop-convert)
    Peer& peer = *known_peers_[i];
    const bool awaited = std::exchange(peer.sought, false) || peer.open_transfers > 0;
    if (peer.process != nullptr || !peer.lost.empty()) continue;
    if (std::exchange(peer.heard, false) || !(awaited || peer.is_successor)) {
      peer.silence = 0s;
    } else {
      endure_silence(peer, std::min(since_last_beat, longest_beat));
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
