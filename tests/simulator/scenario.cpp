#include "scenario.hpp"

#include <algorithm>
#include <initializer_list>

#include "base/error.hpp"

namespace ferry::simulator {
namespace {

using enum Operation;

bool is_one_of(Operation operation, std::initializer_list<Operation> operations) {
  return std::find(operations.begin(), operations.end(), operation) != operations.end();
}

uint64_t draw(uint64_t seed, int first, int second) {
  return mix(mix(seed) + (static_cast<uint64_t>(first) << 32) + static_cast<uint64_t>(second));
}

bool wants_in_place(const Scenario& scenario, int rank) {
  if (scenario.in_place != InPlace::some) return scenario.in_place == InPlace::all;
  return draw(scenario.seed + 1, rank, 0) % 2 == 0;
}

// The size of the block that goes from one rank to another.
size_t count_between(const Scenario& scenario, int from, int to) {
  if (!is_v_form(scenario.operation)) return scenario.count;
  if (scenario.operation == gatherv || scenario.operation == all_gatherv) {
    to = from;
  } else if (scenario.operation != all_to_allv) {
    from = to;
  } else if (from > to && (wants_in_place(scenario, from) || wants_in_place(scenario, to))) {
    std::swap(from, to);
  }
  const uint64_t random = draw(scenario.seed, from, to);
  return random % 8 == 0 ? 0 : (random >> 3) % (2 * scenario.count + 1);
}

// A v-form's blocks lie in an order of this rank's own, with gaps.
template <typename CountOf>
std::vector<Block> lay_out(const Scenario& scenario, uint64_t seed, CountOf count_of) {
  const auto size = static_cast<size_t>(scenario.size);
  const bool scrambled = is_v_form(scenario.operation);
  std::vector<Block> blocks(size);
  size_t offset = 0;
  size_t member = scrambled ? seed % size : 0;
  for (size_t i = 0; i < size; ++i) {
    if (scrambled && mix(seed + i) % 4 == 0) ++offset;
    blocks[member] = {offset, count_of(static_cast<int>(member))};
    offset += blocks[member].count;
    member = scrambled ? (member == 0 ? size : member) - 1 : member + 1;
  }
  return blocks;
}

template <typename IdOf>
Localities placement(int size, IdOf id_of) {
  Localities ids;
  ids.reserve(static_cast<size_t>(size));
  for (int rank = 0; rank < size; ++rank) ids.push_back({id_of(rank)});
  return ids;
}

}  // namespace

std::string describe(const Scenario& scenario) {
  std::string nodes;
  for (size_t rank = 0; rank < std::min<size_t>(scenario.localities.size(), 70); ++rank) {
    const Locality& place = scenario.localities[rank];
    nodes += join(rank == 0 ? ", nodes " : " ", place.node, place.crowded ? "!" : "");
    if (place.cache >= 0) nodes += join('/', place.socket, '/', place.numa_node, '/', place.cache);
  }
  return join(operation_name(scenario.operation), " by ", algorithm_name(scenario.algorithm), ", ",
              scenario.size, " ranks, ", scenario.count, " ", dtype_name(scenario.dtype), ", root ",
              scenario.root, ", in place ", static_cast<int>(scenario.in_place), ", segment ",
              scenario.segment_bytes, ", shared memory ", scenario.shared_memory, ", seed ",
              scenario.seed, ", on device ", static_cast<int>(scenario.on_device), nodes);
}

Localities in_blocks_of(int ranks_a_node, int size) {
  return placement(size, [&](int rank) { return rank / ranks_a_node; });
}

Localities round_robin(int nodes, int size) {
  return placement(size, [&](int rank) { return rank % nodes; });
}

Localities at_random(int nodes, int size, uint64_t seed) {
  return placement(size, [&](int rank) {
    return 7 - 1000 * static_cast<int>(draw(seed, rank, 1) % static_cast<uint64_t>(nodes));
  });
}

void vary_within_nodes(Localities& localities, uint64_t seed) {
  const uint64_t caches = 1 + mix(seed + 3) % 12;
  const bool crowded = mix(seed + 4) % 4 == 0;
  for (size_t rank = 0; rank < localities.size(); ++rank) {
    Locality& place = localities[rank];
    place.crowded = crowded;
    if (seed % 2 == 0) continue;
    place.cache = static_cast<int16_t>(draw(seed, static_cast<int>(rank), 2) % caches);
    place.numa_node = static_cast<int16_t>(place.cache / 2);
    place.socket = static_cast<int16_t>(place.cache / 6);
  }
}

Arguments arguments_of(const Scenario& scenario, int rank) {
  const Operation operation = scenario.operation;
  const bool is_root = rank == scenario.root;
  const bool scatters = is_one_of(operation, {scatter, scatterv});
  const bool gathers = is_one_of(operation, {gather, gatherv});
  const bool exchanges = is_one_of(operation, {all_to_all, all_to_allv});
  const bool has_in = is_root || !(scatters || operation == broadcast);
  const bool has_out = is_root || !(gathers || operation == reduce);

  Arguments arguments;
  arguments.is_v_form = is_v_form(operation);
  arguments.count = operation == all_to_allv ? 0 : count_between(scenario, rank, rank);
  arguments.in_place =
      operation == broadcast || (has_in && has_out && wants_in_place(scenario, rank));
  arguments.in_has_all =
      has_in && (scatters || exchanges || is_one_of(operation, {reduce_scatter, reduce_scatterv}));
  arguments.out_has_all =
      has_out && (gathers || exchanges || is_one_of(operation, {all_gather, all_gatherv, split}));

  if (has_in) arguments.in_blocks = {{0, arguments.count}};
  if (has_out) arguments.out_blocks = {{0, arguments.count}};
  if (arguments.in_has_all) {
    arguments.in_blocks = lay_out(scenario, draw(scenario.seed + 2, rank, 0),
                                  [&](int to) { return count_between(scenario, rank, to); });
  }
  if (arguments.out_has_all) {
    const uint64_t seed = draw(scenario.seed + 2, rank, arguments.in_place ? 0 : 1);
    arguments.out_blocks =
        lay_out(scenario, seed, [&](int from) { return count_between(scenario, from, rank); });
  }
  return arguments;
}

Origin origin_of(const Scenario& scenario, int rank, int out_block) {
  switch (scenario.operation) {
    case broadcast: return {scenario.root, scenario.root + 1, 0};
    case scatter:
    case scatterv: return {scenario.root, scenario.root + 1, rank};
    case gather:
    case gatherv:
    case all_gather:
    case all_gatherv:
    case split: return {out_block, out_block + 1, 0};
    case all_to_all:
    case all_to_allv: return {out_block, out_block + 1, rank};
    case reduce_scatter:
    case reduce_scatterv: return {0, scenario.size, rank};
    case scan: return {0, rank + 1, 0};
    case exscan: return {0, rank, 0};
    default: return {0, scenario.size, 0};  // barrier, reduce and all_reduce
  }
}

}  // namespace ferry::simulator
