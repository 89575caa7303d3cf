// The overlap check of a batch, against a map of every byte.
#include "memory/overlap_search.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <map>
#include <random>
#include <set>

#include "api/communication/batch_check.hpp"
#include "base/bytes.hpp"

namespace ferry {
namespace {

using IndexPairs = std::set<std::pair<size_t, size_t>>;

// Views at made-up addresses: nothing reads them.
class ViewBatch {
 public:
  void add(uintptr_t address, size_t run, const std::vector<Axis>& axes, bool written) {
    api::Layout& layout = layouts_.emplace_back(api::Layout{View(run, axes)});
    layout.digest = run;
    for (const Axis& axis : axes) {
      layout.digest = mix(mix(layout.digest, axis.extent), static_cast<uint64_t>(axis.stride));
    }
    const View& view = layout.view;
    placed_.push_back({view.contiguous() ? nullptr : &view, address, view.bytes(), written});
    shapes_.push_back({run, axes});
  }

  size_t size() const { return placed_.size(); }

  IndexPairs candidates(OverlapSearch& search) const {
    IndexPairs pairs;
    search.for_each_candidate(placed_, [&](size_t lower, size_t higher) {
      EXPECT_TRUE(lower < higher && (placed_[lower].written || placed_[higher].written));
      EXPECT_TRUE(pairs.emplace(lower, higher).second) << "visited twice";
    });
    return pairs;
  }

  // The pair that the check's error names, if any.
  IndexPairs refused(api::BatchCheck& check) const {
    check.clear();
    for (size_t i = 0; i < size(); ++i) {
      const PlacedView& one = placed_[i];
      check.add({one.address, one.address + one.bytes, one.written, i}, &layouts_[i]);
    }
    try {
      check.run();
      return {};
    } catch (const Error& error) {
      const std::string text = error.what();
      const size_t one = std::stoul(text.substr(text.find('[') + 1));
      const size_t other = std::stoul(text.substr(text.rfind('[') + 1));
      return {std::minmax(one, other)};
    }
  }

  IndexPairs conflicts_by_byte_map() const {
    std::map<uintptr_t, std::set<size_t>> users;
    for (size_t i = 0; i < size(); ++i) {
      for (const uintptr_t address : addresses_of(i)) users[address].insert(i);
    }
    IndexPairs pairs;
    for (const auto& [address, indices] : users) {
      for (const size_t one : indices) {
        for (const size_t other : indices) {
          if (one < other && (placed_[one].written || placed_[other].written)) {
            pairs.emplace(one, other);
          }
        }
      }
    }
    return pairs;
  }

 private:
  struct Shape {
    size_t run;
    std::vector<Axis> axes;
  };

  std::vector<uintptr_t> addresses_of(size_t index) const {
    std::vector<uintptr_t> all;
    for (size_t byte = 0; byte < shapes_[index].run; ++byte) {
      all.push_back(placed_[index].address + byte);
    }
    for (const Axis& axis : shapes_[index].axes) {
      const size_t inner = all.size();
      for (size_t i = 0; i < inner * (axis.extent - 1); ++i) {
        all.push_back(all[i] + static_cast<uintptr_t>(axis.stride));
      }
    }
    return all;
  }

