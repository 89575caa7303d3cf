// A reduction whose order depends on rank alone: ((0 + 1) + (2 + 3)) + ((4 + 5) + ...).
//
// Every element goes up the same binomial tree to rank 0, whatever the size, the offset, the root
// or the placement, and rank 0 hands out the results. That is log2(P) rounds each way with the
// whole segment in each: quick for small calls, and log2(P) / 2 times a ring's cost for large ones.
#include "collective/families.hpp"

namespace ferry::ordered {
namespace {

constexpr int collector = 0;

void collect(const Pass& pass, Slice target, Slice source, size_t count) {
  tree::reduce(pass.plan, pass.everyone(), collector, 2, target, source, count);
}

// Lines the blocks up in rank order, and calls visit(rank, the part of its block in the segment,
// where in the segment that is). An empty block is visited in one segment, like any other.
template <typename Visit>
void for_each_part(const Blocks& blocks, int size, const Segment& segment, Visit visit) {
  size_t start = 0;
  for (int rank = 0; rank < size && start <= end_of(segment); ++rank) {
    const Block lined_up{start, blocks[rank].count};
    const Block part = overlap(lined_up, segment);
    const bool starts_here = start >= segment.offset && (start < end_of(segment) || !segment.more);
    if (part.count > 0 || starts_here) {
      visit(rank, Block{part.offset - start, part.count}, part.offset - segment.offset);
    }
    start = end_of(lined_up);
  }
}

// The segment's inputs in one piece. Only a v-form's may need packing.
Slice line_up(const Pass& pass, const Segment& segment) {
  Plan& plan = pass.plan;
  if (pass.call.in_blocks.empty()) return plan.in(segment.offset);
  const Blocks blocks = pass.in_blocks();
  const Slice packed = plan.scratch(Form::input, segment.count);
  for_each_part(blocks, pass.call.size, segment, [&](int rank, Block part, size_t at) {
    place(plan, plan.after(packed, at), plan.in(blocks[rank].offset + part.offset), part.count);
  });
  plan.end_round();
  return packed;
}

}  // namespace

bool build_reduce(const Pass& pass) {
  const Call& call = pass.call;
  Plan& plan = pass.plan;
  const Segment segment = pass.segment(call.count);
  const bool forwards = call.rank == collector && call.root != collector;
  const Slice result =
      forwards ? plan.scratch(Form::result, segment.count) : plan.out(segment.offset);
  collect(pass, result, plan.in(segment.offset), segment.count);
  if (forwards) plan.send(call.root, result, segment.count);
  if (call.rank == call.root && call.root != collector) {
    plan.receive(collector, result, segment.count);
  }
  plan.end_round();
  return segment.more;
}

bool build_all_reduce(const Pass& pass) {
  Plan& plan = pass.plan;
  const Segment segment = pass.segment(pass.call.count);
  const Slice result = plan.out(segment.offset);
  collect(pass, result, plan.in(segment.offset), segment.count);
  const int radix = tree::radix_for(plan.bytes(Form::result, segment.count));
  tree::broadcast(plan, pass.everyone(), collector, radix, result, segment.count);
  return segment.more;
}

bool build_reduce_scatter(const Pass& pass) {
  const Call& call = pass.call;
  Plan& plan = pass.plan;
  const Blocks blocks = pass.in_blocks();
  const Segment segment = pass.segment(blocks.total(call.size));
  const bool collects = call.rank == collector;
  const Slice results = collects ? plan.scratch(Form::result, segment.count) : Slice{};
  collect(pass, results, line_up(pass, segment), segment.count);

  for_each_part(blocks, call.size, segment, [&](int rank, Block part, size_t at) {
    if (!collects) {
      if (rank == call.rank) receive_block(plan, collector, plan.out(), part);
    } else if (rank == collector) {
      place(plan, plan.out(part.offset), plan.after(results, at), part.count);
    } else {
      send_block(plan, rank, results, {at, part.count});
      if (rank % peer_window == 0) plan.end_round();
    }
  });
  plan.end_round();
  return segment.more;
}

}  // namespace ferry::ordered
