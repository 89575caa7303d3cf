// Gathers copies within one GPU, strided or plain, into launches of the pack kernel.
#pragma once

#include "gpu/cuda/launcher.hpp"

namespace ferry::cuda {

class Packer {
 public:
  Packer(Launcher& launcher, Queue& queue) : launcher_(launcher), queue_(queue) {}

  // Queues them all. Nothing may be gathered when it is called.
  void run(std::span<const PackJob> jobs, Direction direction);
  // The copy may be delayed until the next flush, but its effect is as if copies ran in order.
  void gather(std::byte* target, const std::byte* source, size_t bytes);
  void flush();

  bool uses_copy_engine = true;  // for a long copy, or one alone

 private:
  // A view, or a part of one that begins at the start of a contiguous run.
  struct Part {
    std::byte* first;
    std::byte* packed;
    size_t bytes;
    size_t run_bytes;
    std::span<const Axis> axes;
  };

  static size_t widest_word(const Part& part);
  void add(const Part& part, size_t word_bytes);
  void add_task(const Part& part, size_t word_bytes);
  bool depends_on_gathered(const std::byte* target, const std::byte* source, size_t bytes) const;

  Launcher& launcher_;
  Queue& queue_;
  PackArguments batch_{};
};

}  // namespace ferry::cuda
