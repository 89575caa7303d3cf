// Matching, credits and failure, once, above all transports. Not thread-safe: the engine locks.
//
// A small host payload travels with its envelope if the receiver has credit left. Any other is
// announced and waits at the sender, until the receiver has matched it and chosen its path.
#pragma once

#include <ferry/inspect.h>

#include <deque>
#include <memory>
#include <set>
#include <vector>

#include "base/settings.hpp"
#include "message/peer.hpp"

namespace ferry {

struct Traffic {
  uint64_t messages = 0;
  uint64_t bytes = 0;
};

inline constexpr size_t path_count = FERRY_PATH_RELAYED + 1;

// Knows what the application is doing.
class Witness {
 public:
  virtual Activity activity() = 0;
  // Whether it will yet post transfers on that context.
  virtual bool has_work_on(const Context& context) = 0;

 protected:
  ~Witness() = default;
};

class Exchange final : Network::Listener {
 public:
  // All references must outlive this.
  Exchange(const Roster& roster, const Settings& settings, ShmLink& shm, Network& network,
           Gpus& gpus);
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange();

  const Roster& roster() const { return roster_; }
  const Settings& settings() const { return settings_; }

  // ---- contexts.cpp
  Context* find_context(uint32_t id) {
    const uint32_t slot = Context::slot_of(id);
    return slot < contexts_.size() && contexts_[slot].id == id ? contexts_[slot].context.get()
                                                               : nullptr;
  }
  // Messages for it are kept from now on. Ids are never used twice.
  Context& open_context();
  void set_members(Context& context, int rank, std::vector<Member> members);
  // It must have no open transfer.
  void close_context(Context& context);

  // ---- sending.cpp, matching.cpp. The context must not have failed.
  void post(Send& send);
  void post(Receive& receive);
  // False if a message has matched it.
  bool cancel(Receive& receive);
  const Envelope* probe(Context& context, int rank, int tag);
  uint64_t next_publication_id() { return ++publications_; }

  // ---- exchange.cpp. These return whether anything moved.
  // Serves the peers with which something is under way.
  bool poll();
  // Between two polls that find nothing.
  void idle() { shm_.idle(); }
  // Takes in whatever has come from anyone.
  bool sweep();
  // Whether anything needs polling in order to finish.
  [[gnu::always_inline]] bool busy() {
    return (!engaged_.empty() && has_work_with_a_peer()) || wildcards_ > 0 ||
           (network_in_use_ && network_.busy());
  }

  // Whether a GPU is moving a payload, which raises no alarm when it ends.
  bool waits_for_gpu() const {
    return !landing_.empty() || !copying_.empty() || downloads_ + device_flights_ > 0;
  }

  bool has_notes() {
    return engaged_.find([](const Peer& peer) { return !peer.notes.empty(); }) != nullptr;
  }

  bool has_told_all() { return !has_notes() && !(network_in_use_ && network_.busy()); }

  struct Alarm {
    int doorbell = -1;
    int network = -1;
    bool covers_all = false;  // otherwise something has to be polled
  };
  // Makes descriptors readable at the next event.
  Alarm arm();
  void disarm(bool doorbell_rung) { shm_.disarm(doorbell_rung); }

  bool can_use(ferry_path path);
  const DeviceLink& device_link(int world_rank) { return peer_at(world_rank).device_link; }
  const Traffic& traffic(ferry_path path) const { return traffic_[path]; }

  // ---- failure.cpp
  enum class Spread : bool { no, yes };
  // Aborts the context's transfers. Only the first failure counts.
  void fail_context(Context& context, Failure failure, Spread spread = Spread::yes);
  void fail_all_contexts(const Failure& failure);
  uint64_t failures() const { return failures_; }  // of contexts, so far
  void abort_context(Context& context, std::string_view reason);
  // After an abort, or a regrouping that left someone out, a rank may be stuck.
  void doubt_a_rank() { doubts_a_rank_ = true; }
  bool doubts_a_rank() const { return doubts_a_rank_; }
  // Whether a rank has ever been lost or timed out.
  bool has_missed_a_rank() const { return missed_a_rank_; }
  // From now on a rank may leave once it has sent all that this one needs.
  void expect_departures() { closing_ = true; }
  // Keeps this rank's exit from failing communicators on which it has done its part.
  void announce_departure();

