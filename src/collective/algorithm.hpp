// The algorithms by name, and the operations that each one serves.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/operation.hpp"

namespace ferry {

enum class Algorithm : uint8_t {
  automatic,
  tree,
  scatter_gather,
  doubling,
  bruck,
  pairwise,
  ring,
  halving,
  linear,
  publish,
  ordered,
  hierarchical,
};

inline constexpr size_t algorithm_count = static_cast<size_t>(Algorithm::hierarchical) + 1;
inline constexpr size_t collective_count = static_cast<size_t>(Operation::point_to_point);

const char* algorithm_name(Algorithm algorithm);  // as in FERRY_ALGORITHM

struct Pass;
using Builder = bool (*)(const Pass&);

// Null if the algorithm does not serve the operation.
Builder find_builder(Algorithm algorithm, Operation operation);

inline bool serves(Algorithm algorithm, Operation operation) {
  return algorithm == Algorithm::automatic || find_builder(algorithm, operation) != nullptr;
}

}  // namespace ferry
