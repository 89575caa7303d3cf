#include "memory/cuda/queue.hpp"

#include <algorithm>

namespace ferry::cuda {

Queue::Queue(CUcontext context) : context_(context), stream_(make_stream(context)) {
  for (Mark& mark : marks_) mark.event = make_event(context);
}

void Queue::copy(std::byte* target, const std::byte* source, size_t bytes) {
  const Current current(context_);
  driver().copy(address(target), address(source), bytes, append());
}

Ticket Queue::mark() {
  if (!unmarked_) return issued_;
  const Current current(context_);
  if (pending_ == most_marks && driver().query_event.finished(marks_[oldest_].event.get())) {
    retire_oldest();
  }
  // With the ring full the newest mark moves back, and its old ticket is reached a little late.
  const size_t position = std::min(pending_, most_marks - 1);
  Mark& newest = marks_[(oldest_ + position) % most_marks];
  driver().record_event(newest.event.get(), stream_.get());
  newest.ticket = ++issued_;
  pending_ = position + 1;
  unmarked_ = false;
  return issued_;
}

bool Queue::reached(Ticket ticket) {
  if (ticket <= reached_) return true;
  const Current current(context_);
  while (ticket > reached_) {
    if (!driver().query_event.finished(marks_[oldest_].event.get())) return false;
    retire_oldest();
  }
  return true;
}

void Queue::wait(Ticket ticket) {
  if (ticket <= reached_) return;
  const Current current(context_);
  while (ticket > reached_) {
    driver().synchronize_event(marks_[oldest_].event.get());
    retire_oldest();
  }
}

void Queue::retire_oldest() {
  reached_ = marks_[oldest_].ticket;
  oldest_ = (oldest_ + 1) % most_marks;
  --pending_;
}

}  // namespace ferry::cuda
