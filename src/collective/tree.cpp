// K-nomial trees: data flows from the root to the leaves, or the other way.
//
// With radix k there are log_k(P) levels. In broadcast and reduce the root handles k - 1 whole
// messages a level, so small messages take a wide tree and large ones a binomial tree. In scatter
// and gather an edge carries the blocks of the subtree below it.
#include "collective/families.hpp"

namespace ferry::tree {
namespace {

// One pass of scatter or gather. All blocks form one vector, which moves a segment at a time. A
// rank takes part only in the segments that overlap its subtree's blocks, and buffers that overlap.
class Relay {
 public:
  // `whole` is the root's buffer of all blocks, and `own` any rank's buffer of one.
  Relay(const Pass& pass, const Knomial& tree, Slice whole, Slice own)
      : plan_(pass.plan), blocks_({}, pass.call.count), buffer_(whole) {
    const size_t capacity = pass.capacity(Form::input);
    const Block subtree = blocks_[tree.subtree()];
    const size_t segment = subtree.offset / capacity + pass.number;
    held_ = overlap(subtree, {segment * capacity, capacity});
    more_ = end_of(held_) < end_of(subtree);

    const Block own_block = blocks_[pass.call.rank];
    own_part_ = overlap(own_block, held_);
    own_ = plan_.after(own, own_part_.count > 0 ? own_part_.offset - own_block.offset : 0);
    if (tree.is_root()) {
      buffer_ = plan_.after(whole, held_.offset);
    } else {
      buffer_ = tree.subtree().size() == 1 ? own_ : plan_.scratch(Form::input, held_.count);
    }
  }

  bool more() const { return more_; }

  void send(int peer, Interval subtree) {
    const Block part = overlap(blocks_[subtree], held_);
    if (travels(part)) plan_.send(peer, at(part), part.count);
  }
  void receive(int peer, Interval subtree) {
    const Block part = overlap(blocks_[subtree], held_);
    if (travels(part)) plan_.receive(peer, at(part), part.count);
  }
  void take_own() { place(plan_, own_, at(own_part_), own_part_.count); }
  void give_own() { place(plan_, at(own_part_), own_, own_part_.count); }

 private:
  // A call with no data still sends its signature along every edge.
  bool travels(Block part) const { return part.count > 0 || held_.count == 0; }
  Slice at(Block part) const { return plan_.after(buffer_, part.offset - held_.offset); }

  Plan& plan_;
  Blocks blocks_;
  Slice buffer_;
  Slice own_;
  Block held_;
  Block own_part_;
  bool more_ = false;
};

}  // namespace

int radix_for(size_t bytes) { return bytes <= wide_tree_bytes ? wide_radix : 2; }

void broadcast(Plan& plan, const Team& team, int root, int radix, Slice data, size_t count) {
  const Knomial tree(team, root, radix);
  if (!tree.is_root()) plan.receive(tree.parent(), data, count);
  plan.end_round();
  tree.for_each_child_largest_first([&](int child, Interval) { plan.send(child, data, count); });
  plan.end_round();
}

void reduce(Plan& plan, const Team& team, int root, int radix, Slice target, Slice source,
            size_t count) {
  const Knomial tree(team, root, radix);
  Spare partial(plan, count);
  Spare landing(plan, count);
  Slice sum = source;
  int missing = team.size - 1;
  tree.for_each_child_smallest_first([&](int child, Interval subtree) {
    missing -= subtree.size();
    const Slice next = missing == 0 ? target : partial.as(Form::partial);
    const Form form = subtree.size() == 1 ? source.form : Form::partial;
    plan.receive_reduce(child, next, sum, landing.as(form), count);
    plan.end_round();
    sum = next;
  });
  if (!tree.is_root()) plan.send(tree.parent(), sum, count);
  plan.end_round();
}

void scatter(Plan& plan, const Team& team, int root, Slice data, const Blocks& pieces) {
  const Knomial tree(team, root, 2);
  if (!tree.is_root()) receive_block(plan, tree.parent(), data, pieces[tree.subtree()]);
  plan.end_round();
  tree.for_each_child_largest_first(
      [&](int child, Interval subtree) { send_block(plan, child, data, pieces[subtree]); });
  plan.end_round();
}

void gather(Plan& plan, const Team& team, int root, Slice data, const Blocks& pieces) {
  const Knomial tree(team, root, 2);
  tree.for_each_child_smallest_first(
      [&](int child, Interval subtree) { receive_block(plan, child, data, pieces[subtree]); });
  plan.end_round();
  if (!tree.is_root()) send_block(plan, tree.parent(), data, pieces[tree.subtree()]);
  plan.end_round();
}

bool build_broadcast(const Pass& pass) {
  const Call& call = pass.call;
  const int radix = radix_for(pass.plan.bytes(Form::input, call.count));
  broadcast(pass.plan, pass.everyone(), call.root, radix, pass.plan.out(), call.count);
  return false;
}

bool build_reduce(const Pass& pass) {
  Plan& plan = pass.plan;
  const Segment segment = pass.segment(pass.call.count);
  const int radix = radix_for(plan.bytes(Form::input, pass.call.count));
  reduce(plan, pass.everyone(), pass.call.root, radix, plan.out(segment.offset),
         plan.in(segment.offset), segment.count);
  return segment.more;
}

bool build_scatter(const Pass& pass) {
  Plan& plan = pass.plan;
  const Knomial tree(pass.everyone(), pass.call.root, wide_radix);
  Relay relay(pass, tree, plan.in(), plan.out());
  if (!tree.is_root()) relay.receive(tree.parent(), tree.subtree());
  plan.end_round();
  tree.for_each_child_largest_first(
      [&](int child, Interval subtree) { relay.send(child, subtree); });
  if (!(tree.is_root() && pass.call.in_place)) relay.take_own();
  plan.end_round();
  return relay.more();
}

bool build_gather(const Pass& pass) {
  Plan& plan = pass.plan;
  const Knomial tree(pass.everyone(), pass.call.root, wide_radix);
  Relay relay(pass, tree, plan.out(), plan.in());
  tree.for_each_child_smallest_first(
      [&](int child, Interval subtree) { relay.receive(child, subtree); });
  if (!(tree.is_root() && pass.call.in_place)) relay.give_own();
  plan.end_round();
  if (!tree.is_root()) relay.send(tree.parent(), tree.subtree());
  plan.end_round();
  return relay.more();
}

}  // namespace ferry::tree
