// Whose fault an error of the network is, and whether it shows that a rank has died.
#include "base/awake_clock.hpp"
#include "base/limits.hpp"
#include "message/exchange.hpp"

namespace ferry {
namespace {

// A process's memory goes a while before its pidfd says that it has ended.
constexpr Duration dying_time = 1s;
// While this rank was suspended for longer, a peer may have left it behind, finished and exited.
constexpr Duration harmless_suspension = 1s;

std::string with_exhausted_limit(const char* text) {
  try {
    require_free_descriptors(1, "a connection");
    return text;
  } catch (const Error& error) {
    return join(text, "; ", error.what());
  }
}

}  // namespace

void Exchange::on_error(int rank, const NetworkError& error) {
  Peer& peer = peer_at(rank);
  if (!peer.lost.empty()) return;
  if (error.is_local && !may_leave(peer)) {
    if (!peer.local_error.empty()) return;
    peer.local_error = with_exhausted_limit(error.text);
    peer.lost_at = AwakeClock::now();
    if (peer.process == nullptr) own_up_to_error(peer);
    return;
  }
  lose(peer, join("cannot be reached (", error.text, ")"));
}

void Exchange::check_for_death(const Peer& peer) {
  const Duration suspended = AwakeClock::skipped() - peer.suspended_when_heard;
  if (peer.process != nullptr || may_leave(peer) || suspended > harmless_suspension) return;
  network_in_use_ = true;
  network_.check_for_death(peer.rank);
}

void Exchange::on_death(int rank) { peer_at(rank).has_died = true; }

void Exchange::settle_local_error(Peer& peer) {
  if (peer.lost.empty() && AwakeClock::now() > peer.lost_at + dying_time) own_up_to_error(peer);
}

void Exchange::own_up_to_error(Peer& peer) {
  for (ContextSlot& slot : contexts_) {
    const int rank = slot.context ? slot.context->rank_of(peer.rank) : -1;
    if (rank < 0) continue;
    Context& context = *slot.context;
    fail_context(context,
                 {FERRY_ERR_SYSTEM, join("rank ", context.rank, " of \"", context.name,
                                         "\": UCX failed on this rank, in talking to rank ", rank,
                                         ": ", peer.local_error)});
  }
  lose(peer, join("is cut off, since UCX failed on rank ", self_->rank,
                  " of the world: ", peer.local_error));
}

}  // namespace ferry
