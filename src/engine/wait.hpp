// A thread's wait, and what it is stuck on.
#pragma once

#include <unistd.h>

#include "engine/channel.hpp"

namespace ferry {

Stall stall_of_collectives(Channel& channel);
Stall stall_of(Request& request);
// Null entries are skipped. It goes by the name of `most_urgent`.
Stall stall_of_any(std::span<Request* const> requests, Request& most_urgent);

// Lets other ranks ask what a thread is waiting for.
class Wait : public Linked<> {
 public:
  static constexpr Duration first_check = 1s;

  Wait(List<Wait>& waits, Channel& channel) : visit_(channel) { waits.push_back(*this); }
  Wait(const Wait&) = delete;
  Wait& operator=(const Wait&) = delete;

  Channel& channel() const { return visit_.channel; }
  // Counts one more heartbeat, and says whether it has lasted through an earlier one.
  bool outlasts_a_heartbeat() { return heartbeats_++ > 0; }
  bool is_long() const { return heartbeats_ > 1; }
  // Known from the first second on.
  bool is_of_the_main_thread() const { return of_the_main_thread_; }
  void note_own_thread() {
    thread_local const bool is_main = gettid() == getpid();
    of_the_main_thread_ = is_main;
  }
  virtual bool done() = 0;
  virtual Stall stall() = 0;

 protected:
  ~Wait() { unlink(); }

 private:
  Channel::Visit visit_;
  uint32_t heartbeats_ = 0;
  bool of_the_main_thread_ = false;
};

}  // namespace ferry