  // ---- diagnosis.cpp
  // Looks for dead ranks, and for messages that no call will ever take.
  void inspect();
  // Has that rank compare its call with this rank's current one, and say how far it has come.
  void ask_whereabouts(Context& context, int rank) {
    if (peer_at(context.member(rank).world_rank).notes.empty()) ask(context, rank, Kind::where);
  }

  // ---- departures.cpp
  uint64_t departures() const { return departures_; }  // that this rank has heard of, so far
  void fail_for_departure(Context& context, int rank, const std::string& title);
  // Of a closed context.
  bool had_regrouped(uint32_t id) const { return regrouped_contexts_.contains(id); }

  // ---- roll_call.cpp
  void set_witness(Witness& witness) { witness_ = &witness; }
  // The answers gather in the context's roll.
  void call_the_roll(Context& context);
  Roll close_the_roll(Context& context);

  // ---- heartbeat.cpp
  // Until the next beat. The rank may be FERRY_ANY_SOURCE.
  void listen_for(const Context& context, int rank);
  void beat(Duration since_last_beat, bool application_waits);

  // ---- Control messages, for a Regrouping
  void tell(int world_rank, const Envelope& envelope, Bytes payload = {}) {
    send_note(peer_at(world_rank), envelope, payload);
  }
  // For a question that is repeated until it is answered, or that rank is lost.
  void seek(int world_rank, const Envelope& question) {
    Peer& peer = peer_at(world_rank);
    peer.sought = true;
    if (peer.notes.empty()) send_note(peer, question);
  }
  bool has_lost(int world_rank) const {
    const Peer* peer = peers_[static_cast<size_t>(world_rank)].get();
    return peer != nullptr && (peer->may_leave || !peer->lost.empty());
  }
  // It is in no group, and never will be.
  bool is_out_for_good(int world_rank) const {
    const Peer* peer = peers_[static_cast<size_t>(world_rank)].get();
    return peer != nullptr && (peer->may_leave || peer->has_died) && !peer->left_after_regrouping;
  }

 private:
  friend class Shortcut;

  // A message's first envelope, as it arrives or from the early ones.
  struct Opening {
    Peer& peer;
    uint32_t id;
    const Envelope& envelope;
    Bytes payload;
    Announcement announcement;
    Offer* offer;
  };

  struct FailedContext {
    uint32_t id;
    int rank;
    Failure failure;
    Cause cause;
  };

  struct ContextSlot {
    uint32_t id = 0;
    std::unique_ptr<Context> context;
  };

  Peer& peer_at(int world_rank) {
    Peer* known = peers_[static_cast<size_t>(world_rank)].get();
    return known != nullptr ? *known : meet_peer(world_rank);
  }
  void engage(Peer& peer) {
    if (!peer.linked()) engaged_.push_back(peer);
  }
  void attach(Transfer& transfer, Peer& peer) {
    transfer.peer = &peer;
    ++peer.open_transfers;
    engage(peer);
  }
  void finish(Transfer& transfer, Outcome outcome) {
    if (transfer.Linked<>::linked()) transfer.Linked<>::unlink();
    if (transfer.peer != nullptr) --transfer.peer->open_transfers;
    transfer.outcome = outcome;
    --*transfer.open_count;
  }
  void count(ferry_path path, size_t bytes) {
    ++traffic_[path].messages;
    traffic_[path].bytes += bytes;
  }
  // The path of a peer's envelopes and fragments.
  ferry_path path_to(const Peer& peer) const {
    if (peer.neighbour == nullptr) return network_path_;
    return &peer == self_ ? FERRY_PATH_SELF : FERRY_PATH_SHM;
  }
  size_t try_send(Peer& peer, const Envelope& envelope, Bytes payload, const SlotFill& piece = {}) {
    if (peer.neighbour != nullptr) return shm_.try_send(*peer.neighbour, envelope, payload, piece);
    network_in_use_ = true;
    return network_.try_send(peer.rank, envelope, payload);
  }
  bool has_work_with_a_peer();

  // ---- exchange.cpp
  Peer& meet_peer(int world_rank);
  bool drain(Peer& peer, bool only_while_awaited);
  bool poll_network();
  void dispatch(Peer& peer, const Envelope& envelope, Bytes payload, Offer* offer);
  void on_regrouping(Peer& peer, const Envelope& envelope, Bytes payload);
  void on_arrival(int rank, const Envelope& envelope, Bytes payload, Offer* offer) override;
  void on_completion(void* token, const NetworkError* error) override;

