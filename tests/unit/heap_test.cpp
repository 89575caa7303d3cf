// The allocator behind ferry_alloc.
#include "transport/shm/heap.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <random>
#include <vector>

#include "base/bytes.hpp"
#include "transport/shm/pages.hpp"

namespace ferry {
namespace {

// The slow and obvious form of FreeRanges: a flag for each unit.
class FreeUnits {
 public:
  explicit FreeUnits(size_t count) : free_(count, true) {}

  void mark(FreeRanges::Range range, bool is_free) {
    std::fill_n(free_.begin() + static_cast<ptrdiff_t>(range.offset), range.length, is_free);
  }

  std::vector<FreeRanges::Range> ranges() const {
    std::vector<FreeRanges::Range> all;
    for (size_t unit = 0; unit < free_.size(); ++unit) {
      if (!free_[unit]) continue;
      if (unit == 0 || !free_[unit - 1]) all.push_back({unit, 0});
      ++all.back().length;
    }
    return all;
  }

  std::optional<size_t> best_fit(size_t length, size_t alignment) const {
    std::optional<size_t> best;
    size_t least_room = SIZE_MAX;
    for (const auto [offset, room] : ranges()) {
      const size_t start = round_up(offset, alignment);
      if (start + length > offset + room || offset + room - start >= least_room) continue;
      least_room = offset + room - start;
      best = start;
    }
    return best;
  }

 private:
  std::vector<bool> free_;
};

TEST(FreeRanges, AgreesWithAFlagForEachUnit) {
  constexpr size_t units = 300;
  std::array<int, 3> outcomes{};  // no room; aligned; long, but with no room to be aligned
  for (const size_t alignment : {size_t{1}, size_t{8}, size_t{16}}) {
    std::mt19937 random(static_cast<unsigned>(alignment));
    FreeRanges ranges(alignment);
    ranges.add({0, units});
    FreeUnits model(units);
    std::vector<FreeRanges::Range> used;
    for (int turn = 0; turn < 3000; ++turn) {
      if (!used.empty() && random() % 5 < 2) {
        std::swap(used[random() % used.size()], used.back());
        model.mark(used.back(), true);
        const FreeRanges::Range joined = ranges.add(used.back());
        ASSERT_TRUE(std::ranges::any_of(model.ranges(), [&](FreeRanges::Range range) {
          return range.offset == joined.offset && range.length == joined.length &&
                 used.back().offset - range.offset < range.length;
        }));
        used.pop_back();
      } else {
        const size_t length = 1 + random() % (random() % 2 == 0 ? 4 : 40);
        const auto aligned = length >= alignment ? model.best_fit(length, alignment) : std::nullopt;
        const auto expected = aligned ? aligned : model.best_fit(length, 1);
        ASSERT_EQ(ranges.find(length), expected) << "turn " << turn;
        if (length >= alignment) ++outcomes[!expected ? 0 : aligned ? 1 : 2];
        if (!expected) continue;
        used.push_back({*expected, length});
        ranges.remove(used.back());
        model.mark(used.back(), false);
      }
      ASSERT_EQ(ranges.count(), model.ranges().size());
    }
  }
  EXPECT_GT(std::ranges::min(outcomes), 50);
}

size_t mappings_of_the_heap() {
  std::ifstream maps("/proc/self/maps");
  size_t count = 0;
  for (std::string line; std::getline(maps, line);) {
    if (line.find("ferry-heap") != std::string::npos) ++count;
  }
  return count;
}

// The kernel allows a process only about 65,000.
TEST(Heap, DoesNotTakeMappingsForEveryHole) {
  constexpr size_t holes = 5000;
  Heap& heap = Heap::of_this_process();
  std::vector<std::byte*> buffers(2 * holes);
  for (std::byte*& buffer : buffers) buffer = heap.allocate(page_bytes());
  for (size_t i = 0; i < holes; ++i) ASSERT_TRUE(heap.release(buffers[2 * i]));
  EXPECT_LT(mappings_of_the_heap(), holes / 2);
  for (size_t i = 0; i < holes; ++i) ASSERT_TRUE(heap.release(buffers[2 * i + 1]));
  EXPECT_EQ(mappings_of_the_heap(), 1U);
}

}  // namespace
}  // namespace ferry
