#include "engine/engine.hpp"

#include <thread>

#include "base/shield.hpp"

namespace ferry {
namespace {

constexpr Duration longest_sleep = 50ms;
// The others wait for a later rest, or for the last look before a sleep.
constexpr size_t neighbours_a_rest = 2;
constexpr int most_yields_at_once = 4;
constexpr Duration hook_delay = 20us;
constexpr Duration hook_interval = 200us;
constexpr Duration inspection_interval = 100ms;
constexpr Duration heartbeat_interval = 500ms;
// How long the progress thread stays after the last sign of life.
constexpr Duration linger_time = 2ms;
// How long a thread keeps looking at a GPU, whose work ends without an alarm, before it naps.
constexpr Duration gpu_watch_in_a_call = 50ms;
constexpr Duration gpu_watch_in_background = 2ms;

thread_local bool may_call_hook = true;

}  // namespace

void Engine::keep_hook_off_this_thread() { may_call_hook = false; }

Engine::Engine(Lock& lock, Messenger& messenger, Gpus& gpus, const Tuning& tuning,
               ProgressHook hook)
    : lock_(lock),
      health_(messenger, *this),
      resources_{messenger, health_, gpus, tuning},
      wait_policy_(messenger.links.roster().ranks_per_core()),
      hook_(hook),
      sleepers_(lock, messenger),
      thread_(lock, *this) {}

Activity Engine::activity() {
  if (waits_.empty()) {
    const std::string last = resources_.journal.last_call();
    return {join(waiters_ > 0 ? "is inside" : "is outside", " Ferry, ",
                 last.empty() ? "before its first call" : "after " + last)};
  }
  Wait& wait = waits_.front();
  const Stall stall = wait.stall();
  const bool awaits_one = !stall.ranks.empty() && stall.ranks.front() != FERRY_ANY_SOURCE;
  return {join("is waiting in ", stall.title, " for ", stall.awaited()),
          awaits_one ? wait.channel().context().member(stall.ranks.front()).world_rank : -1};
}

bool Engine::has_work_on(const Context& context) {
  return nullptr != active_.find([&](Channel& channel) {
    return &channel.context() == &context && !channel.idle();
  });
}

// A failure inside the messenger belongs to no one call, and may have lost anyone's message.
template <typename Work>
bool Engine::surviving(Work work) {
  try {
    if (!work()) return false;
  } catch (...) {
    health_.failures.fail_all(current_failure());
  }
  sleepers_.wake();
  return true;
}

bool Engine::step() {
  return surviving([&] {
    bool moved = messenger().poll();
    for (Channel& channel : active_) {
      moved |= channel.advance();
      if (channel.idle()) channel.Linked<>::unlink();
    }
    return moved;
  });
}

void Engine::drain(Peer& peer) {
  surviving([&] { return messenger().drain(peer, true); });
}

bool Engine::sweep(size_t neighbours) {
  return surviving([&] {
    const bool moved = messenger().sweep(neighbours);
    const Instant now = Clock::now();
    if (now < next_inspection_) return moved;
    next_inspection_ = now + inspection_interval;
    ++inspections_;
    const Shield shield;
    const uint64_t failures = health_.failures.count();
    if (const Instant awake = AwakeClock::now(); awake - last_heartbeat_ >= heartbeat_interval)
      heartbeat(awake);
    if (departures_judged_ != health_.departures.count()) {
      departures_judged_ = health_.departures.count();
      for (Wait& wait : waits_) {
        if (wait.is_long() && !wait.done()) fail_if_hopeless(wait, wait.stall(), false);
      }
    }
    health_.inspect();
    return health_.failures.count() != failures || moved;
  });
}

void Engine::heartbeat(Instant now) {
  // A few at a time, which then go last, so that queries cannot outrun the work.
  constexpr size_t most_queried = 64;
  std::array<Channel*, most_queried> queried{};
  size_t count = 0;
  for (Channel& channel : active_) {
    if (count < most_queried && channel.query_if_stalled()) queried[count++] = &channel;
  }
  for (Channel* channel : std::span(queried.data(), count)) {
    channel->Linked<>::unlink();
    active_.push_back(*channel);
  }
  const bool has_long_wait = inspect_waits();
  health_.heartbeats.beat(now - std::exchange(last_heartbeat_, now),
                          std::exchange(polled_, false) || has_long_wait);
  resources_.journal.flush();
}

// Returns whether any has lasted since the heartbeat before.
bool Engine::inspect_waits() {
  bool any = false;
  for (Wait& wait : waits_) {
    if (!wait.outlasts_a_heartbeat() || wait.done()) continue;
    any = true;
    const Stall stall = wait.stall();
    for (const Need& need : stall.needs) health_.heartbeats.await(*need.context, need.rank);
    fail_if_hopeless(wait, stall, true);
  }
  return any;
}

// Only a blocked thread is judged: a receive that nobody waits for may be meant to be cancelled.
void Engine::fail_if_hopeless(Wait& wait, const Stall& stall, bool asks) {
  // Behind a stream there may be a send to this rank itself, which would end the wait.
  if (!wait.channel().has_unposted_transfers())
    health_.queries.fail_if_hopeless(stall, wait.is_of_the_main_thread(), asks);
}

bool Engine::uses(Bytes memory) {
  const auto is_user = [&](Channel& channel) { return channel.uses(memory); };
  return active_.find(is_user) != nullptr || requests_.channels().find(is_user) != nullptr;
}

void Engine::poll_once() {
  const Waiter visit{*this, 0s};
  polled_ = true;
  if (step() || sweep()) {
    step();
  } else if (wait_policy_.crowded()) {
    lock_.yield();
  }
}

// A rank gets its core back with cold caches, so the less it does in an idle turn, the better.
bool Engine::yield_for(const Peer& peer) {
  const ShmLink& shm = messenger().links.shm();
  if (!wait_policy_.crowded() || busy() || shm.has_arrival(*peer.neighbour)) return false;
  const Instant start = Clock::now();
  Instant now = start;
  for (int yields = 0; yields < most_yields_at_once && !lock_.wanted(); ++yields) {
    if (wait_policy_.rest(now, now - start) != WaitPolicy::Rest::yield) break;
    std::this_thread::yield();
    const Instant before = std::exchange(now, Clock::now());
    wait_policy_.yielded(before, now);
    if (shm.has_arrival(*peer.neighbour)) return true;
  }
  return false;
}

// Returns false once the wait's limit has passed.
bool Engine::rest(Waiter& waiter) {
  const bool moved = sweep(neighbours_a_rest) || std::exchange(waiter.moved, false);
  const Instant now = Clock::now();
  const Instant awake = AwakeClock::now();
  if (waiter.start == Instant()) {
    waiter.start = awake;
    waiter.last_movement = now;
  }
  if (moved) waiter.last_movement = now;
  const Duration left = waiter.limit - (awake - waiter.start);
  if (left <= 0s) return false;

  const Duration quiet_for = now - waiter.last_movement;
  WaitPolicy::Rest how = moved ? WaitPolicy::Rest::spin : wait_policy_.rest(now, quiet_for);
  const bool has_hook = hook_.call != nullptr && may_call_hook;
  waiter.polls_hook = has_hook && quiet_for >= hook_polling_delay_;
  if (how == WaitPolicy::Rest::sleep && ((waiter.polls_hook && !wait_policy_.crowded()) ||
                                         (quiet_for < gpu_watch_in_a_call && waits_for_gpu()))) {
    how = WaitPolicy::Rest::yield;
  }
  if (how == WaitPolicy::Rest::sleep) {
    sleep(quiet_for, std::min(left, has_hook ? hook_interval : longest_sleep));
  } else if (how == WaitPolicy::Rest::yield || lock_.wanted()) {
    lock_.yield();
    wait_policy_.yielded(now, Clock::now());
  }
  if (quiet_for >= wait_policy_.stretched(std::min(hook_delay, hook_polling_delay_))) call_hook();
  return true;
}

void Engine::call_hook() {
  if (hook_.call == nullptr || !may_call_hook) return;
  const Shield shield;
  const Unlocked unlocked(lock_);
  hook_.call(hook_.argument);
}

void Engine::poll_hook_after(Duration quiet) {
  hook_polling_delay_ = quiet;
  messenger().spins = quiet < 1us ? Messenger::usual_spins / 16 : Messenger::usual_spins;
}

bool Engine::waits_for_gpu() {
  return messenger().waits_for_gpu() ||
         active_.find([](Channel& channel) { return channel.waits_for_gpu(); }) != nullptr;
}

void Engine::sleep(Duration quiet_for, Duration limit) {
  const Shield shield;
  const Duration length = std::min(WaitPolicy::sleep_length(quiet_for), limit);
  sleepers_.sleep(waits_for_gpu() ? nap_within(length) : length, [&] { return sweep() || step(); });
  wait_policy_.slept(Clock::now());
}

bool Engine::outwait_other_threads(Duration limit) {
  for (const Instant deadline = Clock::now() + limit; waiters_ > 0 && Clock::now() < deadline;) {
    sleepers_.wake();
    const Unlocked unlocked(lock_);
    std::this_thread::sleep_for(1ms);
  }
  return waiters_ == 0;
}

bool Engine::serve_in_background(const std::atomic<bool>& stopping) {
  const bool visited = std::exchange(visits_seen_, visits_) != visits_;
  const CaptureExemption exemption;
  Instant last_movement = Clock::now() - (waits_for_gpu() ? 0ms : linger_time);
  while (waiters_ == 0 && visits_ == visits_seen_ && !stopping.load(std::memory_order_relaxed)) {
    if (step() || sweep()) {
      last_movement = Clock::now();
      if (lock_.wanted()) lock_.yield();
      continue;
    }
    // An application that keeps coming back would make its peers ring for nothing.
    const Duration quiet_for = Clock::now() - last_movement;
    if (visited || (!busy() && quiet_for >= linger_time)) break;
    if (quiet_for < gpu_watch_in_background && waits_for_gpu()) {
      lock_.yield();
    } else {
      sleep(quiet_for, longest_sleep);
    }
  }
  return waiters_ == 0 && busy();
}

}  // namespace ferry
