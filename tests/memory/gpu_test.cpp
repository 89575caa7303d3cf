// Runs on whichever libcuda.so.1 is on the library path: a real one or the stand-in.
#include <gtest/gtest.h>

#include <future>
#include <optional>
#include <thread>

#include "../standin/counters.hpp"
#include "application.hpp"
#include "gpu/cuda/pack_kernel.hpp"
#include "gpu/download.hpp"
#include "gpu/stream_gate.hpp"
#include "gpu/stream_memory.hpp"

namespace ferry::test {
namespace {

// Holds a stream until released.
class Hold {
 public:
  explicit Hold(CUstream stream) : stream_(stream) {
    const CUhostFn wait = [](void* flag) {
      while (!*static_cast<std::atomic<bool>*>(flag)) std::this_thread::yield();
    };
    CU(cuLaunchHostFunc)(stream, wait, &released_);
  }
  ~Hold() {
    released_ = true;
    EXPECT_NO_THROW(CU(cuStreamSynchronize)(stream_));
  }

 private:
  CUstream stream_;
  std::atomic<bool> released_ = false;
};

// Death tests run first and in a fresh process, where nothing has loaded the driver.
TEST(DriverDeathTest, IsNoticedWhenLoadedLateAndNeverStartedByFerry) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto scenario = [] {
    if (cuda_driver_loaded() || dlopen("libresolv.so.2", RTLD_NOW) == nullptr) return 1;
    if (cuda_driver_loaded()) return 2;
    auto* const get_count =
        reinterpret_cast<CUresult (*)(int*)>(dlsym(driver_library(), "cuDeviceGetCount"));
    int count = 0;
    if (!cuda_driver_loaded() || locate(&count) != Location{}) return 3;
    Gpus gpus;
    StreamGate gate;
    gate.close_behind(gpus, nullptr, {});
    return gate.is_open() && get_count(&count) == CUDA_ERROR_NOT_INITIALIZED ? 0 : 4;
  };
  EXPECT_EXIT(_exit(scenario()), testing::ExitedWithCode(0), "");
}

class OnGpu : public testing::Test {
 protected:
  Bytes noise(size_t size) {
    Bytes bytes(size);
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
      const uint64_t word = random_();
      memcpy(bytes.data() + at, &word, std::min(sizeof word, size - at));
    }
    return bytes;
  }

  // Reduces, converts and fills on both sides, and compares whole buffers with their margins.
  void compare(const Reduction& reduction, Forms forms, size_t count, size_t alignment,
               Gpu::Foreign foreign = {}) {
    SCOPED_TRACE(describe(reduction, forms, count));
    const Bytes a = sample(type_in(forms.left, reduction.dtype), count, random_);
    const Bytes b = sample(type_in(forms.right, reduction.dtype), count, random_);
    const size_t span = count * partial_bytes(reduction.dtype) + 64;
    Bytes expected(span, std::byte{0x5a}), host(3 * span);
    const DeviceBuffer d0(gpu_, span), d1(gpu_, span), d2(gpu_, span);
    const auto shift = [&] { return random_() % 32 / alignment * alignment; };
    const size_t offset = shift();
    std::byte* out = foreign.target ? host.data() : d0.data();
    std::byte* left = (foreign.left ? &host[span] : d1.data()) + shift();
    std::byte* right = (foreign.right ? &host[2 * span] : d2.data()) + shift();
    write(out, expected);
    write(left, a);
    write(right, b);
    const auto agrees = [&] { return gpu_.drain(), fetch(out, span) == expected; };

    const Target here{&expected[offset], forms.target}, there{out + offset, forms.target};
    reduce(reduction, here, {a.data(), forms.left}, {b.data(), forms.right}, count);
    gpu_.reduce(reduction, there, {left, forms.left}, {right, forms.right}, count, foreign);
    ASSERT_TRUE(agrees()) << "reduce";
    convert(reduction, here, {a.data(), forms.left}, count);
    gpu_.convert(reduction, there, {left, forms.left}, count, foreign);
    ASSERT_TRUE(agrees()) << "convert";
    fill_identity(reduction, here.data, count);
    gpu_.fill_identity(reduction, there.data, count, foreign);
    ASSERT_TRUE(agrees()) << "fill_identity";
  }

