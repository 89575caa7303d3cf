#include "memory/view.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/error.hpp"

namespace ferry {
namespace {

// Beyond any address space, yet sums of a few such lengths cannot overflow.
constexpr size_t longest_view = size_t{1} << 58;

size_t length_of(size_t count, size_t each) {
  size_t length = 0;
  if (__builtin_mul_overflow(count, each, &length) || length > longest_view) {
    fail(FERRY_ERR_INVALID, "the view is too large for any buffer (was an extent negative?)");
  }
  return length;
}

size_t magnitude(ptrdiff_t stride) {
  return stride < 0 ? 0 - static_cast<size_t>(stride) : static_cast<size_t>(stride);
}

// The set of all sums of n * stride over some axes, where each n is from 0 to extent - 1.
class Lattice {
 public:
  void add(const View& view) {
    for (const Axis& axis : view.axes())
      add_term({std::abs(axis.stride), ptrdiff_t(axis.extent - 1)});
  }

  bool has_point_in(ptrdiff_t low, ptrdiff_t high) {
    std::sort(terms_.begin(), terms_.begin() + count_,
              [](const Term& a, const Term& b) { return a.stride > b.stride; });
    ptrdiff_t reach = 0;
    for (size_t i = 0; i < count_; ++i) reach += terms_[i].stride * terms_[i].most;
    return search(0, low, high, reach);
  }

 private:
  struct Term {
    ptrdiff_t stride;
    ptrdiff_t most;
  };

  void add_term(Term term) {
    if (term.stride == 0) return;
    size_t place = 0;
    while (place < count_ && terms_[place].stride != term.stride) ++place;
    terms_[place] = {term.stride, terms_[place].most + term.most};
    count_ = std::max(count_, place + 1);
  }

  // Tries each multiple of a term's stride that could reach the interval. For views of one array
  // there are only two or three.
  bool search(size_t first, ptrdiff_t low, ptrdiff_t high, ptrdiff_t reach) {  // NOLINT(*recursion)
    if (high < 0 || low > reach) return false;
    if (first == count_) return true;
    const Term term = terms_[first];
    const ptrdiff_t rest = reach - term.stride * term.most;
    const ptrdiff_t fewest = std::max<ptrdiff_t>(low - rest + term.stride - 1, 0) / term.stride;
    for (ptrdiff_t n = std::min(term.most, high / term.stride); n >= fewest && --steps_ > 0; --n) {
      if (search(first + 1, low - n * term.stride, high - n * term.stride, rest)) return true;
    }
    return false;
  }

  std::array<Term, 2 * View::most_axes> terms_{};
  size_t count_ = 0;
  int steps_ = 100'000;
};

}  // namespace

View::View(size_t element_bytes, std::span<const Axis> axes) {
  if (std::any_of(axes.begin(), axes.end(), [](Axis axis) { return axis.extent == 0; })) return;
  bytes_ = run_bytes_ = element_bytes;
  end_ = static_cast<ptrdiff_t>(element_bytes);
  for (const Axis& axis : axes) {
    if (axis.extent > 1) add(axis);
  }
}

void View::add(Axis axis) {
  bytes_ = length_of(axis.extent, bytes_);
  const auto reach = static_cast<ptrdiff_t>(length_of(axis.extent - 1, magnitude(axis.stride)));
  if (axis.stride < 0) {
    lowest_ -= reach;
  } else {
    end_ += reach;
  }
  length_of(1, static_cast<size_t>(end_ - lowest_));

  Axis* last = contiguous() ? nullptr : &axes_[axis_count_ - 1];
  if (last == nullptr && axis.stride == static_cast<ptrdiff_t>(run_bytes_)) {
    run_bytes_ = bytes_;
  } else if (last != nullptr && axis.stride == last->stride * ptrdiff_t(last->extent)) {
    last->extent *= axis.extent;
  } else {
    axes_.at(axis_count_++) = axis;
  }
}

// Number the runs of `one` up from its lowest, and those of `other` down from its highest. Then the
// distance between two runs is a constant minus a point of the lattice of both views' strides.
bool overlap(const View& one, const View& other, ptrdiff_t distance) {
  if (one.bytes() == 0 || other.bytes() == 0) return false;
  const auto one_run = static_cast<ptrdiff_t>(one.run_bytes());
  const auto other_run = static_cast<ptrdiff_t>(other.run_bytes());
  const ptrdiff_t apart = distance + other.end() - other_run - one.lowest();
  Lattice lattice;
  lattice.add(one);
  lattice.add(other);
  return lattice.has_point_in(apart - one_run + 1, apart + other_run - 1);
}

// For any two runs, take the slowest axis on which their indices differ. Only the difference
// matters, so compare that axis's first slice with the rest, for each axis in turn.
bool overlaps_itself(const View& view) {
  std::array<Axis, View::most_axes> axes{};
  std::copy(view.axes().begin(), view.axes().end(), axes.begin());
  for (size_t count = view.axes().size(); count > 0; --count) {
    Axis& slowest = axes[count - 1];
    --slowest.extent;
    const View first(view.run_bytes(), {axes.data(), count - 1});
    if (overlap(first, View(view.run_bytes(), {axes.data(), count}), slowest.stride)) return true;
  }
  return false;
}

}  // namespace ferry
