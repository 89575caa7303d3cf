// Runs alone, with the mock libraries first on the search path and neither MPI nor Ferry started.
#include <dlfcn.h>
#include <ferry/version.h>
#include <mpi.h>
#include <ucp/api/ucp.h>

#include <memory>
#include <string>

#include "../ranks/support/harness.hpp"
#include "config.h"

namespace {

ferry_library_info info_of(ferry_library library) {
  ferry_library_info info{};
  info.size = sizeof info;
  ranks::expect_ok(ferry_get_library_info(library, &info));
  return info;
}

std::string text_of(const ferry_release& release) {
  return std::to_string(release.major) + '.' + std::to_string(release.minor) + '.' +
         std::to_string(release.patch);
}

bool is_loaded(const char* name) {
  void* handle = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
  if (handle != nullptr) dlclose(handle);
  return handle != nullptr;
}

// What Ferry says while the program has loaded a mock that answers with this version.
ferry_library_info info_with(ferry_library library, const char* mock, int version, int status = 0) {
  const std::unique_ptr<void, int (*)(void*)> handle(dlopen(mock, RTLD_NOW), dlclose);
  void* answer = handle ? dlsym(handle.get(), "mock_version") : nullptr;
  if (answer == nullptr) throw std::runtime_error(std::string(mock) + " is not the mock");
  *static_cast<int*>(answer) = version;
  *static_cast<int*>(dlsym(handle.get(), "mock_status")) = status;
  return info_of(library);
}

TEST(Versions, DescribeTheLinkedLibraries) {
  EXPECT_EQ(text_of(info_of(FERRY_LIBRARY_FERRY).runtime), PACKAGE_VERSION);
  EXPECT_STREQ(ferry_version(), PACKAGE_VERSION);
  EXPECT_TRUE(ferry_matches_headers());

  const ferry_library_info ucx = info_of(FERRY_LIBRARY_UCX);
  unsigned major = 0, minor = 0, patch = 0;
  ucp_get_version(&major, &minor, &patch);
  EXPECT_EQ(text_of(ucx.runtime), ucp_get_version_string());
  EXPECT_EQ(ucx.number, major * 10000 + minor * 100 + patch);
  EXPECT_EQ(ucx.compiled.minor, UCP_API_MINOR);

  std::string banner(MPI_MAX_LIBRARY_VERSION_STRING, '\0');
  int length = 0;
  MPI_Get_library_version(banner.data(), &length);
  const ferry_library_info mpi = info_of(FERRY_LIBRARY_MPI);
  ranks::expect_text(banner, std::string("^") + mpi.product + "[^0-9]*" + text_of(mpi.runtime));
  EXPECT_EQ(text_of(mpi.compiled), text_of(mpi.runtime));
  EXPECT_EQ(info_of(FERRY_LIBRARY_HWLOC).runtime.major, 2);

  for (const ferry_library library :
       {FERRY_LIBRARY_FERRY, FERRY_LIBRARY_MPI, FERRY_LIBRARY_UCX, FERRY_LIBRARY_HWLOC}) {
    const ferry_library_info info = info_of(library);
    EXPECT_TRUE(info.available && info.compatible) << ferry_library_name(library);
  }
}

TEST(Versions, LeaveNothingLoaded) {
  for (const auto& [library, name] : {std::pair(FERRY_LIBRARY_CUDA, "libcuda.so.1"),
                                      std::pair(FERRY_LIBRARY_CUDNN, "libcudnn.so.9"),
                                      std::pair(FERRY_LIBRARY_NCCL, "libnccl.so.2")}) {
    EXPECT_FALSE(is_loaded(name));
    EXPECT_EQ(info_of(library).number, 12040);
    EXPECT_EQ(dlerror(), nullptr);
    EXPECT_FALSE(is_loaded(name)) << name;
  }
}

TEST(Versions, ReadEachLibrarysOwnNumbers) {
  struct Case {
    ferry_library library;
    const char* mock;
    int number;
    const char* release;
  };
  for (const Case& each : {Case{FERRY_LIBRARY_CUDA, "libcuda.so.1", 12080, "12.8.0"},
                           {FERRY_LIBRARY_CUDNN, "libcudnn.so.8", 8907, "8.9.7"},
                           {FERRY_LIBRARY_CUDNN, "libcudnn.so.9", 91002, "9.10.2"},
                           {FERRY_LIBRARY_NCCL, "libnccl.so.2", 2804, "2.8.4"},
                           {FERRY_LIBRARY_NCCL, "libnccl.so.2", 20906, "2.9.6"},
                           {FERRY_LIBRARY_NCCL, "libnccl.so.2", 22809, "2.28.9"}}) {
    const ferry_library_info info = info_with(each.library, each.mock, each.number);
    EXPECT_EQ(text_of(info.runtime), each.release);
    EXPECT_EQ(info.number, each.number);
    EXPECT_TRUE(info.available || each.library == FERRY_LIBRARY_CUDA);
  }
}

TEST(Versions, CudaIsAvailableWithABuildForItAndADriver) {
#ifdef FERRY_HAVE_CUDA
  constexpr int built = 1;
#else
  constexpr int built = 0;
#endif
  const ferry_library_info newer = info_with(FERRY_LIBRARY_CUDA, "libcuda.so.1", 99000);
  EXPECT_EQ(newer.available, built);
  EXPECT_EQ(newer.compatible, built);
  EXPECT_EQ(newer.compiled.major >= 12, built);
  EXPECT_FALSE(info_with(FERRY_LIBRARY_CUDA, "libcuda.so.1", 11080).compatible);

  constexpr int stub_library = 34;
  const ferry_library_info stub = info_with(FERRY_LIBRARY_CUDA, "libcuda.so.1", 1, stub_library);
  EXPECT_FALSE(stub.available || stub.compatible || stub.number);
  EXPECT_EQ(text_of(stub.runtime), "0.0.0");
}

TEST(Versions, FollowTheCompatibilityRule) {
  struct Case {
    ferry_library library;
    ferry_release compiled, runtime;
    int compatible;
  };
  for (const Case& each : {Case{FERRY_LIBRARY_UCX, {1, 13, 1}, {1, 13, 0}, 1},
                           {FERRY_LIBRARY_UCX, {1, 13, 1}, {1, 22, 0}, 1},
                           {FERRY_LIBRARY_UCX, {1, 14, 0}, {1, 13, 9}, 0},
                           {FERRY_LIBRARY_FERRY, {0, 1, 0}, {1, 1, 0}, 0},
                           {FERRY_LIBRARY_CUDNN, {8, 1, 0}, {8, 9, 0}, 1},
                           {FERRY_LIBRARY_CUDNN, {8, 1, 0}, {9, 1, 0}, 0},
                           {FERRY_LIBRARY_CUDNN, {6, 0, 0}, {6, 1, 0}, 0},
                           {FERRY_LIBRARY_CUDNN, {6, 1, 0}, {6, 1, 5}, 1},
                           {FERRY_LIBRARY_CUDA, {12, 4, 0}, {13, 0, 0}, 1},
                           {FERRY_LIBRARY_CUDA, {13, 0, 0}, {12, 9, 0}, 0},
                           {FERRY_LIBRARY_CUDA, {0, 0, 0}, {13, 0, 0}, 0},
                           {FERRY_LIBRARY_NCCL, {0, 0, 0}, {0, 0, 0}, 0}}) {
    EXPECT_EQ(ferry_releases_compatible(each.library, each.compiled, each.runtime), each.compatible)
        << text_of(each.compiled) << " on " << text_of(each.runtime);
  }
}

TEST(Versions, RefuseBadArguments) {
  const auto past_the_end = static_cast<ferry_library>(FERRY_LIBRARY_NCCL + 1);
  ferry_library_info info{};
  EXPECT_STREQ(ferry_library_name(FERRY_LIBRARY_NCCL), "NCCL");
  EXPECT_EQ(ferry_library_name(past_the_end), nullptr);
  EXPECT_FALSE(ferry_releases_compatible(past_the_end, {1, 0, 0}, {1, 0, 0}));
  ranks::expect_invalid(ferry_get_library_info(FERRY_LIBRARY_UCX, nullptr), "info");
  ranks::expect_invalid(ferry_get_library_info(FERRY_LIBRARY_UCX, &info), "size");
  info.size = sizeof info;
  ranks::expect_invalid(ferry_get_library_info(past_the_end, &info), "library");
}

}  // namespace
