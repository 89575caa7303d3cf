// Setting up, polling, and handing each envelope to the part that deals with it.
#include "message/exchange.hpp"

#include <algorithm>

#include "config.h"
#include "message/regrouping.hpp"

namespace ferry {
namespace {

#ifdef FERRY_HAVE_CUDA
constexpr bool built_with_cuda = true;
#else
constexpr bool built_with_cuda = false;
#endif

// Beyond this, more credit buys no more speed.
constexpr size_t largest_window = 4 * MiB;
constexpr size_t shm_eager_limit = 256 * KiB;
// Envelopes taken from one neighbour before the others, and our own output, get a turn.
constexpr int drain_batch = 16;
// Enough messages to outlast the fetching of one.
constexpr size_t furthest_look = 4;

}  // namespace

Exchange::Exchange(const Roster& roster, const Settings& settings, ShmLink& shm, Network& network,
                   Gpus& gpus)
    : roster_(roster),
      settings_(settings),
      network_(network),
      gpus_(gpus),
      routes_(settings, network, gpus),
      network_path_(network.path()),
      silence_limit_(choose_silence_limit()),
      node_ranks_(roster.ranks_on_node()),
      shm_(shm),
      peers_(static_cast<size_t>(roster.size())),
      listens_to_this_rank_(peers_.size()),
      early_payloads_(settings.early_limit) {
  if (shm_.ranks().size() > 1 && settings.single_copy != Choice::off) Process::admit_neighbours();
  for (const int rank : node_ranks_) processes_.emplace_back(roster[rank]);
  for (const int rank : shm_.ranks()) neighbours_.push_back(&peer_at(rank));
  self_ = &peer_at(roster.rank());
  network_matters_ = neighbours_.size() < peers_.size();
}

Exchange::~Exchange() {
  for (ContextSlot& slot : contexts_) {
    if (slot.context) close_context(*slot.context);
  }
}

Peer& Exchange::meet_peer(int world_rank) {
  Peer& peer = *(peers_[static_cast<size_t>(world_rank)] = std::make_unique<Peer>());
  known_peers_.push_back(&peer);
  peer.rank = world_rank;
  if (const size_t index = position_in(node_ranks_, world_rank); index < node_ranks_.size()) {
    peer.process = &processes_[index];
  }
  const size_t index = position_in(shm_.ranks(), world_rank);
  const bool near = index < shm_.ranks().size();
  if (near) {
    peer.neighbour = &shm_.neighbour(index);
  } else {
    network_.connect(world_rank);  // also to wait for it: only a connection reports its death
  }
  // Half of the cap is the neighbours', half the others'. Both ends come to the same figure.
  const size_t sharers = near ? shm_.ranks().size() : peers_.size();
  peer.credit = peer.window = std::min(settings_.early_limit / 2 / sharers, largest_window);
  peer.eager_limit =
      settings_.eager_limit.value_or(near ? shm_eager_limit : network_.eager_limit());
  return peer;
}

bool Exchange::can_use(ferry_path path) {
  const auto allows_copies = [](Peer* peer) { return peer->process->allows_copies(); };
  switch (path) {
    case FERRY_PATH_SHM: return settings_.transport == TransportChoice::automatic;
    case FERRY_PATH_MAPPED: return can_use(FERRY_PATH_SHM) && settings_.single_copy != Choice::off;
    case FERRY_PATH_CMA:
      return can_use(FERRY_PATH_MAPPED) &&
             std::all_of(neighbours_.begin(), neighbours_.end(), allows_copies);
    case FERRY_PATH_UCX_CUDA:
    case FERRY_PATH_RELAYED: return built_with_cuda && routes_.network_has_cuda();
    case FERRY_PATH_STAGED: return built_with_cuda && settings_.cuda != CudaChoice::off;
    default: return path == FERRY_PATH_SELF || path == network_path_;
  }
}

// Lets go of those whose last transfer has ended, since the next poll may be a long way off.
bool Exchange::has_work_with_a_peer() {
  for (Peer& peer : engaged_) {
    if (peer.open_transfers > 0 || peer.has_work()) return true;
    peer.unlink();
  }
  return false;
}

bool Exchange::poll() {
  bool moved = false;
  bool needs_network = network_in_use_;
  for (Peer& peer : engaged_) {
    if (peer.neighbour != nullptr) {
      moved |= drain(peer, true);
    } else {
      needs_network = true;
    }
    if (peer.has_work()) {
      moved |= pump(peer);
    } else if (peer.open_transfers == 0) {
      peer.unlink();
    }
  }
  if (wildcards_ > 0) {
    for (Peer* peer : neighbours_) moved |= drain(*peer, true);
    needs_network |= neighbours_.size() < peers_.size();
  }
  if (!copying_.empty()) moved |= poll_relay_copies();
  if (needs_network) moved |= poll_network();
  if (!landing_.empty()) moved |= poll_landings();
  return moved;
}

bool Exchange::sweep() {
  bool moved = false;
  for (Peer* peer : neighbours_) moved |= drain(*peer, false);
  // Polling UCX can cost a system call, which a job on one node should not pay for nothing.
  if (network_matters_) moved |= poll_network();
  return moved;
}

bool Exchange::drain(Peer& peer, bool only_while_awaited) {
  int taken = 0;
  for (; taken < drain_batch; ++taken) {
    // What nobody waits for yet is best left in the ring, where a later receive needs no copy.
    if (only_while_awaited && peer.open_transfers + wildcards_ == 0) break;
    const ShmLink::Arrival arrival = shm_.peek(*peer.neighbour);
    if (arrival.envelope == nullptr) break;
    shm_.look_ahead(*peer.neighbour, std::clamp<size_t>(peer.open_transfers, 1, furthest_look));
    try {
      dispatch(peer, *arrival.envelope, arrival.payload, nullptr);
    } catch (...) {
      shm_.pop(*peer.neighbour);
      throw;
    }
    shm_.pop(*peer.neighbour);
  }
  return taken > 0;
}

bool Exchange::poll_network() {
  const auto scope = network_scope();
  network_matters_ = true;
  const bool moved = network_.poll(*this);
  network_in_use_ = network_.busy() || expected_offers_ > 0;
  return moved;
}

Exchange::Alarm Exchange::arm() {
  const Peer* blocked = engaged_.find([](const Peer& peer) { return peer.has_output(); });
  Alarm alarm{shm_.arm(blocked != nullptr)};
  alarm.covers_all = true;
  if (network_matters_) {
    const auto scope = network_scope();
    alarm.network = network_.arm();
    // UCX raises no event when room comes free for a send.
    alarm.covers_all &= alarm.network >= 0 && !network_.busy();
  }
  return alarm;
}

void Exchange::on_arrival(int rank, const Envelope& envelope, Bytes payload, Offer* offer) {
  Peer& peer = peer_at(rank);
  peer.heard = true;
  dispatch(peer, envelope, payload, offer);
}

void Exchange::dispatch(Peer& peer, const Envelope& envelope, Bytes payload, Offer* offer) {
  switch (envelope.kind) {
    case Kind::message:
    case Kind::announce:
    case Kind::offer: return on_message(peer, envelope, payload, offer);
    case Kind::fragment: return on_fragment(peer, envelope, payload);
    case Kind::payload: return on_payload(peer, envelope, offer);
    case Kind::written:
    case Kind::write_refused: return on_written(peer, envelope);
    case Kind::stream_payload:
    case Kind::write_payload:
    case Kind::offer_payload:
    case Kind::done: return on_reply(peer, envelope, payload);
    case Kind::credit: peer.credit += envelope.size; return;
    case Kind::gpu_sample: return on_gpu_sample(peer, envelope, payload);
    case Kind::failure: return on_failure(peer, envelope, payload);
    case Kind::failure_ack: return on_failure_ack(peer, envelope);
    case Kind::leaving:
      peer.may_leave = true;
      peer.left_after_regrouping = envelope.op != 0;
      return;
    case Kind::departed: return on_departed(peer, envelope);
    case Kind::where:
    case Kind::roll_call: return on_where(peer, envelope);
    case Kind::whereabouts: return on_whereabouts(peer, envelope, payload);
    case Kind::ping: return send_note(peer, {.kind = Kind::pong});
    case Kind::pong: return;
    case Kind::inquiry:
    case Kind::muster:
    case Kind::present:
    case Kind::accepted:
    case Kind::withdrawn:
    case Kind::list: return on_regrouping(peer, envelope, payload);
  }
}

// A regrouping lives in the context that it makes, since the parent may be closed before all
// questions are answered.
void Exchange::on_regrouping(Peer& peer, const Envelope& envelope, Bytes payload) {
  for (ContextSlot& slot : contexts_) {
    Regrouping* regrouping = slot.context ? slot.context->origin.get() : nullptr;
    if (regrouping != nullptr && regrouping->concerns(envelope)) {
      return regrouping->take(peer.rank, envelope, payload);
    }
  }
  Regrouping::take_stray(*this, find_context(envelope.context), peer.rank, envelope);
}

}  // namespace ferry
