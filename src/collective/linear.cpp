// Linear scatter and gather: the root exchanges one message with each rank.
//
// P - 1 messages at the root, a window of them a round. No byte travels twice, and no rank needs
// to know another's count, so this also serves the v-forms.
#include "collective/families.hpp"

namespace ferry::linear {
namespace {

// Leaves the last round open, so that the root's own block is copied while it runs.
template <typename Post>
void for_each_peer(Plan& plan, const Team& team, Post post) {
  for (int distance = 1; distance < team.size; ++distance) {
    if (distance % peer_window == 1) plan.end_round();
    post(team.ahead(distance));
  }
}

}  // namespace

bool build_scatter(const Pass& pass) {
  const Call& call = pass.call;
  Plan& plan = pass.plan;
  if (call.rank == call.root) {
    const Blocks blocks = pass.in_blocks();
    for_each_peer(plan, pass.everyone(),
                  [&](int peer) { send_block(plan, peer, plan.in(), blocks[peer]); });
    if (!call.in_place) place(plan, plan.out(), plan.in(blocks[call.rank].offset), call.count);
  } else {
    plan.receive(call.root, plan.out(), call.count);
  }
  plan.end_round();
  return false;
}

bool build_gather(const Pass& pass) {
  const Call& call = pass.call;
  Plan& plan = pass.plan;
  if (call.rank == call.root) {
    const Blocks blocks = pass.out_blocks();
    for_each_peer(plan, pass.everyone(),
                  [&](int peer) { receive_block(plan, peer, plan.out(), blocks[peer]); });
    place(plan, plan.out(blocks[call.rank].offset), pass.contribution(), call.count);
  } else {
    plan.send(call.root, plan.in(), call.count);
  }
  plan.end_round();
  return false;
}

}  // namespace ferry::linear
