// The unused parts of a heap. Each operation takes a time that is logarithmic in their number.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <set>

namespace ferry {

class FreeRanges {
 public:
  struct Range {
    size_t offset;
    size_t length;
  };

  // Allocations of at least `alignment` bytes start at a multiple of it, where there is room.
  explicit FreeRanges(size_t alignment = 1) : alignment_(alignment) {}

  // The offset for an allocation, by best fit. Nothing if no range is long enough.
  std::optional<size_t> find(size_t length) const;
  // All of `range` must be free.
  void remove(Range range);
  // Joins `range` to its free neighbours, and returns the result.
  Range add(Range range);

  size_t count() const { return by_offset_.size(); }

 private:
  using ByOffset = std::map<size_t, size_t>;
  using LengthAndOffset = std::pair<size_t, size_t>;

  std::optional<LengthAndOffset> aligned_part(Range range) const;
  void insert(Range range);
  Range extract(ByOffset::const_iterator position);

  size_t alignment_;
  ByOffset by_offset_;
  std::set<LengthAndOffset> by_length_;
  std::set<LengthAndOffset> aligned_parts_;
};

}  // namespace ferry
