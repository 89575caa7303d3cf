// Recursive doubling: in each round a rank hears from one twice as far away as the last.
//
// log2(P) rounds. A reduction sends the whole vector in each, so it suits small messages. Where P
// is no power of two, all_reduce and all_gather pair off the surplus ranks, for two rounds more.
// The barrier is by dissemination, with several peers a round.
#include "collective/families.hpp"

namespace ferry::doubling {
namespace {

// Where ranks share cores, each round costs a context switch, while each further message costs
// little.
constexpr int one_round_barrier_ranks = 8;
constexpr int barrier_radix = 4;

// Leaves in `target` the sum of the sources of members `first` to team.me.
void scan(Plan& plan, const Team& team, int first, Slice target, Slice source, size_t count) {
  Alternating sums(plan, count);
  Spare landing(plan, count);
  Slice sum = source;
  for (int distance = 1; distance < team.size - first; distance *= 2) {
    const int from = team.me - distance;
    const bool sends = team.me + distance < team.size;
    if (sends) plan.send(team.me + distance, sum, count);
    if (from >= first) {
      const bool last = from - distance < first && !sends;
      const Slice next = last ? target : sums.next(Form::partial);
      const Form form = distance == 1 || from == first ? source.form : Form::partial;
      plan.receive_reduce(from, next, sum, landing.as(form), count);
      sum = next;
    }
    plan.end_round();
  }
  // The sum stayed in its partial form for as long as other ranks needed it.
  if (sum != target) plan.convert(target, sum, count);
  plan.end_round();
}

// What a surplus rank does: it sends its data to its partner, and waits for the result.
void sit_out(Plan& plan, int partner, Slice given, size_t given_count, Slice outcome,
             size_t outcome_count) {
  plan.send(partner, given, given_count);
  plan.end_round();
  plan.receive(partner, outcome, outcome_count);
  plan.end_round();
}

void barrier(Plan& plan, const Team& team) {
  const int radix = team.size <= one_round_barrier_ranks ? team.size : barrier_radix;
  for (int64_t stride = 1; stride < team.size; stride *= radix) {
    const int64_t end = std::min<int64_t>(stride * radix, team.size);
    for (int64_t distance = stride; distance < end; distance += stride) {
      plan.send(team.ahead(static_cast<int>(distance)), plan.in(), 0);
    }
    for (int64_t distance = stride; distance < end; distance += stride) {
      plan.receive(team.behind(static_cast<int>(distance)), plan.out(), 0);
    }
    plan.end_round();
  }
}

void all_reduce(Plan& plan, const Team& team, Slice target, Slice source, size_t count,
                bool in_place) {
  const PowerOfTwoFold fold(team.size);
  if (!fold.is_seated(team.me)) {
    return sit_out(plan, team.me - 1, source, count, target, count);
  }
  Alternating sums(plan, count);
  Spare landing(plan, count);
  Slice sum = source;
  if (fold.is_paired(team.me)) {
    sum = sums.next(Form::partial);
    plan.receive_reduce(team.me + 1, sum, source, landing.as(source.form), count);
    plan.end_round();
  }
  for (int distance = 1; distance < fold.seats(); distance *= 2) {
    const int peer = fold.member_at(fold.seat_of(team.me) ^ distance);
    const Form form = distance == 1 && !fold.is_paired(peer) ? source.form : Form::partial;
    const bool last = 2 * distance == fold.seats();
    const bool sending_target = in_place && sum == source;
    const Slice next =
        last && !sending_target ? target : sums.next(last ? target.form : Form::partial);
    plan.send(peer, sum, count);
    plan.receive_reduce(peer, next, sum, landing.as(form), count);
    plan.end_round();
    sum = next;
  }
  if (fold.is_paired(team.me)) plan.send(team.me + 1, sum, count);
  place(plan, target, sum, count);
  plan.end_round();
}

}  // namespace

bool build_barrier(const Pass& pass) {
  barrier(pass.plan, pass.everyone());
  return false;
}

bool build_all_gather(const Pass& pass) {
  const Call& call = pass.call;
  Plan& plan = pass.plan;
  const Blocks blocks = pass.out_blocks();
  const Block all = blocks[Interval{0, call.size}];
  const PowerOfTwoFold fold(call.size);
  if (!fold.is_seated(call.rank)) {
    sit_out(plan, call.rank - 1, pass.contribution(), call.count, plan.out(), all.count);
    return false;
  }
  const bool paired = fold.is_paired(call.rank);
  if (paired) receive_block(plan, call.rank + 1, plan.out(), blocks[call.rank + 1]);
  place(plan, plan.out(blocks[call.rank].offset), pass.contribution(), call.count);
  plan.end_round();

  const int seat = fold.seat_of(call.rank);
  for (int width = 1; width < fold.seats(); width *= 2) {
    const int peer = fold.member_at(seat ^ width);
    send_block(plan, peer, plan.out(), blocks[fold.members_around(seat, width)]);
    receive_block(plan, peer, plan.out(), blocks[fold.members_around(seat ^ width, width)]);
    plan.end_round();
  }
  if (paired) send_block(plan, call.rank + 1, plan.out(), all);
  plan.end_round();
  return false;
}

bool build_all_reduce(const Pass& pass) {
  Plan& plan = pass.plan;
  const Segment segment = pass.segment(pass.call.count);
  all_reduce(plan, pass.everyone(), plan.out(segment.offset), plan.in(segment.offset),
             segment.count, pass.call.in_place);
  return segment.more;
}

bool build_scan(const Pass& pass) {
  Plan& plan = pass.plan;
  const Segment segment = pass.segment(pass.call.count);
  scan(plan, pass.everyone(), 0, plan.out(segment.offset), plan.in(segment.offset), segment.count);
  return segment.more;
}

// Each input moves up one rank, and ranks from 1 on scan what they got.
bool build_exscan(const Pass& pass) {
  Plan& plan = pass.plan;
  const int rank = pass.call.rank;
  const Segment segment = pass.segment(pass.call.count);
  const Slice target = plan.out(segment.offset);
  if (rank + 1 < pass.call.size) send_block(plan, rank + 1, plan.in(), segment);
  if (rank == 0) {
    plan.end_round();
    plan.fill_identity(target, segment.count);
    plan.end_round();
  } else {
    const Slice shifted = plan.scratch(Form::input, segment.count);
    plan.receive(rank - 1, shifted, segment.count);
    plan.end_round();
    scan(plan, pass.everyone(), 1, target, shifted, segment.count);
  }
  return segment.more;
}

}  // namespace ferry::doubling
