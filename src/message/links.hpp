// One ordered stream of envelopes to each peer, and the set of peers that need polling.
#pragma once

#include "message/peer.hpp"

namespace ferry {

struct Traffic {
  uint64_t messages = 0;
  uint64_t bytes = 0;
};

inline constexpr size_t path_count = FERRY_PATH_NCCL + 1;

// For one peer. More would buy no more speed.
inline constexpr size_t most_credit = 4 * MiB;

class Links {
 public:
  // All references must outlive this.
  Links(const Roster& roster, const Settings& settings, ShmLink& shm, Network& network);

  const Roster& roster() const { return roster_; }
  const Settings& settings() const { return settings_; }
  ShmLink& shm() const { return shm_; }
  Network& network() const { return network_; }

  // A link opens on first use; until then find gives null.
  Peer* find(int world_rank) const { return peers_[static_cast<size_t>(world_rank)].get(); }
  Peer& to(int world_rank) { return find(world_rank) ? *find(world_rank) : open(world_rank); }
  Peer& to(const Context& context, int rank) { return to(context.member(rank).world_rank); }
  Peer& self() const { return *self_; }
  const std::vector<Peer*>& open_peers() const { return open_peers_; }
  const std::vector<Peer*>& neighbours() const { return neighbours_; }
  bool has_remote_peers() const { return neighbours_.size() < peers_.size(); }
  // Of the ranks on this node, in the roster's order.
  const std::vector<Process>& processes() const { return processes_; }

  // What is kept back from the remote peers' shares, for a Lender.
  size_t lendable_credit() const;

  // Copies the envelope and a leading part of the payload. Gives that part's length, or no_room.
  size_t try_send(Peer& peer, const Envelope& envelope, Bytes payload, const SlotFill& fill = {}) {
    if (peer.neighbour != nullptr) return shm_.try_send(*peer.neighbour, envelope, payload, fill);
    network_is_busy = true;
    return network_.try_send(peer.rank, envelope, payload);
  }

  // The peers that have open transfers or queued work. Polling takes the others off.
  List<Peer> busy_peers;
  void mark_busy(Peer& peer) {
    if (!peer.linked()) busy_peers.push_back(peer);
  }
  bool network_is_busy = false;
  // Polling UCX can cost a system call, which a job on one node pays only once it has used UCX.
  bool network_is_needed = false;

  // The path of a peer's envelopes and fragments.
  ferry_path path_to(const Peer& peer) const {
    if (peer.neighbour == nullptr) return network_path_;
    return &peer == self_ ? FERRY_PATH_SELF : FERRY_PATH_SHM;
  }
  bool network_has_cuda() const {
    return settings_.cuda == CudaChoice::automatic && network_.moves_device_memory();
  }
  bool can_use(ferry_path path) const;
  void count(ferry_path path, size_t bytes) {
    ++traffic_[path].messages;
    traffic_[path].bytes += bytes;
  }
  const Traffic& traffic(ferry_path path) const { return traffic_[path]; }

 private:
  Peer& open(int world_rank);

  const Roster& roster_;
  const Settings& settings_;
  ShmLink& shm_;
  Network& network_;
  const ferry_path network_path_;
  std::vector<Process> processes_;
  std::vector<std::unique_ptr<Peer>> peers_;  // by world rank
  std::vector<Peer*> open_peers_;
  std::vector<Peer*> neighbours_;
  Peer* self_ = nullptr;
  std::array<Traffic, path_count> traffic_{};
};

}  // namespace ferry
