// Posting sends and receives, and probing.
#include "comm/communicator.hpp"
#include "comm/requests.hpp"
#include "message/shortcut.hpp"

namespace ferry {
namespace {

size_t bytes_in(const ferry_p2p& operation) {
  return operation.count * element_bytes(operation.dtype);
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

inline void Communicator::note_beginning(std::span<const ferry_p2p> operations, Bookmark& mark) {
  if (operations.size() == 1) return note_beginning(operations[0], mark);
  uint64_t bytes = 0;
  for (const ferry_p2p& operation : operations) {
    if (operation.peer != FERRY_NO_PEER) bytes += bytes_in(operation);
  }
  channel_.note_beginning(mark, {{operations.size()}, 0, context().id, CallKind::batch}, bytes);
}

// Gives whether all of it is done. If not, none of it is.
[[gnu::always_inline]] inline bool Communicator::take_shortcut(const ferry_p2p& operation,
                                                               bool blocking) {
  if (operation.peer < 0 || channel_.has_unposted_transfers() || sees_cuda() ||
      engine_.workshop().journal.is_observed()) {
    return false;
  }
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
  Bookmark mark;
  note_beginning(operation, mark);
  channel_.note_end(mark, FERRY_OK);
  return true;
}

void Communicator::run(const ferry_p2p& operation) {
  if (!take_shortcut(operation, true)) finish(engine_, post({&operation, 1}));
}

Request& Communicator::post(const ferry_p2p& operation) {
  Draft draft(engine_, channel_, Request::Kind::transfers);
  Request& request = *draft;
  if (take_shortcut(operation, false)) {
    request.cancellable = operation.kind == FERRY_RECV;
    request.leave_channel();
  } else {
    post(request, {&operation, 1}, {});
  }
  return draft.posted();
}

Request& Communicator::post(std::span<const ferry_p2p> operations,
                            std::span<const View* const> views) {
  Draft draft(engine_, channel_, Request::Kind::transfers);
  post(*draft, operations, views);
  return draft.posted();
}

[[gnu::always_inline]] inline void Communicator::post(Request& request,
                                                      std::span<const ferry_p2p> operations,
                                                      std::span<const View* const> views) {
  const bool cuda = sees_cuda();
  const auto describe = [&](Transfer & transfer, const ferry_p2p& operation)
      __attribute__((always_inline)) {
    transfer.context = &context();
    transfer.open_count = &request.open_transfers;
    transfer.data = static_cast<std::byte*>(operation.buffer);
    transfer.bytes = bytes_in(operation);
    transfer.location = {};
    transfer.rank = operation.peer;
    transfer.owner_busy = operations.size() > 1;
    transfer.envelope.tag = static_cast<uint32_t>(operation.tag);
    transfer.envelope.dtype = static_cast<uint8_t>(operation.dtype);
    transfer.outcome = Outcome::open;
    if (const View* view =
            views.empty() ? nullptr : views[size_t(&operation - operations.data())]) {
      request.staging.add(transfer, *view,
                          operation.kind == FERRY_SEND ? Direction::pack : Direction::unpack);
    }
    if (!cuda) return;
    if (transfer.bytes > 0) transfer.location = locate(transfer.data);
    request.gates.cover(engine_.workshop().gpus, stream, transfer.location);
  };
  if (!views.empty()) {  // the staging points at the transfers
    request.sends.reserve(operations.size());
    request.receives.reserve(operations.size());
  }
  for (const ferry_p2p& operation : operations) {
    if (operation.peer == FERRY_NO_PEER) {
      if (operation.got != nullptr) *operation.got = no_peer_report;
    } else if (operation.kind == FERRY_SEND) {
      describe(request.sends.add(), operation);
    } else {
      ReportedReceive& receive = request.receives.add();
      describe(receive, operation);
      receive.any_tag = operation.tag == FERRY_ANY_TAG;
      receive.report = operation.got;
    }
  }
  if (!views.empty())
    request.staging.take_buffers(engine_.workshop().scratch, engine_.workshop().gpus);
  request.cancellable = operations.size() == 1 && operations[0].kind == FERRY_RECV;
  note_beginning(operations, request.bookmark);
  engine_.post_transfers(request, cuda || !views.empty());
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
          return Stall{transfer_title("probe", context(), tag), {peer}};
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