  // Packs the first `bytes` of a view, and unpacks others into it, on both sides.
  void compare(const View& view, size_t bytes) {
    Bytes array(static_cast<size_t>(view.end() - view.lowest())), packed(bytes);
    for (size_t i = 0; i < array.size(); ++i) array[i] = static_cast<std::byte>(i * 40503 >> 9);
    const DeviceBuffer gpu_array(gpu_, array.size()), gpu_packed(gpu_, bytes);
    const PackJob here{&view, array.data() - view.lowest(), packed.data(), bytes};
    const PackJob there{&view, gpu_array.data() - view.lowest(), gpu_packed.data(), bytes};
    const auto run_both = [&](Direction direction) {
      run_pack_jobs({&here, 1}, direction);
      gpu_.run_pack_jobs({&there, 1}, direction);
      gpu_.drain();
    };
    write(gpu_array.data(), array);
    run_both(Direction::pack);
    ASSERT_TRUE(fetch(gpu_packed.data(), bytes) == packed) << "pack";
    std::reverse(packed.begin(), packed.end());
    write(gpu_packed.data(), packed);
    run_both(Direction::unpack);
    ASSERT_TRUE(fetch(gpu_array.data(), array.size()) == array) << "unpack";
  }

  void expect_gate_follows(CUstream stream, int device) {
    StreamGate gate;
    {
      const Hold hold(stream);
      gate.close_behind(gpus_, stream, {device});
      for (int i = 0; i < 5; ++i) EXPECT_FALSE(gate.is_open());
    }
    EXPECT_TRUE(std::async(std::launch::async, [&] { return eventually_opens(gate); }).get());
    gate.close_behind(gpus_, stream, {device});
    EXPECT_TRUE(eventually_opens(gate));
  }

  static bool eventually_opens(StreamGate& gate) {
    for (int i = 0; i < 10000 && !gate.is_open(); ++i) usleep(1000);
    return gate.is_open();
  }

  CUcontext context_ = use_device(0);
  Gpus gpus_;
  Gpu& gpu_ = gpus_[0];
  Random random_{2};
};

TEST_F(OnGpu, KernelsGiveTheHostsBits) {
  for (const Reduction& reduction : all_reductions()) {
    for (const Forms forms : all_forms()) {
      ASSERT_NO_FATAL_FAILURE(compare(reduction, forms, 1 + random_() % 600, 16));
      ASSERT_NO_FATAL_FAILURE(compare(reduction, forms, 1 + random_() % 40, 1));
      ASSERT_NO_FATAL_FAILURE(
          compare(reduction, forms, 1 + random_() % 40, partial_bytes(reduction.dtype)));
    }
  }
}

