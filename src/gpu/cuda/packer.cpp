#include "gpu/cuda/packer.hpp"

#include <algorithm>

namespace ferry::cuda {
namespace {

// A copy of this size takes longer than the call that queues it, so it gains nothing from batching.
constexpr size_t lone_copy_bytes = 4 * MiB;

size_t bytes_of_task(const PackTask& task) { return size_t{task.words} * task.word_bytes; }

}  // namespace

void Packer::run(std::span<const PackJob> jobs, Direction direction) {
  batch_.unpacks = direction == Direction::unpack;
  for (const PackJob& job : jobs) {
    const Part whole{job.first, job.packed, job.bytes, job.view->run_bytes(), job.view->axes()};
    if (whole.bytes > 0) add(whole, widest_word(whole));
  }
  flush();
}

void Packer::gather(std::byte* target, const std::byte* source, size_t bytes) {
  if (depends_on_gathered(target, source, bytes)) flush();
  if (bytes >= lone_copy_bytes && uses_copy_engine) return queue_.copy(target, source, bytes);
  batch_.unpacks = false;
  const Part part{const_cast<std::byte*>(source), target, bytes, bytes, {}};
  add(part, widest_word(part));
}

// The batch is empty afterwards, even if the driver fails.
void Packer::flush() {
  if (batch_.task_count == 0) return;
  PackArguments batch = batch_;
  batch_.task_count = batch_.axis_count = batch_.blocks = 0;
  if (batch.task_count > 1 || batch.axis_count > 0 || !uses_copy_engine)
    return launcher_.launch(batch);
  const PackTask& only = batch.tasks[0];
  queue_.copy(batch.unpacks ? only.first : only.packed, batch.unpacks ? only.packed : only.first,
              bytes_of_task(only));
}

size_t Packer::widest_word(const Part& part) {
  uint64_t all =
      address(part.first) | address(part.packed) | part.bytes | part.run_bytes | sizeof(Packet);
  for (const Axis& axis : part.axes) all |= static_cast<uint64_t>(axis.stride);
  return size_t{1} << std::countr_zero(all);
}

// The kernel counts in 32 bits, so a long part is cut across its slowest axis.
void Packer::add(const Part& part, size_t word_bytes) {  // NOLINT(*recursion): once for each axis
  const size_t most_bytes = PackTask::most_words * word_bytes;
  if (part.bytes <= most_bytes) return add_task(part, word_bytes);

  const bool is_run = part.axes.empty();
  const std::span<const Axis> faster = part.axes.first(is_run ? 0 : part.axes.size() - 1);
  const auto stride = is_run ? static_cast<ptrdiff_t>(word_bytes) : part.axes.back().stride;
  size_t slice_bytes = is_run ? word_bytes : part.run_bytes;
  for (const Axis& axis : faster) slice_bytes *= axis.extent;

  const size_t step = std::max<size_t>(most_bytes / slice_bytes, 1) * slice_bytes;
  for (size_t done = 0; done < part.bytes; done += step) {
    add({part.first + static_cast<ptrdiff_t>(done / slice_bytes) * stride, part.packed + done,
         std::min(step, part.bytes - done), part.run_bytes,
         step > slice_bytes ? part.axes : faster},
        word_bytes);
  }
}

void Packer::add_task(const Part& part, size_t word_bytes) {
  if (batch_.task_count == PackArguments::most_tasks ||
      batch_.axis_count + part.axes.size() > PackArguments::most_axes) {
    flush();
  }
  const auto words = static_cast<uint32_t>(part.bytes / word_bytes);
  // A length beyond the part's own changes none of its addresses.
  const auto divisor = [&](size_t length) {
    return Divisor::of(static_cast<uint32_t>(std::min<size_t>(length, words)));
  };
  batch_.tasks[batch_.task_count++] = {part.first,
                                       part.packed,
                                       batch_.blocks,
                                       words,
                                       divisor(part.run_bytes / word_bytes),
                                       static_cast<uint8_t>(word_bytes),
                                       static_cast<uint8_t>(batch_.axis_count),
                                       static_cast<uint8_t>(part.axes.size())};
  for (const Axis& axis : part.axes) {
    batch_.axes[batch_.axis_count++] = {divisor(axis.extent), axis.stride};
  }
  const uint32_t tile_words = block_threads * words_per_thread(word_bytes);
  batch_.blocks += (words + tile_words - 1) / tile_words;
}

// The tasks of one launch run in any order, so a copy cannot join a batch that it depends on.
bool Packer::depends_on_gathered(const std::byte* target, const std::byte* source,
                                 size_t bytes) const {
  return std::any_of(batch_.tasks, batch_.tasks + batch_.task_count, [&](const PackTask& task) {
    const auto meet = [&](const std::byte* own, const std::byte* gathered) {
      return address(own) < address(gathered) + bytes_of_task(task) &&
             address(gathered) < address(own) + bytes;
    };
    return meet(target, task.packed) || meet(target, task.first) || meet(source, task.packed);
  });
}

}  // namespace ferry::cuda
