#include "memory/reduce.hpp"

#include <algorithm>

#include "base/standard_arithmetic.hpp"
#include "memory/elements.hpp"
#include "memory/loops.hpp"

namespace ferry {
namespace {

const LoopTable* table = instruction_sets().back().loops;

const Loops& loops_of(const Reduction& reduction) {
  return (
      *table)[static_cast<size_t>(reduction.dtype)][static_cast<size_t>(reduction.op - FERRY_SUM)];
}

// Changes of form pass through tiles that stay in the first-level cache.
constexpr size_t tile_lanes = 256;
struct alignas(64) Tile {
  std::byte data[tile_lanes * sizeof(double)];
};

bool needs_lift(const Loops& loops, Source source) {
  return loops.lift != nullptr && source.form == Form::input;
}

bool needs_finish(const Loops& loops, Target target) {
  return loops.finish != nullptr && target.form == Form::result;
}

template <typename Buffer>
auto* lane_at(const Loops& loops, Buffer buffer, size_t lane) {
  return buffer.data +
         lane * (buffer.form == Form::partial ? loops.partial_bytes : loops.stored_bytes);
}

// Lanes [first, first + count) of source as partials, in tile if they had to be lifted.
const std::byte* partials(const Reduction& reduction, const Loops& loops, Source source,
                          size_t first, size_t count, Tile& tile) {
  if (!needs_lift(loops, source)) return lane_at(loops, source, first);
  loops.lift(tile.data, lane_at(loops, source, first), count, reduction);
  return tile.data;
}

[[gnu::noinline]] void reduce_in_tiles(const Reduction& reduction, Target target, Source left,
                                       Source right, size_t count) {
  const StandardArithmetic arithmetic;
  const Loops& loops = loops_of(reduction);
  const size_t lanes = count * loops.lanes;
  const bool finishes = needs_finish(loops, target);
  Tile first_tile;
  Tile second_tile;
  for (size_t first = 0; first < lanes; first += tile_lanes) {
    const size_t n = std::min(tile_lanes, lanes - first);
    std::byte* out = lane_at(loops, target, first);
    loops.combine(finishes ? first_tile.data : out,
                  partials(reduction, loops, left, first, n, first_tile),
                  partials(reduction, loops, right, first, n, second_tile), n);
    if (finishes) loops.finish(out, first_tile.data, n, reduction);
  }
}

// This is out of line so that `reduce` ends in a tail call, and integer types pay only for a
// branch.
[[gnu::noinline]] void combine_floats(std::byte* target, const std::byte* left,
                                      const std::byte* right, size_t lanes,
                                      Loops::Binary* combine) {
  const StandardArithmetic arithmetic;
  combine(target, left, right, lanes);
}

void convert_lanes(const Reduction& reduction, const Loops& loops, Target target, Source source,
                   size_t lanes) {
  if (!needs_finish(loops, target)) {
    (needs_lift(loops, source) ? loops.lift : loops.copy)(target.data, source.data, lanes,
                                                          reduction);
    return;
  }
  Tile tile;
  for (size_t first = 0; first < lanes; first += tile_lanes) {
    const size_t n = std::min(tile_lanes, lanes - first);
    loops.finish(lane_at(loops, target, first), partials(reduction, loops, source, first, n, tile),
                 n, reduction);
  }
}

}  // namespace

void use_instruction_set(const InstructionSet& set) { table = set.loops; }

void reduce(const Reduction& reduction, Target target, Source left, Source right, size_t count) {
  const Loops& loops = loops_of(reduction);
  if (loops.lift != nullptr || needs_finish(loops, target)) {
    reduce_in_tiles(reduction, target, left, right, count);
  } else if (loops.floating) {
    combine_floats(target.data, left.data, right.data, count * loops.lanes, loops.combine);
  } else {
    loops.combine(target.data, left.data, right.data, count * loops.lanes);
  }
}

void convert(const Reduction& reduction, Target target, Source source, size_t count) {
  const Loops& loops = loops_of(reduction);
  const size_t lanes = count * loops.lanes;
  if (!loops.floating) return convert_lanes(reduction, loops, target, source, lanes);
  const StandardArithmetic arithmetic;
  convert_lanes(reduction, loops, target, source, lanes);
}

void fill_identity(const Reduction& reduction, std::byte* target, size_t count) {
  const size_t lanes = count * element::lanes(reduction.dtype, reduction.op);
  element::with_rule(reduction.dtype, reduction.op, [=]<typename Rule>(Rule) {
    const auto identity = element::narrow<typename Rule::Stored>(
        Rule::Operator::template identity<typename Rule::Partial>);
    for (size_t i = 0; i < lanes; ++i) {
      memcpy(target + i * sizeof identity, &identity, sizeof identity);
    }
  });
}

}  // namespace ferry
