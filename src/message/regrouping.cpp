// In every envelope, `context` and `size` are the receiver's and the sender's id of the parent,
// `tag` is the regrouping's number and `digest` the ballot.
#include "message/regrouping.hpp"

#include <algorithm>

#include "base/awake_clock.hpp"
#include "message/exchange.hpp"

namespace ferry {
namespace {

// After the deadline, a rank that is there has this long to say so.
constexpr Duration answering_time = 1s;
// For the news that a lost rank has died, which may yet make a quorum.
constexpr Duration obituary_time = 2s;

}  // namespace

Regrouping::Regrouping(Exchange& exchange, Context& parent, uint32_t child_id, Duration timeout)
    : exchange_(exchange),
      parent_id_(parent.id),
      number_(++parent.regroupings),
      child_id_(child_id),
      rank_(parent.rank),
      deadline_(AwakeClock::now() + timeout),
      leader_heard_(AwakeClock::now()),
      decided_(number_ <= parent.regroupings_missed) {
  for (const Member& member : parent.members) candidates_.emplace_back().in_parent = member;
}

Envelope Regrouping::note(Kind kind, uint32_t their_parent, uint32_t ballot) const {
  return {.size = parent_id_,
          .count = child_id_,
          .context = their_parent,
          .tag = number_,
          .source = rank_,
          .digest = ballot,
          .kind = kind};
}

bool Regrouping::is_gone(int rank) {
  return candidate(rank).withdrawn || exchange_.has_lost(candidate(rank).in_parent.world_rank);
}

bool Regrouping::is_out_for_good(int rank) {
  return candidate(rank).out_for_good ||
         exchange_.is_out_for_good(candidate(rank).in_parent.world_rank);
}

bool Regrouping::is_overdue() const {
  return AwakeClock::now() > std::max(deadline_, leader_heard_ + answering_time);
}

void Regrouping::ask(int rank, Kind kind) {
  const Member& member = candidate(rank).in_parent;
  Envelope question = note(kind, member.context, ballot_);
  question.op = AwakeClock::now() >= deadline_ ? 1 : 0;
  exchange_.seek(member.world_rank, question);
}

void Regrouping::open_ballot(uint32_t ballot) {
  ballot_ = ballot;
  proposing_ = false;
  leader_heard_ = next_questions_ = AwakeClock::now();
}

void Regrouping::advance() {
  has_news_ = false;
  if (ended()) return;
  while (leader() != rank_ && (is_gone(leader()) || is_overdue())) open_ballot(ballot_ + 1);
  const bool repeats = AwakeClock::now() >= next_questions_;
  if (repeats) next_questions_ = AwakeClock::now() + period;
  if (leader() == rank_) return lead(repeats);
  if (repeats) ask(leader(), Kind::inquiry);
}

void Regrouping::lead(bool repeats) {
  if (std::exchange(promised_, ballot_) != ballot_) {
    for (Candidate& other : candidates_) other.answer.reset();
  }
  if (!proposing_) muster(repeats);
  if (proposing_) count_acceptances(repeats);
}

void Regrouping::muster(bool repeats) {
  candidate(rank_).answer = child_id_;
  bool complete = true;
  for (int rank = 0; rank < size(); ++rank) {
    if (rank == rank_ || is_gone(rank)) continue;
    const std::optional<Instant>& reported = candidate(rank).reported_lost;
    complete &=
        candidate(rank).answer || (reported && AwakeClock::now() > *reported + answering_time);
    // Answers also say who has died.
    if (repeats && (!candidate(rank).answer || short_since_)) ask(rank, Kind::muster);
  }
  if (!complete && !is_overdue()) return;
  const std::vector<bool> chosen = choose_members();
  const auto shortfall = shortfall_of([&](int rank) { return chosen[static_cast<size_t>(rank)]; });
  if (!shortfall) return propose(chosen);
  if (!short_since_) short_since_ = AwakeClock::now();
  if (AwakeClock::now() > *short_since_ + obituary_time) give_up(*shortfall);
}

// Those that have answered. Two of which one has lost the other can never talk again, so the rank
// that is in most such pairs is dropped until none is left.
std::vector<bool> Regrouping::choose_members() {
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
void Regrouping::propose(const std::vector<bool>& chosen) {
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
    send_list(other.in_parent.world_rank, other.in_parent.context, proposal, ballot_);
  }
}

void Regrouping::count_acceptances(bool repeats) {
  if (!shortfall_of([&](int rank) { return candidate(rank).accepted; })) {
    decided_ = true;
    return announce();
  }
  bool awaits_more = false;
  for (int rank = 0; rank < size(); ++rank) {
    if (!candidate(rank).answer || candidate(rank).accepted || is_gone(rank)) continue;
    awaits_more = true;
    if (repeats) ask(rank, Kind::muster);  // so that its silence counts
  }
  if (!awaits_more || is_overdue()) open_ballot(ballot_ + static_cast<uint32_t>(size()));
}

// Nothing, if they are a quorum.
template <typename Test>
std::optional<Regrouping::Shortfall> Regrouping::shortfall_of(Test is_in) {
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

void Regrouping::give_up(Shortfall shortfall) {
  shortfall_ = shortfall;
  for (int rank = 0; rank < size(); ++rank) {
    if (rank == rank_ || !candidate(rank).answer) continue;
    Envelope news = note(Kind::withdrawn, candidate(rank).in_parent.context, ballot_);
    news.op = for_lack_of_a_quorum;
    exchange_.tell(candidate(rank).in_parent.world_rank, news, bytes_of(shortfall));
  }
}

// Also to those that are left out, who may hear of it in no other way.
void Regrouping::announce() {
  for (int rank = 0; rank < size(); ++rank) {
    const Member& member = candidate(rank).in_parent;
    if (rank != rank_) send_list(member.world_rank, member.context, decision, ballot_);
  }
}

// In parts: `root` is a part's place, and `count` the whole list's length.
void Regrouping::send_list(int world_rank, uint32_t their_parent, ListIs what, uint32_t ballot) {
  constexpr size_t runs_per_note = whole_payload_limit / sizeof(Run);
  Envelope part = note(Kind::list, their_parent, ballot);
  part.count = list_.size();
  part.op = what;
  for (size_t first = 0; first < list_.size(); first += runs_per_note) {
    part.root = static_cast<int32_t>(first);
    const std::span runs(&list_[first], std::min(runs_per_note, list_.size() - first));
    exchange_.tell(world_rank, part, std::as_bytes(runs));
  }
}

void Regrouping::take_list(int world_rank, const Envelope& envelope, Bytes payload) {
  Runs& runs = candidate(envelope.source).arriving;
  if (envelope.root == 0) runs.clear();
  if (static_cast<size_t>(envelope.root) != runs.size()) return;
  for (; payload.size() >= sizeof(Run); payload = payload.subspan(sizeof(Run))) {
    runs.push_back(read_as<Run>(payload));
  }
  if (runs.size() < envelope.count) return;

  const uint32_t ballot = envelope.digest;
  if (envelope.op == proposal && ballot < promised_) return;
  if (envelope.op == earlier_acceptance && accepted_in_ && ballot <= *accepted_in_) return;
  list_ = std::exchange(runs, {});
  accepted_in_ = ballot;
  decided_ = envelope.op == decision;
  if (decided_ && leader() == rank_) announce();
  if (envelope.op != proposal) return;
  exchange_.tell(world_rank, note(Kind::accepted, static_cast<uint32_t>(envelope.size), ballot));
}

// With the members that this rank has lost: it can never talk to those again, even if they are
// back. One that is out for good is given as its complement.
void Regrouping::answer_muster(int world_rank, uint32_t their_parent, uint32_t ballot) {
  if (accepted_in_) send_list(world_rank, their_parent, earlier_acceptance, *accepted_in_);
  std::vector<int32_t> lost;
  for (int rank = 0; rank < size(); ++rank) {
    if (!exchange_.has_lost(candidate(rank).in_parent.world_rank)) continue;
    lost.push_back(is_out_for_good(rank) ? ~rank : rank);
  }
  exchange_.tell(world_rank, note(Kind::present, their_parent, ballot),
                 std::as_bytes(std::span(lost)));
}

void Regrouping::take_answer(const Envelope& envelope, Bytes lost) {
  Candidate& answering = candidate(envelope.source);
  answering.answer = static_cast<uint32_t>(envelope.count);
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

void Regrouping::take_withdrawal(int world_rank, const Envelope& envelope, Bytes payload) {
  if (envelope.op == for_lack_of_a_quorum && envelope.digest >= promised_) {
    shortfall_ = read_as<Shortfall>(payload);
  }
  for (Candidate& other : candidates_) {
    if (other.in_parent.world_rank != world_rank) continue;
    other.withdrawn = true;
    other.out_for_good |= envelope.op == for_good;
  }
}

void Regrouping::take(int world_rank, const Envelope& envelope, Bytes payload) {
  const auto their_parent = static_cast<uint32_t>(envelope.size);
  const uint32_t ballot = envelope.digest;
  const bool is_question = envelope.kind == Kind::muster || envelope.kind == Kind::inquiry;
  if (ended()) {
    if (is_question && decided_) send_list(world_rank, their_parent, decision, ballot);
    return;
  }
  has_news_ = true;
  if (is_question && ballot > ballot_) open_ballot(ballot);
  if (envelope.source == leader()) leader_heard_ = AwakeClock::now();
  switch (envelope.kind) {
    case Kind::muster:
      if (ballot < promised_) return;
      promised_ = ballot;
      return answer_muster(world_rank, their_parent, ballot);
    case Kind::inquiry:
      // The first deadline to pass is everyone's.
      if (envelope.op != 0) deadline_ = std::min(deadline_, AwakeClock::now());
      if (leader() == rank_ && promised_ == ballot_) return ask(envelope.source, Kind::muster);
      return exchange_.tell(world_rank, note(Kind::present, their_parent, UINT32_MAX));
    case Kind::present:
      if (ballot == ballot_ && promised_ == ballot_ && !proposing_) take_answer(envelope, payload);
      return;
    case Kind::accepted:
      candidate(envelope.source).accepted |= proposing_ && ballot == ballot_;
      return;
    case Kind::withdrawn: return take_withdrawal(world_rank, envelope, payload);
    default: return take_list(world_rank, envelope, payload);
  }
}

void Regrouping::take_stray(Exchange& exchange, Context* parent, int world_rank,
                            const Envelope& envelope) {
  const bool is_new = parent != nullptr && envelope.tag > parent->regroupings;
  if (envelope.kind == Kind::list && envelope.op == decision && is_new) {
    parent->regroupings_missed = std::max(parent->regroupings_missed, envelope.tag);
    // A rank that the others have lost hears of their failure in no other way.
    exchange.fail_context(
        *parent,
        {FERRY_ERR_PEER_LOST, join("the other ranks of \"", parent->name,
                                   "\" have gone on without rank ", parent->rank)},
        Exchange::Spread::no);
  }
  const bool may_come = is_new && !parent->left;
  if ((envelope.kind != Kind::muster && envelope.kind != Kind::inquiry) || may_come) return;
  const bool has_regrouped =
      parent != nullptr ? parent->regroupings > 0 : exchange.had_regrouped(envelope.context);
  exchange.tell(world_rank, {.context = static_cast<uint32_t>(envelope.size),
                             .tag = envelope.tag,
                             .source = -1,
                             .kind = Kind::withdrawn,
                             .op = has_regrouped ? perhaps_to_another_group : for_good});
}

std::vector<Member> Regrouping::take_members() {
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
