// A reducer's step on a stream communicator. Each full bucket is queued on a stream of the
// reducer's own, so that it overlaps with the rest of the backward pass, and finish joins the two
// streams.
#include "comm/stream/stream_queue.hpp"
#include "training/reducer.hpp"

namespace ferry::training {

void Reducer::open_side_stream() {
  const Unlocked unlocked(home_.lock);
  Gpu& gpu = gpus_[*stream_device_];
  gpu.borrow(gpu.own_stream());
  link_.emplace(gpu);
  std::ranges::fill(used_, 1);
}

void Reducer::queue_bucket(size_t index) {
  Communicator& communicator = ranks().communicator();
  Bucket& bucket = buckets_[index];
  void* const callers_stream = communicator.stream;
  void* const side_stream = gpus_[*stream_device_].own_stream();
  {
    const Unlocked unlocked(home_.lock);
    link_->leave(callers_stream);
    link_->enter(side_stream);
    bucket.fill();
  }
  for (const Tensor& stretch : bucket.stretches()) {
    CollectiveArguments average(communicator.call(Operation::all_reduce));
    average.reduction = {.dtype = stretch.dtype, .op = FERRY_AVG, .divisor = communicator.size()};
    average.in = average.out = {stretch.data, stretch.location};
    average.digest = mix(0, index);
    average.call.dtype = stretch.dtype;
    average.call.count = stretch.count;
    average.call.in_place = stretch.count > 0;
    communicator.stream_queue->queue(side_stream, average, false);
    const std::weak_ptr<void> graph = communicator.stream_queue->latest_graph();
    if (!graph.expired() && (graphs_.empty() || graphs_.back().lock() != graph.lock()))
      graphs_.push_back(graph);
  }
  const Unlocked unlocked(home_.lock);
  bucket.empty({}, used_);
}

void Reducer::join_side_stream() {
  void* const callers_stream = ranks().communicator().stream;
  std::erase_if(graphs_, [](const std::weak_ptr<void>& graph) { return graph.expired(); });
  const Unlocked unlocked(home_.lock);
  link_->leave(gpus_[*stream_device_].own_stream());
  link_->enter(callers_stream);
}

// The copies out of the buckets follow the communicator's last call, and must end before their
// memory is freed.
void Reducer::close_side_stream() {
  const Unlocked unlocked(home_.lock);
  Gpu& gpu = gpus_[*stream_device_];
  gpu.stop_borrowing();
  gpu.drain();
}

bool Reducer::is_in_a_graph() const {
  return std::ranges::any_of(graphs_,
                             [](const std::weak_ptr<void>& graph) { return !graph.expired(); });
}

}  // namespace ferry::training
