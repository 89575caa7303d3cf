// NCCL itself, called as a program without Ferry would, for --vs-nccl.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "../device.hpp"
#include "elements.hpp"
#include "gpu/nccl_library.hpp"
#include "job.hpp"

namespace bench {

class Nccl {
 public:
  // Collective. Throws JobError if there is no NCCL, or it refuses the job.
  Nccl(const Job& job, const tools::Device& device, void* stream);
  ~Nccl();
  Nccl(const Nccl&) = delete;
  Nccl& operator=(const Nccl&) = delete;

  struct Reduction {
    ferry::nccl::Type type;
    ferry::nccl::Op op;
  };
  // Nothing if NCCL lacks either.
  static std::optional<Reduction> reduction(const Type& type, const Operator& op);

  void broadcast(void* buffer, size_t bytes, int root) const;
  void all_gather(const void* in, void* out, size_t bytes) const;
  void reduce(const void* in, void* out, size_t count, Reduction how, int root) const;
  void all_reduce(const void* in, void* out, size_t count, Reduction how) const;
  void reduce_scatter(const void* in, void* out, size_t count, Reduction how) const;
  void all_to_all(std::byte* in, std::byte* out, size_t bytes) const;
  // One group. NCCL has no tags, so a pair's messages must be in the same order on both sides.
  void exchange(std::span<const ferry_p2p> messages) const;

 private:
  void require(ferry::nccl::Result result) const;

  const Job& job_;
  const tools::Device& device_;
  void* stream_;
  const ferry::nccl::Library* library_ = ferry::nccl::library();
  ferry::nccl::Comm comm_ = nullptr;
};

}  // namespace bench
