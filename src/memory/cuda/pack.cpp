// Turns a batch of views into launches of the pack kernel.
#include <algorithm>
#include <bit>

#include "memory/cuda/gpu_state.hpp"

namespace ferry {
namespace {

using cuda::PackArguments;

uint8_t widest_word(const PackJob& job) {
  uint64_t all = cuda::address(job.first) | cuda::address(job.packed) | job.bytes |
                 job.view->run_bytes() | sizeof(cuda::Packet);
  for (const Axis& axis : job.view->axes()) all |= static_cast<uint64_t>(axis.stride);
  return static_cast<uint8_t>(1U << std::countr_zero(all));
}

bool has_room(const PackArguments& batch, const PackJob& job) {
  return batch.task_count < PackArguments::most_tasks &&
         batch.axis_count + job.view->axes().size() <= PackArguments::most_axes;
}

// A length beyond the job's own changes none of its addresses, but might not fit the kernel's
// 32-bit arithmetic.
void add_task(PackArguments& batch, const PackJob& job) {
  const uint8_t word_bytes = widest_word(job);
  const uint64_t words = job.bytes / word_bytes;
  const std::span<const Axis> axes = job.view->axes();
  batch.words += words;
  batch.tasks[batch.task_count++] = {job.first,
                                     job.packed,
                                     batch.words,
                                     std::min(job.view->run_bytes() / word_bytes, words),
                                     word_bytes,
                                     static_cast<uint8_t>(batch.axis_count),
                                     static_cast<uint8_t>(axes.size())};
  for (const Axis& axis : axes) {
    batch.axes[batch.axis_count++] = {std::min(axis.extent, words), axis.stride};
  }
}

}  // namespace

void Gpu::run_pack_jobs(std::span<const PackJob> jobs, Direction direction) {
  for (auto job = jobs.begin(); job != jobs.end();) {
    PackArguments batch;
    batch.unpacks = direction == Direction::unpack;
    for (; job != jobs.end() && has_room(batch, *job); ++job) {
      if (job->bytes > 0) add_task(batch, *job);
    }
    if (batch.words > 0) state_->loaded_launcher().launch(state_->flushed_queue(), batch);
  }
}

}  // namespace ferry
