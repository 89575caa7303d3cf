#include "comm/stream/server.hpp"

#include <pthread.h>

#include "base/log.hpp"
#include "base/signals_blocked.hpp"

namespace ferry {
namespace {

// A stream cannot wake a thread, so the server polls: closely at first, and less the longer that
// nothing has happened.
constexpr Duration close_watch = 2ms;
constexpr Duration shortest_nap = 20us;
constexpr Duration longest_nap = 1ms;
constexpr Duration inspection_period = 20ms;

}  // namespace

void StreamServer::start(StreamRoute& route) {
  route_ = &route;
  const SignalsBlocked blocked;
  thread_ = std::thread([this] { run(); });
  pthread_setname_np(thread_.native_handle(), "ferry-stream");
}

void StreamServer::stop() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard held(mutex_);
    stopping_ = true;
  }
  woken_.notify_one();
  thread_.join();
}

void StreamServer::add(std::shared_ptr<Workspace> workspace) {
  const std::lock_guard held(mutex_);
  if (failed_) workspace->words().fail();
  workspaces_.push_back(std::move(workspace));
}

StreamCall& StreamServer::take_call(Workspace& workspace) {
  const std::lock_guard held(mutex_);
  if (workspace.idle_calls.empty()) {
    workspace.idle_calls.reserve(2 * (workspace.calls.size() + 1));
    StreamCall& call = workspace.calls.emplace_back();
    call.request = static_cast<uint32_t>(workspace.calls.size());
    call.is_captured = workspace.is_captured;
    return call;
  }
  StreamCall& call = *workspace.idle_calls.back();
  workspace.idle_calls.pop_back();
  return call;
}

void StreamServer::submit(Workspace& workspace, StreamCall& call) {
  {
    const std::lock_guard held(mutex_);
    call.number = ++workspace.queued;
    ++submissions_;
    if (route_->is_served_at_once()) submitted_.push_back({workspace.shared_from_this(), &call});
  }
  woken_.notify_one();
}

bool StreamServer::is_busy() const {
  const std::lock_guard held(mutex_);
  const bool has_jobs = !failed_ && (serving_ || next_submitted_ < submitted_.size());
  return has_jobs ||
         std::ranges::any_of(workspaces_, [](const auto& each) { return each->is_busy(); });
}

bool StreamServer::has_graphs() const {
  const std::lock_guard held(mutex_);
  return std::ranges::any_of(workspaces_, [](const auto& workspace) {
    return workspace->is_captured && !workspace->graph_is_gone;
  });
}

// The flags go first, so that no stream passes its guard on what an aborted NCCL has left.
void StreamServer::let_streams_drain() {
  {
    const std::lock_guard held(mutex_);
    failed_ = true;
    for (const std::shared_ptr<Workspace>& workspace : workspaces_) workspace->words().fail();
  }
  if (route_ != nullptr) route_->abort();
}

void StreamServer::run() {
  Engine::keep_hook_off_this_thread();
  while (!stopping_ && !failed_) {
    try {
      if (const Job job = next_job(); job.call != nullptr) {
        serve(job);
      } else {
        rest();
      }
    } catch (...) {
      const Locked locked(lock_);
      if (!stopping_) communicator_.end_for_exception();
      // No call may be left to return it.
      if (!stopping_) warn(communicator_.context().failure.text);
      let_streams_drain();
    }
  }
}

StreamServer::Job StreamServer::next_job() {
  const std::lock_guard held(mutex_);
  Job job;
  if (next_submitted_ < submitted_.size()) {
    job = std::move(submitted_[next_submitted_++]);
    if (2 * next_submitted_ >= submitted_.size()) {
      submitted_.erase(submitted_.begin(), submitted_.begin() + ptrdiff_t(next_submitted_));
      next_submitted_ = 0;
    }
  }
  std::erase_if(workspaces_, [](const auto& workspace) { return workspace->graph_is_gone.load(); });
  for (const std::shared_ptr<Workspace>& workspace : workspaces_) {
    std::atomic<uint32_t>& request = workspace->words().request;
    if (job.call != nullptr || request == 0) continue;
    job = {workspace, &workspace->calls[request - 1]};
    request = 0;
  }
  serving_ = job.call != nullptr;
  return job;
}

void StreamServer::serve(const Job& job) {
  {
    const Locked locked(lock_);
    if (stopping_) return;
    const Channel::Visit visit(communicator_.channel());
    communicator_.check_usable();
    route_->serve(*job.call, *job.workspace);
  }
  last_activity_ = Clock::now();
  const std::lock_guard held(mutex_);
  if (!job.call->is_captured) job.workspace->idle_calls.push_back(job.call);
}

void StreamServer::await_request(Workspace& workspace) {
  last_activity_ = Clock::now();
  std::atomic<uint32_t>& request = workspace.words().request;
  while (request == 0) {
    if (stopping_)
      fail(FERRY_ERR_INVALID, "the communicator was destroyed in the middle of a call");
    rest();
  }
  request = 0;
}

void StreamServer::rest() {
  const Instant now = Clock::now();
  std::unique_lock held(mutex_);
  if (std::exchange(submissions_seen_, submissions_) != submissions_) {
    last_activity_ = now;
    return;
  }
  const bool watches = std::ranges::any_of(workspaces_, [](const auto& workspace) {
    return workspace->is_captured || workspace->is_busy();
  });
  const Duration quiet_for = now - last_activity_;
  if (watches && now >= next_inspection_) {
    held.unlock();
    next_inspection_ = now + inspection_period;
    inspect();
  } else if (quiet_for < close_watch) {
    held.unlock();
    std::this_thread::yield();
  } else if (!stopping_ && !watches) {
    woken_.wait(held);
  } else if (!stopping_) {
    woken_.wait_for(held, route_->is_served_at_once()
                              ? inspection_period
                              : std::clamp(quiet_for / 256, shortest_nap, longest_nap));
  }
}

void StreamServer::inspect() {
  route_->check_health();
  const Locked locked(lock_);
  communicator_.poll();
  if (!route_->is_served_at_once()) return;
  const std::lock_guard held(mutex_);
  for (const std::shared_ptr<Workspace>& workspace : workspaces_) check_deadline(*workspace);
}

// For work that is on the GPUs alone, where nothing shows which rank is late.
void StreamServer::check_deadline(Workspace& workspace) {
  const Instant now = AwakeClock::now();
  const uint64_t finished = workspace.words().finished;
  const bool is_still =
      std::exchange(workspace.finished_when_seen, finished) == finished && workspace.is_busy();
  if (!is_still || workspace.still_since == Instant())
    workspace.still_since = is_still ? now : Instant();
  const Duration timeout = communicator_.channel().timeout;
  if (!is_still || now - workspace.still_since < timeout) return;
  fail(FERRY_ERR_TIMEOUT, workspace.is_captured ? "a replayed call" : "a queued call",
       " timed out after ", to_seconds(timeout), " s on its stream: ",
       workspace.is_captured ? "another rank has not launched the same graph"
                             : "the stream of this rank or of another has not come to it");
}

}  // namespace ferry
