// Failing a communicator and telling its members, and losing a peer.
#pragma once

#include <deque>
#include <unordered_map>

#include "base/awake_clock.hpp"
#include "message/messenger.hpp"

namespace ferry {

// What this rank knows of a peer's life.
struct PeerHealth {
  std::string how_lost;  // the rest of a sentence that begins with its name
  Instant lost_at;
  bool has_died = false;    // for certain
  bool may_leave = false;   // it has said that it will not wait for the others to finalize
  bool has_shrunk = false;  // before it said so

  // For heartbeats.
  bool awaited = false;  // since the last one
  Duration silence{};
  Duration suspended_when_heard{};  // AwakeClock::skipped() then
};

// Of a communicator's failure.
enum class Cause : uint8_t { fault, abort, departure };
enum class Tell : bool { nobody, members };

class Failures {
 public:
  explicit Failures(Messenger& messenger) : messenger_(messenger) {}

  // Aborts the context's transfers. Only the first failure counts.
  void fail(Context& context, Failure failure, Tell tell = Tell::members,
            Cause cause = Cause::fault);
  void fail_all(const Failure& failure);
  void abort(Context& context, std::string_view reason);
  uint64_t count() const { return count_; }  // of failed contexts, so far
  // Whether that context, open or recently closed, has failed. If so, tells the peer again.
  bool repeat_failure(Peer& peer, uint32_t context, uint32_t their_context);
  void close(const Context& context);
  void on_failure(Peer& peer, const Envelope& envelope, Bytes text);
  void on_acknowledgement(Peer& peer, const Envelope& envelope);

  PeerHealth& health_of(const Peer& peer);
  void note_heartbeat() { suspended_at_heartbeat_ = AwakeClock::skipped(); }
  // Nothing is sent to it again, and the contexts that need it fail.
  void lose(Peer& peer, const std::string& how);
  void fail_if_a_member_is_lost(Context& context);
  bool may_leave(const Peer& peer) { return all_may_leave || health_of(peer).may_leave; }

  // Once this rank finalizes, a peer may leave as soon as it has sent all that this rank needs.
  bool all_may_leave = false;
  bool missed_a_rank = false;  // one has been lost or has timed out
  bool doubts_a_rank = false;  // after an abort, or a shrink that left one out, it may be stuck

 private:
  struct Record {
    int rank;
    Failure failure;
    Cause cause;
  };

  Messenger& messenger_;
  std::unordered_map<uint32_t, Record> records_;  // by context
  std::deque<uint32_t> closed_;                   // the latest of those that are closed
  std::unordered_map<int, PeerHealth> peers_;     // by world rank
  Duration suspended_at_heartbeat_ = AwakeClock::skipped();
  uint64_t count_ = 0;
  bool lost_a_peer_ = false;
};

}  // namespace ferry
