#include "engine/request.hpp"

#include "engine/channel.hpp"

namespace ferry {
namespace {

ferry_status status_of(const Transfer& transfer) {
  if (transfer.outcome == Outcome::delivered) return FERRY_OK;
  return transfer.outcome == Outcome::truncated ? FERRY_ERR_TRUNCATED
                                                : transfer.context->failure.status;
}

ferry_message report_of(const Receive& receive) {
  const ferry_status status = status_of(receive);
  if (status != FERRY_OK && status != FERRY_ERR_TRUNCATED) {
    return {receive.rank, FERRY_ANY_TAG, 0, status, {}};
  }
  return ferry::report_of(receive.envelope, status);
}

Failure truncation(const Receive& receive) {
  const Envelope& message = receive.envelope;
  const size_t width = element_bytes(message.dtype);
  return {FERRY_ERR_TRUNCATED, join("the message from rank ", message.source, " with tag ",
                                    message.tag, " on \"", receive.context->name, "\" has ",
                                    message.size / width, " ", dtype_name(message.dtype),
                                    ", but its receive has room for ", receive.bytes / width)};
}

// Gives whether it was aborted.
[[gnu::cold, gnu::noinline]] bool note_shortfall(Request& request, const Receive& receive) {
  if (receive.outcome != Outcome::truncated) return true;
  if (!request.failure) request.failure = truncation(receive);
  return false;
}

[[gnu::cold, gnu::noinline]] void note_failed_communicator(Request& request) {
  Channel& channel = *request.channel;
  channel.note_end(request.mark, channel.context().failure.status);
  request.failure = channel.report_failure();
}

}  // namespace

void Request::conclude() {
  bool aborted = kind == Kind::collective && run.outcome == Outcome::aborted;
  for (const Send& send : sends) aborted |= send.outcome != Outcome::delivered;
  for (const Receive& receive : receives) {
    if (receive.report != nullptr) *receive.report = report_of(receive);
    if (receive.outcome != Outcome::delivered) aborted |= note_shortfall(*this, receive);
  }
  if (!plain && !views.empty()) views.release(channel->context().settled());
  if (aborted) {
    note_failed_communicator(*this);
  } else {
    channel->note_end(mark, failure.status);
  }
  if (!plain && continuation != nullptr) std::exchange(continuation, nullptr)->follow(*this);
  Linked<>::unlink();
  channel = nullptr;
}

}  // namespace ferry
