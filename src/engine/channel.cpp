#include "engine/channel.hpp"

namespace ferry {

void Channel::post_transfers(Request& request) {
  behind_gates_.push_back(request);
  advance_or_fail();
}

bool Channel::advance_or_fail() {
  try {
    bool moved = false;
    for (Request& request : behind_gates_) {
      if (!context_.failure && !request.gates.are_open()) break;
      request.Linked<BehindGates>::unlink();
      start_transfers(request);
      moved = true;
    }
    return executor_.advance() || moved;
  } catch (...) {
    // The others are counting on this rank's part, so they have to hear of it.
    const Failure cause = current_failure();
    exchange_.fail_context(context_, {cause.status, join("rank ", context_.rank, " of \"",
                                                         context_.name, "\": ", cause.text)});
    executor_.abandon();
    return true;
  }
}

void Channel::question_if_stalled() {
  const uint64_t call = context_.calls.started();
  if (std::exchange(call_last_seen_, call) != call || call == context_.calls.finished) return;
  executor_.for_each_awaited_rank([&](int rank) { exchange_.ask_whereabouts(context_, rank); });
}

// A transfer that is never posted keeps an outcome that counts as aborted.
void Channel::start_transfers(Request& request) {
  for (Send& send : request.sends) {
    if (!context_.failure) exchange_.post(send);
  }
  for (Receive& receive : request.receives) {
    if (!context_.failure) exchange_.post(receive);
  }
}

}  // namespace ferry
