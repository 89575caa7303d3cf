// A stream of Ferry's own, and how far it has run.
#pragma once

#include <array>

#include "gpu/cuda/handles.hpp"
#include "gpu/gpu.hpp"

namespace ferry::cuda {

class Queue {
 public:
  // New tickets are numbered after `reached`.
  Queue(const Context& context, Ticket reached);

  const Context& context() const { return context_; }

  // The stream, for a caller that is about to add work to it.
  CUstream append() {
    if (borrowed_ != nullptr) return borrowed_;
    unmarked_ = true;
    return stream_.get();
  }
  void borrow(CUstream stream) { borrowed_ = stream != nullptr ? stream : CU_STREAM_LEGACY; }
  // What it borrowed may have been its own stream.
  void stop_borrowing() {
    borrowed_ = nullptr;
    unmarked_ = true;
  }
  CUstream own_stream() const { return stream_.get(); }
  void copy(std::byte* target, const std::byte* source, size_t bytes);

  Ticket mark();
  bool reached(Ticket ticket);
  void wait(Ticket ticket);
  void drain();

  // These two do not call the driver. `upcoming` is the ticket that the next mark would get.
  Ticket upcoming() const { return issued_ + 1; }
  bool known_reached(Ticket ticket) const { return ticket <= reached_; }

 private:
  struct Mark {
    Event event;
    Ticket ticket = 0;
  };
  static constexpr size_t most_marks = 64;

  // Positions count from the oldest pending mark.
  Mark& mark_at(size_t position) { return marks_[(oldest_ + position) % most_marks]; }
  size_t position_of(Ticket ticket);
  void retire_through(size_t position);

  Context context_;
  Stream stream_;
  CUstream borrowed_ = nullptr;
  std::array<Mark, most_marks> marks_;  // a ring
  size_t oldest_ = 0;
  size_t pending_ = 0;
  Ticket issued_;
  Ticket reached_;
  bool unmarked_ = false;
};

}  // namespace ferry::cuda
