// Reductions with an operator of the caller's own, which need not commute.
//
// A rank only ever combines the results of two adjacent runs of ranks, so the peer's number tells
// which operand is the lower. Segments hold whole elements of the operator's.
#include "collective/choice.hpp"
#include "collective/families.hpp"

namespace ferry::custom {
namespace {

// The pieces that a seat is left with once it has met the seats that are nearer than `distance`.
Block held_by(int seat, int distance, Block whole, size_t unit) {
  for (int met = 1; met < distance; met *= 2) {
    const size_t lower = whole.count / unit / 2 * unit;
    whole = (seat & met) == 0 ? Block{whole.offset, lower}
                              : Block{whole.offset + lower, whole.count - lower};
  }
  return whole;
}

// Halves the vector while it doubles the distance, then gathers the pieces the same way back.
void all_reduce_by_halves(Plan& plan, const Team& team, Block whole, size_t unit) {
  const PowerOfTwoFold fold(team.size);
  if (!fold.is_seated(team.me)) {
    send_block(plan, team.me - 1, plan.in(), whole);
    plan.end_round();
    receive_block(plan, team.me - 1, plan.out(), whole);
    return plan.end_round();
  }
  Spare landing(plan, whole.count);
  Slice sum = plan.in();
  const auto combine_with = [&](int peer, Block part) {
    plan.receive_reduce(peer, plan.out(part.offset), plan.after(sum, part.offset),
                        landing.as(Form::input), part.count);
    plan.end_round();
    sum = plan.out();
  };
  if (fold.is_paired(team.me)) combine_with(team.me + 1, whole);

  const int seat = fold.seat_of(team.me);
  for (int distance = 1; distance < fold.seats(); distance *= 2) {
    const int peer = fold.member_at(seat ^ distance);
    send_block(plan, peer, sum, held_by(seat ^ distance, 2 * distance, whole, unit));
    combine_with(peer, held_by(seat, 2 * distance, whole, unit));
  }
  for (int distance = fold.seats() / 2; distance >= 1; distance /= 2) {
    const int peer = fold.member_at(seat ^ distance);
    send_block(plan, peer, plan.out(), held_by(seat, 2 * distance, whole, unit));
    receive_block(plan, peer, plan.out(), held_by(seat ^ distance, 2 * distance, whole, unit));
    plan.end_round();
  }
  if (fold.is_paired(team.me)) send_block(plan, team.me + 1, plan.out(), whole);
  plan.end_round();
}

bool build_all_reduce(const Pass& pass) {
  if (pass.plan.bytes(Form::input, pass.call.count) <= limit::short_vector_bytes)
    return doubling::build_all_reduce(pass);
  const Segment segment = pass.segment(pass.call.count);
  all_reduce_by_halves(pass.plan, pass.everyone(), segment, pass.call.custom_unit);
  return segment.more;
}

// In a wider tree, the root would not meet its children in the order of their distance.
bool build_reduce(const Pass& pass) {
  Plan& plan = pass.plan;
  const Segment segment = pass.segment(pass.call.count);
  tree::reduce(plan, pass.everyone(), pass.call.root, 2, plan.out(segment.offset),
               plan.in(segment.offset), segment.count);
  return segment.more;
}

}  // namespace

bool build(const Pass& pass) {
  if (pass.call.size == 1) return build_alone(pass);
  switch (pass.call.operation) {
    case Operation::all_reduce: return build_all_reduce(pass);
    case Operation::reduce: return build_reduce(pass);
    case Operation::scan: return doubling::build_scan(pass);
    case Operation::exscan: return doubling::build_exscan(pass);
    default: return ordered::build_reduce_scatter(pass);
  }
}

}  // namespace ferry::custom
