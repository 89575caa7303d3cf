// The message layer's front: it posts transfers, polls the links, and hands each envelope to the
// matcher, a path or the observer. Not thread-safe: the caller holds the library's lock.
#pragma once

#include "message/lender.hpp"
#include "message/paths/choice.hpp"
#include "message/paths/direct.hpp"
#include "message/paths/eager.hpp"
#include "message/paths/local.hpp"

namespace ferry {

class Messenger final : Network::Listener {
 public:
  // Deals with all that goes wrong.
  class Observer {
   public:
    virtual void on_control(Peer& peer, const Envelope& envelope, Bytes payload) = 0;
    // The message has matched the receive, but differs from it. Must fail the context.
    virtual void on_mismatch(const Receive& receive, const Envelope& message) = 0;
    virtual void on_error(Peer& peer, const NetworkError& error) = 0;
    virtual void on_death(Peer& peer) = 0;

   protected:
    ~Observer() = default;
  };

  // All references must outlive this.
  Messenger(const Roster& roster, const Settings& settings, ShmLink& shm, Network& network,
            Gpus& gpus)
      : links(roster, settings, shm, network), matcher(settings.early_limit), gpus_(gpus) {}

  Links links;
  Control control{links};
  Matcher matcher;
  Contexts contexts;
  Observer* observer = nullptr;
  // For one short message: a few microseconds, during which nothing else on this rank advances.
  static constexpr int usual_spins = 200;
  int spins = usual_spins;

  // ---- sending.cpp. The context must not have failed.
  void post(Send& send);
  // Null unless that member is another rank that shares memory with this one.
  [[gnu::always_inline]] Peer* neighbour(Context& context, int rank) const {
    if (context.recent_rank == rank) return context.recent_neighbour;
    Peer* peer = links.find(context.member(rank).world_rank);
    const bool near = peer != nullptr && peer->neighbour != nullptr && peer != &links.self();
    context.recent_rank = rank;
    return context.recent_neighbour = near ? peer : nullptr;
  }
  EagerPath& eager() { return eager_; }

  // ---- receiving.cpp. The context must not have failed.
  void post(Receive& receive);
  // False if a message has matched it.
  bool cancel(Receive& receive);
  // Receives with no Receive: hands `take` the peer's next envelope, its payload and the stores to
  // use, if they are a whole message that `fits` and that is next in line for a receive like
  // `wanted` with that `tag`. Otherwise it does nothing and returns false.
  template <typename Fits, typename Take>
  [[gnu::always_inline]] bool receive_whole(Context& context, Peer& peer, const Envelope& wanted,
                                            uint32_t tag, bool may_spin, Fits fits, Take take) {
    if (!context.unexpected.empty()) [[unlikely]] {
      const Envelope tagged{.operation = wanted.operation, .tag = tag};
      if (matcher.find_message(context, wanted.source, tagged) != nullptr) return false;
    }
    ShmLink& shm = links.shm();
    const ShmLink::Arrival next = shm.await(*peer.neighbour, wanted.size, may_spin ? spins : 0);
    if (next.envelope == nullptr) return false;
    const Envelope& envelope = *next.envelope;
    const size_t bytes = next.payload.size();
    if (envelope.kind != Kind::eager || envelope.size != bytes || !fits(envelope)) return false;
    if (!context.transfers.empty() && matcher.find_receive(context, envelope)) return false;
    CopyStamp stamp;
    if (bytes >= shortest_long_copy) stamp = shm.stamp_of_arrival(*peer.neighbour);
    if (stamp.is_timed()) [[unlikely]]
      shm.tuner().note_start(stamp, Clock::now());
    take(envelope, Bytes(next.payload.data(), bytes), stamp.way.receivers_stores());
    if (stamp.is_timed()) [[unlikely]]
      note_end_of_copy(shm.tuner(), stamp, bytes, nullptr);
    peer.count_message(envelope);
    shm.pop(*peer.neighbour);
    if (!may_spin && !wanted.collective()) shm.look_ahead(*peer.neighbour, 2, bytes);
    links.count(FERRY_PATH_SHM, bytes);
    eager_.return_credit(peer, bytes);
    return true;
  }
  // Discards it, and lets its sender go on.
  void drop(Unexpected& message);

  // ---- messenger.cpp. These return whether anything moved.
  // Serves the peers that have open transfers or queued work.
  bool poll();
  // Takes in whatever has come through the network, and from that many neighbours, in rotation.
  bool sweep(size_t neighbours = SIZE_MAX);
  // Takes in some of what has come from that peer.
  bool sweep(Peer& peer) { return peer.neighbour != nullptr ? drain(peer, false) : poll_network(); }
  // The same for a neighbour. It can stop as soon as no transfer is open that may need more.
  bool drain(Peer& peer, bool only_while_awaited);

  // Whether anything needs polling in order to finish.
  [[gnu::always_inline]] bool busy() {
    if (!links.busy_peers.empty() &&
        (links.busy_peers.front().open_transfers > 0 || has_a_busy_peer())) {
      return true;
    }
    return matcher.awaits_any_source() || network_has_output();
  }
  bool network_has_output() const { return links.network_is_busy && links.network().busy(); }
  // Whether a payload is on its way, as opposed to a receive waiting for one.
  bool is_moving_payloads() {
    return transfers_.tracks_any() ||
           links.busy_peers.find([](const Peer& peer) { return peer.has_output(); }) != nullptr;
  }
  // Whether a GPU is moving a payload. No descriptor signals the end of that.
  bool waits_for_gpu() const {
    return staged_.waits_for_gpu() || local_.waits_for_gpu() || direct_.waits_for_gpu();
  }

  struct Alarm {
    int doorbell = -1;
    int network = -1;
    bool covers_all = false;  // otherwise something has to be polled
  };
  // Makes descriptors readable at the next event.
  Alarm arm();

  // Notes in the context which peers may still be using the buffers.
  void abort_transfers(Context& context);

 private:
  bool start(Send& send);
  bool announce(Send& send);
  bool advance_outbox(Peer& peer);

  void on_message(Peer& peer, const Envelope& envelope, Bytes payload, Offer* offer);
  void accept(Receive& receive, const Arrival& arrival);
  void start_long_copy(Receive& receive, const Arrival& arrival);
  void start_path(Receive& receive, const Arrival& arrival);
  void turn_away(const Arrival& arrival);

  bool has_a_busy_peer();
  bool advance(Peer& peer);
  bool poll_network();
  void dispatch(Peer& peer, const Envelope& envelope, Bytes payload, Offer* offer);
  void on_arrival(int rank, const Envelope& envelope, Bytes payload, Offer* offer) override;
  void on_completion(void* token, const NetworkError* error) override;
  void on_error(int rank, const NetworkError& error) override {
    observer->on_error(links.to(rank), error);
  }
  void on_death(int rank) override { observer->on_death(links.to(rank)); }

  Gpus& gpus_;
  size_t next_swept_ = 0;
  Lender lender_{links, control};
  Transfers transfers_{links};
  const Path shared_{links, control, transfers_, gpus_};
  StagedPath staged_{shared_};
  StreamPath stream_{shared_, staged_};
  EagerPath eager_{shared_, stream_};
  SingleCopyPath single_copy_{shared_, stream_};
  LocalPath local_{shared_};
  DirectPath direct_{shared_};
  PathChoice choice_{shared_};
};

}  // namespace ferry
