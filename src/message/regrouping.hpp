// How the living members of a communicator agree on who they are, over control messages alone.
//
// Ballot b is led by rank b % size. Its leader musters all members, waits until each has answered
// with its id for the new context or is gone, and sends everyone the list. The others ask the
// leader now and then, and go on to the next ballot if it is gone.
//
// A leader may die with its list half sent. So a member that has a list gives it to whoever asks,
// and one that has answered a muster takes no list from an earlier ballot. All get the same list.
#pragma once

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
  bool has_news() const { return has_news_ || decided_; }
  bool decided() const { return decided_; }
  // Once decided, and only once. Empty if this rank is not among them.
  std::vector<Member> take_members();

 private:
  // Consecutive ranks with one id, as most are.
  struct Run {
    int32_t first;
    int32_t count;
    uint32_t context;
  };

  struct Candidate {
    Member in_parent;
    std::optional<uint32_t> answer;  // to this rank's current muster
    bool withdrawn = false;          // or lost to another member
  };

  int size() const { return static_cast<int>(candidates_.size()); }
  int leader() const { return static_cast<int>(ballot_ % candidates_.size()); }
  Candidate& candidate(int rank) { return candidates_[static_cast<size_t>(rank)]; }
  bool is_gone(int rank);
  Envelope note(Kind kind, uint32_t their_parent, uint32_t ballot) const;
  void ask(int rank, Kind kind);
  void open_ballot(uint32_t ballot);
  void lead(bool repeats);
  void decide();
  void send_list(int world_rank, uint32_t their_parent, uint32_t ballot);
  void take_list(const Envelope& envelope, Bytes payload);
  void announce();
  void answer_muster(int world_rank, uint32_t their_parent, uint32_t ballot);
  void take_answer(const Envelope& envelope, Bytes lost);

  Exchange& exchange_;
  const uint32_t parent_id_;
  const uint32_t number_;
  const uint32_t child_id_;
  const int rank_;
  std::vector<Candidate> candidates_;
  Instant deadline_;

  uint32_t ballot_ = 0;
  uint32_t promised_ = 0;
  Instant leader_heard_;  // or when the ballot opened
  Instant next_questions_;
  Instant last_advance_;
  bool has_news_ = false;

  std::vector<Run> list_;
  int list_source_ = -1;
  bool decided_ = false;
};

}  // namespace ferry
