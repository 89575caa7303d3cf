// The algorithms. Each family has a file, which opens with its idea and its cost.
//
// A builder writes one pass of a call on two or more ranks, and returns whether another follows.
// A stage works on slices within a team, so that builders can combine stages. In a stage that
// reduces, every member's source has the same form. Both close their last round.
#pragma once

#include "collective/pass.hpp"

namespace ferry {

// The builder for every operation on one rank.
bool build_alone(const Pass& pass);

namespace tree {
inline constexpr size_t wide_tree_bytes = 4 * KiB;
inline constexpr int wide_radix = 8;
// The radix for edges that each carry `bytes`.
int radix_for(size_t bytes);

bool build_broadcast(const Pass& pass);
bool build_reduce(const Pass& pass);
bool build_scatter(const Pass& pass);
bool build_gather(const Pass& pass);

void broadcast(Plan& plan, const Team& team, int root, int radix, Slice data, size_t count);
// Only the root writes `target`.
void reduce(Plan& plan, const Team& team, int root, int radix, Slice target, Slice source,
            size_t count);
// Each member's piece moves between its place in the root's `data` and the same place in its own.
void scatter(Plan& plan, const Team& team, int root, Slice data, const Blocks& pieces);
void gather(Plan& plan, const Team& team, int root, Slice data, const Blocks& pieces);
}  // namespace tree

namespace scatter_gather {
bool build_broadcast(const Pass& pass);
}  // namespace scatter_gather

namespace doubling {
bool build_barrier(const Pass& pass);
bool build_all_gather(const Pass& pass);
bool build_all_reduce(const Pass& pass);
bool build_scan(const Pass& pass);
bool build_exscan(const Pass& pass);
}  // namespace doubling

namespace bruck {
bool build_all_gather(const Pass& pass);
bool build_all_to_all(const Pass& pass);

inline constexpr int nobody = -1;
// Each member starts with its own piece in place. Member `complete` starts with all the pieces, and
// receives nothing.
void all_gather(Plan& plan, const Team& team, Slice data, const Blocks& pieces,
                int complete = nobody);
}  // namespace bruck

namespace pairwise {
// Up to here, messages to be reduced are received many at a time.
inline constexpr size_t wide_round_bytes = 8 * KiB;

bool build_all_to_all(const Pass& pass);
bool build_reduce_scatter(const Pass& pass);

// One pass of an all_to_all that leaves out the blocks of fewer than `shortest` elements.
bool exchange_blocks(const Pass& pass, size_t shortest);
// Reduces `part` of each member's block of `source` into that member's `target`.
void reduce_scatter(const Pass& pass, Slice target, Slice source, const Blocks& blocks, Block part);
}  // namespace pairwise

// Not an algorithm that can be chosen: on GPUs it replaces those that add in the same order.
namespace pipelined {
inline constexpr int most_ranks = peer_window / 2;  // a round has two messages for each peer

bool build_reduce_scatter(const Pass& pass);
bool build_all_reduce(const Pass& pass);
}  // namespace pipelined

namespace ring {
bool build_all_gather(const Pass& pass);
bool build_all_reduce(const Pass& pass);
bool build_reduce_scatter(const Pass& pass);
}  // namespace ring

namespace halving {
bool build_all_reduce(const Pass& pass);
bool build_reduce(const Pass& pass);
}  // namespace halving

namespace linear {
bool build_scatter(const Pass& pass);
bool build_gather(const Pass& pass);
}  // namespace linear

namespace publish {
// While all ranks' inputs together fit in this, each rank reduces the whole of them.
inline constexpr size_t whole_inputs_bytes = 32 * KiB;

bool build_broadcast(const Pass& pass);
bool build_all_gather(const Pass& pass);
bool build_all_reduce(const Pass& pass);
}  // namespace publish

namespace custom {
bool build(const Pass& pass);
}

namespace ordered {
bool build_reduce(const Pass& pass);
bool build_all_reduce(const Pass& pass);
bool build_reduce_scatter(const Pass& pass);
}  // namespace ordered

// Only for calls that have a `hierarchy`.
namespace hierarchical {
bool build_barrier(const Pass& pass);
bool build_broadcast(const Pass& pass);
bool build_reduce(const Pass& pass);
bool build_all_reduce(const Pass& pass);
// A v-form, and any reduce_scatter, needs a segment that holds several elements for each rank.
bool build_all_gather(const Pass& pass);
bool build_reduce_scatter(const Pass& pass);
// These need a segment that holds all the blocks that a rank passes on.
bool build_scatter(const Pass& pass);
bool build_gather(const Pass& pass);
bool build_all_to_all(const Pass& pass);
size_t blocks_held_in_all_to_all(const Call& call);  // at most, on any rank
// Those that pass through this rank. They stay at the start of scratch, by sender.
size_t blocks_collected(const Call& call);
bool build_all_to_allv(const Pass& pass);  // needs the call's `collected_counts`
}  // namespace hierarchical

}  // namespace ferry
