// How a buffer divides among the members of a team.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "collective/call.hpp"
#include "collective/peers.hpp"

namespace ferry {

inline size_t end_of(Block block) { return block.offset + block.count; }

// The part of `block` that lies inside `window`; if none does, an empty block at window's edge.
inline Block overlap(Block block, Block window) {
  const size_t begin = std::clamp(block.offset, window.offset, end_of(window));
  return {begin, std::clamp(end_of(block), begin, end_of(window)) - begin};
}

// As much of `part`, which is counted from the start of `block`, as the block has.
inline Block part_of(Block block, Block part) {
  const size_t skipped = std::min(part.offset, block.count);
  return {block.offset + skipped, std::min(part.count, block.count - skipped)};
}

inline constexpr Block whole_block{0, SIZE_MAX};

class Blocks {
 public:
  // The caller's list in a v-form, and otherwise `count` elements each.
  Blocks(std::span<const Block> list, size_t count) : list_(list), each_(count) {}

  // `total` elements in pieces that differ by one at most.
  static Blocks cut(size_t total, int members) {
    Blocks blocks({}, total / static_cast<size_t>(members));
    blocks.longer_ = total % static_cast<size_t>(members);
    return blocks;
  }

  bool is_listed() const { return !list_.empty(); }

  Block operator[](int member) const {
    return list_.empty() ? (*this)[Interval{member, member + 1}]
                         : list_[static_cast<size_t>(member)];
  }
  // Must not be used with a caller's list, whose blocks may lie anywhere.
  Block operator[](Interval run) const {
    return {start(run.begin), start(run.end) - start(run.begin)};
  }

  // Whose block that element is in. Only for the result of `cut`.
  int member_with(size_t element) const {
    const size_t in_longer = longer_ * (each_ + 1);
    return static_cast<int>(element < in_longer ? element / (each_ + 1)
                                                : longer_ + (element - in_longer) / each_);
  }

  size_t largest() const {
    size_t count = list_.empty() ? (*this)[0].count : 0;
    for (const Block& block : list_) count = std::max(count, block.count);
    return count;
  }
  size_t total(int members) const {
    size_t count = list_.empty() ? start(members) : 0;
    for (const Block& block : list_) count += block.count;
    return count;
  }

 private:
  size_t start(int member) const {
    const auto before = static_cast<size_t>(member);
    return before * each_ + std::min(before, longer_);
  }

  std::span<const Block> list_;
  size_t each_;
  size_t longer_ = 0;  // this many leading blocks have one more element
};

}  // namespace ferry