  // ---- network_errors.cpp
  void on_error(int rank, const NetworkError& error) override;
  void check_for_death(const Peer& peer);
  void on_death(int rank) override;
  void settle_local_error(Peer& peer);
  void own_up_to_error(Peer& peer);

  // ---- departures.cpp
  void remember(const Context& closing);
  void answer_for_closed_context(Peer& peer, const Envelope& question);
  void answer_if_finalizing(Peer& peer, Context& context, uint32_t theirs);
  void on_departed(Peer& peer, const Envelope& envelope);

  // ---- sending.cpp
  bool pump(Peer& peer);
  bool start(Send& send);
  bool announce(Send& send);
  bool send_fragments(Send& send);
  bool send_staged_fragments(Send& send);
  void stop_download(Peer& peer);
  SlotFill next_piece_of(const Send& send) const;
  void send_note(Peer& peer, const Envelope& envelope, Bytes payload = {});
  void reply(Peer& peer, Kind kind, uint32_t id);
  void on_reply(Peer& peer, const Envelope& envelope, Bytes payload);
  void finish_if_released(Send& send);

  // ---- matching.cpp
  void on_message(Peer& peer, const Envelope& envelope, Bytes payload, Offer* offer);
  Receive* find_receive(Context& context, Peer& peer, const Envelope& envelope);
  Early* find_early(const Receive& receive);
  [[gnu::noinline]] void take_early(Receive& receive);
  [[gnu::cold]] void reject(const Receive& receive, const Opening& opening);
  void accept(Receive& receive, const Opening& opening);
  void keep_early(Context& context, const Opening& opening);
  void release(Early& early);
  void drop(Early& early);
  void turn_away(const Opening& opening);
  [[gnu::always_inline]] void return_credit(Peer& peer, size_t bytes) {
    peer.credit_owed += credit_for(bytes);
    if (peer.credit_owed >= peer.window / 4) [[unlikely]]
      send_note(peer, {.size = std::exchange(peer.credit_owed, 0), .kind = Kind::credit});
  }

  // ---- receiving.cpp
  void on_fragment(Peer& peer, const Envelope& envelope, Bytes payload);
  void store(Receive& receive, Bytes payload);
  [[gnu::noinline]] void store_on_device(Receive& receive, Bytes payload);
  void request_payload(Receive& receive, const Opening& opening);
  void request_stream(Receive& receive);
  void await_gpu(Receive& receive, int device);
  bool poll_landings();
  void release_sender(Receive& receive, ferry_path path);
  static Receive* find_matched(Peer& peer, uint32_t id);

  // ---- single_copy.cpp
  bool gains_from_the_kernel(const Send& send) const;
  bool consider_single_copy(Send& send);
  bool try_single_copy(Receive& receive, const Announcement& announcement);
  void copy_to_self(Receive& receive, const Announcement& announcement);
  void read_some(Receive& receive);
  void write_some(Send& send);
  void on_written(Peer& peer, const Envelope& envelope);
  void conclude_single_copy(Receive& receive);

  // ---- routing.cpp
  bool propose_route(Send& send);
  static void on_gpu_sample(Peer& peer, const Envelope& envelope, Bytes handle);
  bool decide_route(Receive& receive, const Opening& opening);
  void notice_staging();

  // ---- flights.cpp
  ferry_path direct_path_of(const Transfer& transfer) const {
    return transfer.location.on_device() ? FERRY_PATH_UCX_CUDA : network_path_;
  }
  Flight& new_flight(Transfer& transfer, bool sending, size_t offset, size_t bytes);
  void end_flight(Flight& flight);
  std::optional<ContextScope> network_scope();
  NetworkBuffer take_off(Flight& flight);
  void offer(Flight& flight, const Envelope& envelope);
  void offer_piece(Flight& flight);
  void fetch(Flight& flight, Offer* offer);
  void request_offers(Receive& receive);
  void on_offers_requested(Send& send, const Envelope& request);
  void decline_unusable_offer(Receive& receive) {
    if (receive.unusable_offer != nullptr)
      network_.decline(std::exchange(receive.unusable_offer, nullptr));
  }
  void on_payload(Peer& peer, const Envelope& envelope, Offer* offer);
  void deliver(Flight& flight);
  void abandon_flights(Context& context, Peer& peer);

