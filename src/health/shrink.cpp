#include "health/shrink.hpp"

namespace ferry {
namespace {

// After the deadline, a rank that is there has this long to say so.
constexpr Duration answering_time = 1s;
// For the news that a lost rank has died, which may yet make a quorum.
constexpr Duration death_news_time = 2s;

}  // namespace

Shrink::Shrink(Messenger& messenger, Failures& failures, const Context& parent, uint32_t number,
               uint32_t child_id, Duration timeout, bool missed)
    : messenger_(messenger),
      failures_(failures),
      parent_id_(parent.id),
      number_(number),
      child_id_(child_id),
      rank_(parent.rank),
      deadline_(AwakeClock::now() + timeout),
      leader_heard_(AwakeClock::now()),
      decided_(missed) {
  for (const Member& member : parent.members) candidates_.emplace_back().in_parent = member;
}

ShrinkMessage Shrink::message(Type type, uint32_t their_parent, uint32_t ballot) const {
  return {type, their_parent, parent_id_, child_id_, number_, ballot, rank_};
}

bool Shrink::has_lost(int rank) {
  const Peer* peer = messenger_.links.find(candidate(rank).in_parent.world_rank);
  return peer != nullptr && (peer->lost || failures_.health_of(*peer).may_leave);
}

bool Shrink::is_gone(int rank) { return candidate(rank).withdrawn || has_lost(rank); }

// It is in no group, and never will be.
bool Shrink::is_out_for_good(int rank) {
  if (candidate(rank).out_for_good) return true;
  const Peer* peer = messenger_.links.find(candidate(rank).in_parent.world_rank);
  if (peer == nullptr) return false;
  const PeerHealth& health = failures_.health_of(*peer);
  return (health.may_leave || health.has_died) && !health.has_shrunk;
}

bool Shrink::is_overdue() const {
  return AwakeClock::now() > std::max(deadline_, leader_heard_ + answering_time);
}

// A question is repeated until it is answered, or that rank is lost.
void Shrink::ask(int rank, Type type) {
  Peer& peer = peer_of(rank);
  failures_.health_of(peer).awaited = true;
  if (peer.unsent_control.empty())
    messenger_.control.send(peer, message(type, candidate(rank).in_parent.context, ballot_));
}

void Shrink::open_ballot(uint32_t ballot) {
  ballot_ = ballot;
  proposing_ = false;
  leader_heard_ = next_questions_ = AwakeClock::now();
}

void Shrink::advance() {
  has_news_ = false;
  if (ended()) return;
  while (leader() != rank_ && (is_gone(leader()) || is_overdue())) open_ballot(ballot_ + 1);
  const bool repeats = AwakeClock::now() >= next_questions_;
  if (repeats) next_questions_ = AwakeClock::now() + period;
  if (leader() == rank_) return lead(repeats);
  if (repeats)
    ask(leader(), AwakeClock::now() >= deadline_ ? Type::overdue_inquiry : Type::inquiry);
}

void Shrink::lead(bool repeats) {
  if (std::exchange(promised_, ballot_) != ballot_) {
    for (Candidate& other : candidates_) other.answer.reset();
  }
  if (!proposing_) prepare(repeats);
  if (proposing_) count_acceptances(repeats);
}

void Shrink::prepare(bool repeats) {
  candidate(rank_).answer = child_id_;
  bool complete = true;
  for (int rank = 0; rank < size(); ++rank) {
    if (rank == rank_ || is_gone(rank)) continue;
    const std::optional<Instant>& reported = candidate(rank).reported_lost;
    complete &=
        candidate(rank).answer || (reported && AwakeClock::now() > *reported + answering_time);
    // Answers also say who has died.
    if (repeats && (!candidate(rank).answer || short_since_)) ask(rank, Type::prepare);
  }
  if (!complete && !is_overdue()) return;
  const std::vector<bool> chosen = choose_members();
  const auto shortfall = shortfall_of([&](int rank) { return chosen[static_cast<size_t>(rank)]; });
  if (!shortfall) return propose(chosen);
  if (!short_since_) short_since_ = AwakeClock::now();
  if (AwakeClock::now() > *short_since_ + death_news_time) give_up(*shortfall);
}

// Those that have answered. Two of which one has lost the other can never talk again, so the rank
// that is in most such pairs is dropped until none is left.
std::vector<bool> Shrink::choose_members() {
  std::vector<bool> chosen(candidates_.size());
  for (int rank = 0; rank < size(); ++rank)
    chosen[static_cast<size_t>(rank)] = candidate(rank).answer && !is_gone(rank);
  for (;;) {
    std::vector<int> conflicts(chosen.size());
    for (size_t one = 0; one < chosen.size(); ++one) {
      for (const size_t other : candidates_[one].has_lost) {
        if (!chosen[one] || !chosen[other]) continue;
        conflicts[one] += 2;
        conflicts[other] += 3;  // other things being equal, the one that was lost goes
      }
    }
    conflicts[static_cast<size_t>(rank_)] = 0;
    const auto worst = std::ranges::max_element(conflicts);
    if (*worst == 0) return chosen;
    chosen[static_cast<size_t>(worst - conflicts.begin())] = false;
  }
}

// A list that anyone has accepted may have been decided, so it is proposed again.
void Shrink::propose(const std::vector<bool>& chosen) {
  for (int rank = 0; rank < size() && !accepted_in_; ++rank) {
    const std::optional<uint32_t> id = candidate(rank).answer;
    if (!id || !chosen[static_cast<size_t>(rank)]) continue;
    const bool continues = !list_.empty() && list_.back().context == *id &&
                           list_.back().first + list_.back().count == rank;
    if (!continues) list_.push_back({rank, 0, *id});
    ++list_.back().count;
  }
  accepted_in_ = ballot_;
  proposing_ = true;
  leader_heard_ = AwakeClock::now();
  for (int rank = 0; rank < size(); ++rank) {
    Candidate& other = candidate(rank);
    other.accepted = rank == rank_;
    if (other.accepted || !other.answer) continue;
    send_list(peer_of(rank), other.in_parent.context, Type::proposal, ballot_);
  }
}

void Shrink::count_acceptances(bool repeats) {
  if (!shortfall_of([&](int rank) { return candidate(rank).accepted; })) {
    decided_ = true;
    return announce();
  }
  bool awaits_more = false;
  for (int rank = 0; rank < size(); ++rank) {
    if (!candidate(rank).answer || candidate(rank).accepted || is_gone(rank)) continue;
    awaits_more = true;
    if (repeats) ask(rank, Type::prepare);  // so that its silence counts
  }
  if (!awaits_more || is_overdue()) open_ballot(ballot_ + static_cast<uint32_t>(size()));
}

// Nothing, if they are a quorum.
template <typename Test>
std::optional<Shrink::Shortfall> Shrink::shortfall_of(Test is_in) {
  Shortfall counts{0, 0};
  bool has_lowest = false;
  for (int rank = 0; rank < size(); ++rank) {
    if (rank != rank_ && is_out_for_good(rank)) continue;
    if (counts.perhaps_alive++ == 0) has_lowest = is_in(rank);
    if (is_in(rank)) ++counts.present;
  }
  if (2 * counts.present + (has_lowest ? 1 : 0) > counts.perhaps_alive) return std::nullopt;
  return counts;
}

void Shrink::give_up(Shortfall shortfall) {
  shortfall_ = shortfall;
  for (int rank = 0; rank < size(); ++rank) {
    if (rank == rank_ || !candidate(rank).answer) continue;
    messenger_.control.send(peer_of(rank),
                            message(Type::no_quorum, candidate(rank).in_parent.context, ballot_),
                            bytes_of(shortfall));
  }
}

// Also to those that are left out, who may hear of it in no other way.
void Shrink::announce() {
  for (int rank = 0; rank < size(); ++rank) {
    if (rank != rank_)
      send_list(peer_of(rank), candidate(rank).in_parent.context, Type::decision, ballot_);
  }
}

void Shrink::send_list(Peer& peer, uint32_t their_parent, Type type, uint32_t ballot) {
  constexpr uint32_t runs_per_part = whole_payload_limit / sizeof(Run);
  ShrinkMessage part = message(type, their_parent, ballot);
  part.all_runs = static_cast<uint32_t>(list_.size());
  for (; part.first_run < part.all_runs; part.first_run += runs_per_part) {
    const std::span runs(&list_[part.first_run],
                         std::min(runs_per_part, part.all_runs - part.first_run));
    messenger_.control.send(peer, part, std::as_bytes(runs));
  }
}

void Shrink::take_list(Peer& peer, const ShrinkMessage& part, Bytes payload) {
  Runs& runs = candidate(part.source).arriving;
  if (part.first_run == 0) runs.clear();
  if (part.first_run != runs.size()) return;
  for (; payload.size() >= sizeof(Run); payload = payload.subspan(sizeof(Run)))
    runs.push_back(read_as<Run>(payload));
  if (runs.size() < part.all_runs) return;

  if (part.type == Type::proposal && part.ballot < promised_) return;
  if (part.type == Type::earlier_acceptance && accepted_in_ && part.ballot <= *accepted_in_) return;
  list_ = std::exchange(runs, {});
  accepted_in_ = part.ballot;
  decided_ = part.type == Type::decision;
  if (decided_ && leader() == rank_) announce();
  if (part.type == Type::proposal)
    messenger_.control.send(peer, message(Type::accepted, part.senders_parent, part.ballot));
}

// A promise lists the members that this rank has lost, since it can never talk to them again. It
// gives ~rank for one that is out for good.
void Shrink::promise(Peer& peer, uint32_t their_parent, uint32_t ballot) {
  promised_ = ballot;
  if (accepted_in_) send_list(peer, their_parent, Type::earlier_acceptance, *accepted_in_);
  std::vector<int32_t> lost;
  for (int rank = 0; rank < size(); ++rank) {
    if (has_lost(rank)) lost.push_back(is_out_for_good(rank) ? ~rank : rank);
  }
  messenger_.control.send(peer, message(Type::promise, their_parent, ballot),
                          std::as_bytes(std::span(lost)));
}

void Shrink::take_promise(const ShrinkMessage& promise, Bytes lost) {
  Candidate& answering = candidate(promise.source);
  answering.answer = promise.senders_child;
  answering.has_lost.clear();
  for (; lost.size() >= sizeof(int32_t); lost = lost.subspan(sizeof(int32_t))) {
    const auto entry = read_as<int32_t>(lost);
    Candidate& named = candidate(entry < 0 ? ~entry : entry);
    if (entry < 0) {
      named.withdrawn = named.out_for_good = true;
    } else {
      answering.has_lost.push_back(static_cast<size_t>(entry));
      if (!named.reported_lost) named.reported_lost = AwakeClock::now();
    }
  }
}

void Shrink::take_withdrawal(const Peer& peer, const ShrinkMessage& news, Bytes payload) {
  if (news.type == Type::no_quorum && news.ballot >= promised_)
    shortfall_ = read_as<Shortfall>(payload);
  for (Candidate& other : candidates_) {
    if (other.in_parent.world_rank != peer.rank) continue;
    other.withdrawn = true;
    other.out_for_good |= news.type == Type::out_for_good;
  }
}

void Shrink::take(Peer& peer, const ShrinkMessage& theirs, Bytes payload) {
  const uint32_t ballot = theirs.ballot;
  if (ended()) {
    if (theirs.is_question() && decided_)
      send_list(peer, theirs.senders_parent, Type::decision, ballot);
    return;
  }
  has_news_ = true;
  if (theirs.is_question() && ballot > ballot_) open_ballot(ballot);
  if (theirs.source == leader()) leader_heard_ = AwakeClock::now();
  switch (theirs.type) {
    case Type::overdue_inquiry:  // the first deadline to pass is everyone's
      deadline_ = std::min(deadline_, AwakeClock::now());
      [[fallthrough]];
    case Type::inquiry:
      if (leader() == rank_ && promised_ == ballot_) return ask(theirs.source, Type::prepare);
      // A promise for no ballot only shows that this rank is alive.
      return messenger_.control.send(peer,
                                     message(Type::promise, theirs.senders_parent, UINT32_MAX));
    case Type::prepare:
      if (ballot >= promised_) promise(peer, theirs.senders_parent, ballot);
      return;
    case Type::promise:
      if (ballot == ballot_ && promised_ == ballot_ && !proposing_) take_promise(theirs, payload);
      return;
    case Type::accepted:
      candidate(theirs.source).accepted |= proposing_ && ballot == ballot_;
      return;
    case Type::earlier_acceptance:
    case Type::proposal:
    case Type::decision: return take_list(peer, theirs, payload);
    default: return take_withdrawal(peer, theirs, payload);
  }
}

std::vector<Member> Shrink::take_members() {
  std::vector<Member> members;
  bool included = false;
  for (const Run& run : list_) {
    for (int rank = run.first; rank < run.first + run.count; ++rank) {
      members.push_back({candidate(rank).in_parent.world_rank, run.context});
      included |= rank == rank_;
    }
  }
  candidates_ = std::vector<Candidate>();  // only the list is needed from now on
  return included ? members : std::vector<Member>();
}

}  // namespace ferry
