// Reduce-scatter by recursive halving, then an all-gather or a gather of the finished pieces.
//
// Ranks stand in a circle, and each starts out responsible for every piece, from its own onwards.
// In each round it hands the far half to the rank whose piece begins that half. At any P this
// takes 2 ceil(log2 P) rounds and sends 2 (P - 1) / P of the data, as little as a ring.
#include "collective/families.hpp"

namespace ferry::halving {
namespace {

// Leaves each member's piece of the sum at its place in `target`.
void reduce_scatter(Plan& plan, const Team& team, Slice target, Slice source,
                    const Blocks& pieces) {
  Spare partial(plan, pieces.total(team.size));
  Spare landing(plan, pieces.total(team.size / 2));  // the first pieces are the longest
  Slice sum = source;
  for (int held = team.size; held > 1;) {
    const int kept = (held + 1) / 2;
    const Slice next = kept == 1 ? target : partial.as(Form::partial);
    team.for_each_run(team.ahead(kept), held - kept,
                      [&](Interval run) { send_block(plan, team.ahead(kept), sum, pieces[run]); });
    Slice arriving = landing.as(sum.form);
    team.for_each_run(team.me, held - kept, [&](Interval run) {
      const Block block = pieces[run];
      plan.receive_reduce(team.behind(kept), plan.after(next, block.offset),
                          plan.after(sum, block.offset), arriving, block.count);
      arriving = plan.after(arriving, block.count);
    });
    // With an odd number of pieces, nothing is added to the middle one, but it must move to the
    // same buffer as the others.
    if (held % 2 == 1 && sum != next) {
      const Block middle = pieces[team.ahead(kept - 1)];
      const Slice to = plan.after(next, middle.offset);
      const Slice from = plan.after(sum, middle.offset);
      if (sum.form == next.form) {
        plan.copy(to, from, middle.count);
      } else {
        plan.convert(to, from, middle.count);
      }
    }
    plan.end_round();
    sum = next;
    held = kept;
  }
}

}  // namespace

bool build_all_reduce(const Pass& pass) {
  Plan& plan = pass.plan;
  const Segment segment = pass.segment(pass.call.count);
  const Blocks pieces = Blocks::cut(segment.count, pass.call.size);
  reduce_scatter(plan, pass.everyone(), plan.out(segment.offset), plan.in(segment.offset), pieces);
  bruck::all_gather(plan, pass.everyone(), plan.out(segment.offset), pieces);
  return segment.more;
}

bool build_reduce(const Pass& pass) {
  const Call& call = pass.call;
  Plan& plan = pass.plan;
  const Segment segment = pass.segment(call.count);
  const Slice target =
      call.rank == call.root ? plan.out(segment.offset) : plan.scratch(Form::result, segment.count);
  const Blocks pieces = Blocks::cut(segment.count, call.size);
  reduce_scatter(plan, pass.everyone(), target, plan.in(segment.offset), pieces);
  tree::gather(plan, pass.everyone(), call.root, target, pieces);
  return segment.more;
}

}  // namespace ferry::halving
