// The stream that --stream puts Ferry's calls on, and NCCL's.
#pragma once

#include <functional>
#include <optional>

#include "../device.hpp"
#include "job.hpp"
#include "nccl.hpp"
#include "options.hpp"

namespace bench {

class Queue {
 public:
  // Collective. Until its end, the job's communicator is a stream communicator.
  Queue(Job& job, const Options& options, const tools::Device& device);
  ~Queue();
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  ferry_comm comm() const { return comm_; }
  // Null without --vs-nccl.
  const Nccl* nccl() const { return nccl_ ? &*nccl_ : nullptr; }

  // Gives what queues these calls: the same function, or the launch of a graph of them.
  std::function<void()> prepare(std::function<void()> calls) const;
  // Waits for the stream.
  void finish() const;

 private:
  Job& job_;
  const tools::Device& device_;
  bool captures_;
  std::shared_ptr<void> stream_;
  ferry_comm comm_ = nullptr;
  std::optional<Nccl> nccl_;
};

}  // namespace bench
