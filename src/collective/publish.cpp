// Write once, read many: a rank puts its data in shared memory, and all the others read it there.
//
// One round on a node, in which a rank writes its data once however many read it. In a small
// all_reduce every rank reads all inputs and adds them in rank order. In a large one each rank
// reduces one piece, pairwise, and publishes that. Between nodes, publishing is plain sending.
#include "collective/families.hpp"

namespace ferry::publish {
namespace {

// Sends to up to a window of members, starting `first` places ahead. A single reader gets a plain
// send, which the transport may deliver with a single copy.
void offer(Plan& plan, const Team& team, int first, Slice data, size_t count) {
  if (team.size == 2) return plan.send(team.ahead(1), data, count);
  for (int d = first; d < std::min(first + reader_window, team.size); ++d) {
    plan.publish(team.ahead(d), data, count);
  }
}

// Sends `own` to all members, and receives the same part of their blocks into `data`. Leaves the
// last round open.
void exchange(Plan& plan, const Team& team, Slice data, const Blocks& blocks, Slice own,
              Block part = whole_block) {
  for (int first = 1; first < team.size; first += reader_window) {
    plan.end_round();
    offer(plan, team, first, own, part_of(blocks[team.me], part).count);
    for (int d = first; d < std::min(first + reader_window, team.size); ++d) {
      receive_block(plan, team.behind(d), data, part_of(blocks[team.behind(d)], part));
    }
  }
}

void reduce_whole_inputs(Plan& plan, const Team& team, size_t count) {
  const Blocks blocks({}, count);
  const Slice inputs = plan.scratch(Form::input, blocks.total(team.size));
  const auto input = [&](int member) {
    return member == team.me ? plan.in() : plan.after(inputs, blocks[member].offset);
  };
  exchange(plan, team, inputs, blocks, plan.in());
  plan.end_round();

  Spare partial(plan, count);
  Slice sum = input(0);
  for (int member = 1; member < team.size; ++member) {
    const Slice next = member == team.size - 1 ? plan.out() : partial.as(Form::partial);
    plan.reduce(next, sum, input(member), count);
    sum = next;
  }
  plan.end_round();
}

void broadcast(Plan& plan, const Team& team, int root, Slice data, size_t count) {
  if (team.me != root) {
    plan.receive(root, data, count);
  } else {
    for (int first = 1; first < team.size; first += reader_window) {
      if (first > 1) plan.end_round();
      offer(plan, team, first, data, count);
    }
  }
  plan.end_round();
}

}  // namespace

bool build_broadcast(const Pass& pass) {
  broadcast(pass.plan, pass.everyone(), pass.call.root, pass.plan.out(), pass.call.count);
  return false;
}

bool build_all_gather(const Pass& pass) {
  Plan& plan = pass.plan;
  const Blocks blocks = pass.out_blocks();
  const Slice own = pass.contribution();
  exchange(plan, pass.everyone(), plan.out(), blocks, own);
  place(plan, plan.out(blocks[pass.call.rank].offset), own, pass.call.count);
  plan.end_round();
  return false;
}

bool build_all_reduce(const Pass& pass) {
  Plan& plan = pass.plan;
  const Team team = pass.everyone();
  const size_t room = std::min(whole_inputs_bytes, pass.segment_bytes);
  if (plan.bytes(Form::input, pass.call.count) <= room / static_cast<size_t>(team.size)) {
    reduce_whole_inputs(plan, team, pass.call.count);
    return false;
  }
  const Blocks pieces = Blocks::cut(pass.call.count, team.size);
  const Segment part = pass.part_of_pieces(pieces);
  const Slice own = plan.out(part_of(pieces[team.me], part).offset);
  pairwise::reduce_scatter(pass, own, plan.in(), pieces, part);
  exchange(plan, team, plan.out(), pieces, own, part);
  plan.end_round();
  return part.more;
}

}  // namespace ferry::publish
