// Rings: each rank passes one block to the next, P - 1 times.
//
// A rank has two peers and sends (P - 1) / P of the data, twice over in all_reduce. That is the
// least possible, but it takes P - 1 rounds, so it suits large blocks.
#include "collective/families.hpp"

namespace ferry::ring {
namespace {

void all_gather(Plan& plan, const Team& team, Slice data, const Blocks& blocks, Slice own,
                Block part = whole_block) {
  const auto of_age = [&](int age) { return part_of(blocks[team.behind(age)], part); };
  plan.send(team.ahead(1), own, of_age(0).count);
  receive_block(plan, team.behind(1), data, of_age(1));
  place(plan, plan.after(data, of_age(0).offset), own, of_age(0).count);
  plan.end_round();
  for (int age = 1; age < team.size - 1; ++age) {
    send_block(plan, team.ahead(1), data, of_age(age));
    receive_block(plan, team.behind(1), data, of_age(age + 1));
    plan.end_round();
  }
}

// The sum of `part` of a block starts just after the block's owner and goes once around.
void reduce_scatter(Plan& plan, const Team& team, Slice target, Slice source, const Blocks& blocks,
                    Block part) {
  const size_t largest = part_of({0, blocks.largest()}, part).count;
  Alternating sums(plan, largest);
  Spare landing(plan, largest);
  Block block = part_of(blocks[team.behind(1)], part);
  Slice sum = plan.after(source, block.offset);
  for (int age = 2; age <= team.size; ++age) {
    plan.send(team.ahead(1), sum, block.count);
    const Slice arriving = landing.as(sum.form);
    block = part_of(blocks[team.behind(age)], part);
    sum = age == team.size ? target : sums.next(Form::partial);
    plan.receive_reduce(team.behind(1), sum, plan.after(source, block.offset), arriving,
                        block.count);
    plan.end_round();
  }
}

}  // namespace

bool build_all_gather(const Pass& pass) {
  all_gather(pass.plan, pass.everyone(), pass.plan.out(), pass.out_blocks(), pass.contribution());
  return false;
}

bool build_reduce_scatter(const Pass& pass) {
  const Blocks blocks = pass.in_blocks();
  const Segment part = pass.segment(blocks.largest());
  const Slice target = pass.plan.out(std::min(part.offset, pass.call.count));
  reduce_scatter(pass.plan, pass.everyone(), target, pass.plan.in(), blocks, part);
  return part.more;
}

bool build_all_reduce(const Pass& pass) {
  Plan& plan = pass.plan;
  const Team team = pass.everyone();
  const Blocks pieces = Blocks::cut(pass.call.count, team.size);
  const Segment part = pass.part_of_pieces(pieces);
  const Slice own = plan.out(part_of(pieces[team.me], part).offset);
  reduce_scatter(plan, team, own, plan.in(), pieces, part);
  all_gather(plan, team, plan.out(), pieces, own, part);
  return part.more;
}

}  // namespace ferry::ring
