// Waiting with a deadline, and saying what went wrong when it passes.
#pragma once

#include <string>
#include <vector>

#include "engine/engine.hpp"

namespace ferry {

// What a long wait is stuck on.
struct Stall {
  Channel& channel;
  std::string title;
  std::vector<int> ranks;  // those that this rank itself waits for
  bool collective = false;
};

Stall stall_of_collectives(Channel& channel);
Stall stall_of(Request& request);
std::string transfer_title(const char* verb, const Context& context, int tag);

// Warns once, and at the deadline fails the communicator.
class LongWait {
 public:
  static constexpr Duration interval = 1s;

  LongWait(Engine& engine, Duration timeout)
      : engine_(engine), timeout_(timeout), start_(Clock::now() - std::min(timeout, interval)) {}

  // Returns how long to wait before calling again.
  Duration check(const Stall& stall);

 private:
  void time_out(const Stall& stall);

  Engine& engine_;
  Duration timeout_;
  Instant start_;
  bool warned_ = false;
};

// `done` must come true when the communicator of `stall()` fails.
template <typename Done, typename DescribeStall>
void wait_until(Engine& engine, Duration timeout, Done done, DescribeStall stall) {
  if (engine.await(done, std::min(timeout, LongWait::interval))) [[likely]]
    return;
  LongWait wait(engine, timeout);
  while (!engine.await(done, wait.check(stall()))) continue;
}

// After a failure: waits until no peer can touch the aborted transfers' buffers. False if one may.
bool settle(Engine& engine, const Context& context, Duration limit);

}  // namespace ferry
