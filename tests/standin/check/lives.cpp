// The lives of contexts, and of what belongs to them.
#include "fixture.hpp"

namespace checks {
namespace {

using Contexts = Driver;

unsigned long long id_of(CUcontext context) {
  unsigned long long id = 0;
  MUST(cuCtxGetId, context, &id);
  return id;
}

bool is_known(CUdeviceptr memory) {
  return attribute<int>(memory, CU_POINTER_ATTRIBUTE_MEMORY_TYPE) != 0;
}

// The stand-in reads no more of an image than this.
CUresult load_module(CUmodule* loaded) {
  constexpr uint32_t fat_binary_magic = 0xba55ed50;
  return TRY(cuModuleLoadData, loaded, &fat_binary_magic);
}

TEST_F(Contexts, AResetKeepsTheHandleAndChangesTheId) {
  const unsigned long long id = id_of(context);
  const CUdeviceptr memory = filled(1);
  const CUdeviceptr pinned = address(pinned_words());
  MUST(cuDevicePrimaryCtxReset, 0);
  EXPECT_FALSE(is_active());
  EXPECT_FALSE(is_known(memory));
  EXPECT_FALSE(is_known(pinned));
  CUdeviceptr refused = 0;
  EXPECT_EQ(TRY(cuMemAlloc, &refused, 64), CUDA_ERROR_CONTEXT_IS_DESTROYED);
  EXPECT_EQ(use_primary(), context);
  EXPECT_TRUE(is_active());
  EXPECT_NE(id_of(context), id);
}

TEST_F(Contexts, TheLastReleaseIsAReset) {
  const unsigned long long id = id_of(context);
  const CUdeviceptr memory = filled(1);
  MUST(cuDevicePrimaryCtxRelease, 0);
  EXPECT_FALSE(is_active());
  EXPECT_FALSE(is_known(memory));
  EXPECT_EQ(TRY(cuDevicePrimaryCtxRelease, 0), CUDA_ERROR_INVALID_CONTEXT);
  EXPECT_NE(id_of(use_primary()), id);
}

TEST_F(Contexts, AnotherContextOwnsItsMemoryButCopiesCross) {
  const CUdeviceptr mine = filled(1);
  CUcontext other = nullptr;
  MUST(cuCtxCreate, &other, nullptr, 0, 0);
  const CUdeviceptr theirs = filled(2);
  EXPECT_EQ(attribute<CUcontext>(theirs, CU_POINTER_ATTRIBUTE_CONTEXT), other);
  EXPECT_NE(id_of(other), id_of(context));
  MUST(cuMemcpy, mine, theirs, 8);
  MUST(cuCtxSynchronize);
  MUST(cuCtxDestroy, other);
  EXPECT_FALSE(is_known(theirs));
  EXPECT_EQ(fetch(mine, 8), Bytes(8, 2));
}

TEST_F(Contexts, MappedMemoryOutlivesThem) {
  CUcontext other = nullptr;
  MUST(cuCtxCreate, &other, nullptr, 0, 0);
  const CUdeviceptr memory = map_chunks({new_chunk()});
  fill(memory, 4, 8);
  MUST(cuCtxDestroy, other);
  EXPECT_EQ(fetch(memory, 8), Bytes(8, 4));
}

TEST_F(StandinOnly, WhatAResetDestroyedFaultsAndItsAddressesComeBack) {
  const CUdeviceptr memory = filled(1);
  CUstream stream = new_stream();
  CUevent event = new_event();
  CUmodule loaded = nullptr;
  ASSERT_EQ(load_module(&loaded), CUDA_SUCCESS);
  MUST(cuDevicePrimaryCtxReset, 0);
  use_primary();
  EXPECT_EQ(filled(2), memory);
  EXPECT_DEATH(TRY(cuStreamQuery, stream), "destroyed context");
  EXPECT_DEATH(TRY(cuStreamDestroy, stream), "destroyed context");
  EXPECT_DEATH(TRY(cuEventQuery, event), "destroyed context");
  EXPECT_DEATH(TRY(cuEventDestroy, event), "destroyed context");
  EXPECT_DEATH(TRY(cuModuleUnload, loaded), "destroyed context");
}

TEST_F(StandinOnly, AnOldDriverLoadsNoModule) {
  const Setting setting("STANDIN_DRIVER_VERSION", "11080");
  int version = 0;
  MUST(cuDriverGetVersion, &version);
  EXPECT_EQ(version, 11080);
  static bool hooked;
  hooked = false;
  counters->module_loads = 0;
  counters->on_module_load = [] { hooked = true; };
  CUmodule loaded = nullptr;
  EXPECT_EQ(load_module(&loaded), CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
  counters->on_module_load = nullptr;
  EXPECT_TRUE(hooked);
  EXPECT_EQ(counters->module_loads, 1);
}

}  // namespace
}  // namespace checks
