// Waiting for, testing and cancelling requests.
#include "comm/requests.hpp"

#include "api/arguments.hpp"
#include "api/communication/callbacks.hpp"
#include "api/entry.hpp"
#include "base/per_thread.hpp"

using namespace ferry;
using namespace ferry::api;

namespace {

uint64_t number_of(ferry_request handle) { return reinterpret_cast<uint64_t>(handle); }

// Null for a NULL handle, and for a receipt.
[[gnu::always_inline]] inline Request* request_of(Engine& engine, ferry_request handle,
                                                  const char* name) {
  if (handle == nullptr || engine.requests().is_receipt(number_of(handle))) return nullptr;
  Request* request = engine.requests().find(number_of(handle));
  if (request == nullptr) [[unlikely]] {
    fail(FERRY_ERR_INVALID, name, " is not a request, or has already been released");
  }
  if (request->claimed) [[unlikely]]
    fail(FERRY_ERR_INVALID, name, " is in use by another thread");
  return request;
}

// Keeps other threads off requests while this one may let go of the lock. Null entries are skipped.
class RequestClaim {
 public:
  explicit RequestClaim(std::span<Request* const> requests) : requests_(requests) { mark(true); }
  ~RequestClaim() { mark(false); }
  RequestClaim(const RequestClaim&) = delete;
  RequestClaim& operator=(const RequestClaim&) = delete;

 private:
  void mark(bool claimed) const {
    for (Request* request : requests_) {
      if (request != nullptr) request->claimed = claimed;
    }
  }

  std::span<Request* const> requests_;
};

void check_all(Engine& engine, const ferry_request* requests, size_t n) {
  check_buffer(requests, checked_bytes(n, sizeof(void*), "n"), "requests");
  for (size_t i = 0; i < n; ++i) request_of(engine, requests[i], "an entry of requests");
}

void release_handle(Engine& engine, ferry_request& handle, Request* request) {
  engine.requests().release_receipt(number_of(std::exchange(handle, nullptr)));
  if (request != nullptr) release(engine, *request);
}

// `advance` gets a chance to finish the request.
template <typename Advance>
ferry_status try_to_finish(const char* function, ferry_request* handle, int* done,
                           Advance advance) {
  return with_runtime<NoShield>(function, [&](Runtime& runtime) {
    Engine& engine = runtime.engine();
    required(done, "done") = 0;
    Request* request = request_of(engine, required(handle, "request"), "request");
    const RequestClaim claim({&request, 1});
    advance(engine, request);
    if (request != nullptr && !request->done()) return;
    *done = 1;
    release_handle(engine, *handle, request);
  });
}

}  // namespace

ferry_status ferry_wait(ferry_request* request) {
  int done = 0;
  return try_to_finish(__func__, request, &done, [](Engine& engine, Request* awaited) {
    if (awaited != nullptr) await(engine, *awaited);
  });
}

ferry_status ferry_test(ferry_request* request, int* done) {
  return try_to_finish(__func__, request, done, [](Engine& engine, Request* tested) {
    if (tested != nullptr && !tested->done()) engine.poll_once();
  });
}

ferry_status ferry_wait_for(ferry_request* request, double seconds, int* done) {
  return try_to_finish(__func__, request, done, [&](Engine& engine, Request* awaited) {
    const Shield shield;
    if (!(seconds >= 0)) fail(FERRY_ERR_INVALID, "seconds is ", seconds, ", but must be 0 or more");
    if (awaited != nullptr)
      engine.await([&] { return engine.note_polling(), awaited->done(); }, from_seconds(seconds));
  });
}

ferry_status ferry_wait_all(ferry_request* requests, size_t n) {
  return with_runtime<NoShield>(__func__, [&](Runtime& runtime) {
    Engine& engine = runtime.engine();
    check_all(engine, requests, n);
    Failure first;
    WaitingSince since;
    for (ferry_request& handle : std::span(requests, n)) {
      ferry_request taken = std::exchange(handle, nullptr);
      if (engine.requests().release_receipt(number_of(taken))) continue;
      try {
        Request* request = request_of(engine, taken, "an entry of requests");
        const RequestClaim claim({&request, 1});
        if (request != nullptr) finish(engine, *request, &since);
      } catch (const Error&) {
        if (!first) first = current_failure();
      }
    }
    if (first) throw Error(first.status, first.text);
  });
}

ferry_status ferry_wait_any(ferry_request* requests, size_t n, size_t* index) {
  return with_runtime<NoShield>(__func__, [&](Runtime& runtime) {
    Engine& engine = runtime.engine();
    required(index, "index") = n;
    check_buffer(requests, checked_bytes(n, sizeof(void*), "n"), "requests");
    // A call that finds one done makes one pass, and looks no further than that.
    bool any = false;
    for (size_t i = 0; i < n; ++i) {
      if (requests[i] == nullptr) continue;
      any = true;
      Request* request = request_of(engine, requests[i], "an entry of requests");
      if (request != nullptr && !request->done()) continue;
      const RequestClaim claim({&request, 1});
      return release_handle(engine, requests[*index = i], request);
    }
    if (!any) return;
    thread_local PerThread<std::vector<Request*>> kept;
    std::vector<Request*>& awaited = *kept;
    awaited.resize(n);
    std::transform(requests, requests + n, awaited.begin(),
                   [&](ferry_request handle) { return request_of(engine, handle, "requests"); });
    const RequestClaim claim(awaited);
    *index = await_any(engine, awaited);
    release_handle(engine, requests[*index], awaited[*index]);
  });
}

ferry_status ferry_cancel(ferry_request* request, int* cancelled) {
  return with_runtime<NoShield>(__func__, [&](Runtime& runtime) {
    required(cancelled, "cancelled") = 0;
    Request* receive = request_of(runtime.engine(), required(request, "request"), "request");
    if (*request == nullptr) return;
    if (receive ? !receive->cancellable : !RequestTable::is_of_a_receive(number_of(*request))) {
      fail(FERRY_ERR_INVALID, "request is not a single receive, and nothing else can be cancelled");
    }
    if (receive == nullptr || !cancel(runtime.engine(), *receive)) return;
    *cancelled = 1;
    *request = nullptr;
  });
}

ferry_status ferry_on_completion(ferry_request* request, ferry_completion function, void* context) {
  return with_runtime(__func__, [&](Runtime& runtime) {
    Request* const handed = request_of(runtime.engine(), required(request, "request"), "request");
    if (function == nullptr) fail(FERRY_ERR_INVALID, "function is NULL");
    callbacks::add(runtime, handed, function, context);
    release_handle(runtime.engine(), *request, nullptr);
  });
}
