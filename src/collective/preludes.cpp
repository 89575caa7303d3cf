#include "collective/preludes.hpp"

#include "collective/families.hpp"

namespace ferry {
namespace {

Call among_the_same_ranks(const Call& call, Operation operation) {
  Call other;
  other.operation = operation;
  other.size = call.size;
  other.shared_memory = call.shared_memory;
  other.hierarchy = call.hierarchy;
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

Call count_exchange_for(const Call& call) {
  Call exchange = among_the_same_ranks(call, Operation::all_to_all);
  exchange.dtype = FERRY_INT64;
  exchange.count = 1;
  return exchange;
}

size_t build_count_exchange(const Call& call, Plan& plan) {
  const Call exchange = count_exchange_for(call);
  plan.reset(exchange.dtype);
  hierarchical::build_all_to_all({exchange, default_segment_bytes, 0, plan});
  return hierarchical::blocks_collected(exchange);
}

}  // namespace ferry
