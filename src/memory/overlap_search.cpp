#include "memory/overlap_search.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace ferry {
namespace {

// The modulus that leaves addresses as they are. Three times this still fits in 64 bits.
constexpr uint64_t address_modulus = uint64_t{1} << 62;

uint64_t distance_of(const Axis& axis) { return static_cast<uint64_t>(std::abs(axis.stride)); }

std::span<const Axis> axes_of(const PlacedView& placed) {
  return placed.view != nullptr ? placed.view->axes() : std::span<const Axis>();
}

}  // namespace

// An interval that holds the address of each of the view's bytes, modulo `modulus`.
OverlapSearch::Interval OverlapSearch::project(const PlacedView& placed, uint64_t modulus) {
  uint64_t lowest = placed.address;
  uint64_t length = placed.bytes;
  if (placed.view != nullptr) {
    lowest += static_cast<uint64_t>(placed.view->lowest());
    length = placed.view->run_bytes();
  }
  for (const Axis& axis : axes_of(placed)) {
    length += (axis.extent - 1) * (distance_of(axis) % modulus);
  }
  if (length >= modulus) return {0, modulus};
  return {lowest % modulus, lowest % modulus + length};
}

// Views whose address ranges chain together form a cluster. That is usually one array, so its views
// have few strides between them.
void OverlapSearch::for_each_candidate(std::span<const PlacedView> views, const Visit& visit) {
  views_ = views;
  visit_ = &visit;
  entries_.clear();
  for (size_t index = 0; index < views.size(); ++index) {
    entries_.push_back({project(views[index], address_modulus), index});
  }
  std::ranges::sort(entries_, {}, [](const Entry& entry) { return entry.addresses.begin; });
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto first = next++;
    uint64_t end = first->addresses.end;
    for (; next != entries_.end() && next->addresses.begin < end; ++next) {
      end = std::max(end, next->addresses.end);
    }
    search_cluster({first, next});
  }
}

// Views that are only read have a tree of their own, since they may overlap each other at will.
void OverlapSearch::search_cluster(std::span<const Entry> cluster) {
  const auto is_written = [&](size_t index) { return views_[index].written; };
  if (cluster.size() < 2 || std::ranges::none_of(cluster, is_written, &Entry::index)) return;
  choose_moduli(cluster);
  nodes_.clear();
  nodes_.reserve(2 * cluster.size());  // so that nodes can point at each other
  leaves_.clear();
  for (const Entry& entry : cluster) {
    Node& leaf = nodes_.emplace_back(Node{{}, entry.index});
    for (size_t d = 0; d < moduli_.size(); ++d) {
      leaf.box[d] = project(views_[entry.index], moduli_[d]);
    }
    leaves_.push_back(&leaf);
  }
  const auto read = std::partition(leaves_.begin(), leaves_.end(),
                                   [&](const Node* leaf) { return is_written(leaf->index); });
  const Node& written = build_tree({leaves_.begin(), read});
  search_within(written);
  if (read != leaves_.end()) search_between(written, build_tree({read, leaves_.end()}));
}

// The commonest strides, and the divisor that all strides have in common: that is the length of a
// row even if every view skips a different number of rows.
void OverlapSearch::choose_moduli(std::span<const Entry> cluster) {
  strides_.clear();
  for (const Entry& entry : cluster) {
    for (const Axis& axis : axes_of(views_[entry.index])) {
      if (axis.stride != 0) strides_.push_back(distance_of(axis));
    }
  }
  std::ranges::sort(strides_);
  stride_counts_.clear();
  uint64_t divisor = 0;
  for (auto next = strides_.begin(); next != strides_.end();) {
    const auto first = next;
    next = std::upper_bound(first, strides_.end(), *first);
    stride_counts_.emplace_back(next - first, *first);
    divisor = std::gcd(divisor, *first);
  }
  std::ranges::sort(stride_counts_, std::greater());

  moduli_.assign(1, address_modulus);
  if (divisor != 0) moduli_.push_back(divisor);
  for (const auto& [count, stride] : stride_counts_) {
    if (moduli_.size() < most_dimensions && stride != divisor) moduli_.push_back(stride);
  }
}

// NOLINTBEGIN(*recursion): the trees are balanced
const OverlapSearch::Node& OverlapSearch::build_tree(std::span<const Node*> leaves) {
  if (leaves.size() == 1) return *leaves[0];
  const size_t half = leaves.size() / 2;
  std::ranges::nth_element(
      leaves, leaves.begin() + static_cast<ptrdiff_t>(half), {},
      [d = best_dimension(leaves)](const Node* leaf) { return leaf->box[d].begin; });
  const Node& left = build_tree(leaves.first(half));
  const Node& right = build_tree(leaves.subspan(half));
  Node& parent = nodes_.emplace_back(Node{{}, 0, &left, &right});
  for (size_t d = 0; d < moduli_.size(); ++d) {
    parent.box[d] = {std::min(left.box[d].begin, right.box[d].begin),
                     std::max(left.box[d].end, right.box[d].end)};
  }
  return parent;
}

void OverlapSearch::search_within(const Node& node) const {
  if (node.left == nullptr) return;
  search_within(*node.left);
  search_within(*node.right);
  search_between(*node.left, *node.right);
}

// Goes down the two trees in turn.
void OverlapSearch::search_between(const Node& one, const Node& other) const {
  if (!intersect(one.box, other.box)) return;
  if (one.left != nullptr) {
    search_between(other, *one.left);
    search_between(other, *one.right);
  } else if (other.left != nullptr) {
    search_between(other, one);
  } else {
    (*visit_)(std::min(one.index, other.index), std::max(one.index, other.index));
  }
}
// NOLINTEND(*recursion)

// The one in which the intervals are spread furthest for their length.
size_t OverlapSearch::best_dimension(std::span<const Node*> leaves) const {
  size_t best = 0;
  double best_spread = 0;
  for (size_t d = 0; d < moduli_.size(); ++d) {
    uint64_t lowest = UINT64_MAX;
    uint64_t highest = 0;
    double lengths = 0;
    for (const Node* leaf : leaves) {
      const Interval interval = leaf->box[d];
      lowest = std::min(lowest, interval.begin);
      highest = std::max(highest, interval.begin);
      lengths += static_cast<double>(interval.end - interval.begin);
    }
    const double spread = static_cast<double>(highest - lowest) / lengths;
    if (spread > best_spread) {
      best = d;
      best_spread = spread;
    }
  }
  return best;
}

bool OverlapSearch::intersect(const Box& one, const Box& other) const {
  for (size_t d = 0; d < moduli_.size(); ++d) {
    const Interval a = one[d];
    const Interval b = other[d];
    const bool after_wrapping = a.end > b.begin + moduli_[d] || b.end > a.begin + moduli_[d];
    if (!after_wrapping && (a.end <= b.begin || b.end <= a.begin)) return false;
  }
  return true;
}

}  // namespace ferry
