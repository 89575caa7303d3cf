#include "collective/choice.hpp"

#include <bit>

#include "collective/blocks.hpp"
#include "collective/nodes.hpp"

namespace ferry {
namespace {

using enum Algorithm;

size_t ranks(const Call& call) { return static_cast<size_t>(call.size); }
bool has_few_ranks(const Call& call) { return call.size <= limit::few_ranks; }

Algorithm for_broadcast(const Call& call, size_t bytes) {
  if (call.shared_memory) return publish;
  return call.size == 2 || bytes <= limit::short_vector_bytes ? tree : scatter_gather;
}

bool forwards_blocks(const Call& call, size_t bytes) {
  return !call.shared_memory && !has_few_ranks(call) && bytes <= limit::tiny_block_bytes;
}

Algorithm for_all_gather(const Call& call, size_t bytes) {
  if (call.shared_memory) return publish;
  if (call.size == 2 || bytes > limit::small_block_bytes) return ring;
  return std::has_single_bit(ranks(call)) ? doubling : bruck;
}

Algorithm for_all_reduce(const Call& call, size_t bytes) {
  if (call.size == 2) return bytes <= limit::pair_exchange_bytes ? doubling : halving;
  if (call.shared_memory && has_few_ranks(call)) return publish;
  if (bytes <= limit::short_vector_bytes) return doubling;
  if (bytes <= limit::small_block_bytes * ranks(call)) return halving;
  return call.shared_memory ? publish : ring;
}

Algorithm for_reduce_scatter(const Call& call) {
  if (has_few_ranks(call)) return pairwise;
  const size_t total = Blocks(call.in_blocks, call.count).total(call.size);
  return total * element_bytes(call.dtype) <= limit::short_vector_bytes ? ordered : pairwise;
}

Algorithm choose_flat(const Call& call) {
  const size_t bytes = call.count * element_bytes(call.dtype);  // not shared in a v-form
  switch (call.operation) {
    case Operation::broadcast: return for_broadcast(call, bytes);
    case Operation::scatter:
    case Operation::gather: return forwards_blocks(call, bytes) ? tree : linear;
    case Operation::scatterv:
    case Operation::gatherv: return linear;
    case Operation::split:
    case Operation::all_gather: return for_all_gather(call, bytes);
    case Operation::all_gatherv: return call.shared_memory || has_few_ranks(call) ? publish : ring;
    case Operation::all_to_all: return forwards_blocks(call, bytes) ? bruck : pairwise;
    case Operation::all_to_allv: return pairwise;
    case Operation::reduce:
      return call.size == 2 || bytes <= limit::short_vector_bytes ? tree : halving;
    case Operation::all_reduce: return for_all_reduce(call, bytes);
    case Operation::reduce_scatter:
    case Operation::reduce_scatterv: return for_reduce_scatter(call);
    default: return doubling;  // barrier, scan and exscan
  }
}

}  // namespace

int count_nodes(const Call& call) { return call.nodes != nullptr ? call.nodes->count() : 1; }

Algorithm choose_algorithm(const Call& call, Algorithm forced) {
  const int nodes = count_nodes(call);
  constexpr Algorithm by_node = Algorithm::hierarchical;
  if (forced != automatic && (forced != by_node || nodes > 1)) return forced;
  const bool has_two_levels = nodes > 1 && nodes < call.size;
  if (has_two_levels && find_builder(by_node, call.operation) != nullptr) return by_node;
  return choose_flat(call);
}

}  // namespace ferry
