// Every collective: shapes, sizes and arithmetic.
#include <unistd.h>

#include <cmath>

#include "fixture.hpp"

namespace ranks {
namespace {

class Collectives : public RankTest {
 protected:
  void check_all(const Call& model, Where where = {}) const {
    for (const Traits& traits : all_collectives) {
      Call call = model;
      call.kind = traits.kind;
      check_blocking(comm, call, where);
    }
  }
};

TEST_F(Collectives, BarrierHoldsEveryRankUntilTheLastArrives) {
  const Signals signals(comm);
  if (rank == last) {
    for (int other = 0; other < last; ++other) EXPECT_TRUE(signals.await(std::to_string(other)));
    barrier();
    return;
  }
  ferry_request request = nullptr;
  int done = 1;
  expect_ok(ferry_barrier(comm, &request));
  expect_ok(ferry_wait_for(&request, 0.01, &done));
  EXPECT_EQ(done, 0);
  signals.raise(std::to_string(rank));
  expect_ok(ferry_wait(&request));
}

TEST_F(Collectives, BlockingAndNonBlockingFromEveryRoot) {
  for (const Traits& traits : all_collectives) {
    for (int root = 0; root < (traits.root == Root::none ? 1 : size); ++root) {
      for (const size_t count : {size_t{3}, size_t{5003}}) {
        check_blocking(comm, {.kind = traits.kind, .count = count, .root = root});
        check_nonblocking(comm, {.kind = traits.kind, .count = count + 1, .root = root});
      }
    }
  }
}

// From its second time on, a short blocking call does its steps at once for as long as it can.
TEST_F(Collectives, RepeatedCallsMeetLateAndNonBlockingRanks) {
  uint64_t seed = 0;
  for (const Traits& traits : all_collectives) {
    if (traits.uneven) continue;
    for (const size_t count : {size_t{0}, size_t{3}, size_t{130}, size_t{3001}}) {
      const uint64_t choice = mix(++seed);
      Call call{.kind = traits.kind,
                .count = count,
                .dtype = choice % 3 == 0 ? FERRY_FLOAT16 : FERRY_INT32,
                .root = static_cast<int>(choice / 3 % members),
                .in_place = static_cast<InPlace>(choice / 64 % 3)};
      for (int time = 0; time < 5; ++time) {
        call.seed = ++seed;
        const bool stands_out = mix(seed) % members == static_cast<size_t>(rank);
        if (time == 3 && stands_out) usleep(200);
        (time == 4 && stands_out ? check_nonblocking : check_blocking)(comm, call, {});
      }
    }
  }
}

TEST_F(Collectives, SizesAroundEveryThreshold) {
  int root = 0;
  for (const size_t bytes : sizes_around_thresholds(sizeof(int32_t))) {
    const size_t count = bytes / sizeof(int32_t);
    for (const Traits& traits : all_collectives) {
      Call call{.kind = traits.kind, .count = count, .root = ++root % size};
      // A threshold may apply to one rank's data or to all ranks' together.
      const bool blocks = traits.has_block_per_rank() && size > 1;
      if (!blocks || bytes * members <= large(2 * MiB)) check_blocking(comm, call);
      call.count = (count + members - 1) / members;
      if (size > 1 && (blocks || traits.reduces) && bytes >= 4 * KiB) check_blocking(comm, call);
    }
  }
}

TEST_F(Collectives, InPlaceOnAllRanksOrOnSome) {
  for (const InPlace in_place : {InPlace::everywhere, InPlace::odd_ranks}) {
    for (const size_t count : {size_t{1}, size_t{700}, large(MiB) / 4 / members + 1}) {
      check_all({.count = count, .root = 1 % size, .in_place = in_place});
    }
    check_all({.count = 50, .root = 0, .in_place = in_place});
  }
}

TEST_F(Collectives, ZeroCountsWithNullBuffers) {
  for (const Traits& traits : all_collectives) {
    check_blocking(comm, {.kind = traits.kind, .count = 0, .root = last});
    check_nonblocking(comm, {.kind = traits.kind, .count = 0});
    check_blocking(comm, {.kind = traits.kind, .count = 2});
  }
}

TEST_F(Collectives, OneRankHasOnlyEmptyBlocks) {
  for (const Traits& traits : all_collectives) {
    if (!traits.uneven) continue;
    for (const int idle : {0, size / 2}) {
      check_blocking(comm, {.kind = traits.kind, .count = 9, .idle_rank = idle});
      check_blocking(comm, {.kind = traits.kind, .count = 20'000, .idle_rank = idle});
    }
  }
  check_blocking(comm, {.kind = Kind::all_to_all});
}

TEST_F(Collectives, PackedGappedAndReversedOffsets) {
  for (const Traits& traits : all_collectives) {
    if (!traits.uneven) continue;
    for (const Offsets offsets : {Offsets::packed, Offsets::gapped, Offsets::reversed}) {
      for (const InPlace in_place : {InPlace::nowhere, InPlace::everywhere}) {
        Call call{.kind = traits.kind, .root = last, .in_place = in_place, .offsets = offsets};
        check_blocking(comm, call);
        call.count = 9'001;
        check_nonblocking(comm, call);
      }
    }
  }
}

TEST_F(Collectives, OddAlignments) {
  // A GPU cannot address a misaligned element, so no CUDA program holds one.
  const size_t shift = default_memory == Memory::host ? 1 : sizeof(double);
  for (const size_t count : {size_t{7}, size_t{4099}}) {
    check_all({.count = count, .dtype = FERRY_FLOAT64, .shift = shift});
    check_all({.count = count, .dtype = FERRY_UINT8, .shift = 5});
  }
  check_all({.count = large(MiB) / members + 3, .dtype = FERRY_INT8, .shift = 7});
}

TEST_F(Collectives, EveryTypeMoves) {
  for (ferry_dtype dtype = FERRY_BYTE; dtype <= FERRY_FLOAT8_E5M2; ++dtype) {
    check_blocking(comm, {.kind = Kind::broadcast, .count = 37, .dtype = dtype});
    check_blocking(comm, {.kind = Kind::all_to_allv, .dtype = dtype, .offsets = Offsets::gapped});
  }
}

TEST_F(Collectives, UnevenAllToAllAsPyTorchDoesIt) {
  if (size != 3) GTEST_SKIP() << "needs 3 ranks";
  const std::vector<std::vector<size_t>> splits = {{1, 2, 0}, {0, 1, 3}, {2, 1, 1}};
  const std::vector<std::vector<int32_t>> results = {{0, 20, 21}, {1, 2, 10, 22}, {11, 12, 13, 23}};
  const auto me = static_cast<size_t>(rank);
  const std::vector<size_t> out_counts = {splits[0][me], splits[1][me], splits[2][me]};
  const Buffer in(bytes_of<int32_t>({10 * rank, 10 * rank + 1, 10 * rank + 2, 10 * rank + 3}));
  const Buffer out(blank(results[me].size() * sizeof(int32_t)));
  expect_ok(ferry_all_to_allv(comm, in.data(), splits[me].data(), nullptr, out.data(),
                              out_counts.data(), nullptr, FERRY_INT32, nullptr));
  out.expect(bytes_of(results[me]));
}

TEST_F(Collectives, ManyOutstandingAndFinishedInAnyOrder) {
  std::vector<Call> calls;
  for (uint64_t seed = 0; seed < (quick ? 40 : 150); ++seed) {
    calls.push_back(random_call(seed, size, 64 * KiB));
  }
  calls[7] = {.count = large(2 * MiB) / sizeof(int32_t)};
  check_outstanding(comm, calls);
}

TEST_F(Collectives, RandomMixWithMessagesInBetween) {
  for (uint64_t seed = 1000; seed < (quick ? 1060 : 1250); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    const size_t bytes = mix(seed) % (256 * KiB) >> mix(seed, 1) % 16;
    Send send(comm, bytes, right, 0);
    Collective background(comm, random_call(~seed, size, 32 * KiB));
    ferry_request request = nullptr;
    expect_ok(background.post(&request));
    check_blocking(comm, random_call(seed, size, 256 * KiB));
    Receive(comm, bytes, left, 0).finish(bytes, left, 0);
    background.verify(ferry_wait(&request));
    send.finish();
  }
}

class Arithmetic : public RankTest {
 protected:
  Bytes all_reduce(const Bytes& input, ferry_dtype dtype, ferry_op op, Where where = {}) const {
    const Buffer in(input);
    const Buffer out(blank(input.size()));
    const size_t count = input.size() / ferry_dtype_size(dtype);
    expect_ok(ferry_all_reduce(comm, in.data(), out.data(), count, dtype, op, nullptr), where);
    return out.read();
  }

  void expect_same_as_rank_0(const Bytes& mine, Where where = {}) const {
    const Buffer theirs(mine);
    expect_ok(ferry_broadcast(comm, theirs.data(), mine.size(), FERRY_BYTE, 0, nullptr), where);
    theirs.expect(mine, where);
  }

  // Long enough for vector loops and their tails. Rank r gives special at r, r + size, ...
  std::vector<double> one_rank_differs(double special, double usual) const {
    std::vector<double> values(67 * members, usual);
    for (auto i = static_cast<size_t>(rank); i < values.size(); i += members) values[i] = special;
    return values;
  }

  static constexpr std::array<ferry_dtype, 4> real_types = {FERRY_FLOAT16, FERRY_BFLOAT16,
                                                            FERRY_FLOAT32, FERRY_FLOAT64};
};

TEST_F(Arithmetic, EveryTypeWithEveryOperator) {
  const std::vector<Kind> others = {Kind::reduce, Kind::reduce_scatter, Kind::reduce_scatterv,
                                    Kind::scan};
  size_t turn = 0;
  for (ferry_dtype dtype = FERRY_BYTE; dtype <= FERRY_FLOAT8_E5M2; ++dtype) {
    for (const ferry_op op :
         std::vector<ferry_op>{FERRY_SUM, FERRY_AVG, FERRY_PROD, FERRY_MIN, FERRY_MAX, FERRY_BAND,
                               FERRY_BOR, FERRY_BXOR, FERRY_MINLOC, FERRY_MAXLOC, scaled_sum}) {
      if (!applies(op, dtype)) continue;
      // exscan shows the identity too.
      for (const Kind kind : {Kind::all_reduce, Kind::exscan, others[++turn % others.size()]}) {
        check_blocking(comm, {.kind = kind, .count = 131, .dtype = dtype, .op = op, .root = last});
      }
    }
  }
}

// A partial result that is rounded, scaled or divided too often shows in these.
TEST_F(Arithmetic, HalfTypesRoundOnceInEveryReduction) {
  for (const Traits& traits : all_collectives) {
    if (!traits.reduces) continue;
    const size_t most = large(MiB) / 2 / (traits.has_block_per_rank() ? members : 1);
    for (const size_t count : {size_t{5}, size_t{6007}, most + 1}) {
      Call call{.kind = traits.kind, .count = count, .dtype = FERRY_FLOAT16, .op = FERRY_AVG};
      check_blocking(comm, call);
      call.dtype = FERRY_BFLOAT16;
      call.op = scaled_sum;
      call.in_place = InPlace::odd_ranks;
      check_nonblocking(comm, call);
    }
  }
}

TEST_F(Arithmetic, HalfSumsSurviveAnOverflowOnTheWay) {
  if (size < 3) GTEST_SKIP() << "needs 3 ranks or more";
  std::vector<double> values(3);
  if (rank < 3) values = {60000, 60000, 60000};
  if (rank < 3) values[static_cast<size_t>(rank)] = -60000;
  EXPECT_EQ(all_reduce(encode_reals(FERRY_FLOAT16, values), FERRY_FLOAT16, FERRY_SUM),
            bytes_of<uint16_t>({0x7b53, 0x7b53, 0x7b53}));
}

TEST_F(Arithmetic, IntegersAsPyTorchReducesThem) {
  if (size != 3) GTEST_SKIP() << "needs 3 ranks";
  const std::vector<std::vector<int32_t>> inputs = {{12, -1}, {10, 2}, {9, 3}};
  const auto reduced = [&](ferry_op op) {
    return all_reduce(bytes_of(inputs[static_cast<size_t>(rank)]), FERRY_INT32, op);
  };
  EXPECT_EQ(reduced(FERRY_SUM), bytes_of<int32_t>({31, 4}));
  EXPECT_EQ(reduced(FERRY_PROD), bytes_of<int32_t>({1080, -6}));
  EXPECT_EQ(reduced(FERRY_MIN), bytes_of<int32_t>({9, -1}));
  EXPECT_EQ(reduced(FERRY_MAX), bytes_of<int32_t>({12, 3}));
  EXPECT_EQ(reduced(FERRY_BAND), bytes_of<int32_t>({8, 2}));
  EXPECT_EQ(reduced(FERRY_BOR), bytes_of<int32_t>({15, -1}));
  EXPECT_EQ(reduced(FERRY_BXOR), bytes_of<int32_t>({15, -2}));
  EXPECT_EQ(all_reduce({100}, FERRY_INT8, FERRY_SUM), Bytes{44});
  // The sums wrap to 44 and -44 before they are divided.
  EXPECT_EQ(all_reduce(bytes_of<int8_t>({100, -100}), FERRY_INT8, FERRY_AVG),
            bytes_of<int8_t>({14, -14}));
}

TEST_F(Arithmetic, NanWinsMinAndMaxFromEveryRank) {
  for (const ferry_dtype dtype : real_types) {
    for (const ferry_op op : {FERRY_MIN, FERRY_MAX}) {
      // The last element has no NaN, and must not be dragged along.
      std::vector<double> values = one_rank_differs(std::nan(""), 2 + rank);
      values.push_back(2 + rank);
      const Bytes result = all_reduce(encode_reals(dtype, values), dtype, op);
      const size_t width = ferry_dtype_size(dtype);
      size_t nans = 0;
      for (size_t at = 0; at < result.size(); at += width) {
        nans += std::isnan(decode_real(dtype, &result[at]));
      }
      EXPECT_EQ(nans, values.size() - 1) << "dtype " << dtype << ", op " << op;
      EXPECT_EQ(decode_real(dtype, &result[result.size() - width]), op == FERRY_MIN ? 2 : 2 + last);
      expect_same_as_rank_0(result);
    }
  }
}

TEST_F(Arithmetic, NegativeZeroIsLessThanPositiveZero) {
  for (const ferry_dtype dtype : real_types) {
    for (const double winner : {-0.0, 0.0}) {
      const std::vector<double> values = one_rank_differs(winner, -winner);
      const ferry_op op = std::signbit(winner) ? FERRY_MIN : FERRY_MAX;
      EXPECT_EQ(all_reduce(encode_reals(dtype, values), dtype, op),
                encode_reals(dtype, std::vector<double>(values.size(), winner)));
    }
  }
}

TEST_F(Arithmetic, TheLowestIndexWinsATie) {
  const Bytes input = bytes_of<ferry_float64_int64>({{1.5, 100 - rank}, {1.5, 100 + rank}});
  const Bytes lowest = bytes_of<ferry_float64_int64>({{1.5, 100 - last}, {1.5, 100}});
  EXPECT_EQ(all_reduce(input, FERRY_FLOAT64_INT64, FERRY_MINLOC), lowest);
  EXPECT_EQ(all_reduce(input, FERRY_FLOAT64_INT64, FERRY_MAXLOC), lowest);
}

TEST_F(Arithmetic, InexactSumsHaveTheSameBitsOnEveryRankAndEveryTime) {
  for (const size_t count : {size_t{3}, size_t{1000}, size_t{20'011}, large(MiB) / 4}) {
    std::vector<float> values(count);
    for (size_t i = 0; i < count; ++i) {
      const uint64_t random = mix(i, static_cast<uint64_t>(rank));
      values[i] = std::ldexp(static_cast<float>(static_cast<int32_t>(random)), -int(random >> 60));
    }
    const Bytes first = all_reduce(bytes_of(values), FERRY_FLOAT32, FERRY_SUM);
    expect_same_as_rank_0(first);
    for (const int late : {0, last}) {
      if (rank == late) usleep(2000);
      EXPECT_TRUE(all_reduce(bytes_of(values), FERRY_FLOAT32, FERRY_SUM) == first) << count;
    }
  }
}

}  // namespace
}  // namespace ranks
