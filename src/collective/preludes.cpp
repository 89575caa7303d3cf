#include "collective/preludes.hpp"

namespace ferry {
namespace {

Call among_the_same_ranks(const Call& call, Operation operation) {
  Call other;
  other.operation = operation;
  other.size = call.size;
  other.shared_memory = call.shared_memory;
  other.nodes = call.nodes;
  other.rank = call.rank;
  return other;
}

}  // namespace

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
  build_plan(among_the_same_ranks(call, Operation::barrier), tuning, 0, plan);
}

void build_vote(const Call& call, const Tuning& tuning, Plan& plan) {
  Call vote = among_the_same_ranks(call, Operation::all_reduce);
  vote.dtype = FERRY_BOOL;
  vote.count = 1;
  build_plan(vote, tuning, 0, plan);
}

}  // namespace ferry
