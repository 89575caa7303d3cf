// Posting sends and receives, and probing.
#include "comm/communicator.hpp"
#include "comm/requests.hpp"
#include "message/shortcut.hpp"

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
  receive.any_tag = operation.tag == FERRY_ANY_TAG;
  receive.posting = 0;
  receive.report = operation.got;
  return receive;
}

}  // namespace

[[gnu::always_inline]] inline void Communicator::note_beginning(const ferry_p2p& operation,
                                                                Bookmark& mark) {
  channel_.note_beginning(mark,
                          {{operation.count, operation.peer, static_cast<uint32_t>(operation.tag),
                            Operation::point_to_point, static_cast<uint8_t>(operation.dtype)},
                           0,
                           context().id,
                           operation.kind == FERRY_SEND ? CallKind::send : CallKind::recv},
                          operation.peer != FERRY_NO_PEER ? bytes_in(operation) : 0);
}

[[gnu::always_inline]] inline void Communicator::note_beginning(
    std::span<const ferry_p2p> operations, Bookmark& mark) {
  if (operations.size() == 1) return note_beginning(operations[0], mark);
  uint64_t bytes = 0;
  for (const ferry_p2p& operation : operations) {
    if (operation.peer != FERRY_NO_PEER) bytes += bytes_in(operation);
  }
  channel_.note_beginning(mark, {{operations.size()}, 0, context().id, CallKind::batch}, bytes);
}

// With one named rank, on host memory, and with nothing to hold it up or to time it. Sets
// `location` if it had to ask the driver.
[[gnu::always_inline]] inline bool Communicator::is_plain(const ferry_p2p& operation,
                                                          std::optional<Location>& location) const {
  if (operation.peer < 0 || channel_.has_unposted_transfers() ||
      engine_.workshop().journal.is_observed()) {
    return false;
  }
  return !sees_cuda() || !follows_stream(location.emplace(locate_buffer(operation)));
}

// Of a plain operation. Gives whether all of it is done. If not, none of it is.
[[gnu::always_inline]] inline bool Communicator::take_shortcut(const ferry_p2p& operation,
                                                               bool blocking) {
  const Shortcut shortcut(engine_.exchange());
  Peer* peer = shortcut.neighbour(context(), operation.peer);
  if (peer == nullptr) return false;
  auto* const data = static_cast<std::byte*>(operation.buffer);
  const size_t bytes = bytes_in(operation);
  const auto tag = static_cast<uint32_t>(operation.tag);
  const auto dtype = static_cast<uint8_t>(operation.dtype);

  if (operation.kind == FERRY_SEND) {
    const Envelope envelope{.size = bytes,
                            .context = context().member(operation.peer).context,
                            .source = rank(),
                            .dtype = dtype};
    if (!Shortcut::suits(*peer, bytes) || !shortcut.send(*peer, envelope, tag, data)) return false;
  } else {
    const auto fits = [&](const Envelope& envelope) {
      return !envelope.collective() && envelope.context == context().id &&
             envelope.source == operation.peer && envelope.dtype == dtype &&
             envelope.size <= bytes && (envelope.tag == tag || operation.tag == FERRY_ANY_TAG);
    };
    const auto take = [&](const Envelope& envelope, Bytes payload) {
      plain_copy(data, payload.data(), payload.size());
      if (operation.got != nullptr) *operation.got = report_of(envelope, FERRY_OK);
    };
    if (!context().posted_for_any_source.empty() ||
        !shortcut.receive(*peer, false, bytes, blocking && engine_.may_spin(), fits, take)) {
      return false;
    }
  }
  return true;
}

void Communicator::run(const ferry_p2p& operation) {
  std::optional<Location> location;
  if (!is_plain(operation, location) || !take_shortcut(operation, true)) {
    return finish(engine_, post_transfers({&operation, 1}, {}, location));
  }
  Bookmark mark;
  note_beginning(operation, mark);
  channel_.note_end(mark, FERRY_OK);
}

Request& Communicator::post(const ferry_p2p& operation) {
  std::optional<Location> location;
  if (!is_plain(operation, location)) return post_transfers({&operation, 1}, {}, location);
  Draft draft(engine_, channel_, Request::Kind::transfers);
  Request& request = *draft;
  request.cancellable = operation.kind == FERRY_RECV;
  const bool done = take_shortcut(operation, false);
  note_beginning(operation, request.bookmark);
  if (done) return draft.posted();
  const auto start = [&](auto& transfer) __attribute__((always_inline)) {
    channel_.start_lone_transfer(request, transfer);
    engine_.wake_sleepers();
  };
  if (operation.kind == FERRY_SEND) {
    start(add_send(request, context(), operation, false));
  } else {
    start(add_receive(request, context(), operation, false));
  }
  return draft.posted();
}

Request& Communicator::post_transfers(std::span<const ferry_p2p> operations,
                                      std::span<const View* const> views,
                                      const std::optional<Location>& known_location) {
  Draft draft(engine_, channel_, Request::Kind::transfers);
  Request& request = *draft;
  const bool cuda = sees_cuda();
  const bool busy = operations.size() > 1;
  if (!views.empty()) {  // the staging points at the transfers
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
      request.staging.add(transfer, *views[i], sends ? Direction::pack : Direction::unpack);
    }
    if (!cuda) continue;
    if (transfer.bytes > 0)
      transfer.location = known_location ? *known_location : locate(transfer.data);
    request.gates.cover(engine_.workshop().gpus, stream, transfer.location);
    if (!views.empty() && views[i] != nullptr) {
      request.gates.cover_kernels(engine_.workshop().gpus, transfer.location);
    }
  }
  if (!views.empty())
    request.staging.take_buffers(engine_.workshop().scratch, engine_.workshop().gpus);
  request.cancellable = operations.size() == 1 && operations[0].kind == FERRY_RECV;
  note_beginning(operations, request.bookmark);
  engine_.post_transfers(request);
  return draft.posted();
}

std::optional<Envelope> Communicator::probe(int peer, int tag, bool wait) {
  Exchange& exchange = engine_.exchange();
  // A receive that still waits for its stream may be the one to get the message.
  const auto arrived = [&] {
    return channel_.has_unposted_transfers() ? nullptr : exchange.probe(context(), peer, tag);
  };
  if (wait) {
    wait_until(
        engine_, channel_,
        [&] { return context().failure || arrived() || (engine_.look_around() && arrived()); },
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
  const Envelope* envelope = arrived();
  return envelope != nullptr ? std::optional(*envelope) : std::nullopt;
}

}  // namespace ferry
