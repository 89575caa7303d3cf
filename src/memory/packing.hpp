// Copies between views and packed bytes.
#pragma once

#include "memory/view.hpp"

namespace ferry {

enum class Direction : uint8_t { pack, unpack };

struct PackJob {
  const View* view = nullptr;  // not contiguous
  std::byte* first = nullptr;  // its first element
  std::byte* packed = nullptr;
  size_t bytes = 0;  // all of the view's, or a leading part
};

// In host memory.
void run_pack_jobs(std::span<const PackJob> jobs, Direction direction);

// Host memory that holds a payload, from some point of that on.
struct Place {
  const View* view = nullptr;  // null if it is contiguous
  std::byte* first = nullptr;
  size_t offset = 0;  // into the packed bytes
};

void copy_between(const Place& target, const Place& source, size_t bytes);

}  // namespace ferry
