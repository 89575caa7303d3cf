// Posting sends and receives, and probing.
#include "comm/communicator.hpp"
#include "comm/requests.hpp"

namespace ferry {

inline void Communicator::note_beginning(Request& request, std::span<const ferry_p2p> operations) {
  JournalEntry entry{{operations.size()}, 0, context().id, CallKind::batch};
  uint64_t bytes = 0;
  for (const ferry_p2p& operation : operations) {
    if (operation.peer != FERRY_NO_PEER) bytes += operation.count * element_bytes(operation.dtype);
  }
  if (operations.size() == 1) {
    const ferry_p2p& only = operations[0];
    entry.kind = only.kind == FERRY_SEND ? CallKind::send : CallKind::recv;
    entry.call = {only.count, only.peer, static_cast<uint32_t>(only.tag), Operation::point_to_point,
                  static_cast<uint8_t>(only.dtype)};
  }
  channel_.note_beginning(request.bookmark, entry, bytes);
}

Request& Communicator::post(std::span<const ferry_p2p> operations,
                            std::span<const View* const> views) {
  Draft draft(engine_, channel_, Request::Kind::transfers);
  Request& request = *draft;
  const bool cuda = sees_cuda();
  const auto describe = [&](Transfer& transfer, const ferry_p2p& operation) {
    transfer.context = &context();
    transfer.open_count = &request.open_transfers;
    transfer.data = static_cast<std::byte*>(operation.buffer);
    transfer.bytes = operation.count * element_bytes(operation.dtype);
    transfer.rank = operation.peer;
    transfer.owner_busy = operations.size() > 1;
    transfer.envelope.tag = static_cast<uint32_t>(operation.tag);
    transfer.envelope.dtype = static_cast<uint8_t>(operation.dtype);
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
      describe(request.sends.emplace_back(), operation);
    } else {
      Receive& receive = request.receives.emplace_back();
      describe(receive, operation);
      receive.any_tag = operation.tag == FERRY_ANY_TAG;
      request.reports.push_back(operation.got);
    }
  }
  if (!views.empty())
    request.staging.take_buffers(engine_.workshop().scratch, engine_.workshop().gpus);
  request.cancellable = operations.size() == 1 && operations[0].kind == FERRY_RECV;
  note_beginning(request, operations);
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
