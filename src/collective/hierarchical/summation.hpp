// Adds up a line level by level, so that each lane's owner in a group has that group's sum of it.
//
// A group adds its members' sums in their order. So the bits depend on the hierarchy alone, and
// not on the size, the root, the segment or which levels are split.
#pragma once

#include "collective/hierarchical/lanes.hpp"

namespace ferry::hierarchical {

inline constexpr int most_chunks_a_sum = 16;

// How many elements a pass may add up, if the builder takes `lines` times that in scratch for
// itself and the sums. In a short segment, rounding each part up takes much of the room.
inline size_t room_for_sums(const Pass& pass, size_t lines) {
  const size_t share = pass.segment_bytes < MiB ? 4 : lines;
  return std::max<size_t>(1, pass.capacity(Form::partial) / share);
}

class Summation {
 public:
  // `input` is the line's first element, of `count`. Any `result` takes the top level's sums.
  Summation(const Pass& pass, const Lanes& lanes, Slice input, size_t count,
            std::optional<Slice> result = std::nullopt);

  // Has every member of the top group, which must not be split, add up the whole of its piece.
  // That saves the round that would spread the sum.
  void sum_everywhere() { everywhere_ = true; }

  // Each level has two stages, which must be in different rounds: one moves, and one adds.
  static int stages_for(int levels) { return 2 * levels; }
  void run_stage(int stage, int chunk, Block units);

  // Where the line begins that a level adds up.
  Slice source(int level) { return level == 0 ? input_ : sums_.as(Form::partial); }

 private:
  void move(const Exchange& exchange, int level, Slice& landings);
  void add(const Exchange& exchange, int level, Slice& landings);
  void add_in_turn(const Exchange& exchange, int level);
  Slice sum_after(int member, const Exchange& exchange, int level, Block block, Slice first);
  bool is_everywhere(int level) const { return everywhere_ && level == top_; }
  bool adds_in_turn(int level) const { return !lanes_.is_split(level) && !is_everywhere(level); }
  Block share(const Exchange& exchange, int level, int member) const {
    return is_everywhere(level) ? exchange.piece() : *exchange.share(member);
  }
  // Members 0 and 1 can add the other's message as it arrives, unless they are sending their own.
  bool adds_on_arrival(const Exchange& exchange, int level) const {
    return exchange.me() < 2 && !is_everywhere(level);
  }

  Plan& plan_;
  const Lanes& lanes_;
  int top_;
  Slice input_;
  std::optional<Slice> result_;
  Spare sums_;
  bool everywhere_ = false;
  std::array<Slice, most_chunks_a_sum> landings_{};  // of each chunk's latest level
  // For adding in turn.
  size_t spare_count_ = 0;
  std::optional<Spare> landing_;
  std::optional<Spare> first_;
};

}  // namespace ferry::hierarchical
