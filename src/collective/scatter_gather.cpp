// A large broadcast: the root scatters one piece to each rank, and the ranks all-gather them.
//
// It takes 2 log2(P) rounds, and no rank sends much over twice the data. A tree's root would send
// it log2(P) times.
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
