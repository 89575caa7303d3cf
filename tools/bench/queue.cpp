#include "queue.hpp"

#include <ferry/stream.h>

namespace bench {

Queue::Queue(Job& job, const Options& options, const tools::Device& device)
    : job_(job), device_(device), captures_(options.launch == Launch::captured) {
  job.attempt([&] { stream_ = device.make_stream(); });
  job.attempt([&] { require(ferry_comm_create_on_stream(job.world(), stream_.get(), &comm_)); });
  if (options.rival == Rival::nccl) nccl_.emplace(job, device, stream_.get());
  job.use_queue(this);
}

Queue::~Queue() {
  job_.use_queue(nullptr);
  ferry_comm_destroy(comm_);
}

std::function<void()> Queue::prepare(std::function<void()> calls) const {
  if (!captures_) return calls;
  std::function<void()> launch = device_.capture(stream_.get(), calls);
  // A graph's first launch also uploads it.
  launch();
  finish();
  return launch;
}

void Queue::finish() const {
  device_.synchronize(stream_.get());
  require(ferry_comm_status(comm_));
}

}  // namespace bench
