// What the reducer does with mistakes and failures.
#include "model.hpp"

namespace ranks {
namespace {

using ReducerErrors = TrainingTest;

TEST_F(ReducerErrors, MistakesInAStepAreNamedAndCanBeMended) {
  Model model(comm, {4, 4, 4}, reducer_options());
  expect_ok(model.create());
  ferry_reducer reducer = model.reducer;
  const auto refused = [](ferry_status status, const char* text, Where where = {}) {
    expect_error(status, FERRY_ERR_INVALID, text, where);
  };
  refused(ferry_reducer_mark_ready(reducer, 0), "outside a step");
  refused(ferry_reducer_finish(reducer), "no step is open");
  for (size_t i = 0; i < 3; ++i) model.write(i, model.local_gradient(i, rank));
  expect_ok(ferry_reducer_begin(reducer));
  expect_ok(ferry_reducer_mark_ready(reducer, 2));
  refused(ferry_reducer_mark_ready(reducer, 2), R"(gradient 2 \("g2"\) is marked twice in step 1)");
  refused(ferry_reducer_mark_ready(reducer, 3), "index is 3, but the reducer has 3 gradients");
  refused(ferry_reducer_mark_unused(reducer, 1), "options->unused");
  refused(ferry_reducer_finish(reducer), R"(gradient 0 \("g0"\) and 1 more have not been marked)");
  expect_ok(ferry_reducer_mark_ready(reducer, 0));
  refused(ferry_reducer_begin(reducer), R"(gradient 1 \("g1"\) has not been marked)");
  expect_ok(ferry_reducer_mark_ready(reducer, 1));
  refused(ferry_reducer_begin(reducer), "step 1 is open");
  expect_ok(ferry_reducer_finish(reducer));
  for (size_t i = 0; i < 3; ++i) EXPECT_EQ(model.read(i), model.average(i));

  ferry_bucket bucket{};
  refused(ferry_reducer_get_bucket(reducer, 0, &bucket), "bucket->size");
  bucket.size = sizeof bucket;
  refused(ferry_reducer_get_bucket(reducer, 1, &bucket), "has 1 buckets");
  expect_ok(ferry_comm_destroy(ferry_reducer_comm(reducer)));
  refused(ferry_reducer_begin(reducer), "communicator has been destroyed");
  expect_ok(ferry_reducer_destroy(std::exchange(model.reducer, nullptr)));
  refused(ferry_reducer_begin(reducer), "has been destroyed");
  EXPECT_EQ(ferry_reducer_comm(reducer), nullptr);
}

TEST_F(ReducerErrors, BadArgumentsAreRefusedLocally) {
  Floats data(9);
  std::array gradients = {tensor_of(&data[0], 4), tensor_of(&data[5], 4)};
  const auto refuse = [&](auto change, const char* word, size_t n = 2, Where where = {}) {
    ferry_reducer_options options = reducer_options();
    change(options);
    ferry_reducer reducer = nullptr;
    expect_invalid(ferry_reducer_create(comm, gradients.data(), n, &options, &reducer), word,
                   where);
  };
  const auto as_is = [](ferry_reducer_options&) {};
  refuse(as_is, "empty", 0);
  refuse([](auto& options) { options.size = 0; }, "size");
  refuse([](auto& options) { options.gradients_as_views = 1; }, "end to end");
  refuse([](auto& options) { options.hook = FERRY_HOOK_USER; }, "start_hook");
  refuse([](auto& options) { options.start_hook = average_bucket; }, "FERRY_HOOK_USER");
  refuse([](auto& options) { std::memset(&options.hook, 9, 1); }, "hook");
  refuse([](auto& options) { std::memset(&options.unused, 9, 1); }, "unused");
  gradients[1].dtype = FERRY_BOOL;
  refuse(as_is, "no average");
  gradients[1] = gradients[0];
  refuse(as_is, "overlap");
  barrier();
}

TEST_F(ReducerErrors, RanksThatDifferAreToldWhatDiffers) {
  if (size == 1) GTEST_SKIP() << "needs 2 ranks";
  const auto differ = [&](const Sizes& odd_counts, auto change, const std::string& text,
                          Where where = {}) {
    ferry_reducer_options options = reducer_options();
    if (rank == last) change(options);
    Model model(comm, rank == last ? odd_counts : Sizes{4, 4}, options);
    expect_error(model.create(), FERRY_ERR_MISMATCH,
                 text + " differs between ranks: rank " + std::to_string(last), where);
    EXPECT_EQ(model.reducer, nullptr);
    barrier(where);
  };
  const auto as_is = [](ferry_reducer_options&) {};
  differ({8}, as_is, "number of gradients");
  differ({5, 3}, as_is, R"(gradient 0 \("g0"\))");
  differ(
      {4, 4}, [](auto& options) { options.bucket_bytes = 99; }, "options->bucket_bytes");
  differ(
      {4, 4}, [](auto& options) { options.first_bucket_bytes = 99; }, "first_bucket_bytes");
  differ(
      {4, 4}, [](auto& options) { options.gradients_as_views = 1; }, "gradients_as_views");
  differ(
      {4, 4}, [](auto& options) { options.unused = FERRY_UNUSED_ADDS_ZERO; }, "unused");
  differ(
      {4, 4}, [](auto& options) { options.hook = FERRY_HOOK_FP16_COMPRESS; }, "hook");

  if (default_memory != Memory::device) return;
  Model model(comm, {4, 4}, reducer_options());
  Floats on_host(4);
  if (rank == last) model.gradients[1].data = on_host.data();
  expect_error(model.create(), FERRY_ERR_MISMATCH, "placement of gradient 1");
}

// Gives the first failure.
ferry_status try_a_step(const Model& model) {
  ferry_status status = ferry_reducer_begin(model.reducer);
  for (size_t i = 0; i < model.gradients.size() && status == FERRY_OK; ++i) {
    status = ferry_reducer_mark_ready(model.reducer, i);
  }
  return status == FERRY_OK ? ferry_reducer_finish(model.reducer) : status;
}

TEST_F(ReducerErrors, AFailingHookEndsTheReducerOnEveryRank) {
  ferry_reducer_options options = reducer_options();
  options.hook = FERRY_HOOK_USER;
  options.start_hook = average_bucket;
  if (rank == last)
    options.start_hook = [](void*, ferry_bucket*, ferry_request*) { return FERRY_ERR_INVALID; };
  Model model(comm, {4, 4}, options);
  expect_ok(model.create());
  barrier();  // or the failure may reach a rank that is still creating
  const std::string text = "rank " + std::to_string(last) +
                           " of \".*/reducer\": start_hook returned FERRY_ERR_INVALID for bucket 0";
  expect_error(try_a_step(model), FERRY_ERR_SYSTEM, text);
  expect_error(ferry_reducer_begin(model.reducer), FERRY_ERR_SYSTEM, text);
  barrier();
}

TEST_F(ReducerErrors, AHookMayNotChangeTheBucketsSize) {
  ferry_reducer_options options = reducer_options();
  options.hook = FERRY_HOOK_USER;
  options.start_hook = [](void*, ferry_bucket* bucket, ferry_request*) {
    --bucket->count;
    return FERRY_OK;
  };
  Model model(comm, {4, 4}, options);
  expect_ok(model.create());
  barrier();
  expect_error(try_a_step(model), FERRY_ERR_SYSTEM, "changed the count or type of bucket 0");
  barrier();
}

TEST_F(ReducerErrors, AnAbortReachesThoseWhoWaitForIt) {
  Model model(comm, {4, 50'000}, reducer_options());
  expect_ok(model.create());
  barrier();
  if (rank == last) expect_ok(ferry_comm_abort(ferry_reducer_comm(model.reducer), "no more data"));
  expect_error(try_a_step(model), FERRY_ERR_PEER_LOST, "no more data");
  barrier();
}

TEST_F(ReducerErrors, DestroyingInAStepDoesNotLeaveTheOthersWaiting) {
  Model model(comm, {4, 50'000}, reducer_options());
  expect_ok(model.create());
  model.step(model.backwards());
  barrier();
  if (rank == 0) {
    expect_ok(ferry_reducer_begin(model.reducer));
    expect_ok(ferry_reducer_mark_ready(model.reducer, 1));
    expect_ok(ferry_reducer_destroy(std::exchange(model.reducer, nullptr)));
  } else {
    expect_error(try_a_step(model), FERRY_ERR_MISMATCH, "rank 0 destroyed its reducer in step 2");
  }
  barrier();
}

}  // namespace
}  // namespace ranks
