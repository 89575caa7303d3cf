#include "collective/choice.hpp"

#include <bit>

#include "collective/blocks.hpp"
#include "collective/families.hpp"
#include "collective/hierarchy.hpp"
#include "collective/preludes.hpp"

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
  if (call.size == 2) {
    const bool remote = count_nodes(call) > 1;
    return bytes <= (remote ? limit::remote_pair_exchange_bytes : limit::pair_exchange_bytes)
               ? doubling
               : halving;
  }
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

bool hierarchy_fits(const Call& call, size_t segment_bytes) {
  if (call.hierarchy == nullptr) return false;
  const size_t room = segment_bytes / element_bytes(call.dtype);
  switch (call.operation) {
    case Operation::scatter:
    case Operation::gather: return call.count <= room / ranks(call);
    case Operation::all_to_all:
      return call.count <= room / hierarchical::blocks_held_in_all_to_all(call);
    case Operation::all_to_allv: return hierarchy_fits(count_exchange_for(call), segment_bytes);
    case Operation::all_gatherv: return ranks(call) <= room;
    case Operation::reduce_scatter:
    case Operation::reduce_scatterv:
      return 4 * ranks(call) <= segment_bytes / partial_bytes(call.dtype);
    default: return find_builder(Algorithm::hierarchical, call.operation) != nullptr;
  }
}

// Each pass takes an equal part of every block, so one outsize block would need very many.
bool are_alike(const Call& call, std::span<const Block> list) {
  const Blocks blocks(list, call.count);
  return blocks.largest() * element_bytes(call.dtype) <= limit::short_vector_bytes ||
         blocks.largest() <= 4 * blocks.total(call.size) / ranks(call);
}

bool hierarchy_pays_when_crowded(const Call& call, size_t bytes) {
  switch (call.operation) {
    case Operation::barrier:
    case Operation::reduce:
    case Operation::all_reduce: return true;
    case Operation::split:
    case Operation::all_gather:
    case Operation::reduce_scatter: return bytes * ranks(call) <= 64 * KiB;
    case Operation::all_to_all: return bytes * ranks(call) * ranks(call) <= 512 * KiB;
    default: return false;
  }
}

bool hierarchy_pays(const Call& call) {
  const Hierarchy& hierarchy = *call.hierarchy;
  const size_t bytes = call.count * element_bytes(call.dtype);
  if (hierarchy.nodes() == 1) {
    if (call.size <= limit::flat_node_ranks) return false;
    if (hierarchy.crowded()) return hierarchy_pays_when_crowded(call, bytes);
  }
  if (hierarchy.levels() == 1) return false;
  switch (call.operation) {
    case Operation::scatter:
    case Operation::all_to_all: return !has_few_ranks(call) && bytes <= limit::tiny_block_bytes;
    case Operation::gather:  // leaders spare the root copying each message out of the network
      return !has_few_ranks(call) &&
             bytes <= (hierarchy.nodes() > 1 ? limit::short_vector_bytes : limit::tiny_block_bytes);
    case Operation::split:
    case Operation::all_gather:
      return call.size > limit::flat_node_ranks || bytes > limit::short_vector_bytes;
    case Operation::all_to_allv: return !has_few_ranks(call);
    case Operation::all_gatherv: return are_alike(call, call.out_blocks);
    case Operation::reduce_scatterv: return are_alike(call, call.in_blocks);
    default: return true;
  }
}

}  // namespace

int count_nodes(const Call& call) {
  return call.hierarchy != nullptr ? call.hierarchy->nodes() : 1;
}

Algorithm choose_algorithm(const Call& call, Algorithm forced, size_t segment_bytes) {
  constexpr Algorithm by_levels = Algorithm::hierarchical;
  if (forced != automatic && forced != by_levels) return forced;
  if (hierarchy_fits(call, segment_bytes) && (forced == by_levels || hierarchy_pays(call)))
    return by_levels;
  return choose_flat(call);
}

}  // namespace ferry
