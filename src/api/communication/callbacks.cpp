#include "api/communication/callbacks.hpp"

#include <pthread.h>

#include <condition_variable>
#include <list>
#include <thread>

#include "base/signals_blocked.hpp"
#include "bootstrap/mpi_library.hpp"
#include "comm/requests.hpp"

namespace ferry::api::callbacks {
namespace {

class Caller {
 public:
  explicit Caller(Engine& engine) : engine_(engine) {
    const SignalsBlocked blocked;
    thread_ = std::thread([this] { run(); });
    pthread_setname_np(thread_.native_handle(), "ferry-callbacks");
  }

  void add(Request* request, ferry_completion function, void* context) {
    if (idle_.empty()) idle_.emplace_back();
    idle_.front() = {request, function, context, AwakeClock::now(),
                     request != nullptr && request->channel != nullptr
                         ? request->channel->timeout_of_this_thread()
                         : 0s};
    entries_.splice(entries_.end(), idle_, idle_.begin());
    if (request != nullptr) request->claimed = true;
    rouse();
  }

  void let_catch_up() const {
    while (awaited_ != nullptr && (awaited_->done() || state_ == State::abandoned)) {
      engine_.wake_sleepers();
      const Unlocked unlocked(library.lock);
      std::this_thread::yield();
    }
  }

  void finish_all() {
    if (thread_.get_id() == std::this_thread::get_id())
      fail(FERRY_ERR_INVALID, "this cannot be called from a callback");
    state_ = State::finishing;
    rouse();
    const Unlocked unlocked(library.lock);
    thread_.join();
  }

  void abandon() {
    state_ = State::abandoned;
    rouse();
    let_catch_up();
  }

 private:
  enum class State : uint8_t { running, finishing, abandoned };

  struct Entry {
    Request* request;
    ferry_completion function;
    void* context;
    WaitingSince since;
    Duration timeout;

    bool is_done() const { return request == nullptr || request->done(); }
    Duration time_left(Instant now) const { return timeout - (now - *since); }
  };

  void rouse() {
    engine_.wake_sleepers();
    roused_.notify_one();
  }

  void run() {
    Engine::keep_hook_off_this_thread();
    const Shield shield;
    const Locked locked(library.lock);
    while (state_ == State::running || (state_ == State::finishing && !entries_.empty())) {
      if (entries_.empty()) {
        engine_.hand_over_to_thread();
        roused_.wait(library.lock);
      } else if (const auto next = find_next(); next != entries_.end()) {
        call_back(next);
      } else {
        await_any();
      }
    }
  }

  // While finishing, a receive may be withdrawn.
  std::list<Entry>::iterator find_next() {
    return std::ranges::find_if(entries_, [&](const Entry& entry) {
      return entry.is_done() || (state_ == State::finishing && entry.request->cancellable);
    });
  }

  void call_back(std::list<Entry>::iterator next) {
    const Entry entry = *next;
    ferry_status status = FERRY_OK;
    try {
      if (!entry.is_done() && !cancel(engine_, *entry.request)) {
        entry.request->cancellable = false;  // a message is on its way
        return;
      }
      if (entry.request != nullptr) {
        entry.request->claimed = false;
        if (entry.request->kind == Request::Kind::released)
          fail(FERRY_ERR_INVALID, "Ferry was finalized before a message came");
        release(engine_, *entry.request);
      }
    } catch (...) {
      status = report("ferry_on_completion");
    }
    idle_.splice(idle_.begin(), entries_, next);
    engine_.hand_over_to_thread();
    const Unlocked unlocked(library.lock);
    entry.function(entry.context, status);
  }

  // By the deadline of the most urgent.
  void await_any() {
    const Instant now = AwakeClock::now();
    Entry& urgent = *std::ranges::min_element(
        entries_, {}, [&](const Entry& entry) { return entry.time_left(now); });
    // Other requests must not keep cutting short the roll call that follows a deadline.
    const bool is_overdue = urgent.time_left(now) <= 0s;
    const size_t count = entries_.size();
    const State state = state_;
    uint64_t changes_seen = engine_.changes();
    bool has_news = false;
    const auto ends = [&] {
      if (!is_overdue && std::exchange(changes_seen, engine_.changes()) != engine_.changes())
        has_news |= entries_.size() != count || std::ranges::any_of(entries_, &Entry::is_done);
      return has_news || urgent.is_done() || state_ != state;
    };
    awaited_ = urgent.request;
    wait_until(
        engine_, *awaited_->channel, ends, [&] { return stall_of(*awaited_); }, &urgent.since,
        &urgent.timeout);
    awaited_ = nullptr;
  }

  Engine& engine_;
  std::list<Entry> entries_;
  std::list<Entry> idle_;
  Request* awaited_ = nullptr;
  State state_ = State::running;
  std::condition_variable_any roused_;
  std::thread thread_;
};

Caller* caller = nullptr;  // like the runtime, never destroyed at exit

}  // namespace

void add(Runtime& runtime, Request* request, ferry_completion function, void* context) {
  if (runtime.runs_over_mpi() && !mpi_allows_threads()) {
    fail(FERRY_ERR_UNSUPPORTED, "callbacks have a thread of their own, which needs ",
         "MPI_THREAD_MULTIPLE where MPI carries the bytes");
  }
  if (caller == nullptr) caller = new Caller(runtime.engine());
  caller->add(request, function, context);
}

void let_catch_up() {
  if (caller != nullptr) caller->let_catch_up();
}

void finish_all() {
  if (caller == nullptr) return;
  caller->finish_all();
  delete std::exchange(caller, nullptr);
}

void abandon() {
  if (caller != nullptr) caller->abandon();
}

}  // namespace ferry::api::callbacks
