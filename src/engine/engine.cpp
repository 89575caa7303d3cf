#include "engine/engine.hpp"

#include "base/shield.hpp"
#include "engine/departures.hpp"

namespace ferry {
namespace {

constexpr Duration longest_sleep = 50ms;
constexpr Duration hook_delay = 20us;
constexpr Duration hook_interval = 200us;
constexpr Duration inspection_interval = 100ms;
constexpr Duration watch_interval = 500ms;
// How long the progress thread stays after the last sign of life.
constexpr Duration linger_time = 2ms;
// How long a thread keeps looking at a GPU, whose work ends without an alarm, before it naps.
constexpr Duration gpu_watch_in_a_call = 50ms;
constexpr Duration gpu_watch_in_background = 2ms;

}  // namespace

Engine::Engine(Lock& lock, Exchange& exchange, Gpus& gpus, const Tuning& tuning, ProgressHook hook)
    : lock_(lock),
      workshop_{exchange, gpus, tuning},
      pace_(exchange.roster().ranks_per_core()),
      hook_(hook),
      sleepers_(lock, exchange),
      thread_(lock, *this) {
  exchange.set_witness(*this);
}

Activity Engine::activity() {
  if (waits_.empty()) {
    const std::string last = workshop_.journal.last_call();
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

// A failure inside the exchange belongs to no one call, and may have lost anyone's message.
template <typename Work>
bool Engine::surviving(Work work) {
  try {
    if (!work()) return false;
  } catch (...) {
    exchange().fail_all_contexts(current_failure());
  }
  sleepers_.wake();
  return true;
}

bool Engine::step() {
  return surviving([&] {
    bool moved = exchange().poll();
    for (Channel& channel : active_) {
      moved |= channel.advance();
      if (channel.idle()) channel.unlink();
    }
    return moved;
  });
}

bool Engine::look_around() {
  return surviving([&] {
    const bool moved = exchange().sweep();
    const Instant now = Clock::now();
    if (now < next_inspection_) return moved;
    next_inspection_ = now + inspection_interval;
    const Shield shield;
    const uint64_t failures = exchange().failures();
    if (const Instant awake = AwakeClock::now(); awake - last_watch_ >= watch_interval)
      keep_watch(awake);
    if (departures_judged_ != exchange().departures()) {
      departures_judged_ = exchange().departures();
      for (Wait& wait : waits_) {
        if (wait.is_long() && !wait.done()) judge_departures(exchange(), wait, wait.stall(), false);
      }
    }
    exchange().inspect();
    return exchange().failures() != failures || moved;
  });
}

void Engine::keep_watch(Instant now) {
  // A few at a time, which then go last, so that questions cannot outrun the work.
  constexpr size_t most_questioned = 64;
  std::array<Channel*, most_questioned> questioned{};
  size_t count = 0;
  for (Channel& channel : active_) {
    if (count < most_questioned && channel.question_if_stalled()) questioned[count++] = &channel;
  }
  for (Channel* channel : std::span(questioned.data(), count)) {
    channel->unlink();
    active_.push_back(*channel);
  }
  const bool has_long_wait = watch_waits();
  exchange().beat(now - std::exchange(last_watch_, now),
                  std::exchange(polled_, false) || has_long_wait);
  workshop_.journal.flush();
}

// Returns whether any has lasted since the watch before.
bool Engine::watch_waits() {
  bool any = false;
  for (Wait& wait : waits_) {
    if (!wait.outlasts_a_watch() || wait.done()) continue;
    any = true;
    const Stall stall = wait.stall();
    for (const Need& need : stall.needs) exchange().listen_for(*need.context, need.rank);
    judge_departures(exchange(), wait, stall, true);
  }
  return any;
}

void Engine::poll_once() {
  const Patience visit{*this, 0s};
  polled_ = true;
  if (step() || look_around()) {
    step();
  } else if (pace_.crowded()) {
    lock_.yield();
  }
}

// Returns false once the wait's limit has passed.
bool Engine::rest(Patience& patience) {
  const bool moved = look_around() || std::exchange(patience.moved, false);
  const Instant now = Clock::now();
  const Instant awake = AwakeClock::now();
  if (patience.start == Instant()) {
    patience.start = awake;
    patience.last_movement = now;
  }
  if (moved) patience.last_movement = now;
  const Duration left = patience.limit - (awake - patience.start);
  if (left <= 0s) return false;

  const Duration quiet_for = now - patience.last_movement;
  Pace::Rest how = moved ? Pace::Rest::spin : pace_.rest(now, quiet_for);
  if (how == Pace::Rest::sleep && quiet_for < gpu_watch_in_a_call && waits_for_gpu()) {
    how = Pace::Rest::yield;
  }
  if (how == Pace::Rest::sleep) {
    sleep(quiet_for, std::min(left, hook_.call != nullptr ? hook_interval : longest_sleep));
  } else if (how == Pace::Rest::yield || lock_.wanted()) {
    lock_.yield();
    pace_.yielded(now, Clock::now());
  }
  if (hook_.call != nullptr && quiet_for > hook_delay) {
    const Shield shield;
    const Unlocked unlocked(lock_);
    hook_.call(hook_.argument);
  }
  return true;
}

bool Engine::waits_for_gpu() {
  return exchange().waits_for_gpu() ||
         active_.find([](Channel& channel) { return channel.waits_for_gpu(); }) != nullptr;
}

void Engine::sleep(Duration quiet_for, Duration limit) {
  const Shield shield;
  const Duration length = std::min(Pace::sleep_length(quiet_for), limit);
  sleepers_.sleep(waits_for_gpu() ? nap_within(length) : length,
                  [&] { return look_around() || step(); });
  pace_.slept(Clock::now());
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
    if (step() || look_around()) {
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
