#include "health/deaths.hpp"

#include "base/limits.hpp"

namespace ferry {
namespace {

// A process's memory goes a while before its pidfd says that it has ended.
constexpr Duration dying_time = 1s;
// Lets the last messages of a rank that has left properly come in.
constexpr Duration departure_grace = 1s;

std::string with_exhausted_limit(const char* text) {
  try {
    require_free_descriptors(1, "a connection");
    return text;
  } catch (const Error& error) {
    return join(text, "; ", error.what());
  }
}

}  // namespace

Deaths::Deaths(Messenger& messenger, Failures& failures)
    : messenger_(messenger), failures_(failures) {
  for (const Process& process : messenger.links.processes())
    ends_.push_back({process.end_descriptor(), POLLIN, 0});
}

// One system call, however many ranks the node has.
void Deaths::inspect_processes() {
  Links& links = messenger_.links;
  const std::vector<int>& on_node = links.roster().ranks_on_node();
  const bool polled = poll(ends_.data(), ends_.size(), 0) >= 0;
  for (size_t i = 0; i < on_node.size(); ++i) {
    const bool lives = polled && ends_[i].fd >= 0 && ends_[i].revents == 0;
    if (lives || on_node[i] == links.self().rank || !links.processes()[i].has_ended()) continue;
    Peer& peer = links.to(on_node[i]);
    while (messenger_.sweep(peer)) continue;  // it may have said why it left
    const bool is_news = !std::exchange(failures_.health_of(peer).has_died, true);
    failures_.lose(peer, join("has died (process ", links.roster()[peer.rank].facts.pid, ")"));
    if (is_news && peer.neighbour != nullptr) links.shm().take_back_slots(*peer.neighbour);
  }
}

void Deaths::inspect() {
  inspect_processes();
  Links& links = messenger_.links;
  for (const auto& [rank, error] : local_errors_) {
    Peer& peer = links.to(rank);
    if (!peer.lost && AwakeClock::now() > error.time + dying_time)
      blame_this_rank(peer, error.text);
  }
  const auto is_awaited_in_vain = [&](const Peer& peer) {
    return peer.lost && peer.open_transfers > 0 &&
           AwakeClock::now() > failures_.health_of(peer).lost_at + departure_grace;
  };
  if (links.busy_peers.find(is_awaited_in_vain) == nullptr) return;
  messenger_.contexts.for_each([&](Context& each) { failures_.fail_if_a_member_is_lost(each); });
}

void Deaths::on_error(Peer& peer, const NetworkError& error) {
  if (peer.lost) return;
  if (!error.is_local || failures_.may_leave(peer))
    return failures_.lose(peer, join("cannot be reached (", error.text, ")"));
  const std::string text = with_exhausted_limit(error.text);
  if (peer.process == nullptr) return blame_this_rank(peer, text);
  local_errors_.try_emplace(peer.rank, LocalError{text, AwakeClock::now()});
}

void Deaths::blame_this_rank(Peer& peer, const std::string& error) {
  messenger_.contexts.for_each([&](Context& context) {
    const int rank = context.rank_of(peer.rank);
    if (rank < 0) return;
    failures_.fail(context,
                   {FERRY_ERR_SYSTEM,
                    join("rank ", context.rank, " of \"", context.name,
                         "\": UCX failed on this rank, in talking to rank ", rank, ": ", error)});
  });
  failures_.lose(peer, join("is cut off, since UCX failed on rank ", messenger_.links.self().rank,
                            " of the world: ", error));
}

}  // namespace ferry
