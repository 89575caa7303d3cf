// Making and ending stream communicators.
#include "bootstrap/mpi_library.hpp"
#include "comm/communicators.hpp"
#include "comm/stream/stream_queue.hpp"

namespace ferry {

Communicator& Communicators::create_on_stream(Communicator& parent, void* stream) {
  if (!parent.sees_cuda()) {
    fail(FERRY_ERR_UNSUPPORTED, "a stream communicator needs CUDA, but ",
         cuda_driver_loaded() ? "FERRY_CUDA is off" : "this process has not loaded the driver");
  }
  if (runtime_.runs_over_mpi() && !mpi_allows_threads()) {
    fail(FERRY_ERR_UNSUPPORTED, "a stream communicator has a thread of its own, which needs ",
         "MPI_THREAD_MULTIPLE where MPI carries the bytes");
  }
  const int device = device_of_stream(stream);
  Communicator& child = *split(parent, {Way::on_stream, 0, 0});
  child.stream = stream;
  put_on_stream(child, device);
  return child;
}

void Communicators::put_on_stream(Communicator& child, int device) {
  Communicator* trial = nullptr;
  try {
    trial = split(child, {Way::dup, 0, 0});
    child.stream_queue =
        std::make_unique<StreamQueue>(child, *trial, engine_.lock(), device, runtime_.settings());
  } catch (...) {
    if (trial != nullptr) disown(*trial);
    disown(child);
    throw;
  }
  wind_up(*disown(*trial), 1s);
}

Communicator* Communicators::like(const Communicator& parent, Communicator* child) {
  if (child != nullptr && parent.stream_queue) put_on_stream(*child, parent.stream_queue->device());
  return child;
}

// By index, since these let go of the lock.
void Communicators::finish_queued_calls(Duration limit) {
  for (size_t slot = 0; slot < by_slot_.size(); ++slot) {
    if (by_slot_[slot] && by_slot_[slot]->stream_queue)
      by_slot_[slot]->stream_queue->finish_calls(limit);
  }
}

void Communicators::close_stream_queues() {
  for (size_t slot = 0; slot < by_slot_.size(); ++slot) {
    if (by_slot_[slot] && by_slot_[slot]->stream_queue) by_slot_[slot]->stream_queue->close();
  }
}

}  // namespace ferry
