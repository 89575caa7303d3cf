// How the living members of a communicator agree on who they are, over control messages alone.
//
// This is Paxos. Ballot b is led by rank b % size. Its leader musters all members, and waits until
// each has answered with its id for the new context or is gone. It then proposes the list of those
// that answered, unless one of them has accepted a list in an earlier ballot. Once a quorum has
// accepted, the list is decided, and is given to everyone. The others ask the leader now and then,
// and go on to the next ballot if it is gone.
//
// A quorum is over half of the members that are not known to be out for good, or half with the
// lowest of them. Any two quorums share a member, so at most one group goes on. A silent member may
// be alive behind a cut link, and still counts.
#pragma once

#include <optional>
#include <vector>

#include "base/bytes.hpp"
#include "base/clock.hpp"
#include "message/context.hpp"

namespace ferry {

class Exchange;

class Regrouping {
 public:
  // How often `advance` wants to be called.
  static constexpr Duration period = 200ms;

  // Opens the parent's next regrouping, into the context `child_id`.
  Regrouping(Exchange& exchange, Context& parent, uint32_t child_id, Duration timeout);

  bool concerns(const Envelope& envelope) const {
    return envelope.context == parent_id_ && envelope.tag == number_;
  }
  void take(int world_rank, const Envelope& envelope, Bytes payload);
  // For a message that concerns no regrouping of this rank's. `parent` is null if it is closed.
  static void take_stray(Exchange& exchange, Context* parent, int world_rank,
                         const Envelope& envelope);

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

  // The `op` of Kind::list.
  enum ListIs : uint8_t { decision, proposal, earlier_acceptance };
  // The `op` of Kind::withdrawn.
  enum Withdrawal : uint8_t { for_good, perhaps_to_another_group, for_lack_of_a_quorum };

  struct Candidate {
    Member in_parent;
    std::optional<uint32_t> answer;        // to this rank's current muster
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
  Envelope note(Kind kind, uint32_t their_parent, uint32_t ballot) const;
  void ask(int rank, Kind kind);
  void open_ballot(uint32_t ballot);

  // ---- The leader's part
  void lead(bool repeats);
  void muster(bool repeats);
  std::vector<bool> choose_members();
  void propose(const std::vector<bool>& chosen);
  void count_acceptances(bool repeats);
  template <typename Test>
  std::optional<Shortfall> shortfall_of(Test is_in);
  void give_up(Shortfall shortfall);
  void announce();
  void take_answer(const Envelope& envelope, Bytes lost);

  // ---- Every member's
  void send_list(int world_rank, uint32_t their_parent, ListIs what, uint32_t ballot);
  void take_list(int world_rank, const Envelope& envelope, Bytes payload);
  void answer_muster(int world_rank, uint32_t their_parent, uint32_t ballot);
  void take_withdrawal(int world_rank, const Envelope& envelope, Bytes payload);

  Exchange& exchange_;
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
