// One batch in which each rank sends half of the parts of an array, and receives the other half.
#include <ferry/layout.h>

#include <array>
#include <cmath>
#include <memory>

#include "bench.hpp"

namespace scaling {
namespace {

using Triple = std::array<size_t, 3>;  // in C order

struct Part {
  Triple starts;
  Triple extents;
};

// Parts 2i and 2i + 1 have the same extents: the first is sent to the other rank's second.
struct Partition {
  Triple sizes;
  std::vector<Part> parts = {};
};

Partition columns(size_t count) {
  Partition matrix{{1, 8, count}};
  for (size_t x = 0; x < count; ++x) matrix.parts.push_back({{0, 0, x}, {1, 8, 1}});
  return matrix;
}

// The runs are contiguous entries that lie between the elements of the columns.
Partition columns_and_runs(size_t count) {
  const size_t half = count / 4 * 2;
  Partition matrix = columns(half);
  matrix.sizes[2] += 2 * half;
  for (size_t run = 0; run < half; ++run) {
    matrix.parts.push_back({{0, run % 8, half + 2 * run}, {1, 1, 2}});
  }
  return matrix;
}

// Calls `add` with the corner of each of `count` cubes that fill a larger cube.
template <typename Add>
Partition cubes(size_t count, size_t edge, Add add) {
  const auto across = static_cast<size_t>(std::cbrt(static_cast<double>(count))) + 1;
  Partition array{{across * edge, across * edge, across * edge}};
  for (size_t i = 0; i < count; ++i) {
    add(array.parts,
        Triple{i / across / across * edge, i / across % across * edge, i % across * edge});
  }
  return array;
}

Partition tiles(size_t count) {
  return cubes(count, 3, [](std::vector<Part>& parts, Triple corner) {
    parts.push_back({corner, {3, 3, 3}});
  });
}

Partition faces(size_t count) {
  return cubes(count / 6, 4, [](std::vector<Part>& parts, Triple corner) {
    for (size_t face = 0; face < 6; ++face) {
      Part part{{corner[0] + 1, corner[1] + 1, corner[2] + 1}, {2, 2, 2}};
      part.starts[face / 2] = corner[face / 2] + 3 * (face % 2);
      part.extents[face / 2] = 1;
      parts.push_back(part);
    }
  });
}

int64_t first_value(int owner, size_t index) { return 2 * static_cast<int64_t>(index) + owner; }

void check_received(const Partition& array, const int64_t* data) {
  const auto index_of = [&](const Part& part, size_t element) {
    const auto [depth, height, width] = part.extents;
    const size_t z = part.starts[0] + element / width / height;
    const size_t y = part.starts[1] + element / width % height;
    return (z * array.sizes[1] + y) * array.sizes[2] + part.starts[2] + element % width;
  };
  for (size_t i = 1; i < array.parts.size(); i += 2) {
    const Part& part = array.parts[i];
    for (size_t k = 0; k < part.extents[0] * part.extents[1] * part.extents[2]; ++k) {
      require(data[index_of(part, k)] == first_value(peer, index_of(array.parts[i - 1], k)),
              "a view holds a wrong value");
    }
  }
}

double time_batch(Partition (*make)(size_t), size_t count) {
  const Partition array = make(count);
  // Ferry skips the check of a batch that it has seen, so each run has addresses of its own.
  static size_t shift = 0;
  const size_t elements = array.sizes[0] * array.sizes[1] * array.sizes[2];
  std::vector<int64_t> storage(elements + ++shift);
  int64_t* const data = &storage[shift];
  for (size_t index = 0; index < elements; ++index) data[index] = first_value(rank, index);

  std::vector<std::unique_ptr<ferry_layout, decltype(&ferry_layout_destroy)>> layouts;
  std::vector<ferry_p2p> batch;
  for (const Part& part : array.parts) {
    ferry_layout* layout = nullptr;
    must(ferry_layout_subarray(3, array.sizes.data(), part.extents.data(), part.starts.data(),
                               FERRY_ORDER_C, FERRY_INT64, &layout));
    layouts.emplace_back(layout, ferry_layout_destroy);
    const ferry_p2p_kind kind = batch.size() % 2 == 0 ? FERRY_SEND : FERRY_RECV;
    const auto tag = static_cast<int>(batch.size() / 2);
    batch.push_back(
        {kind, data, ferry_layout_count(layout), FERRY_INT64, peer, tag, layout, nullptr, {}});
  }
  const double seconds = seconds_of(
      [&] { must(ferry_batch_isend_irecv(world, batch.data(), batch.size(), nullptr)); });
  check_received(array, data);
  return seconds;
}

}  // namespace

void add_batch_cases(Cases& cases) {
  cases.push_back({"batch/columns", 500, std::bind_front(time_batch, columns)});
  cases.push_back({"batch/columns-and-runs", 500, std::bind_front(time_batch, columns_and_runs)});
  cases.push_back({"batch/tiles", 500, std::bind_front(time_batch, tiles)});
  cases.push_back({"batch/faces", 500, std::bind_front(time_batch, faces)});
}

}  // namespace scaling
