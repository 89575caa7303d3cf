// A thread's wait, and what it is stuck on.
#pragma once

#include <string>
#include <vector>

#include "engine/channel.hpp"

namespace ferry {

struct Stall {
  std::string title;
  std::vector<int> ranks;  // those that this rank itself waits for
  bool collective = false;

  // "rank 2, rank 5 to rank 9"
  std::string awaited() const;
};

Stall stall_of_collectives(Channel& channel);
Stall stall_of(Request& request);
std::string transfer_title(const char* verb, const Context& context, int tag);

// Lets other ranks ask what a thread is waiting for.
class Wait : public Linked<> {
 public:
  static constexpr Duration first_check = 1s;

  Wait(List<Wait>& waits, Channel& channel) : visit_(channel) { waits.push_back(*this); }
  Wait(const Wait&) = delete;
  Wait& operator=(const Wait&) = delete;

  Channel& channel() const { return visit_.channel; }
  virtual bool done() = 0;
  virtual Stall stall() = 0;

 protected:
  ~Wait() { unlink(); }

 private:
  Channel::Visit visit_;
};

}  // namespace ferry
