// Each rank fills a GPU buffer on a stream of its own and passes it to the next rank, then all sum
// what they got. The program never waits for its stream before a call: Ferry does.
//
//   nvcc device_ring.cu $(pkg-config --cflags --libs-only-L ferry) -lferry -lcuda -o device-ring
//   mpiexec -n 2 ./device-ring
//
// This uses CUDA's driver API. With the runtime's, pass a cudaStream_t and cudaMalloc's pointers in
// the same places, and queue kernels where this queues a memset and a copy.
#include <cuda.h>
#include <ferry.h>
#include <ferry/placement.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

namespace {

constexpr size_t count = 1 << 20;
constexpr size_t bytes = count * sizeof(int32_t);

[[noreturn]] void stop(const char *reason) {
  std::fprintf(stderr, "device-ring: %s\n", reason);
  std::exit(EXIT_FAILURE);
}

void check(ferry_status status) {
  if (status != FERRY_OK) stop(ferry_last_error());
}

void check(CUresult result) {
  if (result == CUDA_SUCCESS) return;
  const char *text = nullptr;
  cuGetErrorString(result, &text);
  stop(text != nullptr ? text : "CUDA failed");
}

void *pointer(CUdeviceptr address) { return reinterpret_cast<void *>(address); }

int32_t element(int rank, size_t index) { return (rank + 1) * static_cast<int32_t>(index % 1000); }

// Fails unless the buffer holds expected(index) at each index.
template <typename Expected>
void verify(CUdeviceptr buffer, CUstream stream, Expected expected) {
  std::vector<int32_t> values(count);
  check(cuMemcpyDtoHAsync(values.data(), buffer, bytes, stream));
  check(cuStreamSynchronize(stream));
  for (size_t index = 0; index < count; ++index) {
    if (values[index] != expected(index)) stop("a buffer holds a wrong value");
  }
}

void pass_around(ferry_comm world, CUstream stream, CUdeviceptr outgoing, CUdeviceptr incoming) {
  const int rank = ferry_rank(world);
  const int ranks = ferry_size(world);
  const int next = (rank + 1) % ranks;
  const int previous = (rank + ranks - 1) % ranks;

  int32_t *pinned = nullptr;
  check(cuMemAllocHost(reinterpret_cast<void **>(&pinned), bytes));
  for (size_t index = 0; index < count; ++index) pinned[index] = element(rank, index);
  check(cuMemcpyHtoDAsync(outgoing, pinned, bytes, stream));
  check(cuMemsetD8Async(incoming, 0xff, bytes, stream));

  // Both of those may still be running. The batch starts after them, and cannot deadlock.
  const ferry_p2p ring[] = {{FERRY_SEND, pointer(outgoing), count, FERRY_INT32, next, 0},
                            {FERRY_RECV, pointer(incoming), count, FERRY_INT32, previous, 0}};
  ferry_request request = nullptr;
  check(ferry_batch_isend_irecv(world, ring, 2, &request));
  // Work that touches neither buffer could go here.
  check(ferry_wait(&request));
  check(cuMemFreeHost(pinned));
  verify(incoming, stream, [&](size_t index) { return element(previous, index); });

  void *sum = pointer(incoming);
  check(ferry_all_reduce(world, sum, sum, count, FERRY_INT32, FERRY_SUM, nullptr));
  verify(incoming, stream,
         [&](size_t index) { return ranks * (ranks + 1) / 2 * element(0, index); });
}

}  // namespace

int main() {
  check(cuInit(0));
  ferry_comm world = nullptr;
  check(ferry_init(&world));
  check(ferry_use_gpu(nullptr));  // the one nearest to this rank's cores

  CUstream stream = nullptr;
  check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  check(ferry_comm_set_stream(world, stream));

  CUdeviceptr outgoing = 0;
  CUdeviceptr incoming = 0;
  check(cuMemAlloc(&outgoing, bytes));
  check(cuMemAlloc(&incoming, bytes));
  pass_around(world, stream, outgoing, incoming);
  if (ferry_rank(world) == 0) {
    std::printf("%d ranks passed on and summed %zu values in GPU memory\n", ferry_size(world),
                count);
  }

  check(ferry_finalize());
  check(cuMemFree(outgoing));
  check(cuMemFree(incoming));
  check(cuStreamDestroy(stream));
}
