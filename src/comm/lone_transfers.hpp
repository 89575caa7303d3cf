// A single send or receive. This is inline, since calls would be a good part of a short one's time.
#pragma once

#include "comm/communicator.hpp"
#include "comm/requests.hpp"

namespace ferry {

[[gnu::always_inline]] inline size_t bytes_in(const ferry_p2p& operation) {
  return operation.count * element_bytes(operation.dtype);
}

[[gnu::always_inline]] inline Location locate_buffer(const ferry_p2p& operation) {
  return operation.count > 0 ? locate(operation.buffer) : Location{};
}

[[gnu::always_inline]] inline Envelope envelope_of(const Context& context, const ferry_p2p& send) {
  return {.dtype = static_cast<uint8_t>(send.dtype),
          .tag = static_cast<uint32_t>(send.tag),
          .context = context.member(send.peer).context,
          .source = context.rank,
          .size = bytes_in(send)};
}

[[gnu::always_inline]] inline bool takes_tag(const ferry_p2p& receive, uint32_t tag) {
  return tag == static_cast<uint32_t>(receive.tag) ||
         (receive.tag == FERRY_ANY_TAG && !is_group_tag(tag));
}

[[gnu::always_inline]] inline bool has_room_for(const ferry_p2p& receive, const Envelope& message) {
  return message.dtype == receive.dtype && message.size <= bytes_in(receive);
}

// The transfer may have been used before.
[[gnu::always_inline]] inline void describe(Transfer& transfer, Request& request, Context& context,
                                            const ferry_p2p& operation, bool busy) {
  transfer.context = &context;
  transfer.open_count = &request.open_transfers;
  transfer.data = static_cast<std::byte*>(operation.buffer);
  transfer.bytes = bytes_in(operation);
  transfer.view = nullptr;
  transfer.location = {};
  transfer.rank = operation.peer;
  transfer.owner_busy = busy;
  transfer.envelope.tag = static_cast<uint32_t>(operation.tag);
  transfer.envelope.dtype = static_cast<uint8_t>(operation.dtype);
  transfer.outcome = Outcome::open;
}

[[gnu::always_inline]] inline Send& add_send(Request& request, Context& context,
                                             const ferry_p2p& operation, bool busy) {
  Send& send = request.sends.add();
  describe(send, request, context, operation, busy);
  send.synchronous = false;
  return send;
}

[[gnu::always_inline]] inline Receive& add_receive(Request& request, Context& context,
                                                   const ferry_p2p& operation, bool busy) {
  Receive& receive = request.receives.add();
  describe(receive, request, context, operation, busy);
  receive.report = operation.got;
  return receive;
}

[[gnu::always_inline]] inline void Communicator::note_beginning(const ferry_p2p& operation,
                                                                JournalMark& mark) {
  channel_.note_beginning(mark,
                          {{operation.count, operation.peer, static_cast<uint32_t>(operation.tag),
                            Operation::point_to_point, static_cast<uint8_t>(operation.dtype)},
                           0,
                           context().id,
                           operation.kind == FERRY_SEND ? CallKind::send : CallKind::recv},
                          operation.peer != FERRY_NO_PEER ? bytes_in(operation) : 0);
}

// With one named rank, on host memory, and with nothing to hold it up. Sets `location`
// if it had to ask the driver.
[[gnu::always_inline]] inline bool Communicator::is_plain(const ferry_p2p& operation,
                                                          std::optional<Location>& location) const {
  if (operation.peer < 0 || channel_.has_unposted_transfers()) return false;
  return !sees_cuda() || !follows_stream(location.emplace(locate_buffer(operation)));
}

// The fast path, for a plain operation. Gives whether all of it is done. If not, none of it is.
[[gnu::always_inline]] inline bool Communicator::transfer_at_once(const ferry_p2p& operation,
                                                                  bool blocking) {
  Messenger& messenger = engine_.messenger();
  const bool sends = operation.kind == FERRY_SEND;
  const size_t bytes = bytes_in(operation);
  Peer* peer = messenger.neighbour(context(), operation.peer);
  if (peer == nullptr) return false;
  auto* const data = static_cast<std::byte*>(operation.buffer);
  const auto tag = static_cast<uint32_t>(operation.tag);
  if (sends) {
    return EagerPath::goes_whole(*peer, bytes) &&
           messenger.eager().send_whole(*peer, envelope_of(context(), operation), tag, data);
  }
  // Earlier receives come first. Once they have their messages, a window of receives keeps up.
  if (peer->open_transfers > 0) {
    engine_.catch_up_with(*peer);
    if (context().failure || (peer->open_transfers > 0 && !blocking)) return false;
  }
  const auto fits = [&](const Envelope& envelope) __attribute__((always_inline)) {
    return !envelope.collective() && envelope.context == context().id &&
           envelope.source == operation.peer && has_room_for(operation, envelope) &&
           takes_tag(operation, envelope.tag);
  };
  const auto take = [&](const Envelope& envelope, Bytes payload, Stores stores)
      __attribute__((always_inline)) {
    copy_with(stores, data, payload.data(), payload.size());
    if (operation.got != nullptr) *operation.got = report_of(envelope, FERRY_OK);
  };
  return messenger.receive_whole(context(), *peer, {.source = operation.peer, .size = bytes}, tag,
                                 blocking && engine_.may_spin(), fits, take);
}

// `attempt` may do all of it, once it is in the journal.
template <typename Attempt>
[[gnu::always_inline]] inline Request& Communicator::post_plain(const ferry_p2p& operation,
                                                                Attempt attempt) {
  UnpostedRequest unposted(engine_, channel_, Request::Kind::transfers);
  Request& request = *unposted;
  request.plain = true;
  request.cancellable = operation.kind == FERRY_RECV;
  note_beginning(operation, request.mark);
  if (attempt()) return unposted.posted();
  if (context().failure) {  // in catching up
    channel_.note_end(request.mark, context().failure.status);
    throw_failure();
  } else if (operation.kind == FERRY_SEND) {
    channel_.start_lone_transfer(request, add_send(request, context(), operation, false));
  } else {
    channel_.start_lone_transfer(request, add_receive(request, context(), operation, false));
  }
  engine_.wake_sleepers();
  return unposted.posted();
}

[[gnu::always_inline]] inline bool Communicator::finish_at_once(const ferry_p2p& operation,
                                                                bool blocking) {
  if (!transfer_at_once(operation, blocking)) return false;
  JournalMark mark;
  note_beginning(operation, mark);
  channel_.note_end(mark, FERRY_OK);
  return true;
}

// The calls that are out of line get copies, so that the operation can stay in registers.
[[gnu::always_inline]] inline void Communicator::run(const ferry_p2p& operation) {
  std::optional<Location> location;
  const bool plain = is_plain(operation, location);
  if (!plain || engine_.resources().journal.is_observed()) [[unlikely]]
    return ferry::finish(engine_, post_unusual(ferry_p2p(operation), plain, location, true));
  if (!finish_at_once(operation, true))
    ferry::finish(engine_, post_plain(operation, [] { return false; }));
}

[[gnu::always_inline]] inline uint64_t Communicator::post(const ferry_p2p& operation) {
  std::optional<Location> location;
  const bool plain = is_plain(operation, location);
  if (!plain || engine_.resources().journal.is_observed()) [[unlikely]]
    return post_unusual(ferry_p2p(operation), plain, location, false).handle;
  const uint64_t receipt = engine_.requests().receipt_for(
      operation.kind == FERRY_RECV, [&]() __attribute__((always_inline)) {
        return finish_at_once(operation, false);
      });
  return receipt != 0 ? receipt : post_plain(operation, [] { return false; }).handle;
}

}  // namespace ferry
