// Operators of the caller's own.
#include <ferry/custom.h>

#include <numeric>

#include "fixture.hpp"

namespace ranks {
namespace {

// The map from x to scale * x + shift. Its size divides no segment, slot or cache line.
struct Map {
  uint32_t scale, shift, length;
};

Map compose(Map first, Map then) {
  return {then.scale * first.scale, then.scale * first.shift + then.shift,
          first.length + then.length};
}

void compose_all(const void* lower, void* higher, size_t elements, void* /*context*/) {
  for (size_t i = 0; i < elements; ++i)
    static_cast<Map*>(higher)[i] =
        compose(static_cast<const Map*>(lower)[i], static_cast<Map*>(higher)[i]);
}

// Of the ranks from `first` up to `end`.
Bytes composed(int first, int end, size_t offset, size_t count) {
  std::vector<Map> maps(count, {1, 0, 0});
  for (size_t i = 0; i < count; ++i) {
    const auto place = static_cast<uint32_t>(offset + i);
    for (auto r = static_cast<uint32_t>(first); r < static_cast<uint32_t>(end); ++r)
      maps[i] = compose(maps[i], {2 * (r + place) + 3, 7 * r + place, 1});
  }
  return bytes_of(maps);
}

class OwnOperator : public RankTest {
 protected:
  OwnOperator() { expect_ok(ferry_op_create(compose_all, sizeof(Map), nullptr, &op)); }
  ~OwnOperator() override { ferry_op_destroy(op); }

  void check_elementwise(decltype(ferry_scan)* call, size_t count, bool in_place,
                         int contributors) const {
    const Bytes own = composed(rank, rank + 1, 0, count);
    const Buffer out(own);
    const Buffer in(in_place ? Bytes() : own);
    expect_ok(
        call(comm, (in_place ? out : in).data(), out.data(), own.size(), FERRY_BYTE, op, nullptr));
    out.expect(contributors > 0 ? composed(0, contributors, 0, count) : own);
  }

  ferry_op op = 0;
};

TEST_F(OwnOperator, CombinesInRankOrder) {
  for (const size_t count :
       {0UL, 1UL, 1UL, 1UL, 50UL, 50UL, 50UL, 1400UL, large(3 * MiB) / sizeof(Map) | 1}) {
    SCOPED_TRACE(count);
    const size_t bytes = count * sizeof(Map);
    for (const bool in_place : {false, true}) {
      if (count > 1400 && in_place == (size % 2 == 0)) continue;
      check_elementwise(ferry_all_reduce, count, in_place, size);
      check_elementwise(ferry_scan, count, in_place, rank + 1);
      check_elementwise(ferry_exscan, count, in_place, rank);
    }
    const Buffer out(blank(bytes));
    expect_ok(ferry_reduce(comm, Buffer(composed(rank, rank + 1, 0, count)).data(), out.data(),
                           bytes, FERRY_BYTE, op, size / 2, nullptr));
    out.expect(rank == size / 2 ? composed(0, size, 0, count) : blank(bytes));

    const size_t each = count > 1400 ? count / members : count;
    const Buffer part(blank(each * sizeof(Map)));
    expect_ok(ferry_reduce_scatter(comm, Buffer(composed(rank, rank + 1, 0, each * members)).data(),
                                   part.data(), part.size(), FERRY_BYTE, op, nullptr));
    part.expect(composed(0, size, each * static_cast<size_t>(rank), each));
  }
}

TEST_F(OwnOperator, TakesUnevenBlocksAndOutlivesItsHandle) {
  std::vector<size_t> counts(members);
  for (size_t r = 0; r < members; ++r) counts[r] = (r * 5 + 2) % 7 * sizeof(Map);
  const size_t before =
      std::accumulate(counts.begin(), counts.begin() + rank, size_t{0}) / sizeof(Map);
  const Buffer in(composed(rank, rank + 1, 0,
                           std::accumulate(counts.begin(), counts.end(), size_t{0}) / sizeof(Map)));
  const Buffer out(blank(counts[static_cast<size_t>(rank)]));
  ferry_request request = nullptr;
  expect_ok(ferry_reduce_scatterv(comm, in.data(), counts.data(), nullptr, out.data(), out.size(),
                                  FERRY_BYTE, op, &request));
  expect_ok(ferry_op_destroy(op));
  expect_ok(ferry_wait(&request));
  out.expect(composed(0, size, before, out.size() / sizeof(Map)));
}

TEST_F(OwnOperator, GoesWithATypeOfItsSizeAndNoOther) {
  const ferry_combine keep_lower = [](const void* lower, void* higher, size_t elements, void*) {
    std::memcpy(higher, lower, elements * sizeof(uint16_t));
  };
  ferry_op first = 0;
  expect_ok(ferry_op_create(keep_lower, sizeof(uint16_t), nullptr, &first));
  const Buffer data(pattern(48, rank));
  expect_ok(ferry_all_reduce(comm, data.data(), data.data(), 24, FERRY_FLOAT16, first, nullptr));
  data.expect(pattern(48, 0));
  // Ferry's own sums of this type are wider, and a long step pauses.
  const Buffer in(pattern(100'000, rank));
  const Buffer out(blank(100'000));
  expect_ok(ferry_scan(comm, in.data(), out.data(), 50'000, FERRY_FLOAT16, first, nullptr));
  out.expect(pattern(100'000, 0));
  expect_ok(ferry_exscan(comm, in.data(), out.data(), 50'000, FERRY_BFLOAT16, first, nullptr));
  out.expect(pattern(100'000, 0));
  expect_invalid(ferry_all_reduce(comm, data.data(), data.data(), 3, FERRY_INT32, op, nullptr),
                 "op");
  expect_invalid(ferry_all_reduce(comm, data.data(), data.data(), 13, FERRY_BYTE, op, nullptr),
                 "count");
  expect_ok(ferry_op_destroy(first));
  expect_invalid(ferry_op_create(nullptr, 1, nullptr, &first), "combine");
  expect_invalid(ferry_op_create(keep_lower, 0, nullptr, &first), "element_bytes");
}

}  // namespace
}  // namespace ranks
