// The work under way on one communicator.
#pragma once

#include "engine/executor.hpp"
#include "engine/request.hpp"

namespace ferry {

struct WithRequests;

class Channel : public Linked<>, public Linked<WithRequests> {
 public:
  Channel(Resources& resources, Context& context, Duration wait_limit)
      : timeout(wait_limit),
        resources_(resources),
        context_(context),
        executor_(resources, context) {}

  ~Channel() {
    if (Linked<>::linked()) Linked<>::unlink();
    if (Linked<WithRequests>::linked()) Linked<WithRequests>::unlink();
  }
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;

  // Keeps it from being destroyed while a thread that uses it has let go of the lock.
  struct Visit {
    explicit Visit(Channel& visited) : channel(visited) { ++channel.visitors_; }
    ~Visit() { --channel.visitors_; }
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    Channel& channel;
  };
  bool has_visitors() const { return visitors_ > 0; }

  // Marks a thread that is blocked in a collective, beside which no other may start one: the two
  // could meet different calls on other ranks.
  struct Turn {
    explicit Turn(Channel& held) : channel(held) { ++channel.turns_; }
    ~Turn() { --channel.turns_; }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    Channel& channel;
    Visit visit{channel};
  };
  void check_turn() const {
    if (turns_ == 0) return;
    fail(FERRY_ERR_INVALID,
         "another thread is in a collective on comm: give each thread a communicator of its own");
  }

  Context& context() const { return context_; }
  Backend& backend() { return executor_; }
  Executor& executor() { return executor_; }

  const Duration& timeout_of_this_thread() const {
    return thread_timeout > 0s ? thread_timeout : timeout;
  }

  Duration timeout;
  // If above 0, it takes the place of every channel's.
  static inline thread_local Duration thread_timeout = 0s;
  // If set, a wait warns after this long, and its deadline starts only once something has failed.
  std::optional<Duration> warning_only_after;
  // How long the first call to fail waits for peers to let go of the buffers.
  Duration settling_limit = 500ms;
  // Those that have not been concluded.
  List<Request> requests;
  CallCounters counters;
  bool prints_recent_calls = true;  // when it fails

  [[gnu::always_inline]] void note_beginning(JournalMark& mark, const JournalEntry& entry,
                                             uint64_t bytes) {
    resources_.journal.begin(mark, entry, bytes, counters);
  }
  [[gnu::always_inline]] void note_end(const JournalMark& mark, ferry_status status) {
    resources_.journal.end(mark, status, counters);
  }

  // Its transfers are posted after those of every request before it.
  void enqueue_transfers(Request& request) { behind_gates_.push_back(request); }
  // Ends the request once a stream's count of finished calls has got to `number`.
  void follow_stream(Request& request, const std::atomic<uint64_t>& finished, uint64_t number) {
    request.calls_finished = &finished;
    request.call_number = number;
    request.mark = {};
    on_stream_.push_back(request);
  }
  // Posts a request's only transfer, when nothing can hold it up.
  template <typename SendOrReceive>
  [[gnu::always_inline]] void start_lone_transfer(Request& request, SendOrReceive& transfer) {
    request.posted = true;
    try {
      resources_.messenger.post(transfer);
    } catch (...) {
      fail_for_exception();
    }
  }

  // Returns whether anything moved.
  bool advance();
  bool idle() const {
    return executor_.idle() && behind_gates_.empty() && to_unpack_.empty() && on_stream_.empty();
  }
  bool waits_for_gpu();
  // Whether an unfinished call has a buffer that starts in that range.
  bool uses(Bytes memory);
  // While handling one that has broken off this rank's part of a call.
  [[gnu::cold]] void fail_for_exception();

  // Called now and then. If the same collective is still running, queries the awaited ranks, and
  // returns true.
  bool query_if_stalled();
  bool has_unposted_transfers() const { return !behind_gates_.empty(); }

  // The context's failure, on its way to the application.
  const Failure& report_failure();
  bool failure_reported() const { return failure_reported_; }

 private:
  bool post_ready_requests();
  bool unpack_arrived_requests();
  bool end_requests_on_stream();
  void start_transfers(Request& request);

  Resources& resources_;
  Context& context_;
  Executor executor_;
  List<Request, Unfinished> behind_gates_;
  List<Request, Unfinished> to_unpack_;
  List<Request, Unfinished> on_stream_;
  uint64_t call_last_seen_ = 0;
  int visitors_ = 0;
  int turns_ = 0;
  bool failure_reported_ = false;
};

}  // namespace ferry
