#include "message/links.hpp"

#include "config.h"
#include "gpu/nccl_library.hpp"

namespace ferry {
namespace {

#ifdef FERRY_HAVE_CUDA
constexpr bool built_with_cuda = true;
#else
constexpr bool built_with_cuda = false;
#endif

// A share of credit that holds several of the longest eager messages.
constexpr size_t ample_credit = MiB;
constexpr size_t shm_eager_limit = 256 * KiB;

}  // namespace

Links::Links(const Roster& roster, const Settings& settings, ShmLink& shm, Network& network)
    : roster_(roster),
      settings_(settings),
      shm_(shm),
      network_(network),
      network_path_(network.path()),
      peers_(static_cast<size_t>(roster.size())) {
  if (shm.ranks().size() > 1 && settings.single_copy != Choice::off) Process::admit_neighbours();
  for (const int rank : roster.ranks_on_node()) processes_.emplace_back(roster[rank]);
  for (const int rank : shm.ranks()) neighbours_.push_back(&to(rank));
  self_ = &to(roster.rank());
  network_is_needed = has_remote_peers();
}

size_t Links::lendable_credit() const {
  return settings_.early_limit / 2 / peers_.size() < ample_credit ? settings_.early_limit / 4 : 0;
}

Peer& Links::open(int world_rank) {
  Peer& peer = *(peers_[static_cast<size_t>(world_rank)] = std::make_unique<Peer>());
  open_peers_.push_back(&peer);
  peer.rank = world_rank;
  const size_t on_node = position_in(roster_.ranks_on_node(), world_rank);
  if (on_node < processes_.size()) peer.process = &processes_[on_node];
  const size_t index = position_in(shm_.ranks(), world_rank);
  const bool near = index < shm_.ranks().size();
  if (near) {
    peer.neighbour = &shm_.neighbour(index);
  } else {
    network_.connect(world_rank);  // also to wait for it: only a connection reports its death
  }
  // Half of the limit is for neighbours, and half for the rest. Both ends compute the same share.
  const size_t sharers = near ? shm_.ranks().size() : peers_.size();
  const size_t room = settings_.early_limit / 2 - (near ? 0 : lendable_credit());
  peer.credit = peer.full_credit = std::min(room / sharers, most_credit);
  peer.eager_limit =
      settings_.eager_limit.value_or(near ? shm_eager_limit : network_.eager_limit());
  return peer;
}

bool Links::can_use(ferry_path path) const {
  const auto allows_copies = [](Peer* peer) { return peer->process->allows_copies(); };
  switch (path) {
    case FERRY_PATH_SHM: return settings_.transport == TransportChoice::automatic;
    case FERRY_PATH_MAPPED: return can_use(FERRY_PATH_SHM) && settings_.single_copy != Choice::off;
    case FERRY_PATH_CMA:
      return can_use(FERRY_PATH_MAPPED) && std::ranges::all_of(neighbours_, allows_copies);
    case FERRY_PATH_UCX_CUDA:
    case FERRY_PATH_RELAYED: return built_with_cuda && network_has_cuda();
    case FERRY_PATH_NCCL:
      return can_use(FERRY_PATH_STAGED) && settings_.nccl && cuda_driver_loaded() &&
             nccl::library() != nullptr;
    case FERRY_PATH_STAGED: return built_with_cuda && settings_.cuda != CudaChoice::off;
    default: return path == FERRY_PATH_SELF || path == network_path_;
  }
}

}  // namespace ferry
