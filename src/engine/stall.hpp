// A thread's wait, and what it is stuck on.
#pragma once

#include <unistd.h>

#include <span>
#include <string>
#include <vector>

#include "engine/channel.hpp"

namespace ferry {

// A message that only the other rank's application can move on.
struct Need {
  Context* context;
  int rank;
  const char* verb;
  int tag;
  bool sending = false;
  size_t alternative = 0;
};

struct Stall {
  std::string title;
  std::vector<int> ranks;  // those that this rank itself waits for
  bool collective = false;
  // The wait ends once all the needs of any one alternative are met.
  std::vector<Need> needs{};
  size_t alternatives = 1;

  // "rank 2, rank 5 to rank 9"
  std::string awaited() const;
};

Stall stall_of_collectives(Channel& channel);
Stall stall_of(Request& request);
// Null entries are skipped. It goes by the name of `most_urgent`.
Stall stall_of_any(std::span<Request* const> requests, Request& most_urgent);
std::string transfer_title(const char* verb, const Context& context, int tag);

// Lets other ranks ask what a thread is waiting for.
class Wait : public Linked<> {
 public:
  static constexpr Duration first_check = 1s;

  Wait(List<Wait>& waits, Channel& channel) : visit_(channel) { waits.push_back(*this); }
  Wait(const Wait&) = delete;
  Wait& operator=(const Wait&) = delete;

  Channel& channel() const { return visit_.channel; }
  // Counts one more of the engine's watches, and says whether it has seen one before.
  bool outlasts_a_watch() { return watches_++ > 0; }
  bool is_long() const { return watches_ > 1; }
  // Known from the first second on.
  bool is_of_the_main_thread() const { return of_the_main_thread_; }
  void note_own_thread() { of_the_main_thread_ = gettid() == getpid(); }
  virtual bool done() = 0;
  virtual Stall stall() = 0;

 protected:
  ~Wait() { unlink(); }

 private:
  Channel::Visit visit_;
  uint32_t watches_ = 0;
  bool of_the_main_thread_ = false;
};

}  // namespace ferry
