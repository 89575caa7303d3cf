// The kernel that packs or unpacks all of a batch's views. Also compiles for the host, where tests
// run it.
//
// The views' words are numbered end to end, and each thread moves a word at a time, so that
// neighbouring threads touch neighbouring packed bytes.
#pragma once

#include "memory/cuda/device_code.hpp"
#include "memory/view.hpp"

namespace ferry::cuda {

inline constexpr const char* pack_kernel_name = "ferry_pack_views";

struct PackTask {
  std::byte* first = nullptr;
  std::byte* packed = nullptr;
  uint64_t end_word = 0;  // its words follow those of the task before it
  uint64_t run_words = 0;
  uint8_t word_bytes = 0;  // a power of two up to a Packet, which divides every address
  uint8_t first_axis = 0;
  uint8_t axis_count = 0;
};

// All in the launch's parameters, so that nothing has to be uploaded first.
struct PackArguments {
  static constexpr unsigned most_tasks = 56;
  static constexpr unsigned most_axes = 112;

  PackTask tasks[most_tasks];
  Axis axes[most_axes];
  unsigned task_count = 0;
  unsigned axis_count = 0;
  uint64_t words = 0;
  bool unpacks = false;
};
static_assert(sizeof(PackArguments) <= 4096, "the limit on a kernel's parameters");

// Dividing is much cheaper in 32 bits.
template <typename Index>
FERRY_DEVICE ptrdiff_t offset_of_word(const PackArguments& batch, const PackTask& task,
                                      Index word) {
  const auto run_words = static_cast<Index>(task.run_words);
  auto offset = static_cast<ptrdiff_t>(word % run_words) * task.word_bytes;
  Index rest = word / run_words;
  const Axis* axis = &batch.axes[task.first_axis];
  for (unsigned left = task.axis_count; left > 1; --left, ++axis) {
    const auto extent = static_cast<Index>(axis->extent);
    offset += static_cast<ptrdiff_t>(rest % extent) * axis->stride;
    rest /= extent;
  }
  return offset + static_cast<ptrdiff_t>(rest) * axis->stride;
}

FERRY_DEVICE void move_word(std::byte* to, std::byte* from, unsigned bytes) {
  switch (bytes) {
    case 16: word_at<Packet>(to) = word_at<Packet>(from); break;
    case 8: word_at<uint64_t>(to) = word_at<uint64_t>(from); break;
    case 4: word_at<uint32_t>(to) = word_at<uint32_t>(from); break;
    case 2: word_at<uint16_t>(to) = word_at<uint16_t>(from); break;
    default: *to = *from;
  }
}

FERRY_DEVICE void run_pack_thread(const PackArguments& batch, uint64_t thread, uint64_t threads) {
  const PackTask* task = batch.tasks;
  uint64_t first_word = 0;
  for (uint64_t at = thread; at < batch.words; at += threads) {
    while (at >= task->end_word) first_word = (task++)->end_word;
    const uint64_t word = at - first_word;
    std::byte* packed = task->packed + word * task->word_bytes;
    std::byte* strided =
        task->first + (batch.words <= UINT32_MAX ? offset_of_word(batch, *task, uint32_t(word))
                                                 : offset_of_word(batch, *task, word));
    move_word(batch.unpacks ? strided : packed, batch.unpacks ? packed : strided, task->word_bytes);
  }
}

}  // namespace ferry::cuda
