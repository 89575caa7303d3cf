// The life of a request, from opening it to releasing it.
#pragma once

#include <span>

#include "engine/waiting.hpp"

namespace ferry {

inline constexpr ferry_message no_peer_report{FERRY_NO_PEER, FERRY_ANY_TAG, 0, FERRY_OK, {}};

// Discards a request unless it gets posted.
class UnpostedRequest {
 public:
  [[gnu::always_inline]] UnpostedRequest(Engine& engine, Channel& channel, Request::Kind kind)
      : engine_(engine), request_(&engine.requests().open(channel, kind)) {}
  [[gnu::always_inline]] ~UnpostedRequest() {
    if (request_ != nullptr) engine_.requests().discard(*request_);
  }
  UnpostedRequest(const UnpostedRequest&) = delete;
  UnpostedRequest& operator=(const UnpostedRequest&) = delete;

  Request& operator*() const { return *request_; }
  Request& posted() { return *std::exchange(request_, nullptr); }

 private:
  Engine& engine_;
  Request* request_;
};

// Waits, within its communicator's deadline, until it is done.
void await_unfinished(Engine& engine, Request& request, WaitingSince* since);
inline void await(Engine& engine, Request& request, WaitingSince* since = nullptr) {
  if (!request.done()) await_unfinished(engine, request, since);
}
// Gives the index of one that is done. Null entries are skipped, and not all may be null.
size_t await_any(Engine& engine, std::span<Request* const> requests);
// After a failure, gives peers a moment to let go of its buffers.
[[gnu::cold]] void await_settling(Engine& engine, Request& request);

// For a request that is done. Throws its failure, if it had one.
[[gnu::always_inline]] inline void release(Engine& engine, Request& request) {
  // The commonest case of conclude, without its loops.
  if (request.plain && request.channel != nullptr && !request.receives.empty() &&
      request.receives.front().outcome == Outcome::delivered) [[likely]] {
    const Receive& receive = request.receives.front();
    if (receive.report != nullptr) *receive.report = report_of(receive.envelope, FERRY_OK);
    request.channel->note_end(request.mark, FERRY_OK);
    return engine.requests().discard(request);
  }
  if (request.channel != nullptr && !request.channel->context().settled()) {
    await_settling(engine, request);
  }
  if (request.channel != nullptr) request.conclude();
  engine.requests().discard(request);
  if (request.failure) [[unlikely]]
    fail(request.failure.status, request.failure.text);
}

[[gnu::always_inline]] inline void finish(Engine& engine, Request& request,
                                          WaitingSince* since = nullptr) {
  await(engine, request, since);
  release(engine, request);
}

// Releases a lone receive that no message has matched.
bool cancel(Engine& engine, Request& request);

}  // namespace ferry
