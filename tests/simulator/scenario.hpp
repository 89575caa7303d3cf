// A collective call on all its ranks, and what it must achieve: the meaning of each operation,
// written without reference to any algorithm.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/locality.hpp"
#include "collective/planner.hpp"

namespace ferry::simulator {

using Localities = std::vector<Locality>;

enum class InPlace : uint8_t { none, all, some };
enum class OnDevice : uint8_t { none, all, some };

struct Scenario {
  Operation operation = Operation::barrier;
  Algorithm algorithm = Algorithm::automatic;
  int size = 1;
  size_t count = 0;  // a v-form's blocks are random, from none to twice this
  ferry_dtype dtype = FERRY_FLOAT64;
  int root = 0;
  InPlace in_place = InPlace::none;
  size_t segment_bytes = default_segment_bytes;
  bool shared_memory = false;
  Localities localities{};  // for each rank, or empty
  uint64_t seed = 0;
  bool follows_data = true;  // without, buffers cost nothing, and only messages are checked
  OnDevice on_device = OnDevice::none;
};

std::string describe(const Scenario& scenario);

// Placements of `size` ranks.
Localities in_blocks_of(int ranks_a_node, int size);
Localities round_robin(int nodes, int size);
Localities at_random(int nodes, int size, uint64_t seed);
// Gives the ranks random sockets, NUMA nodes and caches, or none, and crowds some machines.
void vary_within_nodes(Localities& localities, uint64_t seed);

constexpr uint64_t mix(uint64_t value) {
  value = (value ^ (value >> 31) ^ 0x2545f4914f6cdd1d) * 0x9e3779b97f4a7c15;
  value = (value ^ (value >> 29)) * 0xd1342543de82ef95;
  return value ^ (value >> 32);
}

// Element i of a rank's input block b is token_of_rank(rank) * token_of_place(b, i). So a sum over
// ranks is known at once, and a term that is lost, doubled or misplaced changes it.
constexpr uint64_t token_of_rank(int rank) { return mix(static_cast<uint64_t>(rank)) | 1; }
constexpr uint64_t token_of_place(int block, size_t element) {
  return mix((static_cast<uint64_t>(block) << 40) + element + (1ULL << 63)) | 1;
}

// One rank's arguments.
struct Arguments {
  size_t count = 0;
  bool in_place = false;
  bool is_v_form = false;
  std::vector<Block> in_blocks;  // every block of the buffer, v-form or not
  std::vector<Block> out_blocks;
  bool in_has_all = false;  // a block for each rank, not just one
  bool out_has_all = false;
};

// What one block of a rank's output must hold: the sum of block `block` of the inputs of `ranks`.
struct Origin {
  int first_rank = 0;
  int end_rank = 0;
  int block = 0;
};

Arguments arguments_of(const Scenario& scenario, int rank);
Origin origin_of(const Scenario& scenario, int rank, int out_block);

}  // namespace ferry::simulator