TEST_F(OnGpu, AKernelCoversManyBlocksAtAnyAlignment) {
  compare({FERRY_FLOAT64, FERRY_SUM}, {Form::result, Form::input, Form::input}, 200'001, 16);
  // The skew makes these need one block more.
  for (int i = 0; i < 8; ++i) {
    compare({FERRY_FLOAT16, FERRY_SUM}, {Form::partial, Form::input, Form::input}, 4096, 4);
  }
}

TEST_F(OnGpu, ForeignBuffersPassThroughTemporaries) {
  const Reduction average{FERRY_BFLOAT16, FERRY_AVG, 1, 3};
  for (int mask = 1; mask < 8; ++mask) {
    compare(average, {Form::result, Form::input, Form::partial}, 99, 2,
            {(mask & 1) != 0, (mask & 2) != 0, (mask & 4) != 0});
  }
  compare(average, {Form::partial, Form::partial, Form::input}, 600'001, 2, {true, true, true});
}

// An abort can come between the ranks' comparison of a call and the note of it.
TEST_F(OnGpu, AFailedStreamNeverWaitsAgain) {
  const StreamMemory memory(gpu_);
  StreamWords& words = memory.words();
  words.note_checked(1);
  EXPECT_EQ(words.checked, 1U);
  words.fail();
  words.note_checked(2);
  EXPECT_GT(words.checked, uint64_t{1} << 60);
}

TEST(Divisor, IsExactAroundEveryKindOfMultiple) {
  Random random(5);
  for (int i = 0; i < 20'000; ++i) {
    const uint32_t power = 1U << random() % 25;
    const auto value = static_cast<uint32_t>(i % 2 ? power + random() % 2 : 1 + random() % power);
    const auto multiple = static_cast<uint32_t>(random() % (INT32_MAX / value) + 1) * value;
    for (const uint32_t whole : {multiple - 1, multiple, uint32_t{INT32_MAX}}) {
      uint32_t number = whole;
      ASSERT_EQ(cuda::Divisor::of(value).divide(number), whole % value) << whole << " % " << value;
      ASSERT_EQ(number, whole / value);
    }
  }
}

TEST_F(OnGpu, ViewsOfManyTilesPackAsOnTheHost) {
  for (const size_t word : {1U, 2U, 4U, 8U, 16U, 24U}) {
    const auto step = static_cast<ptrdiff_t>(word);
    const View view(word,
                    std::array<Axis, 3>{{{37, 3 * step}, {19, -113 * step}, {8, 2200 * step}}});
    compare(view, view.bytes());
    compare(view, (1 + random_() % 5000) * word);
  }
}

// Along the run, into single slices of an axis, and into groups of slices.
TEST_F(OnGpu, AViewTooLongForOneTaskIsCut) {
  constexpr size_t most = cuda::PackTask::most_words;
  compare(View(most + 1, std::array<Axis, 1>{{{2, -ptrdiff_t{most + 3}}}}), most + 1001);
  compare(View(1001, std::array<Axis, 2>{{{5, 1002}, {850, 5011}}}), most + 7777);
}

TEST_F(OnGpu, GatheredCopiesActAsIfTheyRanInOrder) {
  Bytes expected = noise(256 * KiB);
  const DeviceBuffer buffer(gpu_, expected.size());
  write(buffer.data(), expected);
  for (int i = 0; i < 2000; ++i) {
    const size_t bytes = 1 + random_() % (i < 1000 ? 40 : 5000);
    const size_t from = random_() % (expected.size() - bytes);
    const size_t to = random_() % (expected.size() - bytes);
    if (std::max(from, to) - std::min(from, to) < bytes) continue;
    memcpy(&expected[to], &expected[from], bytes);
    if (random_() % 100 == 0) {
      gpu_.upload({buffer.data() + to, bytes}, 0, {&expected[to], bytes});
    } else {
      gpu_.copy_within(buffer.data() + to, buffer.data() + from, bytes);
    }
  }
  gpu_.drain();
  EXPECT_TRUE(fetch(buffer.data(), expected.size()) == expected);
}

TEST_F(OnGpu, AKernelInPlaceSeesTheUploadBeforeIt) {
  const std::array<int32_t, 3> values = {1, -2, 3}, doubled = {2, -4, 6};
  const DeviceBuffer buffer(gpu_, sizeof values);
  gpu_.upload({buffer.data(), sizeof values}, 0, std::as_bytes(std::span(values)));
  gpu_.reduce({FERRY_INT32, FERRY_SUM}, {buffer.data()}, {buffer.data()}, {buffer.data()}, 3, {});
  gpu_.drain();
  EXPECT_EQ(memcmp(fetch(buffer.data(), sizeof values).data(), &doubled, sizeof values), 0);
}

// More than the ring has room for, in bytes and in regions.
TEST_F(OnGpu, InterleavedUploadsTakeTheirBytesAtOnce) {
  const Bytes data = noise(96 * MiB);
  const DeviceBuffer buffer(gpu_, data.size()), copy(gpu_, data.size());
  struct Upload {
    size_t start, bytes, done;
  };
  std::vector<Upload> uploads;
  for (size_t start = 0; start < data.size(); start += uploads.back().bytes) {
    const size_t wanted = 1 + random_() % (uploads.size() % 20 == 0 ? 8 * MiB : 3000);
    uploads.push_back({start, std::min(wanted, data.size() - start), 0});
  }
  while (!uploads.empty()) {
    const auto upload = uploads.begin() + static_cast<ptrdiff_t>(random_() % uploads.size());
    const std::byte* next = &data[upload->start + upload->done];
    Bytes part(next,
               next + std::min<size_t>(upload->bytes - upload->done, 1 + random_() % 700'000));
    gpu_.upload({buffer.data() + upload->start, upload->bytes}, upload->done, part);
    memset(part.data(), 0, part.size());
    if ((upload->done += part.size()) == upload->bytes) uploads.erase(upload);
  }
  gpu_.copy(copy.data(), buffer.data(), data.size());
  gpu_.drain();
  EXPECT_EQ(memcmp(fetch(copy.data(), data.size()).data(), data.data(), data.size()), 0);
}

TEST_F(OnGpu, MoreDownloadsThanBuffersAllFinish) {
  const Bytes data = noise(5 * ChunkPool::chunk_bytes + 5);
  const DeviceBuffer buffer(gpu_, data.size());
  write(buffer.data(), data);
  std::vector<Download> downloads(ChunkPool::chunks + 3);
  std::vector<size_t> received(downloads.size());
  for (Download& download : downloads) download.start(gpu_, buffer.data(), data.size());
  while (*std::min_element(received.begin(), received.end()) < data.size()) {
    for (size_t i = 0; i < downloads.size(); ++i) {
      const auto ready = downloads[i].ready();
      const size_t taken = std::min<size_t>(ready.size(), 100'000);
      if (taken == 0) continue;
      ASSERT_EQ(memcmp(ready.data(), &data[received[i]], taken), 0);
      downloads[i].consume(taken);
      received[i] += taken;
    }
  }
  downloads[0].start(gpu_, buffer.data(), data.size());
  downloads[0].ready();
  downloads[0].stop();
  EXPECT_EQ(gpu_.download_pool().available(), ChunkPool::chunks);
}

TEST_F(OnGpu, AReachedTicketMeansItsCopyHasRun) {
  constexpr size_t count = 200;
  const Bytes data = noise(count);
  const DeviceBuffer buffer(gpu_, count);
  write(buffer.data(), data);
  std::byte* pinned = gpu_.download_pool().take();
  std::vector<Ticket> tickets;
  for (size_t i = 0; i < count; ++i) {
    pinned[i] = ~data[i];
    gpu_.copy(pinned + i, buffer.data() + i, 1);
    tickets.push_back(gpu_.mark());
  }
  for (size_t i = 0; i < count; ++i) {
    while (!gpu_.reached(tickets[i])) std::this_thread::yield();
    ASSERT_EQ(pinned[i], data[i]) << i;
  }
}

TEST_F(OnGpu, LocateTellsKindsApartWithNoContext) {
  const DeviceBuffer buffer(gpu_, 100);
  CUdeviceptr managed = 0;
  CU(cuMemAllocManaged)(&managed, size_t{100}, unsigned{CU_MEM_ATTACH_GLOBAL});
  const std::byte* pinned = gpu_.download_pool().take();
  std::thread([&] {
    EXPECT_EQ(locate(buffer.data() + 99), Location{.device = 0});
    EXPECT_EQ(locate(reinterpret_cast<void*>(managed)), Location{.device = 0});
    EXPECT_EQ(locate(pinned), Location{.pinned = true});
    EXPECT_EQ(locate(&managed), Location{});
    EXPECT_EQ(locate(nullptr), Location{});
  }).join();
  CU(cuMemFree)(managed);
}

TEST_F(OnGpu, AGateFollowsEachKindOfStream) {
  CUstream stream = nullptr;
  CU(cuStreamCreate)(&stream, unsigned{CU_STREAM_NON_BLOCKING});
  for (CUstream kind : {stream, CUstream{}, CU_STREAM_LEGACY, CU_STREAM_PER_THREAD}) {
    expect_gate_follows(kind, 0);
    expect_gate_follows(kind, Location::host);
  }
  CU(cuStreamDestroy)(stream);
}

TEST_F(OnGpu, AGateFollowsAStreamOfAnotherDevice) {
  int devices = 0;
  CU(cuDeviceGetCount)(&devices);
  if (devices < 2) GTEST_SKIP() << "needs two GPUs";
  CUstream stream = nullptr;
  use_device(1);
  CU(cuStreamCreate)(&stream, unsigned{CU_STREAM_NON_BLOCKING});
  use_device(0);
  expect_gate_follows(stream, 0);
  CU(cuStreamDestroy)(stream);
}

TEST_F(OnGpu, WorkLeavesTheCurrentContextAlone) {
  CU(cuCtxSetCurrent)(nullptr);
  const DeviceBuffer buffer(gpu_, 8);
  gpu_.fill_identity({FERRY_INT64, FERRY_SUM}, buffer.data(), 1, {});
  gpu_.drain();
  CUcontext current = nullptr;
  {
    const ContextScope scope(gpu_);
    CU(cuCtxGetCurrent)(&current);
    EXPECT_EQ(current, context_);
  }
  CU(cuCtxGetCurrent)(&current);
  EXPECT_EQ(current, nullptr);
}

TEST_F(OnGpu, FailuresOfTheDriverAreErrors) {
  EXPECT_THROW(gpus_[999], Error);
  EXPECT_THROW(DeviceBuffer(gpu_, size_t{1} << 50), Error);
}

TEST_F(OnGpu, WarmWorkNeitherAllocatesNorWaitsForTheApplication) {
  const auto* counters = static_cast<StandinCounters*>(dlsym(driver_library(), "standin_counters"));
  if (counters == nullptr) GTEST_SKIP() << "needs the stand-in's counters";
  const Bytes data = noise(64);
  std::optional<DeviceBuffer> buffer(std::in_place, gpu_, 128);
  const auto work = [&] {
    gpu_.upload({buffer->data(), 128}, 0, data);
    gpu_.upload({buffer->data(), 128}, 64, data);
    gpu_.convert({FERRY_INT8, FERRY_SUM}, {buffer->data()}, {buffer->data()}, 128, {});
    gpu_.drain();
  };
  work();
  const Hold hold(CU_STREAM_LEGACY);
  const uint64_t allocations = counters->allocations, copies = counters->copies;
  const uint64_t synchronizations = counters->context_synchronizations;
  for (int i = 0; i < 100; ++i) work();
  buffer.reset();
  EXPECT_EQ(counters->copies, copies + 100) << "the parts of a piece are one copy";
  EXPECT_EQ(counters->allocations, allocations);
  EXPECT_EQ(counters->context_synchronizations, synchronizations);
}

}  // namespace
}  // namespace ferry::test
