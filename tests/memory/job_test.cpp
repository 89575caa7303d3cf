// The library beside the stand-in driver, through the C interface, on 2 ranks.
#include <fcntl.h>
#include <ferry/placement.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <filesystem>
#include <future>

#include "application.hpp"
#include "base/descriptor.hpp"

namespace ferry::test {
namespace {

ferry_comm world = nullptr;

class Job : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(ferry_comm_dup(world, &comm_), FERRY_OK); }
  void TearDown() override { EXPECT_EQ(ferry_comm_destroy(comm_), FERRY_OK); }

  ferry_comm comm_ = nullptr;
  const int rank_ = ferry_rank(world);
};

class Pinned : public Job {
 protected:
  // Sums a buffer that `stream` fills only once the call has been posted.
  void expect_wait_for(CUstream stream, std::launch poster = std::launch::deferred) {
    void* memory = nullptr;
    CU(cuMemHostAlloc)(&memory, sizeof(int), 0U);
    int* const value = new (memory) int(-1);
    std::promise<void> posted;
    std::function<void()> fill = [&] {
      posted.get_future().wait();
      *value = 10 + rank_;
    };
    const CUhostFn run = [](void* work) { (*static_cast<std::function<void()>*>(work))(); };
    CU(cuLaunchHostFunc)(stream, run, &fill);

    int sum = 0;
    ferry_request request = nullptr;
    std::async(poster, [&] {
      EXPECT_EQ(ferry_all_reduce(comm_, value, &sum, 1, FERRY_INT32, FERRY_SUM, &request), FERRY_OK)
          << ferry_last_error();
    }).get();
    EXPECT_EQ(ferry_barrier(world, nullptr), FERRY_OK);
    posted.set_value();
    EXPECT_EQ(ferry_wait(&request), FERRY_OK);
    EXPECT_EQ(sum, 21);
    CU(cuStreamSynchronize)(stream);
    CU(cuMemFreeHost)(memory);
  }

  CUstream set_new_stream() {
    CUstream stream = nullptr;
    CU(cuStreamCreate)(&stream, unsigned{CU_STREAM_NON_BLOCKING});
    EXPECT_EQ(ferry_comm_set_stream(comm_, stream), FERRY_OK);
    return stream;
  }

  CUcontext context_ = use_device(rank_);
};

TEST_F(Pinned, WaitsForTheLegacyStream) { expect_wait_for(nullptr); }

TEST_F(Pinned, WaitsForItOnAThreadWithoutAContext) { expect_wait_for(nullptr, std::launch::async); }

TEST_F(Pinned, WaitsForTheStreamThatWasSet) {
  CUstream stream = set_new_stream();
  expect_wait_for(stream);
  expect_wait_for(stream, std::launch::async);
}

TEST_F(Pinned, AStreamThatIsBeingCapturedIsRefusedAndUnharmed) {
  CUstream stream = set_new_stream();
  CU(cuStreamBeginCapture)(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  int value = 0;
  EXPECT_EQ(ferry_broadcast(comm_, &value, 1, FERRY_INT32, 0, nullptr), FERRY_ERR_UNSUPPORTED);
  CUgraph graph = nullptr;
  CU(cuStreamEndCapture)(stream, &graph);
  CU(cuGraphDestroy)(graph);
}

// Makes the driver stop where that variable says.
class Pause {
 public:
  explicit Pause(const char* variable)
      : variable_(variable), path_(join(testing::TempDir(), variable, '-', getpid())) {
    EXPECT_EQ(mkfifo(path_.c_str(), 0600), 0);
    setenv(variable, path_.c_str(), 1);
  }
  ~Pause() { unsetenv(variable_); }

  // Hangs if the stopped thread holds the library's lock, as heartbeats would.
  void expect_progress_meanwhile() const {
    const Descriptor driver_has_stopped(open(path_.c_str(), O_WRONLY));
    std::filesystem::remove(path_);
    EXPECT_EQ(ferry_barrier(world, nullptr), FERRY_OK);
  }

 private:
  const char* variable_;
  std::string path_;
};

// Each needs a GPU whose primary context has not started.
using SlowDriver = Job;

TEST_F(SlowDriver, UseGpuLetsTheRankGoOn) {
  const Pause driver("STANDIN_PAUSE_INIT");
  const Pause context("STANDIN_PAUSE_CONTEXT");
  int ordinal = -1;
  auto status = std::async(std::launch::async, ferry_use_gpu, &ordinal);
  driver.expect_progress_meanwhile();
  context.expect_progress_meanwhile();
  EXPECT_EQ(status.get(), FERRY_OK);
  EXPECT_EQ(ordinal, rank_);
}

TEST_F(SlowDriver, SoDoesTheFirstBufferOfAGpu) {
  CUcontext own = nullptr;
  CUdeviceptr managed = 0;
  CU(cuInit)(0U);
  checked<CUresult(CUcontext*, void*, unsigned, CUdevice)>("cuCtxCreate_v4")(&own, nullptr, 0U,
                                                                             1 - rank_);
  CU(cuMemAllocManaged)(&managed, sizeof(int), unsigned{CU_MEM_ATTACH_GLOBAL});
  int* const value = new (reinterpret_cast<void*>(managed)) int(10 + rank_);

  const Pause context("STANDIN_PAUSE_CONTEXT");
  ferry_request request = nullptr;
  ASSERT_EQ(ferry_all_reduce(comm_, value, value, 1, FERRY_INT32, FERRY_SUM, &request), FERRY_OK);
  context.expect_progress_meanwhile();
  EXPECT_EQ(ferry_wait(&request), FERRY_OK);
  EXPECT_EQ(*value, 21);
}

}  // namespace
}  // namespace ferry::test

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  if (ferry_init(&ferry::test::world) != FERRY_OK) return 1;
  const int status = RUN_ALL_TESTS();
  return ferry_finalize() == FERRY_OK ? status : 1;
}
