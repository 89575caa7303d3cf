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

}  // namespace

void Request::conclude() {
  bool aborted = kind == Kind::collective && collective.outcome == Outcome::aborted;
  if (kind == Kind::transfers) {
    for (const Send& send : sends) aborted |= send.outcome != Outcome::delivered;
    for (const ReportedReceive& receive : receives) {
      if (receive.report != nullptr) *receive.report = report_of(receive);
      if (receive.outcome == Outcome::truncated) {
        if (!failure) failure = truncation(receive);
      } else {
        aborted |= receive.outcome != Outcome::delivered;
      }
    }
  }
  if (!staging.empty()) staging.release(channel->context().settled());
  channel->note_end(bookmark, aborted ? channel->context().failure.status : failure.status);
  if (aborted) failure = channel->report_failure();
  if (sequel != nullptr) std::exchange(sequel, nullptr)->follow(*this);
  leave_channel();
}

}  // namespace ferry
