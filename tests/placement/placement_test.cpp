// For 2 ranks and the stand-in driver. A driver cannot be stopped, so the order matters.
#include <dlfcn.h>
#include <ferry/placement.h>
#include <gtest/gtest.h>
#include <mpi.h>
#include <sched.h>

#include "node_file.hpp"

namespace {

using namespace fixture;

template <typename... Arguments>
int cuda(const char* name, Arguments... arguments) {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  return reinterpret_cast<int (*)(Arguments...)>(dlsym(driver, name))(arguments...);
}

int current_device() {
  int device = -1;
  cuda("cuCtxGetDevice", &device);
  return device;
}

void choose_device(int device) {
  void* context = nullptr;
  if (device >= 0) {
    ASSERT_EQ(cuda("cuDevicePrimaryCtxRetain", &context, device), 0);
  }
  ASSERT_EQ(cuda("cuCtxSetCurrent", context), 0);
}

ferry_placement placement() {
  ferry_placement answer{};
  answer.size = sizeof answer;
  EXPECT_EQ(ferry_get_placement(&answer), FERRY_OK);
  return answer;
}

cpu_set_t affinity() {
  cpu_set_t cpus;
  sched_getaffinity(0, sizeof cpus, &cpus);
  return cpus;
}

class Placement : public testing::Test {
 protected:
  void SetUp() override {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    setenv("HWLOC_XMLFILE", file.path().c_str(), 1);
    unsetenv("CUDA_VISIBLE_DEVICES");
  }
  void TearDown() override {
    if (world != nullptr) {
      EXPECT_EQ(ferry_finalize(), FERRY_OK);
    }
  }
  void start() { ASSERT_EQ(ferry_init(&world), FERRY_OK) << ferry_last_error(); }

  TextFile file{xml_of(standin_node())};
  ferry_comm world = nullptr;
  int rank = 0;
};

TEST_F(Placement, AskingDoesNotStartCuda) {
  const bool was_loaded = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD) != nullptr;
  setenv("CUDA_VISIBLE_DEVICES", Node::uuid(1 - rank).c_str(), 1);
  start();
  EXPECT_EQ(placement().gpu, standin_node().gpu(1 - rank));
  EXPECT_EQ(placement().gpu_ordinal, 0);
  EXPECT_STREQ(placement().cpus, rank == 0 ? "4-7" : "0-3");
  EXPECT_EQ(placement().numa_node, 1 - rank);
  EXPECT_EQ(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD) != nullptr, was_loaded);
  EXPECT_EQ(ferry_bind_cpus(), FERRY_ERR_UNSUPPORTED);  // those cores are made up
}

TEST_F(Placement, RanksDivideTheMachine) {
  start();
  EXPECT_EQ(placement().gpu, standin_node().gpu(rank));
  EXPECT_STREQ(placement().cpus, rank == 0 ? "0-3" : "4-7");
}

TEST_F(Placement, RefusesBadArgumentsAndFiles) {
  EXPECT_EQ(ferry_bind_cpus(), FERRY_ERR_INVALID);
  if (rank == 1) setenv("HWLOC_XMLFILE", "absent.xml", 1);
  EXPECT_EQ(ferry_init(&world), FERRY_ERR_INVALID);
  EXPECT_NE(strstr(ferry_last_error(), "absent.xml"), nullptr);
  unsetenv("HWLOC_XMLFILE");
  start();
  ferry_placement without_size{};
  EXPECT_EQ(ferry_get_placement(&without_size), FERRY_ERR_INVALID);
  EXPECT_EQ(ferry_get_placement(nullptr), FERRY_ERR_INVALID);
}

TEST_F(Placement, BindsOnlyWhenAsked) {
  unsetenv("HWLOC_XMLFILE");
  const cpu_set_t before = affinity();
  start();
  const int first_cpu = std::stoi(placement().cpus);
  cpu_set_t now = affinity();
  EXPECT_TRUE(CPU_EQUAL(&now, &before));
  EXPECT_EQ(ferry_bind_cpus(), FERRY_OK);
  now = affinity();
  EXPECT_TRUE(CPU_ISSET(first_cpu, &now));
  EXPECT_LT(CPU_COUNT(&now), std::max(CPU_COUNT(&before), 2));
  sched_setaffinity(0, sizeof before, &before);
}

TEST_F(Placement, NoVisibleGpuIsUnsupported) {
  setenv("CUDA_VISIBLE_DEVICES", "", 1);
  start();
  int ordinal = 0;
  EXPECT_EQ(ferry_use_gpu(&ordinal), FERRY_ERR_UNSUPPORTED);
  EXPECT_EQ(ordinal, -1);
}

TEST_F(Placement, FindsGpusThatTheTopologyLacks) {
  const TextFile bare(xml_of({.gpus_per_switch = 0}));
  setenv("HWLOC_XMLFILE", bare.path().c_str(), 1);
  start();
  int ordinal = -1;
  EXPECT_EQ(ferry_use_gpu(&ordinal), FERRY_OK);
  EXPECT_EQ(ordinal, rank);
  EXPECT_EQ(current_device(), rank);
  choose_device(-1);
}

TEST_F(Placement, ChangesTheCurrentGpuOnlyWhenAsked) {
  start();
  EXPECT_EQ(placement().gpu, standin_node().gpu(rank));
  EXPECT_EQ(current_device(), -1);
  EXPECT_EQ(ferry_use_gpu(nullptr), FERRY_OK);
  EXPECT_EQ(current_device(), rank);
  choose_device(-1);
}

TEST_F(Placement, OthersAvoidAGpuChosenBeforeStartUp) {
  if (rank == 0) choose_device(1);
  start();
  EXPECT_EQ(ferry_use_gpu(nullptr), FERRY_OK);
  EXPECT_EQ(current_device(), 1 - rank);
  EXPECT_STREQ(placement().warnings, "");
  choose_device(-1);
}

TEST_F(Placement, KeepsAGpuChosenAfterStartUp) {
  start();
  const ferry_placement earlier = placement();
  choose_device(1 - rank);
  int ordinal = -1;
  EXPECT_EQ(ferry_use_gpu(&ordinal), FERRY_OK);
  EXPECT_EQ(ordinal, 1 - rank);
  EXPECT_EQ(current_device(), 1 - rank);
  EXPECT_EQ(earlier.gpu, standin_node().gpu(rank));
  EXPECT_STREQ(placement().nic, earlier.nic);
}

// UCX is held to a port that does not exist here, so only its shared memory is left.
TEST_F(Placement, NeighboursTalkOverUcxWhateverTheirNics) {
  setenv("HWLOC_THISSYSTEM", "1", 1);
  setenv("FERRY_TRANSPORT", "ucx", 1);
  unsetenv("UCX_NET_DEVICES");
  unsetenv("UCX_TLS");
  start();
  EXPECT_EQ(std::string(placement().nic).substr(0, 5), "mlx5_");
  int32_t value = 10 + rank;
  EXPECT_EQ(ferry_all_reduce(world, &value, &value, 1, FERRY_INT32, FERRY_SUM, nullptr), FERRY_OK);
  EXPECT_EQ(value, 21);
}

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  MPI_Init(nullptr, nullptr);
  const int status = RUN_ALL_TESTS();
  MPI_Finalize();
  return status;
}
