#include "api/arguments.hpp"

#include <algorithm>

namespace ferry::api {

bool find_conflict(std::vector<Extent>& extents, Extent& first, Extent& second) {
  std::sort(extents.begin(), extents.end(),
            [](const Extent& a, const Extent& b) { return a.begin < b.begin; });
  Extent furthest{};
  Extent furthest_written{};
  for (const Extent& extent : extents) {
    const Extent& rival = extent.written ? furthest : furthest_written;
    if (extent.begin < rival.end) {
      first = rival;
      second = extent;
      return true;
    }
    if (extent.end > furthest.end) furthest = extent;
    if (extent.written) furthest_written = extent;
  }
  return false;
}

}  // namespace ferry::api
