// Inputs that differ by rank and position, and the outputs that must follow from them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "workload.hpp"

namespace bench {

// Shares no code with the library: expected values come from the definition of each operator.
class Pattern {
 public:
  // Another seed gives other data, so that what an earlier call left behind cannot pass.
  Pattern(const Case& c, int seed) : case_(c), seed_(seed) {}

  // Writes piece.count elements. A rank's input is the piece that starts at 0 with that rank alone.
  void generate(const PatternRange& piece, std::byte* to) const;

 private:
  uint64_t hash(int rank, size_t position) const;
  int contribution(int rank, size_t position) const;
  void write_opaque(int rank, size_t position, std::byte* to) const;
  void write_reduced(const PatternRange& piece, size_t position, std::byte* to) const;

  Case case_;
  int seed_;
};

}  // namespace bench
