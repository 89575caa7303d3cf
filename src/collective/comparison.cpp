#include "collective/comparison.hpp"

namespace ferry {

void build_pair_comparison(const Call& call, Plan& plan) {
  const auto has_block = [&](int from, int to) {
    if (call.operation == Operation::all_to_allv) return true;
    return (call.operation == Operation::scatterv ? from : to) == call.root;
  };
  plan.reset(call.dtype);
  for (int peer = 0; peer < call.size; ++peer) {
    if (peer == call.rank) continue;
    if (has_block(call.rank, peer)) plan.send(peer, plan.in(), 0);
    if (has_block(peer, call.rank)) plan.receive(peer, plan.out(), 0);
  }
  plan.end_round();
}

void build_comparison(const Call& call, const Tuning& tuning, Plan& plan) {
  Call barrier;
  barrier.size = call.size;
  barrier.shared_memory = call.shared_memory;
  barrier.nodes = call.nodes;
  barrier.rank = call.rank;
  build_plan(barrier, tuning, 0, plan);
}

}  // namespace ferry
