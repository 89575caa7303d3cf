// Counts what Ferry and UCX ask of the CUDA driver for one warm call on two ranks, prints the table
// of docs/gpu.md, and fails if a count has grown. Needs the stand-in driver and --expect-path.
#include <ferry/layout.h>
#include <ferry/lists.h>
#include <ferry/reducer.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <deque>
#include <functional>

#include "fixture.hpp"

namespace ranks {
namespace {

struct Column {
  const char* name;
  StandinCounters::Counter StandinCounters::*counter;
};

constexpr std::array<Column, 10> columns = {{
    {"copies", &StandinCounters::copies},
    {"launches", &StandinCounters::launches},
    {"events", &StandinCounters::event_records},
    {"pointer queries", &StandinCounters::pointer_queries},
    {"stream waits", &StandinCounters::synchronizations},
    // The rules for these are the same for every call.
    {"stream queries", &StandinCounters::stream_queries},
    {"finished events", &StandinCounters::finished_events},
    {"context switches", &StandinCounters::context_switches},
    {"device-wide waits", &StandinCounters::context_synchronizations},
    {"allocations", &StandinCounters::allocations},
}};
constexpr size_t events = 2;
constexpr size_t stream_queries = 5;
constexpr size_t finished_events = 6;

using Counts = std::array<uint64_t, columns.size()>;

// Of the first five columns.
struct Allowance {
  Counts staged, through_ucx;
};

constexpr size_t small = 64;
constexpr size_t big = 4 * MiB;

class DriverCalls : public DeviceTest {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    if (counters_ == nullptr) GTEST_SKIP() << "needs the stand-in's counters";
  }

  // Of the rank that makes more. The least of several calls, since the first ones warm up and the
  // progress thread may take part in any.
  Counts count(const std::function<ferry_status()>& call) {
    Counts least;
    least.fill(UINT64_MAX);
    for (int repeat = 0; repeat < 12; ++repeat) {
      barrier();
      for (const Column& column : columns) counters_->*column.counter = 0;
      expect_ok(call());
      for (size_t i = 0; i < least.size(); ++i) {
        least[i] = std::min<uint64_t>(least[i], counters_->*columns[i].counter);
      }
    }
    expect_ok(ferry_all_reduce(comm, least.data(), least.data(), least.size(), FERRY_UINT64,
                               FERRY_MAX, nullptr));
    return least;
  }

  void pin(const std::string& name, Allowance allowance,
           const std::function<ferry_status()>& call) {
    const Counts made = count(call);
    if (rank != 0) return;
    Counts allowed = expected_path == "staged" ? allowance.staged : allowance.through_ucx;
    allowed[stream_queries] = 2;
    allowed[finished_events] = allowed[events];
    EXPECT_GT(made[stream_queries], 0) << name << " ignores the stream, or nothing is counted";
    std::string row;
    for (size_t i = 0; i < made.size(); ++i) {
      EXPECT_LE(made[i], allowed[i]) << columns[i].name << " of " << name;
      if (i < stream_queries)
        row += std::string("  ") + columns[i].name + " " + std::to_string(made[i]);
    }
    std::printf("%-32s%s\n", name.c_str(), row.c_str());
  }

  // `call` gets two device buffers with room for two blocks, and a block's count of float32.
  template <typename Call>
  void pin_both_sizes(const std::string& name, Allowance if_small, Allowance if_big, Call call) {
    for (const size_t bytes : {small, big}) {
      const Buffer in(Bytes(2 * bytes), Memory::device);
      const Buffer out(Bytes(2 * bytes), Memory::device);
      pin(name + (bytes == small ? ", 64 B" : ", 4 MiB"), bytes == small ? if_small : if_big,
          [&] { return call(in.data(), out.data(), bytes / sizeof(float)); });
    }
  }

  // Some of 1 MiB and a hundred of 1 KiB, each in an allocation of its own.
  std::vector<ferry_tensor> device_tensors(size_t large_ones) {
    std::vector<ferry_tensor> tensors;
    for (size_t i = 0; i < large_ones + 100; ++i) {
      const Buffer& buffer = kept_.emplace_back(Bytes(i < large_ones ? MiB : KiB), Memory::device);
      tensors.push_back(
          {buffer.data(), buffer.size() / sizeof(float), FERRY_FLOAT32, 0, {}, {}, 0});
    }
    return tensors;
  }

  void pin_reducer(const char* name, Allowance allowance, const std::vector<ferry_tensor>& tensors,
                   ferry_reducer_options options) {
    options.size = sizeof options;
    ferry_reducer reducer = nullptr;
    ASSERT_TRUE(
        expect_ok(ferry_reducer_create(comm, tensors.data(), tensors.size(), &options, &reducer)));
    pin(name, allowance, [&] {
      expect_ok(ferry_reducer_begin(reducer));
      for (size_t i = tensors.size(); i > 0; --i) {
        expect_ok(ferry_reducer_mark_ready(reducer, i - 1));
      }
      return ferry_reducer_finish(reducer);
    });
    expect_ok(ferry_reducer_destroy(reducer));
  }

