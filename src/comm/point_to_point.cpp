// Posting batches of sends and receives, and probing.
#include "comm/short_batch.hpp"

namespace ferry {

[[gnu::always_inline]] inline void Communicator::note_beginning(
    std::span<const ferry_p2p> operations, JournalMark& mark) {
  if (operations.size() == 1) return note_beginning(operations[0], mark);
  uint64_t bytes = 0;
  for (const ferry_p2p& operation : operations) {
    if (operation.peer != FERRY_NO_PEER) bytes += bytes_in(operation);
  }
  channel_.note_beginning(mark, {{operations.size()}, 0, context().id, CallKind::batch}, bytes);
}

// A call that is timed takes the fast path too, but must be in the journal before it starts.
Request& Communicator::post_unusual(const ferry_p2p& operation, bool plain,
                                    std::optional<Location> location, bool blocking) {
  if (!plain) return post_transfers({&operation, 1}, {}, location, sees_cuda());
  return post_plain(operation, [&] { return transfer_at_once(operation, blocking); });
}

Request* Communicator::start_batch(std::span<const ferry_p2p> operations, bool blocking) {
  const auto needs_gate = [&](const ferry_p2p& operation) {
    return operation.peer != FERRY_NO_PEER && follows_stream(locate_buffer(operation));
  };
  if (channel_.has_unposted_transfers() ||
      (sees_cuda() && std::ranges::any_of(operations, needs_gate))) {
    return &post(operations);
  }
  // If there is no room for a request, the batch is refused before any of it is sent.
  engine_.requests().discard(engine_.requests().open(channel_, Request::Kind::transfers));
  HeadStart start;
  if (engine_.resources().journal.is_observed()) note_beginning(operations, start.mark);
  try {
    start.done = ShortBatch(engine_, context(), operations).run(blocking);
    if (!blocking || start.done != ShortBatch::all)
      return &post_transfers(operations, {}, std::nullopt, false, false, &start);
  } catch (...) {
    channel_.fail_for_exception();  // since some of it may have been sent
    if (start.mark.observed) channel_.note_end(start.mark, context().failure.status);
    throw;
  }
  if (!start.mark.observed) note_beginning(operations, start.mark);
  channel_.note_end(start.mark, FERRY_OK);
  return nullptr;
}

Request& Communicator::post_transfers(std::span<const ferry_p2p> operations,
                                      std::span<const View* const> views,
                                      const std::optional<Location>& known_location, bool cuda,
                                      bool synchronous, const HeadStart* start) {
  UnpostedRequest unposted(engine_, channel_, Request::Kind::transfers);
  Request& request = *unposted;
  request.gates.clear();
  const bool busy = operations.size() > 1;
  if (!views.empty()) {  // the views point at the transfers
    request.sends.reserve(operations.size());
    request.receives.reserve(operations.size());
  }
  uint64_t done = start != nullptr ? start->done : 0;
  for (size_t i = 0; i < operations.size(); ++i, done >>= 1) {
    if ((done & 1) != 0) continue;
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
      const bool shares_memory = operation.peer != FERRY_ANY_SOURCE &&
                                 engine_.messenger().links.to(context(), operation.peer).neighbour;
      request.views.add(transfer, *views[i], sends ? Direction::pack : Direction::unpack,
                        shares_memory);
    }
    if (!cuda) continue;
    if (transfer.bytes > 0)
      transfer.location = known_location ? *known_location : locate(transfer.data);
    request.gates.cover(gpus(), stream, transfer.location);
    if (!views.empty() && views[i] != nullptr) {
      request.gates.cover_kernels(gpus(), transfer.location);
    }
  }
  const auto is_own = [&](const Transfer& transfer) { return transfer.rank == rank(); };
  const bool receives_own = std::any_of(request.receives.begin(), request.receives.end(), is_own);
  for (Send& send : request.sends) {
    // An announced message to the same rank is copied once, and an eager one twice.
    send.synchronous = synchronous || (receives_own && is_own(send) && send.bytes >= 8 * KiB);
  }
  if (!views.empty()) request.views.take_buffers(scratch(), gpus());
  request.cancellable = operations.size() == 1 && operations[0].kind == FERRY_RECV;
  if (start != nullptr && start->mark.observed) {
    request.mark = start->mark;
  } else {
    note_beginning(operations, request.mark);
  }
  channel_.enqueue_transfers(request);
  engine_.advance(channel_);
  return unposted.posted();
}

void Communicator::exchange_on_host(std::span<const ferry_p2p> operations) {
  ferry::finish(engine_, post_transfers(operations, {}, std::nullopt, false));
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
