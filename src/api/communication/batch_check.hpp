// Finds entries of a batch that would write where another reads or writes.
#pragma once

#include <array>
#include <vector>

#include "api/arguments.hpp"
#include "api/communication/layouts.hpp"

namespace ferry::api {

// Kept between calls, for its storage and for what it remembers.
class BatchCheck {
 public:
  void clear() {
    plain_.clear();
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

  std::vector<Extent> plain_;
  std::vector<Strided> strided_;
  // Comparing views takes a look at every pair, and programs repeat their batches.
  std::array<uint64_t, 64> passed_{};
};

}  // namespace ferry::api
