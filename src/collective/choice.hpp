// Which algorithm suits a call, from facts that all its ranks share.
#pragma once

#include "collective/algorithm.hpp"
#include "collective/call.hpp"

namespace ferry {

// Each limit is inclusive: a call of exactly that size counts as small.
namespace limit {

// Up to here, a rank can talk to all the others in one round.
inline constexpr int few_ranks = 16;
// Up to here, the ranks of a node talk to each other directly, whatever lies between them.
inline constexpr int flat_node_ranks = 8;

// Up to here, an all_reduce on two ranks exchanges everything once, instead of a half twice.
inline constexpr size_t pair_exchange_bytes = 64 * KiB;
inline constexpr size_t remote_pair_exchange_bytes = 256 * KiB;  // where a round costs more
// A whole vector that is cheaper to send in every round than to cut into pieces.
inline constexpr size_t short_vector_bytes = 16 * KiB;
// A rank's block that is cheaper to forward with others than to send on its own.
inline constexpr size_t tiny_block_bytes = 256;
// A rank's block or piece that is too small to pay for a round of its own.
inline constexpr size_t small_block_bytes = 64 * KiB;

}  // namespace limit

int count_nodes(const Call& call);

// Honours `forced`, unless it is hierarchical and that needs more scratch than a segment allows.
Algorithm choose_algorithm(const Call& call, Algorithm forced, size_t segment_bytes);

}  // namespace ferry
