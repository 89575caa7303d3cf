// Parameters, their shapes, bucket assignment, and names of devices.
#include <ferry/reducer.h>
#include <ferry/remote_device.h>

#include "../ranks/support/driver.hpp"
#include "tensors.hpp"

namespace ranks {
namespace {

using Params = TrainingTest;

TEST_F(Params, GoToAVectorAndBack) {
  TensorSet params;
  Bytes flat;
  for (const size_t count : Sizes{3, 0, 70'000, 1, 12}) {
    const Bytes contents = pattern(4 * count, rank, static_cast<int>(count));
    params.add(contents, FERRY_FLOAT32, one_memory());
    append(flat, contents);
  }
  size_t count = 0;
  expect_ok(ferry_params_count(params.data(), params.size(), &count));
  EXPECT_EQ(count, 70'016U);

  const Buffer vector(blank(4 * (count + 2)));
  expect_ok(
      ferry_params_to_vector(comm, params.data(), 5, vector.data(), count + 2, FERRY_FLOAT32));
  append(flat, blank(8));
  vector.expect(flat);

  const Bytes other = pattern(flat.size(), rank, 9);
  const Buffer source(other);
  expect_ok(
      ferry_params_from_vector(comm, params.data(), 5, source.data(), count + 2, FERRY_FLOAT32));
  for (size_t i = 0, offset = 0; i < params.size(); offset += 4 * params[i++].count) {
    params.expect(i, slice_of(other, offset, 4 * params[i].count));
  }
}

TEST_F(Params, RealTypesAreConverted) {
  const std::vector<ferry_dtype> reals = {FERRY_FLOAT16, FERRY_BFLOAT16, FERRY_FLOAT32,
                                          FERRY_FLOAT64};
  // Exact in every type, and more than are cast in one go.
  std::vector<double> values(2100);
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(mix(i) % 255) / 4 - 30;
  for (const ferry_dtype dtype : reals) {
    TensorSet params;
    TensorSet copies;
    Bytes flat;
    for (const ferry_dtype own_type : reals) {
      params.add(encode_reals(own_type, values), own_type, one_memory());
      copies.add(blank(values.size() * ferry_dtype_size(own_type)), own_type, one_memory());
      append(flat, encode_reals(dtype, values));
    }
    const Buffer vector(blank(flat.size()));
    expect_ok(ferry_params_to_vector(comm, params.data(), 4, vector.data(), 8400, dtype));
    vector.expect(flat);
    expect_ok(ferry_params_from_vector(comm, copies.data(), 4, vector.data(), 8400, dtype));
    for (size_t i = 0; i < reals.size(); ++i) copies.expect(i, encode_reals(reals[i], values));
  }
}

TEST_F(Params, ViewsAliasTheVector) {
  Floats vector = {1, 2, 3, 4, 5, 6};
  std::array params = {tensor_of(nullptr, 2), tensor_of(nullptr, 0), tensor_of(nullptr, 3)};
  expect_invalid(ferry_params_view(params.data(), 3, vector.data(), 4, FERRY_FLOAT32), "count");
  expect_invalid(ferry_params_view(params.data(), 3, vector.data(), 6, FERRY_INT32), "dtype");
  EXPECT_EQ(params[0].data, nullptr);
  expect_ok(ferry_params_view(params.data(), 3, vector.data(), 6, FERRY_FLOAT32));
  EXPECT_EQ(params[0].data, &vector[0]);
  EXPECT_EQ(params[2].data, &vector[2]);
  expect_ok(ferry_params_to_vector(comm, params.data(), 3, vector.data(), 6, FERRY_FLOAT32));
  expect_invalid(ferry_params_to_vector(comm, params.data(), 3, &vector[1], 5, FERRY_FLOAT32),
                 "overlaps");
  EXPECT_EQ(vector, (Floats{1, 2, 3, 4, 5, 6}));
}

TEST_F(Params, EverythingIsCheckedBeforeAnyWrite) {
  Floats first = {1, 2}, second = {3, 4, 5, 6}, vector(6, 9);
  const auto refuse = [&](const ferry_tensor& bad, size_t count, const char* text,
                          Where where = {}) {
    const std::array params = {tensor_of(first.data(), 2), bad};
    expect_error(
        ferry_params_from_vector(comm, params.data(), 2, vector.data(), count, FERRY_FLOAT32),
        FERRY_ERR_INVALID, text, where);
  };
  const Sizes shape = {2, 3};
  refuse(tensor_of(second.data(), 4), 5, "count is 5, but params have 6 elements");
  refuse(tensor_of(nullptr, 4), 6, R"(params\[1\]: data is NULL)");
  refuse(tensor_of(second.data(), 4, 0), 6, "not a Ferry type");
  refuse(tensor_of(second.data(), SIZE_MAX), 6, "too large");
  refuse(tensor_of(second.data(), 4, FERRY_INT32, "steps"), 6,
         R"(params\[1\] \("steps"\) is int32)");
  refuse(tensor_of(&first[1], 1), 6, R"(params\[0\] and params\[1\] overlap)");
  refuse({second.data(), 4, FERRY_FLOAT32, 2, shape.data(), nullptr, 0}, 6, "shape has 6 elements");
  refuse({second.data(), 4, FERRY_FLOAT32, 2, nullptr, nullptr, 0}, 6, "shape is NULL");
  refuse({second.data(), 4, FERRY_FLOAT32, -1, nullptr, nullptr, 0}, 6, "dims is -1");
  refuse({second.data(), 4, FERRY_FLOAT32, 0, nullptr, nullptr, 1}, 6, "reserved");
  EXPECT_EQ(first, (Floats{1, 2}));
  expect_invalid(ferry_params_to_vector(comm, nullptr, 0, vector.data(), 6, FERRY_FLOAT32),
                 "empty");
  expect_invalid(ferry_params_to_vector(comm, nullptr, 1, vector.data(), 6, FERRY_FLOAT32),
                 "params");
}

TEST_F(Params, MustShareADevice) {
  TensorSet params;
  params.add({}, FERRY_BYTE);
  params.add(blank(8), FERRY_BYTE, one_memory());
  int device = 7;
  expect_ok(ferry_params_device(params.data(), 2, &device));
  EXPECT_EQ(device, one_memory() == Memory::host ? FERRY_DEVICE_HOST : 0);
  if (one_memory() == Memory::host) return;
  params.add(blank(8), FERRY_BYTE, Memory::host);
  const char* text = R"(params\[2\] is on the host, but params\[1\] is on GPU 0)";
  expect_error(ferry_params_device(params.data(), 3, &device), FERRY_ERR_INVALID, text);
  Bytes vector(16);
  expect_error(ferry_params_to_vector(comm, params.data(), 3, vector.data(), 16, FERRY_BYTE),
               FERRY_ERR_INVALID, text);
}

TEST_F(Params, CopiesFollowTheStream) {
  if (default_memory != Memory::device) GTEST_SKIP() << "needs --memory=device";
  void* stream = driver::create_stream();
  const Buffer fresh(pattern(64, rank)), param(blank(64)), vector(blank(64));
  driver::synchronize(nullptr);
  expect_ok(ferry_comm_set_stream(comm, stream));
  driver::copy_late(param.data(), fresh.data(), 64, stream);
  const ferry_tensor tensor = tensor_of(param.data(), 64, FERRY_BYTE);
  expect_ok(ferry_params_to_vector(comm, &tensor, 1, vector.data(), 64, FERRY_BYTE));
  vector.expect(pattern(64, rank));
  expect_ok(ferry_comm_set_stream(comm, nullptr));
  driver::destroy_stream(stream);
}

TEST_F(Params, VerifyNamesTheFirstDifferenceOnEveryRank) {
  const Sizes wide = {3, 4}, tall = {4, 3}, flat = {5};
  const std::vector<ferry_tensor> agreed = {
      {nullptr, 5, FERRY_FLOAT32, rank % 2, flat.data(), nullptr, 0},
      {nullptr, 12, FERRY_FLOAT32, 2, wide.data(), "fc.weight", 0},
      tensor_of(nullptr, 4)};
  expect_ok(ferry_params_verify(comm, agreed.data(), 3));
  expect_ok(ferry_params_verify(comm, nullptr, 0));
  if (size == 1) return;

  const std::string who = "differs between ranks: rank " + std::to_string(last) + " has ";
  const auto differ = [&](auto change, const std::string& text, Where where = {}) {
    std::vector<ferry_tensor> params = agreed;
    if (rank == last) change(params);
    if (rank != 0 && rank != last) params[2].count = 9;  // later, so it is not the one named
    expect_mismatch(
        [&](ferry_comm on) {
          const ferry_status status = ferry_params_verify(on, params.data(), params.size());
          EXPECT_NE(status, FERRY_OK);
          return status;
        },
        text, where);
  };
  differ([](auto& params) { params.pop_back(); },
         "number of parameters " + who + "2, rank 0 has 3");
  differ(
      [&](auto& params) { params[1].shape = tall.data(); },
      R"(parameter 1 \("fc.weight"\) )" + who + R"(float32 \[4, 3\], rank 0 has float32 \[3, 4\])");
  differ([](auto& params) { params[0].dtype = FERRY_INT32; }, "parameter 0 " + who + "int32");
}

size_t rnn_count(ferry_rnn_mode mode, int layers = 0, int bidirectional = 0) {
  const ferry_rnn rnn{sizeof rnn, mode, layers, 3, 4, bidirectional, 0};
  size_t count = 0;
  expect_ok(ferry_rnn_params(&rnn, nullptr, 0, nullptr, &count));
  return count;
}

TEST(Rnn, CountsEqualPyTorchs) {
  EXPECT_EQ(rnn_count(FERRY_RNN_RELU), 36U);
  EXPECT_EQ(rnn_count(FERRY_RNN_TANH), 36U);
  EXPECT_EQ(rnn_count(FERRY_RNN_GRU), 108U);
  EXPECT_EQ(rnn_count(FERRY_RNN_LSTM), 144U);
  EXPECT_EQ(rnn_count(FERRY_RNN_LSTM, 2, 1), 736U);
}

TEST(Rnn, ParametersComeInPyTorchsOrder) {
  ferry_rnn rnn{sizeof rnn, FERRY_RNN_LSTM, 2, 3, 4, 1, 0};
  std::array<ferry_rnn_param, 16> params{};
  const auto line = [&](size_t i) {
    const ferry_rnn_param& p = params.at(i);
    return (testing::Message() << p.name << " " << p.layer << p.direction << p.role << " " << p.dims
                               << "d " << p.shape[0] << "x" << p.shape[1] << "=" << p.count
                               << " at " << p.offset)
        .GetString();
  };
  size_t n = 0;
  expect_ok(ferry_rnn_params(&rnn, params.data(), params.size(), &n, nullptr));
  EXPECT_EQ(n, 16U);
  EXPECT_EQ(line(0), "weight_ih_l0 000 2d 16x3=48 at 0");
  EXPECT_EQ(line(1), "weight_hh_l0 001 2d 16x4=64 at 48");
  EXPECT_EQ(line(2), "bias_ih_l0 002 1d 16x1=16 at 112");
  EXPECT_EQ(line(4), "weight_ih_l0_reverse 010 2d 16x3=48 at 144");
  EXPECT_EQ(line(8), "weight_ih_l1 100 2d 16x8=128 at 288");
  EXPECT_EQ(line(15), "bias_hh_l1_reverse 113 1d 16x1=16 at 720");

  rnn.matrices_first = 1;
  expect_ok(ferry_rnn_params(&rnn, params.data(), params.size(), nullptr, nullptr));
  EXPECT_EQ(line(4), "weight_ih_l0_reverse 010 2d 16x3=48 at 112");
  EXPECT_EQ(line(2), "bias_ih_l0 002 1d 16x1=16 at 608");
  EXPECT_EQ(line(15), "bias_hh_l1_reverse 113 1d 16x1=16 at 720");
  expect_invalid(ferry_rnn_params(&rnn, params.data(), 15, &n, nullptr), "capacity");
}

TEST(Rnn, BadDescriptionsAreRefused) {
  const auto refuse = [](const ferry_rnn& rnn, const char* word, Where where = {}) {
    expect_invalid(ferry_rnn_params(&rnn, nullptr, 0, nullptr, nullptr), word, where);
  };
  constexpr size_t size = sizeof(ferry_rnn);
  refuse({0, FERRY_RNN_GRU, 1, 3, 4, 0, 0}, "size");
  refuse({size, FERRY_RNN_GRU, -1, 3, 4, 0, 0}, "layers");
  refuse({size, FERRY_RNN_GRU, 1, 0, 4, 0, 0}, "input_size");
  refuse({size, FERRY_RNN_GRU, 1, 3, 0, 0, 0}, "hidden_size");
  refuse({size, FERRY_RNN_GRU, 1, 3, size_t{1} << 32, 0, 0}, "too large");
  ferry_rnn unknown{size, FERRY_RNN_GRU, 1, 3, 4, 0, 0};
  std::memset(&unknown.mode, 4, 1);
  refuse(unknown, "mode");
}

// "0 1 /400 | 2 /400": each bucket's members, and its limit.
std::string assign(const Sizes& counts, const Sizes& limits, bool alternate_types = false,
                   const std::vector<int>& sparse = {}, const Sizes& indices = {}) {
  std::vector<ferry_tensor> tensors;
  for (const size_t count : counts) {
    const bool wide = alternate_types && tensors.size() % 2 == 1;
    tensors.push_back(tensor_of(nullptr, count, wide ? FERRY_FLOAT64 : FERRY_FLOAT32));
  }
  Sizes members(counts.size());
  std::vector<ferry_bucket_range> buckets(counts.size());
  size_t n = 0;
  if (ferry_assign_buckets(tensors.data(), tensors.size(), limits.data(), limits.size(),
                           sparse.data(), indices.data(), members.data(), buckets.data(),
                           &n) != FERRY_OK) {
    return ferry_last_error();
  }
  testing::Message text;
  for (size_t b = 0; b < n; ++b) {
    if (b > 0) text << " | ";
    for (size_t i = 0; i < buckets[b].n; ++i) text << members[buckets[b].first + i] << " ";
    text << "/" << buckets[b].limit;
  }
  return text.GetString();
}

TEST(Assignment, EqualsPyTorchs) {
  EXPECT_EQ(assign({200000, 100000, 3000000, 3000000, 1000000, 10},
                   {FERRY_DEFAULT_FIRST_BUCKET_BYTES, FERRY_DEFAULT_BUCKET_BYTES}),
            "0 1 /1048576 | 2 3 4 /26214400 | 5 /26214400");
  const Sizes alternating = {50, 25, 50, 25, 50, 25};
  EXPECT_EQ(assign(alternating, {400}, true), "0 2 /400 | 1 3 /400 | 4 /400 | 5 /400");
  EXPECT_EQ(assign(alternating, {200, 400}, true), "0 /200 | 1 /200 | 2 4 /400 | 3 5 /400");
  EXPECT_EQ(assign(Sizes(5, 10), {120}, false, {0, 0, 1, 0, 0}), "0 1 3 /120 | 2 /0 | 4 /120");
  EXPECT_EQ(assign({10, 20, 30, 40}, {200}, false, {}, {3, 2, 1, 0}), "3 2 1 /200 | 0 /200");
  expect_text(assign({}, {200}), "tensors must not be empty");
  expect_text(assign({1}, {}), "limits must not be empty");
}

TEST(RemoteDevice, NamesAreParsed) {
  const auto parse = [](const std::string& text) -> std::string {
    ferry_remote_device got{sizeof got, 0, 0, {}};
    if (ferry_parse_remote_device(text.c_str(), &got) != FERRY_OK) return "refused";
    const std::string rank = got.rank == FERRY_NO_PEER ? "" : std::to_string(got.rank);
    return rank + "|" + got.worker + "|" + std::to_string(got.device);
  };
  const std::vector<std::pair<std::string, std::string>> names = {
      {"rank:1/cuda:0", "1||0"}, {"trainer0/cuda:12", "|trainer0|12"},
      {"rank:30", "30||-1"},     {"ps/cpu", "|ps|-1"},
      {"ps", "|ps|-1"},          {"cuda:3", "||3"},
      {"cuda", "||-2"},          {"cpu", "||-1"},
      {"rank/cuda", "|rank|-2"}, {std::string(127, 'w'), "|" + std::string(127, 'w') + "|-1"}};
  for (const auto& name : names) EXPECT_EQ(parse(name.first), name.second);
  for (const char* bad : {"", "/cpu", "ps/", "a/b/cpu", "ps/gpu", "rank:/cpu", "rank:-1", "rank:1x",
                          "ps:1/cpu", "cuda:-1", "cuda:", "rank:99999999999", "rank:1:2"}) {
    EXPECT_EQ(parse(bad), "refused") << bad;
  }
  EXPECT_EQ(parse(std::string(128, 'w')), "refused");
  ferry_remote_device unsized{};
  expect_invalid(ferry_parse_remote_device("cpu", &unsized), "size");
}

}  // namespace
}  // namespace ranks
