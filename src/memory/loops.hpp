// The loops behind host reductions, compiled once for each instruction set.
#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "base/types.hpp"

namespace ferry {

// The loops for one type and operator. Counts are in lanes, and all output is canonical.
struct Loops {
  using Binary = void(std::byte* target, const std::byte* left, const std::byte* right,
                      size_t count);
  using Unary = void(std::byte* target, const std::byte* source, size_t count,
                     const Reduction& reduction);

  Binary* combine = nullptr;
  Unary* copy = nullptr;    // partials to partials
  Unary* lift = nullptr;    // null where an input is already a partial
  Unary* finish = nullptr;  // null where a partial is already a result
  uint8_t lanes = 0;        // in one element
  uint8_t stored_bytes = 0;
  uint8_t partial_bytes = 0;
  bool floating = false;  // they need StandardArithmetic
};

// Indexed by type, then by operator from FERRY_SUM.
using LoopTable = std::array<std::array<Loops, scaled_sum - FERRY_SUM + 1>, dtype_sizes.size()>;

struct InstructionSet {
  const char* name;
  const LoopTable* loops;
};

// Those that this processor has, the widest last.
std::span<const InstructionSet> instruction_sets();

// The widest is in use unless a test chooses another.
void use_instruction_set(const InstructionSet& set);

}  // namespace ferry