  // ---- relay.cpp
  bool has_room_to_relay(const Peer& peer, bool sending, size_t bytes) const;
  void take_relay(Flight& flight);
  void give_back_relay(Flight& flight);
  bool start_relays(Peer& peer);
  void copy_from_relay(Flight& flight);
  void copy_for(Flight& flight, std::byte* target, const std::byte* source);
  bool poll_relay_copies();

  // ---- failure.cpp
  void abort_transfers(Context& context, Peer& peer);
  void abort(Transfer& transfer, bool exposed);
  void tell_failure(Peer& peer, const FailedContext& context, uint32_t their_context);
  void tell_failure(Peer& peer, const Context& context, uint32_t their_context) {
    tell_failure(peer, {context.id, context.rank, context.failure, context.cause}, their_context);
  }
  void on_failure(Peer& peer, const Envelope& envelope, Bytes text);
  void on_failure_ack(Peer& peer, const Envelope& envelope);
  bool may_leave(const Peer& peer) const { return closing_ || peer.may_leave; }
  void lose(Peer& peer, const std::string& how);
  void fail_for_lost_member(Context& context);

  // ---- diagnosis.cpp
  void fail_for_mismatch(Context& context, const Envelope& theirs, const Signature* mine);
  bool is_stray(Envelope envelope);
  bool contradicts_record(Context& context, const Envelope& envelope);
  void on_where(Peer& peer, const Envelope& envelope);
  void on_whereabouts(Peer& peer, const Envelope& envelope, Bytes activity);
  void ask(Context& context, int rank, Kind kind);

  // ---- roll_call.cpp
  std::string hearsay(const Peer& peer);

  // ---- heartbeat.cpp
  Duration choose_silence_limit() const;
  void watch_successor(const Context& context);
  void endure_silence(Peer& peer, Duration more);

  const Roster& roster_;
  const Settings& settings_;
  Network& network_;
  Gpus& gpus_;
  DeviceRoutes routes_;
  const ferry_path network_path_;
  const Duration silence_limit_;
  const std::vector<int>& node_ranks_;
  ShmLink& shm_;
  std::vector<Process> processes_;  // of node_ranks_

  std::vector<std::unique_ptr<Peer>> peers_;  // by world rank, made on first use
  std::vector<Peer*> known_peers_;
  std::vector<Peer*> neighbours_;
  std::vector<int>
      new_successors_;  // connected at the next beat, when the network is sure to be up
  std::vector<bool> listens_to_this_rank_;  // by world rank
  Peer* self_ = nullptr;
  Witness* witness_ = nullptr;
  List<Peer> engaged_;

  std::vector<ContextSlot> contexts_;
  std::vector<uint32_t> free_context_slots_;
  // Of closed ones.
  std::deque<FailedContext> failed_contexts_;  // the latest
  std::set<uint32_t> regrouped_contexts_;

  Pool<Early> earlies_;
  Pool<Note> notes_;
  Pool<Flight> flights_;
  BytePool early_payloads_;
  RepeatDetector repeats_;       // of whole payloads
  List<Receive, Work> landing_;  // their last bytes are on the way into a GPU
  ScratchPool relays_{gpus_};
  List<Flight, Work> copying_;           // to or from their relay buffers
  std::array<size_t, 2> relay_bytes_{};  // in use, by whether this rank sends

  uint64_t postings_ = 0;
  uint64_t publications_ = 0;
  uint64_t failures_ = 0;
  uint64_t departures_ = 0;
  size_t wildcards_ = 0;  // posted receives from any source
  size_t downloads_ = 0;
  size_t expected_offers_ = 0;
  size_t device_flights_ = 0;     // in the network
  Gpu* network_gpu_ = nullptr;    // of the latest of those
  bool network_in_use_ = false;   // now
  bool network_matters_ = false;  // it has been used, or some rank needs it to reach this one
  bool staging_noticed_ = false;
  bool missed_a_rank_ = false;
  bool doubts_a_rank_ = false;
  bool lost_a_peer_ = false;
  bool closing_ = false;
  std::array<Traffic, path_count> traffic_{};
};

}  // namespace ferry
