// A large broadcast: the root deals out one piece to each rank, and the ranks gather them all.
//
// 2 log2(P) rounds, in which no rank sends much over twice the data; a tree's root sends it
// log2(P) times.
#include "collective/families.hpp"

namespace ferry::scatter_gather {

bool build_broadcast(const Pass& pass) {
  const Call& call = pass.call;
  Plan& plan = pass.plan;
  const Blocks pieces = Blocks::cut(call.count, call.size);
  tree::scatter(plan, pass.everyone(), call.root, plan.out(), pieces);
  bruck::all_gather(plan, pass.everyone(), plan.out(), pieces, call.root);
  return false;
}

}  // namespace ferry::scatter_gather
