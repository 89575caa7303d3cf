#include "engine/channel.hpp"

namespace ferry {

bool Channel::advance() {
  try {
    bool moved = !behind_gates_.empty() && post_ready_requests();
    moved |= !to_unpack_.empty() && unpack_arrived_requests();
    moved |= !on_stream_.empty() && end_requests_on_stream();
    return backend().advance() || moved;
  } catch (...) {
    fail_for_exception();
    return true;
  }
}

// The others are counting on this rank's part, so they have to hear of it.
void Channel::fail_for_exception() {
  const Failure cause = current_failure();
  resources_.health.failures.fail(
      context_,
      {cause.status, join("rank ", context_.rank, " of \"", context_.name, "\": ", cause.text)});
  backend().abandon();
}

bool Channel::post_ready_requests() {
  bool moved = false;
  for (Request& request : behind_gates_) {
    PackedViews& views = request.views;
    if (context_.failure) {
      views.abandon();
    } else if (!request.gates.are_open() || (!views.empty() && !views.pack())) {
      break;
    }
    request.Linked<Unfinished>::unlink();
    if (!views.empty()) to_unpack_.push_back(request);
    start_transfers(request);
    moved = true;
  }
  return moved;
}

bool Channel::unpack_arrived_requests() {
  bool moved = false;
  for (Request& request : to_unpack_) {
    if (request.open_transfers > 0) continue;
    if (context_.failure) {
      request.views.abandon();
    } else if (!request.views.unpack()) {
      continue;
    }
    request.Linked<Unfinished>::unlink();
    moved = true;
  }
  return moved;
}

bool Channel::end_requests_on_stream() {
  bool moved = false;
  for (Request& request : on_stream_) {
    if (!context_.failure && *request.calls_finished < request.call_number) break;
    request.Linked<Unfinished>::unlink();
    request.run.outcome = context_.failure ? Outcome::aborted : Outcome::delivered;
    moved = true;
  }
  return moved;
}

bool Channel::waits_for_gpu() {
  const auto unpacks = [](const Request& request) { return request.views.waits_for_gpu(); };
  return backend().waits_for_gpu() || !behind_gates_.empty() || !on_stream_.empty() ||
         to_unpack_.find(unpacks) != nullptr;
}

bool Channel::uses(Bytes memory) {
  const auto holds = [&](const std::byte* start) { return address_in(memory, start); };
  const auto is_user = [&](Request& request) {
    if (request.kind != Request::Kind::transfers || request.done()) return false;
    const auto is_in_it = [&](const Transfer& transfer) {
      return transfer.bytes > 0 && holds(transfer.data);
    };
    return std::any_of(request.sends.begin(), request.sends.end(), is_in_it) ||
           std::any_of(request.receives.begin(), request.receives.end(), is_in_it) ||
           request.views.has_view_in(memory);
  };
  const auto runs_on_it = [&](const Run& run) {
    const CollectiveArguments& arguments = run.collective->arguments;
    const Call& call = arguments.call;
    return holds(first_used(arguments.in, call.in_blocks, call.dtype)) ||
           holds(first_used(arguments.out, call.out_blocks, call.dtype));
  };
  return backend().queue().find(runs_on_it) != nullptr || requests.find(is_user) != nullptr;
}

const Failure& Channel::report_failure() {
  if (std::exchange(failure_reported_, true)) return context_.failure;
  resources_.journal.flush();
  const std::string calls =
      resources_.journal.recent_calls(&context_, logs(DebugLevel::info) ? 32 : 4, "  ");
  if (prints_recent_calls && context_.failure.status != FERRY_ERR_INVALID && !calls.empty()) {
    warn(join("\"", context_.name, "\" has failed; the last calls of its rank ", context_.rank,
              ":\n", calls.substr(0, calls.size() - 1)));
  }
  return context_.failure;
}

bool Channel::query_if_stalled() {
  const uint64_t call = context_.calls.started();
  const bool stalled =
      std::exchange(call_last_seen_, call) == call && call != context_.calls.finished;
  if (!stalled) return false;
  backend().for_each_awaited_rank([&](int rank) { resources_.health.queries.ask(context_, rank); });
  return true;
}

// A transfer that is never posted keeps an outcome that counts as aborted.
void Channel::start_transfers(Request& request) {
  request.posted = true;
  for (Send& send : request.sends) {
    if (!context_.failure) resources_.messenger.post(send);
  }
  for (Receive& receive : request.receives) {
    if (!context_.failure) resources_.messenger.post(receive);
  }
}

}  // namespace ferry
