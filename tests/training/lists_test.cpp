// Many buffers in one operation.
#include <ferry/lists.h>

#include "../ranks/support/driver.hpp"
#include "tensors.hpp"

namespace ranks {
namespace {

class Lists : public TrainingTest {
 protected:
  // Small ones of several types, an empty one, a lone one of its type, and large ones.
  struct Entry {
    size_t count;
    ferry_dtype dtype;
    size_t bytes() const { return count * ferry_dtype_size(dtype); }
  };
  const std::vector<Entry> assorted = {
      {5, FERRY_FLOAT32},   {3, FERRY_FLOAT64}, {50'000, FERRY_FLOAT32}, {0, FERRY_FLOAT32},
      {700, FERRY_FLOAT32}, {9, FERRY_FLOAT16}, {25'000, FERRY_FLOAT64}, {1, FERRY_FLOAT64}};

  // Of int32 from one rank to another; some are empty and some large.
  static size_t bytes_between(int from, int to) {
    return 4 * Sizes{7, 0, 40'000, 130}[static_cast<size_t>(from + to) % 4];
  }
  // Shifts that leave tensors a part of an element apart force staging.
  static constexpr std::array<size_t, 2> shifts = {0, 1};
};

TEST_F(Lists, AllReduceCoalesced) {
  ferry_op scaled = 0;
  expect_ok(ferry_op_scaled_sum(test_scale, &scaled));
  for (const ferry_op op :
       std::initializer_list<ferry_op>{FERRY_SUM, FERRY_AVG, FERRY_MAX, scaled_sum}) {
    const auto reduction = [&](size_t i) { return Reduction{assorted[i].dtype, op, i}; };
    TensorSet set;
    for (size_t i = 0; i < assorted.size(); ++i)
      set.add(input_of(reduction(i), assorted[i].count, rank), assorted[i].dtype);
    run([&](ferry_request* r) {
      return ferry_all_reduce_coalesced(comm, set.data(), set.size(),
                                        op == scaled_sum ? scaled : op, r);
    });
    for (size_t i = 0; i < set.size(); ++i)
      set.expect(i, result_of(reduction(i), set[i].count, size));
  }
  expect_ok(ferry_op_destroy(scaled));
  run([&](ferry_request* r) { return ferry_all_reduce_coalesced(comm, nullptr, 0, FERRY_BOR, r); });
}

TEST_F(Lists, OperatorsEqualPyTorchs) {
  if (size != 3) GTEST_SKIP() << "needs 3 ranks";
  using Pair = std::vector<int32_t>;
  const std::vector<std::pair<ferry_op, Pair>> results = {
      {FERRY_SUM, {31, 4}}, {FERRY_PROD, {1080, -6}}, {FERRY_MIN, {9, -1}},  {FERRY_MAX, {12, 3}},
      {FERRY_BAND, {8, 2}}, {FERRY_BOR, {15, -1}},    {FERRY_BXOR, {15, -2}}};
  for (const auto& result : results) {
    Pair values = std::vector<Pair>{{12, -1}, {10, 2}, {9, 3}}[own];
    int8_t narrow = 100;
    const std::array set = {tensor_of(&values[0], 1, FERRY_INT32),
                            tensor_of(&narrow, 1, FERRY_INT8),
                            tensor_of(&values[1], 1, FERRY_INT32)};
    expect_ok(ferry_all_reduce_coalesced(comm, set.data(), 3, result.first, nullptr));
    EXPECT_EQ(values, result.second);
    EXPECT_TRUE(result.first != FERRY_SUM || narrow == 44) << int{narrow};
  }
}

TEST_F(Lists, BroadcastCoalesced) {
  for (const int root : {0, last}) {
    TensorSet set;
    for (const Entry& entry : assorted)
      set.add(pattern(entry.bytes(), rank, static_cast<int>(set.size())), entry.dtype);
    run([&](ferry_request* r) {
      return ferry_broadcast_coalesced(comm, set.data(), set.size(), root, r);
    });
    for (size_t i = 0; i < set.size(); ++i)
      set.expect(i, pattern(assorted[i].bytes(), root, static_cast<int>(i)));
  }
}

TEST_F(Lists, BroadcastInASubgroupEqualsPyTorchs) {
  if (size != 3) GTEST_SKIP() << "needs 3 ranks";
  const std::array listed = {2, 0};
  ferry_comm group = nullptr;
  expect_ok(ferry_comm_subgroup(comm, listed.data(), 2, &group));
  EXPECT_EQ(ferry_rank(group), (std::array{0, -1, 1}[own]));
  int32_t value = 10 + rank;
  if (group != nullptr) {
    int root = 0;
    expect_ok(ferry_comm_translate_rank(comm, 2, group, &root));
    const ferry_tensor tensor = tensor_of(&value, 1, FERRY_INT32);
    expect_ok(ferry_broadcast_coalesced(group, &tensor, 1, root, nullptr));
    expect_ok(ferry_comm_destroy(group));
  }
  EXPECT_EQ(value, (std::array{12, 11, 12}[own]));
}

TEST_F(Lists, AllGatherCoalesced) {
  const size_t n = assorted.size();
  for (const bool in_place : {false, true}) {
    const auto contents = [&](size_t from, size_t i) {
      return pattern(assorted[i].bytes(), static_cast<int>(from), static_cast<int>(i));
    };
    TensorSet in, out;
    for (size_t i = 0; i < n; ++i) in.add(contents(own, i), assorted[i].dtype);
    for (size_t i = 0; i < members * n; ++i) {
      const Entry& entry = assorted[i % n];
      out.add(in_place && i / n == own ? contents(own, i % n) : blank(entry.bytes()), entry.dtype);
    }
    run([&](ferry_request* r) {
      return ferry_all_gather_coalesced(comm, in_place ? &out[own * n] : in.data(), out.data(), n,
                                        r);
    });
    for (size_t i = 0; i < out.size(); ++i) out.expect(i, contents(i / n, i % n));
  }
}

TEST_F(Lists, SmallTensorsFillSeveralParcels) {
  if (default_memory != Memory::host) GTEST_SKIP() << "needs host buffers";
  constexpr size_t n = 600, bytes = 30'000;
  Bytes all = pattern(n * bytes, rank);
  std::vector<ferry_tensor> set;
  for (size_t i = n; i-- > 0;) set.push_back(tensor_of(&all[i * bytes], bytes, FERRY_BYTE));
  expect_ok(ferry_broadcast_coalesced(comm, set.data(), n, last, nullptr));
  EXPECT_TRUE(all == pattern(n * bytes, last));
}

TEST_F(Lists, ScatterAndGather) {
  for (const size_t shift : shifts) {
    const int root = shift == 0 ? 0 : last;
    TensorSet list, back, mine;
    for (int to = 0; rank == root && to < size; ++to) {
      const size_t skew = shift * static_cast<size_t>(to);
      list.add(pattern(bytes_between(0, to), to), FERRY_INT32, default_memory, skew);
      back.add(blank(bytes_between(0, to)), FERRY_INT32, default_memory, skew);
    }
    mine.add(blank(bytes_between(0, rank)), FERRY_INT32);
    run([&](ferry_request* r) {
      return ferry_scatter_list(comm, list.data(), mine.data(), root, r);
    });
    mine.expect(0, pattern(bytes_between(0, rank), rank));
    run([&](ferry_request* r) {
      return ferry_gather_list(comm, mine.data(), back.data(), root, r);
    });
    const ferry_tensor* in_place = rank == root ? &back[own] : mine.data();
    run([&](ferry_request* r) { return ferry_scatter_list(comm, back.data(), in_place, root, r); });
    run([&](ferry_request* r) { return ferry_gather_list(comm, in_place, back.data(), root, r); });
    for (size_t i = 0; i < back.size(); ++i) back.expect(i, list.buffer(i).read());
  }
}

TEST_F(Lists, AllGatherAndReduceScatter) {
  for (size_t variant = 0; variant < 4; ++variant) {
    const bool in_place = variant >= 2;
    const auto sum = [](int block) {
      return Reduction{FERRY_INT32, FERRY_SUM, static_cast<uint64_t>(block)};
    };
    const auto count = [](int block) { return bytes_between(0, block) / 4; };
    TensorSet list, single;
    for (int block = 0; block < size; ++block) {
      list.add(input_of(sum(block), count(block), rank), FERRY_INT32, default_memory,
               shifts[variant % 2] * list.size());
    }
    single.add(blank(4 * count(rank)), FERRY_INT32);
    const ferry_tensor* mine = in_place ? &list[own] : single.data();
    run([&](ferry_request* r) {
      return ferry_reduce_scatter_list(comm, list.data(), mine, FERRY_SUM, r);
    });
    run([&](ferry_request* r) { return ferry_all_gather_list(comm, mine, list.data(), r); });
    for (int block = 0; block < size; ++block) {
      list.expect(static_cast<size_t>(block), result_of(sum(block), count(block), size));
    }
  }
}

TEST_F(Lists, AllToAll) {
  for (const size_t shift : shifts) {
    TensorSet in, out;
    for (int peer = 0; peer < size; ++peer) {
      in.add(pattern(bytes_between(rank, peer), rank, peer), FERRY_INT32, default_memory,
             shift * in.size());
      out.add(blank(bytes_between(peer, rank)), FERRY_INT32, default_memory, shift * out.size());
    }
    run([&](ferry_request* r) { return ferry_all_to_all_list(comm, in.data(), out.data(), r); });
    run([&](ferry_request* r) { return ferry_all_to_all_list(comm, in.data(), in.data(), r); });
    for (int peer = 0; peer < size; ++peer) {
      const Bytes expected = pattern(bytes_between(peer, rank), peer, rank);
      out.expect(static_cast<size_t>(peer), expected);
      in.expect(static_cast<size_t>(peer), expected);
    }
  }
}

TEST_F(Lists, AllToAllEqualsPyTorchs) {
  if (size != 3) GTEST_SKIP() << "needs 3 ranks";
  const std::vector<Sizes> splits = {{1, 2, 0}, {0, 1, 3}, {2, 1, 1}};
  const std::vector<Floats> results = {{0, 20, 21}, {1, 2, 10, 22}, {11, 12, 13, 23}};
  Floats sent(4), got(results[own].size());
  for (size_t i = 0; i < sent.size(); ++i) sent[i] = static_cast<float>(10 * own + i);
  std::vector<ferry_tensor> in, out;
  for (size_t peer = 0; peer < 3; ++peer) {
    in.push_back(tensor_of(nullptr, splits[own][peer]));
    out.push_back(tensor_of(nullptr, splits[peer][own]));
  }
  expect_ok(ferry_params_view(in.data(), 3, sent.data(), sent.size(), FERRY_FLOAT32));
  expect_ok(ferry_params_view(out.data(), 3, got.data(), got.size(), FERRY_FLOAT32));
  expect_ok(ferry_all_to_all_list(comm, in.data(), out.data(), nullptr));
  EXPECT_EQ(got, results[own]);
}

TEST_F(Lists, DifferentListsMismatchThoughTheirTotalsAgree) {
  if (size == 1) GTEST_SKIP() << "needs 2 ranks";
  Floats data(8 * (members + 1), 1);
  const auto cut = [&](const Sizes& counts, size_t copies = 1, size_t first = 0) {
    std::vector<ferry_tensor> set;
    for (size_t i = 0; i < copies * counts.size(); ++i)
      set.push_back(tensor_of(nullptr, counts[i % counts.size()]));
    expect_ok(ferry_params_view(set.data(), set.size(), &data[first], data.size() - first,
                                FERRY_FLOAT32));
    return set;
  };
  for (const Sizes& odd : {Sizes{5, 3}, Sizes{8}, Sizes{4, 4, 0}}) {
    const Sizes counts = rank == last ? odd : Sizes{4, 4};
    const auto set = cut(counts);
    const auto out = cut(counts, members, 8);
    expect_mismatch([&](ferry_comm on) {
      return ferry_all_reduce_coalesced(on, set.data(), set.size(), FERRY_SUM, nullptr);
    });
    expect_mismatch([&](ferry_comm on) {
      return ferry_broadcast_coalesced(on, set.data(), set.size(), 0, nullptr);
    });
    expect_mismatch([&](ferry_comm on) {
      return ferry_all_gather_coalesced(on, set.data(), out.data(), set.size(), nullptr);
    });
  }
  EXPECT_EQ(data, Floats(data.size(), 1));
  const auto pair = cut({4, 4});
  const size_t odd_one = rank == last;
  expect_mismatch([&](ferry_comm on) {
    return ferry_all_reduce_coalesced(on, pair.data(), 2 * odd_one, FERRY_SUM, nullptr);
  });
  expect_mismatch([&](ferry_comm on) {
    return ferry_all_reduce_multigpu(on, pair.data(), 1 + odd_one, FERRY_SUM, nullptr);
  });
  expect_mismatch([&](ferry_comm on) {
    return ferry_all_reduce_multigpu(on, pair.data(), 2, odd_one ? FERRY_AVG : FERRY_SUM, nullptr);
  });
  expect_mismatch([&](ferry_comm on) {
    return ferry_broadcast_multigpu(on, pair.data(), 2, 0, odd_one, nullptr);
  });
  const auto list = cut({4 + odd_one}, members);
  expect_mismatch(
      [&](ferry_comm on) { return ferry_all_gather_list(on, &list[own], list.data(), nullptr); });
  expect_mismatch(
      [&](ferry_comm on) { return ferry_all_to_all_list(on, list.data(), list.data(), nullptr); });
}

TEST_F(Lists, BadArgumentsStartNothing) {
  Floats data(4 * members + 8);
  const std::array overlapping = {tensor_of(&data[2], 4),
                                  tensor_of(&data[0], 3, FERRY_FLOAT32, "bias")};
  const std::array apart = {tensor_of(&data[0], 4), tensor_of(&data[4], 4)};
  std::vector<ferry_tensor> list;
  for (size_t i = 0; i < members; ++i) list.push_back(tensor_of(&data[8 + 4 * i], 4));
  const ferry_tensor ints = tensor_of(data.data(), 4, FERRY_INT32);
  ferry_request request = reinterpret_cast<ferry_request>(1);

  expect_error(ferry_all_reduce_coalesced(comm, overlapping.data(), 2, FERRY_SUM, &request),
               FERRY_ERR_INVALID, R"(tensors\[0\] and tensors\[1\] \("bias"\) overlap)");
  EXPECT_EQ(request, nullptr);
  expect_invalid(ferry_all_reduce_coalesced(comm, apart.data(), 2, FERRY_BAND, nullptr), "op");
  expect_invalid(ferry_all_reduce_coalesced(comm, nullptr, 0, 7, nullptr), "op");
  expect_invalid(ferry_all_reduce_coalesced(comm, nullptr, 2, FERRY_SUM, nullptr), "tensors");
  expect_invalid(ferry_all_reduce_coalesced(nullptr, apart.data(), 2, FERRY_SUM, nullptr), "comm");
  expect_invalid(ferry_broadcast_coalesced(comm, apart.data(), 2, size, nullptr), "root");
  expect_invalid(ferry_all_gather_coalesced(comm, &overlapping[1], list.data(), 1, nullptr),
                 "has 3 float32");
  expect_invalid(ferry_scatter_list(comm, nullptr, apart.data(), rank, nullptr), "in_list");
  expect_invalid(ferry_gather_list(comm, &ints, list.data(), rank, nullptr), "int32");
  expect_invalid(ferry_all_gather_list(comm, &overlapping[1], list.data(), nullptr),
                 "has 3 float32");
  const ferry_tensor astride = tensor_of(&data[6], 4);
  expect_invalid(ferry_reduce_scatter_list(comm, list.data(), &astride, FERRY_SUM, nullptr),
                 "overlap");
  expect_invalid(ferry_all_to_all_list(comm, list.data(), nullptr, nullptr), "out_list");
  expect_invalid(ferry_all_reduce_multigpu(comm, overlapping.data(), 2, FERRY_SUM, nullptr),
                 "has 3 float32");
  expect_invalid(ferry_all_reduce_multigpu(comm, apart.data(), 0, FERRY_SUM, nullptr), "empty");
  expect_invalid(ferry_broadcast_multigpu(comm, apart.data(), 2, 0, 2, nullptr), "root_tensor");
  expect_invalid(ferry_all_gather_multigpu(comm, apart.data(), apart.data(), 2, nullptr),
                 "must have");
  barrier();
}

TEST_F(Lists, AResultSurvivesItsCommunicator) {
  ferry_comm brief = nullptr;
  expect_ok(ferry_comm_dup(comm, &brief));
  Floats values = {1, 2};
  double other = 3;
  const std::array set = {tensor_of(&values[1], 1), tensor_of(&other, 1, FERRY_FLOAT64),
                          tensor_of(&values[0], 1)};
  ferry_request request = nullptr;
  expect_ok(ferry_all_reduce_coalesced(brief, set.data(), 3, FERRY_SUM, &request));
  expect_ok(ferry_barrier(brief, nullptr));
  expect_ok(ferry_comm_destroy(brief));
  expect_ok(ferry_wait(&request));
  EXPECT_EQ(values, (Floats{static_cast<float>(size), static_cast<float>(2 * size)}));
  EXPECT_EQ(other, 3 * size);
}

TEST_F(Lists, PackingFollowsTheStream) {
  if (default_memory != Memory::device) GTEST_SKIP() << "needs --memory=device";
  const Reduction sum{FERRY_INT32, FERRY_SUM, 1};
  const Buffer fresh(input_of(sum, 8, rank));
  TensorSet set;
  for (int i = 0; i < 2; ++i) set.add(blank(32), FERRY_INT32);
  for (size_t i = 0; i < 2; ++i) driver::copy_late(set[i].data, fresh.data(), 32, nullptr);
  expect_ok(ferry_all_reduce_coalesced(comm, set.data(), 2, FERRY_SUM, nullptr));
  for (size_t i = 0; i < 2; ++i) set.expect(i, result_of(sum, 8, size));
}

TEST_F(Lists, SteadyCallsAllocateNothing) {
  if (!counts_allocations(comm))
    GTEST_SKIP() << "needs host buffers, one node and the C library's malloc";
  TensorSet set, list;
  for (const Entry& entry : assorted) set.add(Bytes(entry.bytes()), entry.dtype);
  for (size_t i = 0; i < members; ++i) list.add(Bytes(64), FERRY_FLOAT32);
  expect_to_stop_allocating(comm, [&] {
    run([&](ferry_request* r) {
      return ferry_all_reduce_coalesced(comm, set.data(), set.size(), FERRY_SUM, r);
    });
    run([&](ferry_request* r) {
      return ferry_broadcast_coalesced(comm, set.data(), set.size(), 0, r);
    });
    run([&](ferry_request* r) { return ferry_all_to_all_list(comm, list.data(), list.data(), r); });
    run([&](ferry_request* r) {
      return ferry_all_reduce_multigpu(comm, list.data(), members, FERRY_AVG, r);
    });
  });
}

}  // namespace
}  // namespace ranks
