// scatter and gather of short blocks, along a tree of leaders.
//
// A leader holds the blocks of its whole group, ordered by position. Each block crosses a boundary
// once, and the root exchanges one message with each member of its groups.
#include "collective/families.hpp"
#include "collective/hierarchical/lanes.hpp"

namespace ferry::hierarchical {
namespace {

class Tree {
 public:
  // `all` is the root's buffer of every block, and `own` this rank's block.
  Tree(const Pass& pass, Slice all, Slice own)
      : pass_(pass), hierarchy_(*pass.call.hierarchy), lanes_(pass, pass.call.root), all_(all) {
    for (; led_ < hierarchy_.levels() && parent_ < 0; ++led_) {
      lanes_.for_each_exchange(led_, {}, [&](const Exchange& exchange) {
        if (exchange.me() != exchange.owner()) parent_ = exchange.rank(exchange.owner());
      });
    }
    if (parent_ >= 0) --led_;
    held_ = hierarchy_.positions(led_ - 1, hierarchy_.group_of(led_ - 1, pass.call.rank));
    if (is_root() && hierarchy_.is_in_rank_order()) {
      data_ = all;
    } else {
      data_ = held_.size() == 1 ? own : pass.plan.scratch(Form::input, count(held_));
    }
  }

  bool is_root() const { return parent_ < 0; }
  int parent() const { return parent_; }
  Interval held() const { return held_; }
  size_t count(Interval positions) const {
    return static_cast<size_t>(positions.size()) * pass_.call.count;
  }
  Slice at(int position) const { return pass_.plan.after(data_, count({held_.begin, position})); }
  Slice at_rank(int rank) const { return at(hierarchy_.position_of(rank)); }

  // Calls visit(rank, its positions), for the largest groups first.
  template <typename Visit>
  void for_each_child(Visit visit) const {
    for (int level = led_ - 1; level >= 0; --level) {
      lanes_.for_each_exchange(level, {}, [&](const Exchange& exchange) {
        exchange.for_each_other(
            [&](int member) { visit(exchange.rank(member), exchange.positions(member)); });
      });
    }
  }
  // Calls copy(in the root's buffer, where it is held) for each other rank's block, if they differ.
  template <typename Copy>
  void for_each_displaced_block(Copy copy) const {
    if (!is_root() || hierarchy_.is_in_rank_order()) return;
    for (int rank = 0; rank < pass_.call.size; ++rank) {
      if (rank != pass_.call.rank) copy(in_all(rank), at_rank(rank));
    }
    pass_.plan.end_round();
  }
  // Where this rank's own block is, apart from its own buffer.
  Slice own_place() const { return is_root() ? in_all(pass_.call.rank) : at_rank(pass_.call.rank); }

 private:
  Slice in_all(int rank) const { return pass_.plan.after(all_, count({0, rank})); }

  const Pass& pass_;
  const Hierarchy& hierarchy_;
  Lanes lanes_;
  Slice all_;
  int led_ = 0;  // the number of levels at which this rank leads its group
  int parent_ = -1;
  Interval held_;
  Slice data_;
};

}  // namespace

bool build_scatter(const Pass& pass) {
  Plan& plan = pass.plan;
  const size_t count = pass.call.count;
  const Tree tree(pass, plan.in(), plan.out());
  tree.for_each_displaced_block([&](Slice block, Slice held) { place(plan, held, block, count); });
  if (!tree.is_root())
    plan.receive(tree.parent(), tree.at(tree.held().begin), tree.count(tree.held()));
  plan.end_round();
  tree.for_each_child(
      [&](int rank, Interval run) { plan.send(rank, tree.at(run.begin), tree.count(run)); });
  if (!(tree.is_root() && pass.call.in_place)) place(plan, plan.out(), tree.own_place(), count);
  plan.end_round();
  return false;
}

bool build_gather(const Pass& pass) {
  Plan& plan = pass.plan;
  const size_t count = pass.call.count;
  const Tree tree(pass, plan.out(), plan.in());
  tree.for_each_child(
      [&](int rank, Interval run) { plan.receive(rank, tree.at(run.begin), tree.count(run)); });
  if (!(tree.is_root() && pass.call.in_place)) place(plan, tree.own_place(), plan.in(), count);
  plan.end_round();
  if (!tree.is_root())
    plan.send(tree.parent(), tree.at(tree.held().begin), tree.count(tree.held()));
  tree.for_each_displaced_block([&](Slice block, Slice held) { place(plan, block, held, count); });
  plan.end_round();
  return false;
}

}  // namespace ferry::hierarchical
