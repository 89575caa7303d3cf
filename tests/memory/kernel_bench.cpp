// The bandwidth of the reduce and pack kernels beside a device-to-device copy, in alternating
// batches.
#include <algorithm>
#include <chrono>
#include <cstdio>

#include "application.hpp"
#include "gpu/gpu.hpp"

namespace ferry::test {
namespace {

constexpr size_t buffer_bytes = 256 * MiB;
constexpr int calls = 20;
constexpr size_t batches = 5;

// In GB/s of bytes read and written.
template <typename Work>
double bandwidth(Gpu& gpu, size_t buffers, const Work& work) {
  work();
  gpu.drain();
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < calls; ++i) work();
  gpu.drain();
  const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
  return static_cast<double>(buffers * buffer_bytes * calls) / time.count();
}

// Ends the line that names the work, which reads and writes `buffers` in all.
template <typename Work>
void compare_with_copy(Gpu& gpu, std::byte* memory, size_t buffers, const Work& work) {
  std::array<double, batches> kernel{}, copy{};
  for (size_t i = 0; i < batches; ++i) {
    copy[i] = bandwidth(gpu, 2, [&] { gpu.copy(memory, memory + buffer_bytes, buffer_bytes); });
    kernel[i] = bandwidth(gpu, buffers, work);
  }
  std::sort(kernel.begin(), kernel.end());
  std::sort(copy.begin(), copy.end());
  printf(" %11.0f %9.0f %6.2f\n", kernel[batches / 2], copy[batches / 2],
         kernel[batches / 2] / copy[batches / 2]);
}

void measure(Gpu& gpu, std::byte* memory, const Reduction& reduction, size_t offset) {
  std::byte* const out = memory + offset;
  printf("%-14s %-7s %6zu", dtype_name(reduction.dtype), op_name(reduction.op), offset);
  compare_with_copy(gpu, memory, 3, [&] {
    gpu.reduce(reduction, {out}, {out + buffer_bytes}, {out + 2 * buffer_bytes},
               buffer_bytes / element_bytes(reduction.dtype), {});
  });
}

// Rows of 4 KiB with a gap between them, whose length sets the width of the kernel's words.
void measure(Gpu& gpu, std::byte* memory, Direction direction, size_t gap) {
  constexpr size_t row_bytes = 4 * KiB;
  const Axis rows{buffer_bytes / row_bytes, static_cast<ptrdiff_t>(row_bytes + gap)};
  const View view(row_bytes, {&rows, 1});
  const PackJob job{&view, memory + buffer_bytes, memory, buffer_bytes};
  printf("%-14s %-7s %6zu", "rows", direction == Direction::pack ? "pack" : "unpack", gap);
  compare_with_copy(gpu, memory, 2, [&] { gpu.run_pack_jobs({&job, 1}, direction); });
}

int run() {
  use_device(0);
  std::array<char, 256> name{};
  CU(cuDeviceGetName)(name.data(), static_cast<int>(name.size()), 0);
  if (strstr(name.data(), "stand-in") != nullptr) {
    puts("kernel-bench: skipped, because the stand-in driver's timings would mean nothing");
    return 0;
  }
  Gpu gpu(0);
  const DeviceBuffer buffer(gpu, 3 * buffer_bytes + largest_element);
  // Ordinary numbers in every type.
  CU(cuMemsetD8)(address(buffer.data()), uint8_t{0x3c}, 3 * buffer_bytes + largest_element);
  CU(cuStreamSynchronize)(CU_STREAM_LEGACY);
  printf("%s, %zu MiB buffers\n", name.data(), buffer_bytes / MiB);
  puts("type           op      offset kernel GB/s copy GB/s  ratio");
  for (const Reduction& reduction : {Reduction{FERRY_FLOAT32, FERRY_SUM},
                                     {FERRY_FLOAT32, FERRY_AVG, 1, 3},
                                     {FERRY_FLOAT32, FERRY_MAX},
                                     {FERRY_FLOAT64, FERRY_SUM},
                                     {FERRY_FLOAT16, FERRY_SUM},
                                     {FERRY_BFLOAT16, FERRY_SUM},
                                     {FERRY_INT8, FERRY_SUM},
                                     {FERRY_INT64, FERRY_MIN}}) {
    measure(gpu, buffer.data(), reduction, 0);
  }
  measure(gpu, buffer.data(), {FERRY_FLOAT32, FERRY_SUM}, 4);
  measure(gpu, buffer.data(), {FERRY_BFLOAT16, FERRY_SUM}, 2);
  for (const size_t gap : {16U, 8U, 4U}) {
    measure(gpu, buffer.data(), Direction::pack, gap);
    measure(gpu, buffer.data(), Direction::unpack, gap);
  }
  return 0;
}

}  // namespace
}  // namespace ferry::test

int main() {
  try {
    return ferry::test::run();
  } catch (const std::exception& error) {
    fprintf(stderr, "kernel-bench: %s\n", error.what());
    return 1;
  }
}
