// The work under way on one communicator.
#pragma once

#include "engine/executor.hpp"
#include "engine/request.hpp"

namespace ferry {

class Channel : public Linked<> {
 public:
  Channel(Workshop& workshop, Context& context, Duration wait_limit)
      : timeout(wait_limit),
        exchange_(workshop.exchange),
        context_(context),
        executor_(workshop, context) {}

  Context& context() const { return context_; }
  Executor& executor() { return executor_; }

  Duration timeout;
  // How long the first call to fail waits for peers to let go of the buffers.
  Duration settling_allowance = 500ms;
  // Those that have not been concluded.
  List<Request> requests;

  // Posts a request's transfers, after those of every request before it.
  void post_transfers(Request& request);

  // Returns whether anything moved.
  bool advance() {
    if (executor_.blocked() && behind_gates_.empty() && to_unpack_.empty()) return false;
    return advance_or_fail();
  }
  bool idle() const { return executor_.idle() && behind_gates_.empty() && to_unpack_.empty(); }
  bool waits_for_gpu();

  // Called now and then. If the same collective is still running, asks the awaited ranks what they
  // are doing, which shows calls that differ although none of their messages meet.
  void question_if_stalled();
  bool has_unposted_transfers() const { return !behind_gates_.empty(); }

  // The context's failure, on its way to the application.
  const Failure& report_failure() {
    failure_reported_ = true;
    return context_.failure;
  }
  bool failure_reported() const { return failure_reported_; }

 private:
  bool advance_or_fail();
  bool post_ready_requests();
  bool unpack_arrived_requests();
  void start_transfers(Request& request);

  Exchange& exchange_;
  Context& context_;
  Executor executor_;
  List<Request, Unfinished> behind_gates_;
  List<Request, Unfinished> to_unpack_;
  uint64_t call_last_seen_ = 0;
  bool failure_reported_ = false;
};

}  // namespace ferry
