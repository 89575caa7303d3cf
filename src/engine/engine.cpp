#include "engine/engine.hpp"

namespace ferry {
namespace {

// A quiet wait spins, then offers its core to others, then sleeps.
constexpr Duration spin_time = 100us;
constexpr Duration yield_time = 2ms;
constexpr Duration longest_sleep = 50ms;
constexpr Duration hook_interval = 200us;
constexpr Duration inspection_interval = 100ms;
// How long the progress thread stays after the last sign of life.
constexpr Duration linger_time = 2ms;

// Never 0. It runs on from one engine to the next, so that an earlier one's handles stay invalid.
uint64_t next_serial() {
  static uint32_t serial = 0;
  return serial = serial == UINT32_MAX ? 1 : serial + 1;
}

}  // namespace

Engine::Engine(Lock& lock, Workshop workshop, bool crowded, ProgressHook hook)
    : lock_(lock),
      workshop_(std::move(workshop)),
      crowded_(crowded),
      hook_(hook),
      sleepers_(lock, workshop_.exchange),
      thread_(lock, *this) {}

Request& Engine::new_request(Channel& channel, Request::Kind kind) {
  Request& request = requests_.take();
  if (request.handle == 0) {
    request.handle = request_table_.size();
    request_table_.push_back(&request);
  }
  request.handle = next_serial() << 32 | static_cast<uint32_t>(request.handle);
  request.kind = kind;
  request.channel = &channel;
  request.failure.status = FERRY_OK;
  request.gates.clear();
  request.sends.clear();
  request.receives.clear();
  request.reports.clear();
  request.cancellable = false;
  channel.requests.push_back(request);
  return request;
}

void Engine::discard(Request& request) {
  if (request.Linked<BehindGates>::linked()) request.Linked<BehindGates>::unlink();
  if (request.Linked<>::linked()) request.Linked<>::unlink();
  request.kind = Request::Kind::released;
  requests_.give_back(request);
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
    return exchange().inspect() || moved;
  });
}

void Engine::poll_once() {
  ++visits_;
  if (step() || look_around()) {
    step();
  } else if (crowded_) {
    lock_.yield();
  }
}

// Returns false once the wait's limit has passed.
bool Engine::rest(Patience& patience) {
  const bool moved = look_around() || std::exchange(patience.moved, false);
  const Instant now = Clock::now();
  if (patience.start == Instant()) patience.start = patience.last_movement = now;
  if (moved) patience.last_movement = now;
  const Duration left = patience.limit - (now - patience.start);
  if (left <= 0s) return false;

  const Duration quiet_for = now - patience.last_movement;
  if (quiet_for > yield_time) {
    sleep(quiet_for, std::min(left, hook_.call != nullptr ? hook_interval : longest_sleep));
  } else if (lock_.wanted() || (crowded_ && !moved) || quiet_for > spin_time) {
    lock_.yield();
  }
  if (hook_.call != nullptr) {
    const Unlocked unlocked(lock_);
    hook_.call(hook_.argument);
  }
  return true;
}

// Sleeps grow with the quiet, which keeps a missed ring of the doorbell cheap.
void Engine::sleep(Duration quiet_for, Duration limit) {
  const bool on_gpu = active_.find([](const Channel& c) { return c.waits_for_gpu(); }) != nullptr;
  const Duration length = std::min(std::max(quiet_for / 2, shortest_sleep), limit);
  sleepers_.sleep(on_gpu ? nap_within(length) : length, [&] { return look_around() || step(); });
}

bool Engine::serve_in_background(const std::atomic<bool>& stopping) {
  const bool visited = std::exchange(visits_seen_, visits_) != visits_;
  Instant last_movement = Clock::now() - linger_time;
  while (waiters_ == 0 && visits_ == visits_seen_ && !stopping.load(std::memory_order_relaxed)) {
    if (step() || look_around()) {
      last_movement = Clock::now();
      if (lock_.wanted()) lock_.yield();
      continue;
    }
    // An application that keeps coming back would make its peers ring for nothing.
    const Duration quiet_for = Clock::now() - last_movement;
    if (visited || (!busy() && quiet_for >= linger_time)) break;
    sleep(quiet_for, longest_sleep);
  }
  return waiters_ == 0 && busy();
}

}  // namespace ferry
