#include "transport/shm/free_ranges.hpp"

#include "base/bytes.hpp"

namespace ferry {

std::optional<size_t> FreeRanges::find(size_t length) const {
  if (length >= alignment_) {
    const auto aligned = aligned_parts_.lower_bound({length, 0});
    if (aligned != aligned_parts_.end()) return aligned->second;
  }
  const auto shortest = by_length_.lower_bound({length, 0});
  if (shortest == by_length_.end()) return std::nullopt;
  return shortest->second;
}

void FreeRanges::remove(Range range) {
  const Range whole = extract(std::prev(by_offset_.upper_bound(range.offset)));
  const size_t end = range.offset + range.length;
  insert({whole.offset, range.offset - whole.offset});
  insert({end, whole.offset + whole.length - end});
}

FreeRanges::Range FreeRanges::add(Range range) {
  if (const auto next = by_offset_.find(range.offset + range.length); next != by_offset_.end()) {
    range.length += extract(next).length;
  }
  if (const auto next = by_offset_.upper_bound(range.offset); next != by_offset_.begin()) {
    const auto previous = std::prev(next);
    if (previous->first + previous->second == range.offset) {
      const Range before = extract(previous);
      range = {before.offset, before.length + range.length};
    }
  }
  insert(range);
  return range;
}

// From the range's first aligned offset to its end, if an aligned allocation fits there.
std::optional<FreeRanges::LengthAndOffset> FreeRanges::aligned_part(Range range) const {
  const size_t start = round_up(range.offset, alignment_);
  const size_t end = range.offset + range.length;
  if (start + alignment_ > end) return std::nullopt;
  return LengthAndOffset{end - start, start};
}

void FreeRanges::insert(Range range) {
  if (range.length == 0) return;
  by_offset_.emplace(range.offset, range.length);
  by_length_.emplace(range.length, range.offset);
  if (const auto part = aligned_part(range)) aligned_parts_.insert(*part);
}

FreeRanges::Range FreeRanges::extract(ByOffset::const_iterator position) {
  const Range range{position->first, position->second};
  by_offset_.erase(position);
  by_length_.erase({range.length, range.offset});
  if (const auto part = aligned_part(range)) aligned_parts_.erase(*part);
  return range;
}

}  // namespace ferry
