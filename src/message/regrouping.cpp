// In every envelope, `context` and `size` are the receiver's and the sender's id of the parent,
// `tag` is the regrouping's number and `digest` the ballot.
#include "message/regrouping.hpp"

#include "message/exchange.hpp"

namespace ferry {
namespace {

// After the deadline, a rank that is there has this long to say so.
constexpr Duration answering_time = 1s;

}  // namespace

Regrouping::Regrouping(Exchange& exchange, Context& parent, uint32_t child_id, Duration timeout)
    : exchange_(exchange),
      parent_id_(parent.id),
      number_(++parent.regroupings),
      child_id_(child_id),
      rank_(parent.rank),
      deadline_(Clock::now() + timeout),
      leader_heard_(Clock::now()),
      decided_(number_ <= parent.regroupings_missed) {
  for (const Member& member : parent.members) candidates_.push_back({member, std::nullopt});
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

void Regrouping::ask(int rank, Kind kind) {
  const Member& member = candidate(rank).in_parent;
  Envelope question = note(kind, member.context, ballot_);
  question.op = Clock::now() >= deadline_ ? 1 : 0;
  exchange_.seek(member.world_rank, question);
}

void Regrouping::open_ballot(uint32_t ballot) {
  ballot_ = ballot;
  leader_heard_ = next_questions_ = Clock::now();
}

void Regrouping::advance() {
  has_news_ = false;
  if (decided_) return;
  // After being stopped or starved, this rank has yet to read what the others said meanwhile.
  const Instant now = Clock::now();
  if (now - std::exchange(last_advance_, now) > answering_time) leader_heard_ = now;
  const auto is_missing = [&] {
    return is_gone(leader()) || Clock::now() > std::max(deadline_, leader_heard_ + answering_time);
  };
  while (leader() != rank_ && is_missing()) open_ballot(ballot_ + 1);

  const bool repeats = Clock::now() >= next_questions_;
  if (repeats) next_questions_ = Clock::now() + period;
  if (leader() == rank_) return lead(repeats);
  if (repeats) ask(leader(), Kind::inquiry);
}

void Regrouping::lead(bool repeats) {
  if (std::exchange(promised_, ballot_) != ballot_) {
    for (Candidate& other : candidates_) other.answer.reset();
  }
  candidate(rank_).answer = child_id_;
  bool complete = true;
  for (int rank = 0; rank < size(); ++rank) {
    if (candidate(rank).answer || is_gone(rank)) continue;
    complete = false;
    if (repeats) ask(rank, Kind::muster);
  }
  if (complete || Clock::now() > std::max(deadline_, leader_heard_ + answering_time)) decide();
}

void Regrouping::decide() {
  list_.clear();
  for (int rank = 0; rank < size(); ++rank) {
    const std::optional<uint32_t> id = candidate(rank).answer;
    if (!id || is_gone(rank)) continue;
    const bool continues = !list_.empty() && list_.back().context == *id &&
                           list_.back().first + list_.back().count == rank;
    if (!continues) list_.push_back({rank, 0, *id});
    ++list_.back().count;
  }
  decided_ = true;
  announce();
}

// Also to those that are left out, so that they do not form a group of their own.
void Regrouping::announce() {
  for (int rank = 0; rank < size(); ++rank) {
    const Member& member = candidate(rank).in_parent;
    if (rank != rank_) send_list(member.world_rank, member.context, ballot_);
  }
}

// In parts: `root` is a part's place, and `count` the whole list's length.
void Regrouping::send_list(int world_rank, uint32_t their_parent, uint32_t ballot) {
  constexpr size_t runs_per_note = whole_payload_limit / sizeof(Run);
  Envelope part = note(Kind::list, their_parent, ballot);
  part.count = list_.size();
  for (size_t first = 0; first < list_.size(); first += runs_per_note) {
    part.root = static_cast<int32_t>(first);
    const std::span runs(&list_[first], std::min(runs_per_note, list_.size() - first));
    exchange_.tell(world_rank, part, std::as_bytes(runs));
  }
}

void Regrouping::take_list(const Envelope& envelope, Bytes payload) {
  if (envelope.digest < promised_) return;
  if (envelope.root == 0) {
    list_.clear();
    list_source_ = envelope.source;
  }
  if (envelope.source != list_source_ || static_cast<size_t>(envelope.root) != list_.size()) return;
  for (; payload.size() >= sizeof(Run); payload = payload.subspan(sizeof(Run))) {
    list_.push_back(read_as<Run>(payload));
  }
  decided_ = list_.size() == envelope.count;
  if (decided_ && leader() == rank_) announce();
}

// With the members that this rank has lost: it can never talk to those again, even if they are
// back.
void Regrouping::answer_muster(int world_rank, uint32_t their_parent, uint32_t ballot) {
  std::vector<int32_t> lost;
  for (int rank = 0; rank < size(); ++rank) {
    if (exchange_.has_lost(candidate(rank).in_parent.world_rank)) lost.push_back(rank);
  }
  exchange_.tell(world_rank, note(Kind::present, their_parent, ballot),
                 std::as_bytes(std::span(lost)));
}

void Regrouping::take_answer(const Envelope& envelope, Bytes lost) {
  if (is_gone(envelope.source)) return;
  candidate(envelope.source).answer = static_cast<uint32_t>(envelope.count);
  for (; lost.size() >= sizeof(int32_t); lost = lost.subspan(sizeof(int32_t))) {
    if (const auto rank = read_as<int32_t>(lost); rank != rank_) candidate(rank).withdrawn = true;
  }
}

void Regrouping::take(int world_rank, const Envelope& envelope, Bytes payload) {
  const auto their_parent = static_cast<uint32_t>(envelope.size);
  const uint32_t ballot = envelope.digest;
  const bool is_question = envelope.kind == Kind::muster || envelope.kind == Kind::inquiry;
  if (decided_) {
    if (is_question) send_list(world_rank, their_parent, ballot);
    return;
  }
  has_news_ = true;
  if (is_question && ballot > ballot_) open_ballot(ballot);
  if (envelope.source == leader()) leader_heard_ = Clock::now();
  switch (envelope.kind) {
    case Kind::muster:
      if (ballot < promised_) return;
      promised_ = ballot;
      return answer_muster(world_rank, their_parent, ballot);
    case Kind::inquiry:
      // The first deadline to pass is everyone's.
      if (envelope.op != 0) deadline_ = std::min(deadline_, Clock::now());
      if (leader() == rank_ && promised_ == ballot_) return ask(envelope.source, Kind::muster);
      return exchange_.tell(world_rank, note(Kind::present, their_parent, UINT32_MAX));
    case Kind::present:
      if (ballot == ballot_) take_answer(envelope, payload);
      return;
    case Kind::withdrawn:
      for (Candidate& other : candidates_)
        other.withdrawn |= other.in_parent.world_rank == world_rank;
      return;
    default: return take_list(envelope, payload);
  }
}

void Regrouping::take_stray(Exchange& exchange, Context* parent, int world_rank,
                            const Envelope& envelope) {
  const bool may_come = parent != nullptr && envelope.tag > parent->regroupings;
  if (envelope.kind == Kind::list && may_come) {
    parent->regroupings_missed = std::max(parent->regroupings_missed, envelope.tag);
    // A rank that the others have lost hears of their failure in no other way.
    exchange.fail_context(
        *parent,
        {FERRY_ERR_PEER_LOST, join("the other ranks of \"", parent->name,
                                   "\" have gone on without rank ", parent->rank)},
        Exchange::Spread::no);
  }
  if ((envelope.kind != Kind::muster && envelope.kind != Kind::inquiry) || may_come) return;
  exchange.tell(world_rank, {.context = static_cast<uint32_t>(envelope.size),
                             .tag = envelope.tag,
                             .source = -1,
                             .kind = Kind::withdrawn});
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
