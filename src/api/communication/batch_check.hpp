// Finds entries of a batch that would write where another reads or writes.
#pragma once

#include <array>
#include <vector>

#include "api/arguments.hpp"
#include "api/communication/layouts.hpp"
#include "memory/overlap_search.hpp"

namespace ferry::api {

// Keep one between calls: it reuses its storage, and skips batches that it has passed before.
class BatchCheck {
 public:
  void clear() {
    contiguous_.clear();
    strided_.clear();
  }
  // `layout` may be null. `extent` begins at the first element, and has the packed length.
  void add(const Extent& extent, const Layout* layout);
  // Throws INVALID.
  void run();

 private:
  struct Strided {
    Extent extent;
    const Layout* layout;
  };

  void compare_views();
  uint64_t digest() const;

  std::vector<Extent> contiguous_;
  std::vector<Strided> strided_;
  std::vector<PlacedView> views_;  // the strided entries, then the contiguous ones
  OverlapSearch search_;
  std::array<uint64_t, 64> passed_{};  // digests of recent batches without an overlap
};

}  // namespace ferry::api
