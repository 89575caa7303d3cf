// all_gather and reduce_scatter over a hierarchy.
//
// A lane is a run of ranks' blocks. In an all_gather, a rank sends its block to the owner of its
// lane in each member of the top group, and the lanes spread from there. A reduce_scatter does the
// same backwards. So data crosses the top boundary once, wherever the ranks are placed.
//
// Long blocks go in chunks, each a run of ranks with lanes of its own. Every group starts with
// another chunk, so that all NICs are at work while the nodes deal with the chunk before.
#include "collective/families.hpp"
#include "collective/hierarchical/summation.hpp"

namespace ferry::hierarchical {
namespace {

// One pass's part of every block, in rank order. It is in the caller's buffer if the parts lie
// side by side there, and otherwise in scratch.
class Row {
 public:
  Row(const Pass& pass, const Blocks& blocks, Slice buffer, size_t room)
      : pass_(pass),
        blocks_(blocks),
        buffer_(buffer),
        part_(nth_segment(pass.number, blocks.largest(), room)),
        lanes_(pass, 0, Line(blocks, part_)),
        count_(lanes_.line().elements({0, static_cast<size_t>(pass.call.size)}).count),
        is_packed_(blocks.is_listed() || part_.count < blocks.largest()),
        data_(is_packed_ ? pass.plan.scratch(buffer.form, count_) : buffer) {
    const Hierarchy& hierarchy = lanes_.hierarchy();
    // Where ranks share cores, one rank serves all those of a node, with the fewest messages.
    levels_ = hierarchy.crowded() && hierarchy.nodes() == 1 ? hierarchy.levels() : hierarchy.top();
    group_ = hierarchy.group_of(levels_ - 1, pass.call.rank);
    const size_t bytes = pass.plan.bytes(buffer.form, count_);
    int most = pass.call.size;  // that leaves each lane a block
    for (int level = 0; level < levels_; ++level) most /= hierarchy.widest(level);
    most = std::clamp(most, 1, most_chunks_a_sum);
    chunks_ = static_cast<int>(std::clamp<size_t>(bytes / chunk_bytes(pass.call), 1, size_t(most)));
    // Splitting saves each owner messages, however short the blocks are.
    lanes_.split_long_pieces(levels_, ranks(chunks_ - 1, 0).count,
                             hierarchy.crowded() ? bytes / size_t(chunks_) : SIZE_MAX / 64, 0);
  }

  const Segment& part() const { return part_; }
  const Lanes& lanes() const { return lanes_; }
  int levels() const { return levels_; }  // through which the lanes run
  int groups() const { return lanes_.hierarchy().groups(levels_ - 1); }
  int chunks() const { return chunks_; }
  // The chunk that this rank's group deals with in a turn.
  Block ranks(int turn) const { return ranks(turn, group_); }
  size_t count() const { return count_; }
  Slice data() const { return data_; }

  // Calls copy(in the caller's buffer, in scratch, count) for each part, if there are both.
  template <typename Copy>
  void for_each_packed_part(Copy copy) const {
    Slice packed = data_;
    for (int rank = 0; is_packed_ && rank < pass_.call.size; ++rank) {
      const Block block = part_of(blocks_[rank], part_);
      copy(pass_.plan.after(buffer_, block.offset), packed, block.count);
      packed = pass_.plan.after(packed, block.count);
    }
    pass_.plan.end_round();
  }

  // Calls as_rank(group, owner) for the owner of this rank's lane in each group, and as_owner(rank,
  // its elements) for each other rank in this one's lanes. All ranks go in one order: by block.
  template <typename AsRank, typename AsOwner>
  void for_each_pair(int turn, AsRank as_rank, AsOwner as_owner) const {
    const int me = pass_.call.rank;
    bool own_is_due = true;
    const auto meet_owners = [&] {
      const Blocks chunks = Blocks::cut(static_cast<size_t>(pass_.call.size), chunks_);
      const Block chunk = chunks[chunks.member_with(static_cast<size_t>(me))];
      const Lane lane = lanes_.lane_of(static_cast<size_t>(me), levels_, chunk);
      make_room(pass_.plan, groups());
      for (int step = 1; step <= groups(); ++step) {
        const int group = (group_ + step) % groups();
        if (ranks(turn, group).offset == chunk.offset)
          as_rank(group, lanes_.owner(levels_ - 1, group, lane));
      }
      own_is_due = false;
    };
    lanes_.for_each_lane(levels_, ranks(turn), [&](const Lane& lane) {
      Block elements = {lanes_.line().elements(lane.units).offset, 0};
      for (auto rank = static_cast<int>(lane.units.offset); size_t(rank) < end_of(lane.units);
           ++rank) {
        elements = {end_of(elements), part_of(blocks_[rank], part_).count};
        if (own_is_due && rank >= me) meet_owners();
        make_room(pass_.plan, 1);
        if (rank != me) as_owner(rank, elements);
      }
    });
    if (own_is_due) meet_owners();
  }

