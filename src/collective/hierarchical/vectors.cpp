// Barrier, broadcast, reduce and all_reduce over a hierarchy.
//
// A short vector goes up or down a tree of leaders. A long one is split into lanes, so that every
// core and every NIC takes a share, and flows through the levels in chunks. A broadcast's data
// enters each group once, and that of a long all_reduce less than twice.
#include "collective/families.hpp"
#include "collective/hierarchical/summation.hpp"

namespace ferry::hierarchical {
namespace {

// What a core copies, or adds up, in the time of one more round.
constexpr size_t least_copied_bytes = 32 * KiB;
constexpr size_t least_added_bytes = 8 * KiB;

constexpr int most_chunks_a_broadcast = 64;

// Cuts a pass's vector into chunks, and splits the levels to suit them.
class Chunks {
 public:
  Chunks(const Pass& pass, Lanes& lanes, size_t count, int most, size_t least_bytes)
      : count_(static_cast<int>(std::clamp<size_t>(
            pass.plan.bytes(Form::input, count) / chunk_bytes(pass.call), 1, size_t(most)))),
        blocks_(Blocks::cut(count, count_)) {
    const size_t shortest = blocks_[count_ - 1].count;
    lanes.split_long_pieces(lanes.hierarchy().levels(), shortest,
                            pass.plan.bytes(Form::input, shortest), least_bytes);
  }

  int count() const { return count_; }
  Block operator[](int chunk) const { return blocks_[chunk]; }

 private:
  int count_;
  Blocks blocks_;
};

// The root's member hands each other member its share.
void scatter_from_root(Plan& plan, const Exchange& exchange, Slice data) {
  if (exchange.me() == exchange.root()) {
    exchange.for_each_other([&](int member) {
      if (const std::optional<Block> share = exchange.share(member))
        send_block(plan, exchange.rank(member), data, *share);
    });
  } else if (const std::optional<Block> own = exchange.share(exchange.me())) {
    receive_block(plan, exchange.rank(exchange.root()), data, *own);
  }
}

void gather_to_root(Plan& plan, const Exchange& exchange, Slice data) {
  if (exchange.me() == exchange.root()) {
    exchange.for_each_other([&](int member) {
      if (const std::optional<Block> share = exchange.share(member))
        receive_block(plan, exchange.rank(member), data, *share);
    });
  } else if (const std::optional<Block> own = exchange.share(exchange.me())) {
    send_block(plan, exchange.rank(exchange.root()), data, *own);
  }
}

// Whether the top group's members all tell each other, in place of one hearing and answering all.
bool top_is_symmetric(const Lanes& lanes) {
  const Hierarchy& hierarchy = lanes.hierarchy();
  return !lanes.is_split(hierarchy.top()) && (hierarchy.nodes() > 1 || !hierarchy.crowded());
}

}  // namespace

bool build_barrier(const Pass& pass) {
  Plan& plan = pass.plan;
  const Lanes lanes(pass, 0);
  const int top = lanes.hierarchy().top();
  const bool symmetric = top_is_symmetric(lanes);
  for (int level = 0; level <= top; ++level) {
    lanes.for_each_exchange(level, {}, [&](const Exchange& exchange) {
      const auto hears = [&](int member) { return member == 0 || (symmetric && level == top); };
      exchange.for_each_other([&](int member) {
        if (hears(member)) plan.send(exchange.rank(member), plan.in(), 0);
      });
      exchange.for_each_other([&](int member) {
        if (hears(exchange.me())) plan.receive(exchange.rank(member), plan.out(), 0);
      });
    });
    plan.end_round();
  }
  for (int level = symmetric ? top - 1 : top; level >= 0; --level) {
    lanes.for_each_exchange(level, {},
                            [&](const Exchange& each) { spread(plan, each, plan.out()); });
    plan.end_round();
  }
  return false;
}

bool build_broadcast(const Pass& pass) {
  Plan& plan = pass.plan;
  Lanes lanes(pass, pass.call.root);
  const Chunks chunks(pass, lanes, pass.call.count, most_chunks_a_broadcast, least_copied_bytes);
  const int levels = lanes.hierarchy().levels();
  if (lanes.is_split(levels - 1)) lanes.split_top_without_root();
  pipeline(plan, chunks.count(), 2 * levels, [&](int chunk, int stage) {
    const int level = stage < levels ? stage : 2 * levels - 1 - stage;
    lanes.for_each_exchange(level, chunks[chunk], [&](const Exchange& exchange) {
      if (stage >= levels) return spread(plan, exchange, plan.out(), exchange.root());
      if (exchange.root() != Exchange::nobody) scatter_from_root(plan, exchange, plan.out());
    });
  });
  return false;
}

bool build_reduce(const Pass& pass) {
  const Call& call = pass.call;
  Plan& plan = pass.plan;
  const Segment segment = nth_segment(pass.number, call.count, room_for_sums(pass, 2));
  Lanes lanes(pass, call.root);
  const Chunks chunks(pass, lanes, segment.count, most_chunks_a_sum, least_added_bytes);
  const int levels = lanes.hierarchy().levels();
  // Between two members, splitting would only send a half there and back.
  if (lanes.hierarchy().widest(levels - 1) == 2) lanes.leave_whole(levels - 1);
  const int summing = Summation::stages_for(levels);
  const Slice result =
      call.rank == call.root ? plan.out(segment.offset) : plan.scratch(Form::result, segment.count);
  Summation summation(pass, lanes, plan.in(segment.offset), segment.count, result);
  pipeline(plan, chunks.count(), summing + levels, [&](int chunk, int stage) {
    if (stage < summing) return summation.run_stage(stage, chunk, chunks[chunk]);
    lanes.for_each_exchange(summing + levels - 1 - stage, chunks[chunk], [&](const Exchange& each) {
      if (each.root() != Exchange::nobody) gather_to_root(plan, each, result);
    });
  });
  return segment.more;
}

bool build_all_reduce(const Pass& pass) {
  Plan& plan = pass.plan;
  const Segment segment = nth_segment(pass.number, pass.call.count, room_for_sums(pass, 1));
  Lanes lanes(pass, 0);
  const Chunks chunks(pass, lanes, segment.count, most_chunks_a_sum, least_added_bytes);
  const int levels = lanes.hierarchy().levels();
  const int summing = Summation::stages_for(levels);
  const Slice result = plan.out(segment.offset);
  Summation summation(pass, lanes, plan.in(segment.offset), segment.count, result);
  const auto widest = static_cast<size_t>(lanes.hierarchy().widest(levels - 1));
  const bool symmetric =
      top_is_symmetric(lanes) && widest * segment.count <= pass.capacity(Form::partial);
  if (symmetric) summation.sum_everywhere();
  const int spreading = symmetric ? levels - 1 : levels;
  pipeline(plan, chunks.count(), summing + spreading, [&](int chunk, int stage) {
    if (stage < summing) return summation.run_stage(stage, chunk, chunks[chunk]);
    lanes.for_each_exchange(summing + spreading - 1 - stage, chunks[chunk],
                            [&](const Exchange& each) { spread(plan, each, result); });
  });
  return segment.more;
}

}  // namespace ferry::hierarchical
