// Drives all communicators' work, on whichever thread is waiting. Every call needs the lock.
#pragma once

#include "engine/channel.hpp"
#include "engine/pace.hpp"
#include "engine/progress_thread.hpp"
#include "engine/request_table.hpp"
#include "engine/sleep.hpp"
#include "engine/stall.hpp"

namespace ferry {

struct ProgressHook {
  void (*call)(void* argument) = nullptr;
  void* argument = nullptr;
};

class Engine final : Witness {
 public:
  Engine(Lock& lock, Exchange& exchange, Gpus& gpus, const Tuning& tuning, ProgressHook hook);

  Workshop& workshop() { return workshop_; }
  Exchange& exchange() { return workshop_.exchange; }
  ProgressThread& progress_thread() { return thread_; }

  List<Wait>& waits() { return waits_; }

  RequestTable& requests() { return requests_; }

  void post(Channel& channel, Collective& collective) {
    channel.executor().enqueue(collective);
    carry_on(channel);
  }
  // With work that was started on it.
  void carry_on(Channel& channel) {
    channel.advance();
    track(channel);
  }
  void post_transfers(Request& request) {
    request.channel->post_transfers(request);
    track(*request.channel);
  }
  // Before returning to the application.
  [[gnu::always_inline]] void hand_over_to_thread() {
    if (!busy()) return;
    if (thread_.runs()) return thread_.alert();
    step();  // or a run of calls that never have to wait would starve the requests
  }

  void wake_sleepers() { sleepers_.wake(); }
  [[gnu::always_inline]] bool busy() { return !active_.empty() || workshop_.exchange.busy(); }

  // Whether a call may watch for one message alone, for a moment.
  bool may_spin() { return !pace_.crowded() && !busy(); }

  // These return whether anything moved. A step serves what is under way; a look takes in the rest.
  bool step();
  bool look_around();
  // Both, for a caller that polls.
  void poll_once();
  // For a caller that waits for a request with no deadline, and so with no Wait.
  void note_polling() { polled_ = true; }

  // False if `limit` passed first.
  template <typename Done>
  bool await(Done done, Duration limit) {
    if (done()) return true;
    Patience patience{*this, limit};
    for (uint32_t polls = 1;; ++polls) {
      const bool moved = step();
      if (done()) return true;
      patience.moved |= moved;
      if (polls % polls_between_rests == 0 || (pace_.crowded() && !moved)) {
        if (!rest(patience)) return done();
      } else if (!moved) {
        exchange().idle();
      }
    }
  }

  // False if other threads are still waiting after `limit`.
  bool outwait_other_threads(Duration limit);

  // The progress thread's turn. Returns whether it should come back soon.
  bool serve_in_background(const std::atomic<bool>& stopping);

 private:
  static constexpr uint32_t polls_between_rests = 64;

  struct Patience {
    Patience(Engine& waiting_in, Duration wait_limit) : engine(waiting_in), limit(wait_limit) {
      ++engine.waiters_;
      ++engine.visits_;
    }
    ~Patience() { --engine.waiters_; }
    Patience(const Patience&) = delete;
    Patience& operator=(const Patience&) = delete;

    Engine& engine;
    Duration limit;
    bool moved = false;
    Instant
        start;  // by the AwakeClock, read at the first rest: a short wait never looks at the clock
    Instant last_movement;
  };

  void track(Channel& channel) {
    if (!channel.idle() && !channel.linked()) active_.push_back(channel);
    sleepers_.wake();
  }
  Activity activity() override;
  bool has_work_on(const Context& context) override;
  void keep_watch(Instant now);
  bool watch_waits();
  bool rest(Patience& patience);
  bool waits_for_gpu();
  void sleep(Duration quiet_for, Duration limit);
  template <typename Work>
  bool surviving(Work work);

  Lock& lock_;
  Workshop workshop_;
  Pace pace_;
  const ProgressHook hook_;
  Sleepers sleepers_;
  RequestTable requests_;
  List<Channel> active_;
  List<Wait> waits_;
  int waiters_ = 0;
  uint64_t visits_ = 0;  // of the application, to wait or poll
  uint64_t visits_seen_ = 0;
  Instant next_inspection_;
  Instant last_watch_ = AwakeClock::now();
  bool polled_ = false;  // since then
  uint64_t departures_judged_ = 0;
  ProgressThread thread_;
};

}  // namespace ferry
