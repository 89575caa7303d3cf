// Finds which of many views might overlap, without comparing every pair.
//
// Address ranges alone cannot tell apart the columns of a matrix, which all span the same memory.
// But views that share a byte also share its address modulo any number, and modulo the length of a
// row each column is a short interval. So each view gets a bounding box, with one dimension for its
// addresses and one for each common stride, and the boxes go into a bounding volume hierarchy.
// For n parts of ordinary arrays, that takes about n log n steps.
#pragma once

#include <functional>
#include <vector>

#include "memory/view.hpp"

namespace ferry {

struct PlacedView {
  const View* view;   // null for a contiguous range
  uintptr_t address;  // of the first element
  size_t bytes;       // when packed; not 0
  bool written;
};

// Keeps its storage between searches.
class OverlapSearch {
 public:
  using Visit = std::function<void(size_t lower_index, size_t higher_index)>;

  // Visits, once each, all pairs that overlap and of which at least one is written. It may also
  // visit pairs that only come close, so the caller makes the exact test.
  void for_each_candidate(std::span<const PlacedView> views, const Visit& visit);

 private:
  static constexpr size_t most_dimensions = 6;

  // It begins below its modulus. If it ends above it, it wraps round.
  struct Interval {
    uint64_t begin;
    uint64_t end;
  };
  using Box = std::array<Interval, most_dimensions>;

  struct Entry {
    Interval addresses;
    size_t index;  // in views_
  };
  struct Node {
    Box box;
    size_t index;  // in views_, for a leaf
    const Node* left = nullptr;
    const Node* right = nullptr;
  };

  static Interval project(const PlacedView& placed, uint64_t modulus);
  void search_cluster(std::span<const Entry> cluster);
  void choose_moduli(std::span<const Entry> cluster);
  const Node& build_tree(std::span<const Node*> leaves);
  size_t best_dimension(std::span<const Node*> leaves) const;
  bool intersect(const Box& one, const Box& other) const;
  void search_within(const Node& node) const;
  void search_between(const Node& one, const Node& other) const;

  std::span<const PlacedView> views_;
  const Visit* visit_ = nullptr;
  std::vector<Entry> entries_;

  // For the cluster that is being searched.
  std::vector<uint64_t> moduli_;  // one for each dimension
  std::vector<uint64_t> strides_;
  std::vector<std::pair<size_t, uint64_t>> stride_counts_;
  std::vector<Node> nodes_;
  std::vector<const Node*> leaves_;
};

}  // namespace ferry
