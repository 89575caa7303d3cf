#include "gpu/cuda/queue.hpp"

#include <algorithm>

namespace ferry::cuda {

Queue::Queue(const Context& context, Ticket reached)
    : context_(context), stream_(make_stream(context)), issued_(reached), reached_(reached) {
  for (Mark& mark : marks_) mark.event = make_event(context);
}

void Queue::copy(std::byte* target, const std::byte* source, size_t bytes) {
  const Current current(context_);
  driver().copy(address(target), address(source), bytes, append());
}

Ticket Queue::mark() {
  if (!unmarked_) return issued_;
  const Current current(context_);
  if (pending_ == most_marks && has_happened(mark_at(0).event)) retire_through(0);
  // If the ring is full, the newest mark is reused. Its old ticket then completes a little late.
  const size_t position = std::min(pending_, most_marks - 1);
  Mark& newest = mark_at(position);
  driver().record_event(newest.event.get(), stream_.get());
  newest.ticket = ++issued_;
  pending_ = position + 1;
  unmarked_ = false;
  return issued_;
}

bool Queue::reached(Ticket ticket) {
  if (known_reached(ticket)) return true;
  const size_t position = position_of(ticket);
  if (!has_happened(mark_at(position).event)) return false;
  retire_through(position);
  return true;
}

void Queue::wait(Ticket ticket) {
  if (reached(ticket)) return;
  const Current current(context_);
  const size_t position = position_of(ticket);
  driver().synchronize_event(mark_at(position).event.get());
  retire_through(position);
}

void Queue::drain() {
  if (!unmarked_ && pending_ == 0) return;
  if (context_.alive()) {
    const Current current(context_);
    driver().synchronize_stream(stream_.get());
  }
  reached_ = ++issued_;
  pending_ = 0;
  unmarked_ = false;
}

size_t Queue::position_of(Ticket ticket) {
  size_t position = 0;
  while (mark_at(position).ticket < ticket) ++position;
  return position;
}

void Queue::retire_through(size_t position) {
  reached_ = mark_at(position).ticket;
  oldest_ = (oldest_ + position + 1) % most_marks;
  pending_ -= position + 1;
}

}  // namespace ferry::cuda
