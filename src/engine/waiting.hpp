// Waiting with a deadline.
#pragma once

#include "engine/engine.hpp"

namespace ferry {

// When a call that waits for several things in turn began to wait, once that has taken long.
using WaitingSince = std::optional<Instant>;

// Warns once, and at the deadline fails the communicator.
void wait_long(Engine& engine, Wait& wait, WaitingSince* since, const Duration& limit);

// `done` must come true when the channel's communicator fails. `stall` gives a Stall. `timeout`
// takes the place of the channel's.
template <typename Done, typename DescribeStall>
void wait_until(Engine& engine, Channel& channel, Done done, DescribeStall stall,
                WaitingSince* since = nullptr, const Duration* timeout = nullptr) {
  if (done()) return;
  const Duration& limit = timeout != nullptr ? *timeout : channel.timeout_of_this_thread();
  struct ThisWait final : Wait {
    ThisWait(Engine& engine, Channel& on, Done& is_done, DescribeStall& describe)
        : Wait(engine.waits(), on), done_(is_done), stall_(describe) {}
    bool done() override { return done_(); }
    Stall stall() override { return stall_(); }
    Done& done_;
    DescribeStall& stall_;
  } wait(engine, channel, done, stall);
  if ((since == nullptr || !*since) && engine.await(done, std::min(limit, Wait::first_check)))
      [[likely]]
    return;
  wait_long(engine, wait, since, limit);
}

// After a failure: waits until no peer can touch the aborted transfers' buffers. False if one may.
bool settle(Engine& engine, Channel& channel, Duration limit);

}  // namespace ferry
