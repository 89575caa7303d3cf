// The kinds of device memory.
#include "fixture.hpp"

namespace checks {
namespace {

using Kinds = Driver;

void expect_device_memory(CUdeviceptr memory, CUcontext owner, bool has_legacy_handle) {
  EXPECT_EQ(attribute<int>(memory, CU_POINTER_ATTRIBUTE_MEMORY_TYPE), CU_MEMORYTYPE_DEVICE);
  EXPECT_EQ(attribute<int>(memory, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL), 0);
  EXPECT_EQ(attribute<CUcontext>(memory, CU_POINTER_ATTRIBUTE_CONTEXT), owner);
  EXPECT_EQ(attribute<int>(memory, CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE),
            has_legacy_handle);
  CUipcMemHandle handle{};
  EXPECT_EQ(TRY(cuIpcGetMemHandle, &handle, memory),
            has_legacy_handle ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE);
}

TEST_F(Kinds, PlainMemory) {
  const CUdeviceptr memory = filled(1);
  expect_device_memory(memory, context, true);
  EXPECT_EQ(attribute<int>(memory, CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES), 0);
  EXPECT_EQ(attribute<CUmemoryPool>(memory, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE), nullptr);
  CUmemGenericAllocationHandle chunk = 0;
  EXPECT_EQ(TRY(cuMemRetainAllocationHandle, &chunk, reinterpret_cast<void*>(memory)),
            CUDA_ERROR_INVALID_VALUE);
  MUST(cuCtxSetCurrent, nullptr);
  CUdeviceptr base = 0;
  size_t bytes = 0;
  EXPECT_EQ(TRY(cuMemGetAddressRange, &base, &bytes, memory), CUDA_ERROR_INVALID_CONTEXT);
}

TEST_F(Kinds, ManagedMemory) {
  CUdeviceptr memory = 0;
  MUST(cuMemAllocManaged, &memory, 4096, CU_MEM_ATTACH_GLOBAL);
  expect_device_memory(memory, context, false);
  EXPECT_EQ(attribute<int>(memory, CU_POINTER_ATTRIBUTE_IS_MANAGED), 1);
  int place = 0;
  const auto preferred = CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION;
  MUST(cuMemRangeGetAttribute, &place, sizeof place, preferred, memory, 4096);
  EXPECT_EQ(place, CU_DEVICE_INVALID);
  EXPECT_EQ(TRY(cuMemRangeGetAttribute, &place, sizeof place, preferred, filled(1), 4096),
            CUDA_ERROR_INVALID_VALUE);
}

TEST_F(Kinds, PoolMemory) {
  CUstream stream = new_stream();
  CUdeviceptr memory = 0;
  CUmemoryPool pool = nullptr;
  MUST(cuMemAllocAsync, &memory, 4096, stream);
  MUST(cuDeviceGetDefaultMemPool, &pool, 0);
  expect_device_memory(memory, nullptr, false);
  EXPECT_EQ(attribute<CUmemoryPool>(memory, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE), pool);
  uint32_t* const words = pinned_words();
  MUST(cuMemsetD8Async, memory, 1, 4096, stream);
  MUST(cuMemcpyDtoHAsync, words, memory, 4, stream);
  MUST(cuMemFreeAsync, memory, stream);
  MUST(cuStreamSynchronize, stream);
  EXPECT_EQ(words[0], 0x01010101);
}

TEST_F(Kinds, MappedMemorySpansChunksButItsAddressRangeIsOneOfThem) {
  const CUmemGenericAllocationHandle second = new_chunk();
  const CUdeviceptr memory = map_chunks({new_chunk(), second});
  const CUdeviceptr seam = memory + chunk_bytes;
  expect_device_memory(memory, nullptr, false);
  fill(seam - 8, 3, 16);
  EXPECT_EQ(fetch(seam - 8, 16), Bytes(16, 3));
  CUdeviceptr base = 0;
  size_t bytes = 0;
  MUST(cuMemGetAddressRange, &base, &bytes, seam + 8);
  EXPECT_EQ(base, seam);
  EXPECT_EQ(bytes, chunk_bytes);
  EXPECT_EQ(attribute<CUdeviceptr>(seam, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR), memory);
  EXPECT_EQ(attribute<size_t>(seam, CU_POINTER_ATTRIBUTE_RANGE_SIZE), 4 * chunk_bytes);
  CUmemGenericAllocationHandle retained = 0;
  MUST(cuMemRetainAllocationHandle, &retained, reinterpret_cast<void*>(seam + 8));
  EXPECT_EQ(retained, second);
  MUST(cuMemRelease, retained);
  MUST(cuMemUnmap, memory, 2 * chunk_bytes);
  MUST(cuMemAddressFree, memory, 4 * chunk_bytes);
}

TEST_F(Kinds, MappingHasRules) {
  const CUmemAllocationProp properties = chunk_properties();
  size_t unit = 0;
  MUST(cuMemGetAllocationGranularity, &unit, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
  EXPECT_EQ(unit, chunk_bytes);
  CUmemGenericAllocationHandle chunk = 0;
  EXPECT_EQ(TRY(cuMemCreate, &chunk, 4096, &properties, 0), CUDA_ERROR_INVALID_VALUE);
  const CUdeviceptr memory = map_chunks({new_chunk()});
  EXPECT_EQ(TRY(cuMemMap, memory, chunk_bytes, 0, new_chunk(), 0), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(TRY(cuMemUnmap, memory, chunk_bytes / 2), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(TRY(cuMemAddressFree, memory, 4 * chunk_bytes), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(TRY(cuMemFree, memory), CUDA_ERROR_INVALID_VALUE);
}

TEST_F(StandinOnly, MappedMemoryNeedsAMappingAndAccess) {
  const CUdeviceptr memory = map_chunks({new_chunk()});
  const CUdeviceptr next = memory + chunk_bytes;
  EXPECT_EQ(TRY(cuMemcpy, memory, next - 8, 16), CUDA_ERROR_INVALID_VALUE);
  MUST(cuMemMap, next, chunk_bytes, 0, new_chunk(), 0);
  EXPECT_EQ(TRY(cuMemcpy, memory, next - 8, 16), CUDA_ERROR_INVALID_VALUE);
  allow(next, chunk_bytes, CU_MEM_ACCESS_FLAGS_PROT_READ);
  EXPECT_EQ(TRY(cuMemcpy, memory, next - 8, 16), CUDA_SUCCESS);
  EXPECT_EQ(TRY(cuMemcpy, next - 8, memory, 16), CUDA_ERROR_INVALID_VALUE);
}

TEST_F(StandinOnly, PoolMemoryLivesInItsStreamsOrder) {
  CUstream stream = new_stream();
  CUdeviceptr memory = 0;
  const auto too_soon = [&] {
    MUST(cuStreamWaitValue32, stream, address(pinned_words()), 1, CU_STREAM_WAIT_VALUE_EQ);
    MUST(cuMemAllocAsync, &memory, 8, stream);
    fetch(memory, 8);
  };
  EXPECT_DEATH(too_soon(), "before its stream allocated it");
  const auto too_late = [&] {
    uint32_t* const gate = pinned_words();
    MUST(cuMemAllocAsync, &memory, 8, stream);
    MUST(cuStreamWaitValue32, stream, address(gate), 1, CU_STREAM_WAIT_VALUE_EQ);
    MUST(cuMemFreeAsync, memory, stream);
    MUST(cuMemsetD8Async, memory, 0, 8, stream);
    MUST(cuStreamWriteValue32, new_stream(), address(gate), 1, 0);
    MUST(cuStreamSynchronize, stream);
  };
  EXPECT_DEATH(too_late(), "outside any allocation");
}

}  // namespace
}  // namespace checks
