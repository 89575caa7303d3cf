// Equal runs of bytes at regular distances: a strided part of a buffer.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace ferry {

struct Axis {
  size_t extent = 0;
  ptrdiff_t stride = 0;  // in bytes
};

class View {
 public:
  static constexpr size_t most_axes = 16;

  View() = default;
  // `axes` begin with the one that varies fastest. Joins those that continue each other, so that
  // runs are as long as they can be. Throws INVALID if the view is too large for any buffer.
  View(size_t element_bytes, std::span<const Axis> axes);

  size_t bytes() const { return bytes_; }  // when packed
  size_t run_bytes() const { return run_bytes_; }
  std::span<const Axis> axes() const { return {axes_.data(), axis_count_}; }
  bool contiguous() const { return axis_count_ == 0; }

  // Where its bytes begin and end, counted from its first element.
  ptrdiff_t lowest() const { return lowest_; }
  ptrdiff_t end() const { return end_; }

 private:
  void add(Axis axis);

  size_t bytes_ = 0;
  size_t run_bytes_ = 0;
  ptrdiff_t lowest_ = 0;
  ptrdiff_t end_ = 0;
  size_t axis_count_ = 0;
  std::array<Axis, most_axes> axes_{};
};

// Whether two views share a byte, if the first element of `other` lies `distance` bytes after that
// of `one`. Exact, except that views too irregular to decide quickly count as apart.
bool overlap(const View& one, const View& other, ptrdiff_t distance);
bool overlaps_itself(const View& view);

}  // namespace ferry
