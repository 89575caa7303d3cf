// How the living members of a communicator agree on who they are, over control messages alone.
//
// This is Paxos. Ballot b is led by rank b % size. The leader sends `prepare` to all members, and
// waits until each has promised, with its id for the new context, or is gone. It then proposes the
// list of those that promised, unless one of them has accepted a list in an earlier ballot. Once a
// quorum has accepted, the list is decided and is sent to everyone. The others send the leader an
// inquiry now and then, and go on to the next ballot if it is gone.
//
// A quorum is over half of the members that are not known to be out for good, or half with the
// lowest of them. Any two quorums share a member, so at most one group goes on. A silent member may
// be alive behind a cut link, and still counts.
#pragma once

#include "health/failures.hpp"

namespace ferry {

struct ShrinkMessage {
  static constexpr Kind kind = Kind::shrink;
  // clang-format off
  enum class Type : uint8_t {
    inquiry, overdue_inquiry, prepare, promise, accepted,
    // These come with a part of a list.
    earlier_acceptance, proposal, decision,
    // Its sender takes no part.
    out_for_good, perhaps_in_another_group, no_quorum,
  };
  // clang-format on

  Type type{};
  uint32_t parent = 0;
  uint32_t senders_parent = 0;
  uint32_t senders_child = 0;
  uint32_t number = 0;  // among the parent's shrinks
  uint32_t ballot = 0;
  int32_t source = -1;
  uint32_t first_run = 0, all_runs = 0;  // of a list

  bool is_question() const { return type <= Type::prepare; }
};

class Shrink {
 public:
  // How often `advance` wants to be called.
  static constexpr Duration period = 200ms;

  // `missed` says that the others have finished it without this rank.
  Shrink(Messenger& messenger, Failures& failures, const Context& parent, uint32_t number,
         uint32_t child_id, Duration timeout, bool missed);

  bool concerns(const ShrinkMessage& message) const {
    return message.parent == parent_id_ && message.number == number_;
  }
  void take(Peer& peer, const ShrinkMessage& message, Bytes payload);
  uint32_t number() const { return number_; }

  void advance();
  bool has_news() const { return has_news_ || ended(); }
  bool ended() const { return decided_ || shortfall_; }

  // If it has ended for lack of a quorum.
  struct Shortfall {
    uint32_t present;
    uint32_t perhaps_alive;
  };
  const std::optional<Shortfall>& shortfall() const { return shortfall_; }
  // Once decided, and only once. Empty if this rank is not among them.
  std::vector<Member> take_members();

 private:
  // Consecutive ranks with one id, as most are.
  struct Run {
    int32_t first;
    int32_t count;
    uint32_t context;
  };
  using Runs = std::vector<Run>;

  using Type = ShrinkMessage::Type;

  struct Candidate {
    Member in_parent;
    std::optional<uint32_t> answer;        // its child's id, in this rank's current ballot
    bool accepted = false;                 // this rank's current proposal
    std::vector<size_t> has_lost;          // by that answer
    std::optional<Instant> reported_lost;  // when a member first said so
    bool withdrawn = false;
    bool out_for_good = false;
    Runs arriving;  // the parts so far of a list from it
  };

  int size() const { return static_cast<int>(candidates_.size()); }
  int leader() const { return static_cast<int>(ballot_ % candidates_.size()); }
  Candidate& candidate(int rank) { return candidates_[static_cast<size_t>(rank)]; }
  bool is_gone(int rank);
  bool is_out_for_good(int rank);
  bool is_overdue() const;
  bool has_lost(int rank);
  ShrinkMessage message(Type type, uint32_t their_parent, uint32_t ballot) const;
  Peer& peer_of(int rank) { return messenger_.links.to(candidate(rank).in_parent.world_rank); }
  void ask(int rank, Type type);
  void open_ballot(uint32_t ballot);

  // ---- The leader's part
  void lead(bool repeats);
  void prepare(bool repeats);
  std::vector<bool> choose_members();
  void propose(const std::vector<bool>& chosen);
  void count_acceptances(bool repeats);
  template <typename Test>
  std::optional<Shortfall> shortfall_of(Test is_in);
  void give_up(Shortfall shortfall);
  void announce();
  void take_promise(const ShrinkMessage& promise, Bytes lost);

  // ---- Every member's
  void send_list(Peer& peer, uint32_t their_parent, Type type, uint32_t ballot);
  void take_list(Peer& peer, const ShrinkMessage& part, Bytes payload);
  void promise(Peer& peer, uint32_t their_parent, uint32_t ballot);
  void take_withdrawal(const Peer& peer, const ShrinkMessage& news, Bytes payload);

  Messenger& messenger_;
  Failures& failures_;
  const uint32_t parent_id_;
  const uint32_t number_;
  const uint32_t child_id_;
  const int rank_;
  std::vector<Candidate> candidates_;
  Instant deadline_;

  uint32_t ballot_ = 0;
  uint32_t promised_ = 0;
  Instant leader_heard_;  // or when the ballot, or this leader's proposal, opened
  Instant next_questions_;
  std::optional<Instant> short_since_;
  bool proposing_ = false;
  bool has_news_ = false;

  Runs list_;  // accepted, or decided
  std::optional<uint32_t> accepted_in_;
  bool decided_ = false;
  std::optional<Shortfall> shortfall_;
};

}  // namespace ferry
