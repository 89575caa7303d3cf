// The reducer's results, buckets, hooks and costs.
#include <cmath>
#include <random>

#include "../ranks/interface/allocations.hpp"
#include "../ranks/support/driver.hpp"
#include "model.hpp"

namespace ranks {
namespace {

using Reducer = TrainingTest;
using Buckets = std::vector<Sizes>;

// Every hook, each with and without views.
std::vector<ferry_reducer_options> reducer_variants(size_t first_bucket_bytes,
                                                    size_t bucket_bytes) {
  std::vector<ferry_reducer_options> variants;
  for (int variant = 0; variant < 8; ++variant) {
    ferry_reducer_options& options =
        variants.emplace_back(reducer_options(first_bucket_bytes, bucket_bytes));
    options.gradients_as_views = variant % 2;
    options.hook = static_cast<ferry_hook>(variant / 2);
    if (options.hook == FERRY_HOOK_USER) options.start_hook = average_bucket;
  }
  return variants;
}

std::string variant_name(const ferry_reducer_options& options) {
  return "hook " + std::to_string(options.hook) + (options.gradients_as_views ? ", views" : "");
}

TEST_F(Reducer, AveragesWhateverOrderEachRankMarksIn) {
  std::mt19937 shared(7);
  std::mt19937 mine(static_cast<unsigned>(rank));
  for (const ferry_reducer_options& options : reducer_variants(100, 150'000)) {
    SCOPED_TRACE(variant_name(options));
    Sizes counts(9);
    for (size_t& count : counts) count = Sizes{0, 1, 30, 700, 5000, 45'000}[shared() % 6];
    Model model(comm, counts, options);
    expect_ok(model.create());
    Sizes order = model.backwards();
    for (int step = 0; step < 3; ++step) {
      std::shuffle(order.begin(), order.end(), mine);
      model.step(order);
    }
  }
}

TEST_F(Reducer, KeepsTypesApart) {
  const std::vector<ferry_dtype> types = {FERRY_FLOAT32, FERRY_FLOAT64, FERRY_BFLOAT16,
                                          FERRY_FLOAT64, FERRY_COMPLEX64};
  TensorSet set;
  for (const ferry_dtype dtype : types)
    set.add(input_of({dtype, FERRY_AVG, set.size()}, 40, rank), dtype, one_memory());
  ferry_reducer reducer = nullptr;
  expect_ok(ferry_reducer_create(comm, set.data(), set.size(), nullptr, &reducer));
  expect_ok(ferry_reducer_begin(reducer));
  for (size_t i = 0; i < set.size(); ++i) expect_ok(ferry_reducer_mark_ready(reducer, i));
  expect_ok(ferry_reducer_finish(reducer));
  for (size_t i = 0; i < set.size(); ++i)
    set.expect(i, result_of({types[i], FERRY_AVG, i}, 40, size));
  expect_ok(ferry_reducer_destroy(reducer));
}

TEST_F(Reducer, IsRebuiltOnceInRankZerosOrder) {
  Model model(comm, Sizes(6, 10), reducer_options(40, 80));
  expect_ok(model.create());
  EXPECT_EQ(model.buckets(), (Buckets{{0, 1, 2, 3, 4, 5}}));
  EXPECT_FALSE(model.statistics().rebuilt);
  model.step(rank == 0 ? Sizes{4, 5, 0, 3, 1, 2} : model.backwards());
  const Buckets rebuilt = {{4}, {0, 5}, {1, 3}, {2}};
  EXPECT_EQ(model.buckets(), rebuilt);
  model.step(model.backwards());
  EXPECT_EQ(model.buckets(), rebuilt);

  const ferry_reducer_statistics statistics = model.statistics();
  EXPECT_TRUE(statistics.rebuilt);
  EXPECT_EQ(statistics.steps, 2U);
  EXPECT_EQ(statistics.gradient_count, 6U);
  EXPECT_EQ(statistics.gradient_bytes, 240U);
  EXPECT_EQ(statistics.unused_count, 0U);
  EXPECT_GT(statistics.forward_seconds, 0);
  EXPECT_GT(statistics.backward_seconds, statistics.overlap_seconds);
  EXPECT_GT(statistics.communication_seconds, statistics.overlap_seconds);
}

TEST_F(Reducer, ViewsAreRebuiltAsStretchesOfTheirVector) {
  ferry_reducer_options options = reducer_options(40, 80);
  options.gradients_as_views = 1;
  const std::vector<std::pair<Sizes, Buckets>> cases = {
      {{0, 2, 1, 4, 3, 5}, {{0}, {1, 2}, {3, 4}, {5}}},   // PyTorch's are stretches
      {{4, 5, 0, 3, 1, 2}, {{5}, {0}, {3, 4}, {1, 2}}}};  // they are not
  for (const auto& known : cases) {
    Model model(comm, Sizes(6, 10), options);
    expect_ok(model.create());
    model.step(known.first);
    EXPECT_EQ(model.buckets(), known.second);
    ferry_bucket bucket{};
    bucket.size = sizeof bucket;
    expect_ok(ferry_reducer_get_bucket(model.reducer, 2, &bucket));
    EXPECT_EQ(bucket.buffer, model.gradients[3].data);
  }
}

// What the hooks and the callback saw.
struct HookLog {
  std::string text;
  ferry_reducer reducer = nullptr;
  std::deque<Buffer> results;
  Model* model = nullptr;

  static HookLog& note(void* context, const char* event, const ferry_bucket& bucket) {
    HookLog& log = *static_cast<HookLog*>(context);
    log.text += event + std::to_string(bucket.index) + (bucket.is_last ? "! " : " ");
    return log;
  }
};

TEST_F(Reducer, BucketsStartInOrderAsTheyFillAndHooksReplaceTheAverage) {
  HookLog log;
  ferry_reducer_options options = reducer_options(16, 16);
  options.unused = FERRY_UNUSED_ADDS_ITSELF;
  options.hook = FERRY_HOOK_USER;
  options.context = &log;
  options.start_hook = [](void* context, ferry_bucket* bucket, ferry_request* request) {
    HookLog& seen = HookLog::note(context, "start", *bucket);
    EXPECT_EQ(bucket->count, 4U);
    EXPECT_EQ(bucket->gradients[1].data, static_cast<float*>(bucket->buffer) + 1);
    EXPECT_EQ(bucket->gradients[1].name, "g" + std::to_string(bucket->members[1]));
    expect_invalid(ferry_reducer_finish(seen.reducer), "may only read");
    expect_invalid(ferry_reducer_destroy(seen.reducer), "may only read");
    void* sum = seen.results.emplace_back(blank(16)).data();
    return ferry_all_reduce(bucket->comm, bucket->buffer, sum, 4, bucket->dtype, FERRY_SUM,
                            request);
  };
  options.end_hook = [](void* context, ferry_bucket* bucket) {
    bucket->buffer = HookLog::note(context, "end", *bucket).results[bucket->index].data();
    return ferry_barrier(bucket->comm, nullptr);
  };
  options.on_bucket_done = [](void* context, const ferry_bucket* bucket) {
    const Model& model = *HookLog::note(context, "done", *bucket).model;
    const auto terms = static_cast<float>(ferry_size(bucket->comm));
    EXPECT_EQ(bucket->gradients[0].data, model.gradients[bucket->members[0]].data);
    EXPECT_EQ(model.read(bucket->members[0]),
              Floats{terms * static_cast<float>(bucket->members[0])});
    EXPECT_EQ(model.statistics().hook, FERRY_HOOK_USER);
    return FERRY_OK;
  };
  Model model(comm, {1, 3, 1, 3, 1, 3}, options);
  expect_ok(model.create());
  log.model = &model;
  log.reducer = model.reducer;
  EXPECT_EQ(model.buckets(), (Buckets{{4, 5}, {2, 3}, {0, 1}}));
  for (size_t i = 0; i < 6; ++i)
    model.write(i, Floats(model.gradients[i].count, static_cast<float>(i)));
  if (one_memory() != Memory::host) driver::synchronize(nullptr);

  expect_ok(ferry_reducer_begin(model.reducer));
  for (const size_t i : Sizes{3, 2, 5, 4, 1, 0}) {
    log.text += std::to_string(i) + " ";
    expect_ok(ferry_reducer_mark_ready(model.reducer, i));
    if (i == static_cast<size_t>(rank % 6)) barrier();  // the program's own call, at any point
  }
  expect_ok(ferry_reducer_finish(model.reducer));
  EXPECT_EQ(log.text, "3 2 5 4 start0 start1 1 0 start2! end0 done0 end1 done1 end2! done2! ");
  EXPECT_EQ(model.read(5), Floats(3, static_cast<float>(5 * size)));
}

TEST_F(Reducer, UnusedParametersEqualPyTorchs) {
  if (size != 3) GTEST_SKIP() << "needs 3 ranks";
  for (ferry_reducer_options options : reducer_variants(0, 0)) {
    for (const ferry_unused unused : {FERRY_UNUSED_ADDS_ITSELF, FERRY_UNUSED_ADDS_ZERO}) {
      SCOPED_TRACE(variant_name(options));
      options.unused = unused;
      Model model(comm, {2, 1, 1, 40'000}, options);
      expect_ok(model.create());
      const auto scale = static_cast<float>(rank + 1);
      const Floats untouched(40'000, 0.1F * scale);
      model.write(0, {3 * scale, 6 * scale});
      model.write(1, {rank == 0 ? 6.0F : 3.0F});
      model.write(2, {untouched[0]});
      model.write(3, untouched);
      expect_ok(ferry_reducer_begin(model.reducer));
      expect_ok(ferry_reducer_mark_ready(model.reducer, 0));
      if (rank == 0) expect_ok(ferry_reducer_mark_ready(model.reducer, 1));
      if (rank == 1) expect_ok(ferry_reducer_mark_unused(model.reducer, 2));
      expect_ok(ferry_reducer_finish(model.reducer));
      EXPECT_EQ(model.read(0), (Floats{6, 12}));
      EXPECT_EQ(model.read(1), Floats{unused == FERRY_UNUSED_ADDS_ZERO ? 2.0F : 4.0F});
      EXPECT_EQ(model.read(2), Floats{untouched[0]});
      EXPECT_TRUE(bytes_of(model.read(3)) == bytes_of(untouched));
      std::array<int, 4> used{};
      for (size_t i = 0; i < 4; ++i) expect_ok(ferry_reducer_was_used(model.reducer, i, &used[i]));
      EXPECT_EQ(used, (std::array{1, 1, 0, 0}));
      EXPECT_EQ(model.statistics().unused_count, 2U);
      EXPECT_LE(model.statistics().extra_bytes, model.statistics().gradient_bytes);
      model.step(model.backwards());
      EXPECT_FALSE(model.statistics().rebuilt);
    }
  }
}

TEST_F(Reducer, CompressionEqualsPyTorchs) {
  const std::vector<std::pair<ferry_hook, Floats>> results = {
      {FERRY_HOOK_FP16_COMPRESS, {0.0999755859375F, INFINITY}},
      {FERRY_HOOK_BF16_COMPRESS, {0.10009765625F, 70144}}};
  for (const auto& result : results) {
    ferry_reducer_options options = reducer_options();
    options.hook = result.first;
    Model model(comm, {2}, options);
    expect_ok(model.create());
    model.write(0, {0.1F, 70000});
    expect_ok(ferry_reducer_begin(model.reducer));
    expect_ok(ferry_reducer_mark_ready(model.reducer, 0));
    expect_ok(ferry_reducer_finish(model.reducer));
    EXPECT_EQ(model.read(0), result.second);
  }
}

TEST_F(Reducer, FollowsItsStream) {
  if (default_memory != Memory::device) GTEST_SKIP() << "needs --memory=device";
  void* stream = driver::create_stream();
  for (const ferry_reducer_options& options : reducer_variants(4, 100)) {
    SCOPED_TRACE(variant_name(options));
    Model model(comm, {30, 40'000, 2, 5}, options);
    expect_ok(model.create());
    model.step(model.backwards());
    expect_ok(ferry_comm_set_stream(ferry_reducer_comm(model.reducer), stream));
    std::deque<Buffer> fresh;
    for (size_t i = 0; i < 4; ++i) fresh.emplace_back(bytes_of(model.local_gradient(i, rank)));
    driver::synchronize(nullptr);
    expect_ok(ferry_reducer_begin(model.reducer));
    for (const size_t i : model.backwards()) {
      driver::copy_late(model.gradients[i].data, fresh[i].data(), fresh[i].size(), stream);
      expect_ok(ferry_reducer_mark_ready(model.reducer, i));
    }
    expect_ok(ferry_reducer_finish(model.reducer));
    driver::synchronize(stream);
    for (size_t i = 0; i < 4; ++i) EXPECT_TRUE(model.read(i) == model.average(i)) << i;
  }
  driver::destroy_stream(stream);
}

TEST_F(Reducer, TakesAtMostOneCopyAndNoneWithViewsAndThenStopsAllocating) {
  if (!counts_allocations(comm))
    GTEST_SKIP() << "needs host buffers, one node and the C library's malloc";
  const Sizes counts = {100'000, 2000, 100'000, 2000, 100'000};
  constexpr size_t bytes = 4 * 304'000, small = 4 * 4000, bookkeeping = 100 * KiB;
  const Sizes expected = {small, 0, bytes / 2, bytes / 2, bytes / 2, bytes / 2, bytes, 0};
  for (size_t variant = 0; variant < expected.size(); ++variant) {
    const ferry_reducer_options options = reducer_variants(bytes / 2, bytes)[variant];
    SCOPED_TRACE(variant_name(options));
    const auto step = [](const Model& model) {
      expect_ok(ferry_reducer_begin(model.reducer));
      for (size_t i = 5; i-- > 0;) expect_ok(ferry_reducer_mark_ready(model.reducer, i));
      expect_ok(ferry_reducer_finish(model.reducer));
    };
    Model first(comm, counts, options);
    expect_ok(first.create());
    expect_to_stop_allocating(comm, [&] { step(first); });

    // The library's own scratch is warm now. The rebuild frees one copy before it makes the next.
    Model second(comm, counts, options);
    const uint64_t before = bytes_allocated_by_this_thread();
    expect_ok(second.create());
    EXPECT_LE(bytes_allocated_by_this_thread() - before, expected[variant] + bookkeeping);
    step(second);
    EXPECT_EQ(second.statistics().extra_bytes, expected[variant]);
  }
}

}  // namespace
}  // namespace ranks
