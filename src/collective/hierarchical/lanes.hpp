// Who holds which piece of the data at each level of a hierarchy.
//
// At a level that is split, a piece is cut into one part for each member of a group. So the data
// divides into ever more lanes on its way up, and each group has one rank that owns a given lane.
// At a level that is not split, one member owns the whole piece. A group with fewer members than
// the level's widest gives some of them several parts.
//
// An exchange is what the owners of one lane in the members of one group do together. All ranks go
// through their exchanges in one order, so a rank may end a round between any two.
#pragma once

#include <array>
#include <optional>

#include "collective/hierarchy.hpp"
#include "collective/pass.hpp"

namespace ferry::hierarchical {

// The data as a row of units, which are never cut: a vector's elements, or a part of each rank's
// block.
class Line {
 public:
  Line() = default;
  Line(const Blocks& blocks, Block part) : blocks_(blocks), part_(part) {}

  Block elements(Block units) const;
  Block elements(int unit) const { return elements({static_cast<size_t>(unit), 1}); }

 private:
  Blocks blocks_{{}, 1};
  Block part_ = whole_block;
};

struct Lane {
  Block units;
  std::array<uint8_t, Hierarchy::most_levels> parts{};  // which one it is, at each level so far
};

class Lanes;

// Its members are numbered from 0.
class Exchange {
 public:
  static constexpr int nobody = -1;

  Exchange(const Lanes& lanes, int level, const Lane& lane);

  int size() const { return members_.size(); }
  int me() const { return me_; }
  int root() const { return root_; }                // the member that has the root in it, or nobody
  int owner() const { return std::max(root_, 0); }  // if the level is not split
  int rank(int member) const;
  Interval positions(int member) const;

  // These are in elements.
  Block piece() const;
  std::optional<Block> share(int member) const;

  // Begins with the member after this one, so that not all turn to the same one first.
  template <typename Visit>
  void for_each_other(Visit visit) const {
    for (int step = 1; step < size(); ++step) visit((me_ + step) % size());
  }

 private:
  friend class Lanes;

  Interval parts_of(int member) const;

  const Lanes& lanes_;
  const Lane& lane_;
  int level_;
  Interval members_;
  int me_;
  int root_;
};

class Lanes {
 public:
  // No level is split yet.
  Lanes(const Pass& pass, int root, const Line& line = {});

  const Hierarchy& hierarchy() const { return hierarchy_; }
  const Line& line() const { return line_; }

  void split(int level) { parts_[static_cast<size_t>(level)] = hierarchy_.widest(level); }
  void leave_whole(int level) { parts_[static_cast<size_t>(level)] = 0; }
  // Gives the root's member of the top group no part, so that all it sends is the data, once.
  void split_top_without_root();
  // Splits the levels below `end` at which that pays. `units` is how many travel together, and
  // `bytes` their length. Beyond `least_bytes` for all other members, a piece is worth splitting.
  void split_long_pieces(int end, size_t units, size_t bytes, size_t least_bytes);
  bool is_split(int level) const { return parts_[static_cast<size_t>(level)] > 0; }
  int parts(int level) const { return std::max(parts_[static_cast<size_t>(level)], 1); }

  // The lane that a unit is in once the levels below `end` have cut `whole`.
  Lane lane_of(size_t unit, int end, Block whole) const;
  // The rank that owns it in a group.
  int owner(int level, int group, const Lane& lane) const;

  // The lanes that this rank owns on reaching `level`, in order.
  template <typename Visit>
  void for_each_lane(int level, Block whole, Visit visit) const {
    follow(0, level, {whole}, visit);
  }
  template <typename Visit>
  void for_each_exchange(int level, Block whole, Visit visit) const {
    for_each_lane(level, whole, [&](const Lane& lane) {
      const Exchange exchange(*this, level, lane);
      make_room(plan_, 2 * exchange.size());
      visit(exchange);
    });
  }

 private:
  friend class Exchange;

  template <typename Visit>
  void follow(int level, int end, const Lane& lane, Visit& visit) const {
    if (level == end) return visit(lane);
    const Exchange exchange(*this, level, lane);
    const Interval own = exchange.parts_of(exchange.me());
    for (int part = own.begin; part < own.end; ++part)
      follow(level + 1, end, narrowed(lane, level, part), visit);
  }
  Block units_of(Block units, int level, Interval parts) const;
  Lane narrowed(Lane lane, int level, int part) const;
  int root_member(int level, int group) const;
  bool spares_root(int level) const { return spares_root_ && level == hierarchy_.top(); }

  const Hierarchy& hierarchy_;
  Plan& plan_;
  Line line_;
  int rank_;
  int root_;
  std::array<int, Hierarchy::most_levels> parts_{};  // 0 where a level is not split
  bool spares_root_ = false;
};

// Each member's share goes to all the others, except to one that has it already.
void spread(Plan& plan, const Exchange& exchange, Slice data, int complete = Exchange::nobody);

inline constexpr size_t shortest_chunk_bytes = 256 * KiB;
// Long enough to give each rank a part that is worth a message.
inline size_t chunk_bytes(const Call& call) {
  const size_t bytes = std::max(shortest_chunk_bytes, static_cast<size_t>(call.size) * 2 * KiB);
  return call.all_on_device ? 8 * bytes : bytes;
}

// Stage s of chunk c runs in round c + s, so that the levels work on different chunks at once.
template <typename Stage>
void pipeline(Plan& plan, int chunks, int stages, Stage stage) {
  for (int round = 0; round < chunks + stages - 1; ++round) {
    for (int chunk = std::max(0, round - stages + 1); chunk <= std::min(round, chunks - 1); ++chunk)
      stage(chunk, round - chunk);
    plan.end_round();
  }
}

}  // namespace ferry::hierarchical
