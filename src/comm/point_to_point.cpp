// Posting sends and receives, and probing.
#include "comm/communicator.hpp"
#include "comm/requests.hpp"

namespace ferry {
namespace {

size_t bytes_in(const ferry_p2p& operation) {
  return operation.count * element_bytes(operation.dtype);
}

Location locate_buffer(const ferry_p2p& operation) {
  return operation.count > 0 ? locate(operation.buffer) : Location{};
}

// The transfer may have been used before.
[[gnu::always_inline]] inline void describe(Transfer& transfer, Request& request, Context& context,
                                            const ferry_p2p& operation, bool busy) {
  transfer.context = &context;
  transfer.open_count = &request.open_transfers;
  transfer.data = static_cast<std::byte*>(operation.buffer);
  transfer.bytes = bytes_in(operation);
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
  return send;
}

[[gnu::always_inline]] inline Receive& add_receive(Request& request, Context& context,
                                                   const ferry_p2p& operation, bool busy) {
  Receive& receive = request.receives.add();
  describe(receive, request, context, operation, busy);
  receive.report = operation.got;
  return receive;
}

}  // namespace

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

[[gnu::always_inline]] inline void Communicator::note_beginning(
    std::span<const ferry_p2p> operations, JournalMark& mark) {
  if (operations.size() == 1) return note_beginning(operations[0], mark);
  uint64_t bytes = 0;
  for (const ferry_p2p& operation : operations) {
    if (operation.peer != FERRY_NO_PEER) bytes += bytes_in(operation);
  }
  channel_.note_beginning(mark, {{operations.size()}, 0, context().id, CallKind::batch}, bytes);
}

// With one named rank, on host memory, and with nothing to hold it up. Sets
// `location` if it had to ask the driver.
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
  Peer* peer = messenger.whole_message_peer(context(), operation.peer, sends ? bytes : 0);
  if (peer == nullptr) return false;
  auto* const data = static_cast<std::byte*>(operation.buffer);
  const auto tag = static_cast<uint32_t>(operation.tag);
  const auto dtype = static_cast<uint8_t>(operation.dtype);
  if (sends) {
    const Envelope envelope{.dtype = dtype,
                            .context = context().member(operation.peer).context,
                            .source = rank(),
                            .size = bytes};
    return messenger.eager().send_whole(*peer, envelope, tag, data);
  }
  // The next message is probably for an earlier receive, and looking would slow its sender down.
  if (!blocking && peer->open_transfers > 0) return false;
  const auto fits = [&](const Envelope& envelope) {
    return !envelope.collective() && envelope.context == context().id &&
           envelope.source == operation.peer && envelope.dtype == dtype && envelope.size <= bytes &&
           (envelope.tag == tag || operation.tag == FERRY_ANY_TAG);
  };
  const auto take = [&](const Envelope& envelope, Bytes payload) {
    plain_copy(data, payload.data(), payload.size());
    if (operation.got != nullptr) *operation.got = report_of(envelope, FERRY_OK);
  };
  return messenger.receive_whole(context(), *peer, {.source = operation.peer, .size = bytes}, tag,
                                 blocking && engine_.may_spin(), fits, take);
}

[[gnu::always_inline]] inline Request& Communicator::post_plain(const ferry_p2p& operation,
                                                                bool blocking) {
  UnpostedRequest unposted(engine_, channel_, Request::Kind::transfers);
  Request& request = *unposted;
  request.cancellable = operation.kind == FERRY_RECV;
  note_beginning(operation, request.mark);
  if (transfer_at_once(operation, blocking)) return unposted.posted();
  if (operation.kind == FERRY_SEND) {
    channel_.start_lone_transfer(request, add_send(request, context(), operation, false));
  } else {
    channel_.start_lone_transfer(request, add_receive(request, context(), operation, false));
  }
  engine_.wake_sleepers();
  return unposted.posted();
}

void Communicator::run(const ferry_p2p& operation) {
  std::optional<Location> location;
  if (!is_plain(operation, location))
    return ferry::finish(engine_, post_transfers({&operation, 1}, {}, location));
  // A call that is timed goes into the journal before it starts, which takes a request.
  const bool timed = engine_.resources().journal.is_observed();
  if (timed || !transfer_at_once(operation, true))
    return ferry::finish(engine_, post_plain(operation, timed));
  JournalMark mark;
  note_beginning(operation, mark);
  channel_.note_end(mark, FERRY_OK);
}

Request& Communicator::post(const ferry_p2p& operation) {
  std::optional<Location> location;
  if (!is_plain(operation, location)) return post_transfers({&operation, 1}, {}, location);
  return post_plain(operation, false);
}

Request& Communicator::post_transfers(std::span<const ferry_p2p> operations,
                                      std::span<const View* const> views,
                                      const std::optional<Location>& known_location) {
  UnpostedRequest unposted(engine_, channel_, Request::Kind::transfers);
  Request& request = *unposted;
  const bool cuda = sees_cuda();
  const bool busy = operations.size() > 1;
  if (!views.empty()) {  // the views point at the transfers
    request.sends.reserve(operations.size());
    request.receives.reserve(operations.size());
  }
  for (size_t i = 0; i < operations.size(); ++i) {
    const ferry_p2p& operation = operations[i];
    if (operation.peer == FERRY_NO_PEER) {
      if (operation.got != nullptr) *operation.got = no_peer_report;
      continue;
    }
    const bool sends = operation.kind == FERRY_SEND;
    Transfer& transfer = sends
                             ? static_cast<Transfer&>(add_send(request, context(), operation, busy))
                             : add_receive(request, context(), operation, busy);
    if (!views.empty() && views[i] != nullptr) {
      request.views.add(transfer, *views[i], sends ? Direction::pack : Direction::unpack);
    }
    if (!cuda) continue;
    if (transfer.bytes > 0)
      transfer.location = known_location ? *known_location : locate(transfer.data);
    request.gates.cover(gpus(), stream, transfer.location);
    if (!views.empty() && views[i] != nullptr) {
      request.gates.cover_kernels(gpus(), transfer.location);
    }
  }
  if (!views.empty()) request.views.take_buffers(scratch(), gpus());
  request.cancellable = operations.size() == 1 && operations[0].kind == FERRY_RECV;
  note_beginning(operations, request.mark);
  channel_.enqueue_transfers(request);
  engine_.advance(channel_);
  return unposted.posted();
}

std::optional<Envelope> Communicator::probe(int peer, int tag, bool wait) {
  const Envelope wanted{.tag = static_cast<uint32_t>(tag)};
  // A receive that still waits for its stream may be the one to get the message.
  const auto arrived = [&]() -> const Unexpected* {
    if (channel_.has_unposted_transfers()) return nullptr;
    return engine_.messenger().matcher.find_message(context(), peer, wanted);
  };
  if (wait) {
    wait_until(
        engine_, channel_,
        [&] { return context().failure || arrived() || (engine_.sweep() && arrived()); },
        [&] {
          return Stall{transfer_title("probe", context(), tag),
                       {peer},
                       false,
                       {{&context(), peer, "probe", tag}}};
        });
  } else if (arrived() == nullptr) {
    const Channel::Visit visit(channel_);
    engine_.poll_once();
  }
  check_usable();
  const Unexpected* message = arrived();
  return message != nullptr ? std::optional(message->envelope) : std::nullopt;
}

}  // namespace ferry