 private:
  StandinCounters* const counters_ = standin();
  std::deque<Buffer> kept_;
};

constexpr ferry_dtype f32 = FERRY_FLOAT32;
constexpr Allowance small_one_way = {{1, 0, 1, 1}, {1, 0, 1, 3}};
constexpr Allowance big_one_way = {{4, 0, 4, 1}, {1, 0, 1, 3}};
// These also copy the rank's own block.
constexpr Allowance small_rooted = {{2, 0, 2, 2}, {2, 0, 2, 4}};
constexpr Allowance big_rooted = {{5, 0, 5, 2}, {2, 0, 2, 4}};
constexpr Allowance small_exchange = {{3, 0, 3, 2}, {2, 0, 2, 5}};
constexpr Allowance big_exchange = {{9, 0, 9, 2}, {2, 0, 2, 5}};

TEST_F(DriverCalls, OfMessages) {
  pin_both_sizes("send, recv", small_one_way, big_one_way, [&](void* in, void* out, size_t n) {
    return rank == 0 ? ferry_send(comm, in, n, f32, 1, 0)
                     : ferry_recv(comm, out, n, f32, 0, 0, nullptr);
  });
}

TEST_F(DriverCalls, OfCollectives) {
  pin_both_sizes("broadcast", small_one_way, big_one_way, [&](void* in, void*, size_t n) {
    return ferry_broadcast(comm, in, n, f32, 0, nullptr);
  });
  pin_both_sizes("scatter", small_rooted, big_rooted, [&](void* in, void* out, size_t n) {
    return ferry_scatter(comm, in, out, n, f32, 0, nullptr);
  });
  pin_both_sizes("gather", small_rooted, big_rooted, [&](void* in, void* out, size_t n) {
    return ferry_gather(comm, in, out, n, f32, 0, nullptr);
  });
  pin_both_sizes("all_gather", small_exchange, big_exchange, [&](void* in, void* out, size_t n) {
    return ferry_all_gather(comm, in, out, n, f32, nullptr);
  });
  pin_both_sizes("all_to_all", small_exchange, big_exchange, [&](void* in, void* out, size_t n) {
    return ferry_all_to_all(comm, in, out, n, f32, nullptr);
  });
  pin_both_sizes("all_reduce", {{2, 1, 2, 2}, {1, 1, 2, 5}}, {{16, 1, 16, 2}, {2, 1, 3, 8}},
                 [&](void* in, void* out, size_t n) {
                   return ferry_all_reduce(comm, in, out, n, f32, FERRY_SUM, nullptr);
                 });
  pin_both_sizes("all_reduce in place", {{3, 1, 2, 1}, {2, 1, 2, 4}},
                 {{16, 1, 16, 1}, {2, 1, 3, 7}}, [&](void* in, void*, size_t n) {
                   return ferry_all_reduce(comm, in, in, n, f32, FERRY_SUM, nullptr);
                 });
}

TEST_F(DriverCalls, OfTheSixFacesOfABlock) {
  constexpr size_t edge = 34;
  constexpr std::array<size_t, 3> sizes = {edge, edge, edge};
  const Buffer block(Bytes(edge * edge * edge * sizeof(float)), Memory::device);
  std::vector<ferry_p2p> ops;
  for (size_t face = 0; face < 6; ++face) {
    for (const ferry_p2p_kind kind : {FERRY_SEND, FERRY_RECV}) {
      std::array<size_t, 3> extents = {edge - 2, edge - 2, edge - 2};
      std::array<size_t, 3> starts = {1, 1, 1};
      extents[face / 2] = 1;
      starts[face / 2] = kind == FERRY_SEND ? 1 + face % 2 * (edge - 3) : face % 2 * (edge - 1);
      ferry_layout* layout = nullptr;
      expect_ok(ferry_layout_subarray(3, sizes.data(), extents.data(), starts.data(), FERRY_ORDER_C,
                                      f32, &layout));
      ops.push_back(
          {kind, block.data(), ferry_layout_count(layout), f32, right, int(face), layout, {}, {}});
    }
  }
  pin("batch of 12 layouts", {{12, 2, 14, 12}, {6, 2, 8, 30}},
      [&] { return ferry_batch_isend_irecv(comm, ops.data(), ops.size(), nullptr); });
  for (const ferry_p2p& op : ops) ferry_layout_destroy(const_cast<ferry_layout*>(op.layout));
}

TEST_F(DriverCalls, OfManyTensors) {
  const std::vector<ferry_tensor> little = device_tensors(0);
  pin("all_reduce_coalesced, 100", {{4, 5, 4, 100, 2}, {2, 5, 3, 106, 2}}, [&] {
    return ferry_all_reduce_coalesced(comm, little.data(), little.size(), FERRY_SUM, nullptr);
  });
  pin_reducer("reducer, 100", {{4, 5, 4, 0, 2}, {2, 5, 3, 6, 2}}, little, {});
  pin_reducer("reducer, 100 and 4 large", {{36, 9, 36, 0, 2}, {10, 9, 15, 30, 2}},
              device_tensors(4), {});
}

TEST_F(DriverCalls, OfGradientsThatAreViews) {
  const Buffer vector(Bytes(100 * KiB), Memory::device);
  std::vector<ferry_tensor> views;
  for (size_t at = 0; at < vector.size(); at += KiB) {
    views.push_back({vector.data(at), KiB / sizeof(float), f32, 0, {}, {}, 0});
  }
  ferry_reducer_options options{};
  options.gradients_as_views = 1;
  pin_reducer("reducer, 100 views", {{4, 1, 4}, {2, 1, 3, 6}}, views, options);
  options.hook = FERRY_HOOK_BF16_COMPRESS;
  pin_reducer("reducer, 100 views, compressed", {{3, 3, 2, 0, 2}, {2, 3, 2, 3, 2}}, views, options);
}

}  // namespace
}  // namespace ranks
