// The kernel that packs or unpacks all of a batch's views. Also compiles for the host, where tests
// run it.
//
// A block moves one tile of one view, and neighbouring threads touch neighbouring packed words.
// Each thread loads several words before it stores any, to keep the memory busy.
#pragma once

#include <bit>

#include "gpu/cuda/device_code.hpp"

namespace ferry::cuda {

inline constexpr const char* pack_kernel_name = "ferry_pack_views";

// A GPU has no instruction that divides, so the host works out a reciprocal.
struct Divisor {
  // For 1 to 2^26.
  static constexpr Divisor of(uint32_t value) {
    const auto shift = static_cast<uint32_t>(std::bit_width(value - 1));
    return {static_cast<uint32_t>(((uint64_t{1} << (31 + shift)) + value - 1) / value),
            value & 0x7ffffff, shift & 31};
  }

  // Divides a number below 2^31, and gives the remainder.
  FERRY_DEVICE uint32_t divide(uint32_t& number) const {
    const uint32_t whole = number;
    number = static_cast<uint32_t>(uint64_t{whole << 1} * reciprocal >> 32) >> shift;
    return whole - number * value;
  }

  uint32_t reciprocal;
  uint32_t value : 27, shift : 5;
};

struct PackAxis {
  Divisor extent;
  ptrdiff_t stride;
};

struct PackTask {
  static constexpr uint32_t most_words = 1 << 22;

  std::byte* first;
  std::byte* packed;
  uint32_t first_block;  // its blocks follow those of the task before it
  uint32_t words;
  Divisor run_words;
  uint8_t word_bytes;  // a power of two up to a Packet, which divides every address
  uint8_t first_axis;
  uint8_t axis_count;
};

// All in the launch's parameters, so that nothing has to be uploaded first.
struct PackArguments {
  static constexpr unsigned most_tasks = 56;
  static constexpr unsigned most_axes = 112;

  PackTask tasks[most_tasks];
  PackAxis axes[most_axes];
  unsigned task_count = 0;
  unsigned axis_count = 0;
  uint32_t blocks = 0;
  bool unpacks = false;
};
static_assert(sizeof(PackArguments) <= 4096, "the limit on a kernel's parameters");

FERRY_HOST_DEVICE constexpr unsigned words_per_thread(size_t word_bytes) {
  return word_bytes <= 4 ? 8 : 4;
}

template <typename Word>
FERRY_DEVICE void move_tile(const PackArguments& batch, const PackTask& task, uint32_t tile,
                            uint32_t thread) {
  constexpr unsigned count = words_per_thread(sizeof(Word));
  const uint32_t first_word = tile * count * block_threads + thread;
  if (first_word >= task.words) return;

  uint32_t rest[count];
  std::byte* strided[count];
  FERRY_UNROLL
  for (unsigned i = 0; i < count; ++i) {
    rest[i] = first_word + i * block_threads;
    strided[i] = task.first + task.run_words.divide(rest[i]) * sizeof(Word);
  }
  FERRY_DO_NOT_UNROLL
  for (unsigned level = 0; level < task.axis_count; ++level) {
    const PackAxis axis = batch.axes[task.first_axis + level];
    FERRY_UNROLL
    for (unsigned i = 0; i < count; ++i) strided[i] += axis.extent.divide(rest[i]) * axis.stride;
  }

  const uint32_t left = task.words - first_word;
  std::byte* const packed = task.packed + first_word * sizeof(Word);
  const auto move = [&](auto target, auto source) {
    Word held[count]{};
    FERRY_UNROLL
    for (unsigned i = 0; i < count; ++i) {
      if (i * block_threads < left) held[i] = word_at<Word>(source(i));
    }
    FERRY_UNROLL
    for (unsigned i = 0; i < count; ++i) {
      if (i * block_threads < left) word_at<Word>(target(i)) = held[i];
    }
  };
  const auto in_view = [&](unsigned i) { return strided[i]; };
  const auto in_packed = [&](unsigned i) { return packed + i * sizeof(Word) * block_threads; };
  if (batch.unpacks) {
    move(in_view, in_packed);
  } else {
    move(in_packed, in_view);
  }
}

FERRY_DEVICE void run_pack_thread(const PackArguments& batch, uint32_t block, uint32_t thread) {
  static_assert(PackArguments::most_tasks <= 64);
  unsigned index = 0;
  FERRY_UNROLL
  for (unsigned step = 32; step > 0; step /= 2) {
    const unsigned later = index + step;
    if (later < batch.task_count && batch.tasks[later].first_block <= block) index = later;
  }
  const PackTask& task = batch.tasks[index];
  const uint32_t tile = block - task.first_block;
  switch (task.word_bytes) {
    case 16: return move_tile<Packet>(batch, task, tile, thread);
    case 8: return move_tile<uint64_t>(batch, task, tile, thread);
    case 4: return move_tile<uint32_t>(batch, task, tile, thread);
    case 2: return move_tile<uint16_t>(batch, task, tile, thread);
    default: return move_tile<uint8_t>(batch, task, tile, thread);
  }
}

}  // namespace ferry::cuda