  std::deque<api::Layout> layouts_;
  std::vector<PlacedView> placed_;
  std::vector<Shape> shapes_;
};

// Mostly parts of a few arrays, at any alignment, with some strides of no array.
ViewBatch random_view_batch(std::mt19937& random) {
  const auto below = [&](size_t limit) { return static_cast<size_t>(random() % limit); };
  const size_t row = 8 + below(120);
  const std::array strides = {row, row, 2 * row, row * (3 + below(8)), row + 1, size_t{0}};
  const size_t room = size_t{200} << below(7);
  ViewBatch batch;
  for (size_t count = 2 + below(below(4) == 0 ? 100 : 12); batch.size() < count;) {
    std::vector<Axis> axes(below(4));
    for (Axis& axis : axes) {
      const size_t stride = below(8) == 0 ? below(300) : strides[below(strides.size())];
      axis = {1 + below(4), static_cast<ptrdiff_t>(stride) * (below(4) == 0 ? -1 : 1)};
    }
    batch.add(100'000 * (1 + below(2)) + below(room), 1 + below(axes.empty() ? 40 : 4), axes,
              below(3) == 0);
  }
  return batch;
}

TEST(OverlapSearch, AgreesWithAMapOfEveryByte) {
  OverlapSearch search;
  api::BatchCheck check;
  constexpr unsigned batches = 3000;
  unsigned valid = 0;
  for (unsigned seed = 0; seed < batches; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const ViewBatch batch = random_view_batch(random);
    const IndexPairs conflicts = batch.conflicts_by_byte_map();
    ASSERT_TRUE(std::ranges::includes(batch.candidates(search), conflicts));
    for (int repeat = 0; repeat < 2; ++repeat) {
      const IndexPairs refused = batch.refused(check);
      ASSERT_EQ(refused.empty(), conflicts.empty());
      ASSERT_TRUE(std::ranges::includes(conflicts, refused));
    }
    valid += conflicts.empty() ? 1 : 0;
  }
  EXPECT_GT(valid, batches / 5);
  EXPECT_LT(valid, batches * 4 / 5);
}

constexpr uintptr_t array_start = 0x7f12'3456'789b;

// `batch` is valid, and has the byte at `taken`.
void expect_few_comparisons(ViewBatch& batch, uintptr_t taken) {
  OverlapSearch search;
  api::BatchCheck check;
  EXPECT_LE(batch.candidates(search).size(), batch.size());
  EXPECT_TRUE(batch.refused(check).empty());
  batch.add(taken, 1, {}, true);
  const IndexPairs refused = batch.refused(check);
  ASSERT_EQ(refused.size(), 1U);
  EXPECT_EQ(refused.begin()->second, batch.size() - 1);
}

TEST(OverlapSearch, ComparesFewColumnsWhateverRowsTheySkip) {
  constexpr ptrdiff_t row = 8 * 5000;
  for (const ptrdiff_t steps : {1, 50}) {
    ViewBatch batch;
    for (size_t x = 0; x < 5000; ++x) {
      const ptrdiff_t step = 1 + static_cast<ptrdiff_t>(x) % steps;
      batch.add(array_start + 8 * x, 8, {{100, step * row}}, x % 3 != 0);
    }
    expect_few_comparisons(batch, array_start + 99 * row);
  }
}

TEST(OverlapSearch, ComparesFewColumnsAndRowsThoughSendsRepeat) {
  constexpr size_t row = 8 * 2000;
  ViewBatch batch;
  for (size_t i = 0; i < 2000; ++i) {
    batch.add(array_start + 8 * i, 8, {{50, row}}, i > 0);
    batch.add(array_start, 8, {{51, row}}, false);
    batch.add(array_start + (51 + i) * row, row, {}, i % 2 == 0);
  }
  expect_few_comparisons(batch, array_start + 1000 * row);
}

TEST(OverlapSearch, ComparesFewTilesAndFacesOfTwoArrays) {
  ViewBatch batch;
  for (const size_t across : {size_t{11}, size_t{12}}) {
    const size_t row = across * 32;
    const size_t plane = across * 4 * row;
    const auto add = [&](uintptr_t at, size_t depth, size_t height, size_t width, bool written) {
      batch.add(at, 8 * width, {{height, ptrdiff_t(row)}, {depth, ptrdiff_t(plane)}}, written);
    };
    for (size_t i = 0; i < across * across * across; ++i) {
      const uintptr_t corner = array_start + (across - 11) * 100'000'000 + i % across * 32 +
                               i / across % across * 4 * row + i / across / across * 4 * plane;
      add(corner + plane + row + 8, 2, 2, 2, false);
      add(corner + row + 8, 1, 2, 2, true);
      add(corner + plane + 8, 2, 1, 2, true);
      add(corner + plane + row, 2, 2, 1, true);
    }
  }
  expect_few_comparisons(batch, array_start + 11 * 32 + 8);
}

}  // namespace
}  // namespace ferry