 private:
  Block ranks(int turn, int group) const {
    const int chunk = (group * chunks_ / groups() + turn) % chunks_;
    return Blocks::cut(static_cast<size_t>(pass_.call.size), chunks_)[chunk];
  }

  const Pass& pass_;
  Blocks blocks_;
  Slice buffer_;
  Segment part_;
  Lanes lanes_;
  size_t count_;
  bool is_packed_;
  Slice data_;
  int levels_ = 0;
  int group_ = 0;
  int chunks_ = 1;
};

}  // namespace

bool build_all_gather(const Pass& pass) {
  const Call& call = pass.call;
  Plan& plan = pass.plan;
  const Blocks blocks = pass.out_blocks();
  const size_t room =
      blocks.is_listed() ? pass.capacity(Form::input) / size_t(call.size) : SIZE_MAX;
  const Row row(pass, blocks, plan.out(), room);
  const Block own = row.lanes().line().elements(call.rank);
  const Slice contribution =
      plan.after(pass.contribution(), std::min(row.part().offset, call.count));

  const auto give = [&](int, int owner) {
    if (owner != call.rank) return plan.publish(owner, contribution, own.count);
    place(plan, plan.after(row.data(), own.offset), contribution, own.count);
  };
  const auto take = [&](int rank, Block block) { receive_block(plan, rank, row.data(), block); };
  pipeline(plan, row.chunks(), 1 + row.levels(), [&](int turn, int stage) {
    if (stage == 0) return row.for_each_pair(turn, give, take);
    row.lanes().for_each_exchange(row.levels() - stage, row.ranks(turn),
                                  [&](const Exchange& each) { spread(plan, each, row.data()); });
  });
  row.for_each_packed_part(
      [&](Slice block, Slice packed, size_t count) { place(plan, block, packed, count); });
  return row.part().more;
}

bool build_reduce_scatter(const Pass& pass) {
  const Call& call = pass.call;
  Plan& plan = pass.plan;
  const Blocks blocks = pass.in_blocks();
  const auto ranks = static_cast<size_t>(call.size);
  const bool is_whole = !blocks.is_listed() && call.count <= room_for_sums(pass, 1) / ranks;
  const Row row(pass, blocks, plan.in(),
                std::max<size_t>(1, room_for_sums(pass, is_whole ? 1 : 2) / ranks));
  row.for_each_packed_part(
      [&](Slice block, Slice packed, size_t count) { place(plan, packed, block, count); });

  Summation summation(pass, row.lanes(), row.data(), row.count());
  const Slice sums = summation.source(row.levels());
  const Block own = row.lanes().line().elements(call.rank);
  const Slice landings = plan.scratch(sums.form, static_cast<size_t>(row.groups()) * own.count);
  int own_group = -1;  // if this rank owns its own lane there
  const auto term = [&](int group) {
    return group == own_group ? plan.after(sums, own.offset)
                              : plan.after(landings, static_cast<size_t>(group) * own.count);
  };
  const auto take = [&](int group, int owner) {
    if (owner != call.rank) return plan.receive(owner, term(group), own.count);
    own_group = group;
  };
  const auto give = [&](int rank, Block block) { send_block(plan, rank, sums, block); };
  const int summing = Summation::stages_for(row.levels());
  pipeline(plan, row.chunks(), summing + 1, [&](int turn, int stage) {
    if (stage < summing) return summation.run_stage(stage, turn, row.ranks(turn));
    row.for_each_pair(turn, take, give);
  });

  const Slice target = plan.out(std::min(row.part().offset, call.count));
  Spare partial(plan, own.count);
  Slice sum = term(0);
  for (int group = 1; group < row.groups(); ++group) {
    const Slice next = group == row.groups() - 1 ? target : partial.as(Form::partial);
    plan.reduce(next, sum, term(group), own.count);
    sum = next;
  }
  if (row.groups() == 1) plan.convert(target, sum, own.count);
  plan.end_round();
  return row.part().more;
}

}  // namespace ferry::hierarchical
