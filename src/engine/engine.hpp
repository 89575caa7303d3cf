// Drives all communicators' work, on whichever thread is waiting. Every call needs the lock.
#pragma once

#include "engine/channel.hpp"
#include "engine/progress_thread.hpp"
#include "engine/request_table.hpp"
#include "engine/sleep.hpp"
#include "engine/wait.hpp"
#include "engine/wait_policy.hpp"

namespace ferry {

struct ProgressHook {
  void (*call)(void* argument) = nullptr;
  void* argument = nullptr;
};

class Engine final : Application {
 public:
  Engine(Lock& lock, Messenger& messenger, Gpus& gpus, const Tuning& tuning, ProgressHook hook);

  // For a thread of the library's own, on which the application's hook must not run.
  static void keep_hook_off_this_thread();

  // As ferry_poll_progress_after.
  void poll_hook_after(Duration quiet);

  Lock& lock() { return lock_; }
  Resources& resources() { return resources_; }
  Messenger& messenger() { return resources_.messenger; }
  Health& health() { return health_; }
  ProgressThread& progress_thread() { return thread_; }

  List<Wait>& waits() { return waits_; }

  RequestTable& requests() { return requests_; }

  // After work has been added to it.
  void advance(Channel& channel) {
    channel.advance();
    if (!channel.idle() && !channel.Linked<>::linked()) active_.push_back(channel);
    sleepers_.wake();
  }
  // Whether an unfinished call has a buffer that starts in that range.
  bool uses(Bytes memory);
  // Before returning to the application.
  [[gnu::always_inline]] void hand_over_to_thread() {
    if (!busy()) return;
    if (thread_.runs()) return thread_.alert();
    step();  // or a run of calls that never have to wait would starve the requests
  }

  void wake_sleepers() { sleepers_.wake(); }
  // Grows whenever a request may have ended. A failure or a health check can end one unannounced.
  uint64_t changes() const { return sleepers_.changes() + health_.failures.count() + inspections_; }
  [[gnu::always_inline]] bool busy() { return !active_.empty() || resources_.messenger.busy(); }

  // Whether a call may spin on one message for a moment, while nothing else advances.
  bool may_spin() { return !wait_policy_.crowded() && !messenger().is_moving_payloads(); }

  // What takes the place of spinning where ranks share cores. Returns whether a message has come
  // from that neighbour meanwhile. It keeps the lock.
  bool yield_for(const Peer& peer);

  // These return whether anything moved. A step serves what is under way. A sweep takes in
  // what nobody waits for, and now and then checks the peers' health.
  bool step();
  bool sweep(size_t neighbours = SIZE_MAX);
  // Takes in what that neighbour has sent for open transfers.
  [[gnu::always_inline]] void catch_up_with(Peer& peer) {
    if (messenger().links.shm().has_arrival(*peer.neighbour)) drain(peer);
  }
  // A step and a sweep, for a caller that polls.
  void poll_once();
  // For a caller that waits for a request with no deadline, and so with no Wait.
  void note_polling() { polled_ = true; }

  // False if `limit` passed first.
  template <typename Done>
  bool await(Done done, Duration limit) {
    if (done()) return true;
    Waiter waiter{*this, limit};
    for (uint32_t polls = 1;; ++polls) {
      const bool moved = step();
      if (done()) return true;
      waiter.moved |= moved;
      if (polls % polls_between_rests == 0 || (wait_policy_.crowded() && !moved)) {
        if (!rest(waiter)) return done();
      } else if (moved) {
        waiter.polls_hook = hook_polling_delay_ == 0s;
      } else {
        if (waiter.polls_hook) call_hook();
        messenger().links.shm().idle();
      }
    }
  }

  // False if other threads are still waiting after `limit`.
  bool outwait_other_threads(Duration limit);

  // The progress thread's turn. Returns whether it should come back soon.
  bool serve_in_background(const std::atomic<bool>& stopping);

 private:
  static constexpr uint32_t polls_between_rests = 64;

  struct Waiter {
    Waiter(Engine& waiting_in, Duration wait_limit) : engine(waiting_in), limit(wait_limit) {
      ++engine.waiters_;
      ++engine.visits_;
    }
    ~Waiter() { --engine.waiters_; }
    Waiter(const Waiter&) = delete;
    Waiter& operator=(const Waiter&) = delete;

    Engine& engine;
    Duration limit;
    bool moved = false;
    bool polls_hook = engine.hook_polling_delay_ == 0s;
    // By the AwakeClock, read at the first rest: a short wait never looks at the clock.
    Instant start;
    Instant last_movement;
  };

  Activity activity() override;
  bool has_work_on(const Context& context) override;
  void drain(Peer& peer);
  void fail_if_hopeless(Wait& wait, const Stall& stall, bool asks);
  void heartbeat(Instant now);
  bool inspect_waits();
  bool rest(Waiter& waiter);
  void call_hook();
  bool waits_for_gpu();
  void sleep(Duration quiet_for, Duration limit);
  template <typename Work>
  bool surviving(Work work);

  Lock& lock_;
  Health health_;
  Resources resources_;
  WaitPolicy wait_policy_;
  const ProgressHook hook_;
  Duration hook_polling_delay_ = forever;
  Sleepers sleepers_;
  RequestTable requests_;
  List<Channel> active_;
  List<Wait> waits_;
  int waiters_ = 0;
  uint64_t visits_ = 0;  // of the application, to wait or poll
  uint64_t visits_seen_ = 0;
  Instant next_inspection_;
  Instant last_heartbeat_ = AwakeClock::now();
  bool polled_ = false;  // since then
  uint64_t departures_judged_ = 0;
  uint64_t inspections_ = 0;
  ProgressThread thread_;
};

}  // namespace ferry
