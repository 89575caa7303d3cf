// Brings receives and messages together, checks each pair, and starts its payload's path.
#include "message/messenger.hpp"

namespace ferry {
namespace {

bool agree(const Receive& receive, const Envelope& message) {
  const Envelope& wanted = receive.envelope;
  if (message.collective()) {
    return message.tag == wanted.tag && message.size == receive.bytes &&
           message.signature() == wanted.signature();
  }
  return message.dtype == wanted.dtype || wanted.dtype == FERRY_BYTE ||
         (message.dtype == FERRY_BYTE && message.size % element_bytes(wanted.dtype) == 0);
}

}  // namespace

// The two have matched, and have left the matcher. Checks that they agree, and starts the payload.
[[gnu::always_inline]] inline void Messenger::accept(Receive& receive, const Arrival& arrival) {
  const Envelope& message = arrival.envelope;
  if (receive.peer == nullptr) transfers_.attach(receive, arrival.peer);
  receive.state = State::storing;
  if (!agree(receive, message) &&
      !receive.context->takes_as_short_block(receive.envelope, receive.envelope.tag, receive.bytes,
                                             message)) [[unlikely]] {
    observer->on_mismatch(receive, message);
    return turn_away(arrival);
  }
  receive.id = arrival.id;
  receive.moved = 0;
  receive.fused = false;
  receive.stamp = {};
  receive.envelope.size = message.size;
  receive.envelope.source = message.source;
  receive.envelope.tag = message.tag;
  if (message.size > receive.bytes) [[unlikely]] {
    transfers_.finish(receive, Outcome::truncated);
    return turn_away(arrival);
  }
  if (message.size >= shortest_long_copy) start_long_copy(receive, arrival);
  if (message.kind != Kind::eager) return start_path(receive, arrival);
  if (arrival.payload.size() < message.size) transfers_.track(receive);
  eager_.return_credit(arrival.peer, message.size);
  stream_.store(receive, arrival.payload);
}

void Messenger::post(Receive& receive) {
  Context& context = *receive.context;
  Unexpected* message = matcher.find_message(context, receive.rank, receive.envelope);
  Peer* peer = receive.rank != FERRY_ANY_SOURCE ? &links.to(context, receive.rank) : nullptr;
  if (message == nullptr) matcher.add(receive);
  receive.outcome = Outcome::open;
  receive.state = State::posted;
  receive.peer = nullptr;
  Transfers::open(receive);
  if (peer != nullptr) transfers_.attach(receive, *peer);
  if (message == nullptr) return;
  matcher.remove(*message);
  accept(receive, message->arrival());
  matcher.release(*message);
}

bool Messenger::cancel(Receive& receive) {
  if (receive.state != State::posted || !receive.in_table()) return false;
  matcher.remove(receive);
  transfers_.finish(receive, Outcome::aborted);
  return true;
}

void Messenger::on_message(Peer& peer, const Envelope& envelope, Bytes payload, Offer* offer) {
  const Arrival arrival{peer,  peer.count_message(envelope), envelope, payload,
                        offer, peer.neighbour != nullptr};
  Context* context = contexts.find(envelope.context);
  if (context == nullptr || context->failure || context->excludes(peer.rank, envelope.source))
    return turn_away(arrival);
  Receive* receive = matcher.find_receive(*context, envelope);
  if (receive == nullptr) return matcher.keep(*context, arrival);
  matcher.remove(*receive);
  accept(*receive, arrival);
}

void Messenger::start_long_copy(Receive& receive, const Arrival& arrival) {
  const Peer& peer = arrival.peer;
  CopyStamp& stamp = receive.stamp;
  if (arrival.envelope.kind == Kind::announce && peer.neighbour != nullptr) {
    stamp = read_as<Announcement>(arrival.payload).stamp;
  } else if (arrival.is_in_ring) {
    stamp = links.shm().stamp_of_arrival(*peer.neighbour);
  } else {
    stamp.way =
        stamp.way.with(CopyWay::receiver_knob, likely_stores_for_output(receive.envelope.size));
  }
  if (receive.location.on_device() || receive.view != nullptr) stamp.turn = 0;
  if (stamp.is_timed()) links.shm().tuner().note_start(stamp, Clock::now());
}

void Messenger::start_path(Receive& receive, const Arrival& arrival) {
  const auto sender = read_as<Announcement>(arrival.payload);  // an offer has none: the defaults
  receive.unused_offer = arrival.offer;
  transfers_.track(receive);
  const ChosenPath path = choice_.choose(receive, sender, arrival.offer != nullptr);
  switch (path.which) {
    case ChosenPath::none: turn_away(arrival); return transfers_.finish(receive);
    case ChosenPath::local: return local_.start(receive, sender);
    case ChosenPath::direct_whole:
      return direct_.fetch_whole(receive, std::exchange(receive.unused_offer, nullptr));
    case ChosenPath::direct_pieces: return direct_.request_pieces(receive);
    case ChosenPath::single_copy: return single_copy_.start(receive, sender, path.bytes_to_read);
    case ChosenPath::stream: return stream_.request(receive);
  }
}

void Messenger::drop(Unexpected& message) {
  matcher.remove(message);
  turn_away(message.arrival());
  matcher.release(message);
}

// Discards a message and lets its sender go on. Fragments that follow find no receive.
void Messenger::turn_away(const Arrival& arrival) {
  if (arrival.envelope.kind == Kind::eager)
    return eager_.return_credit(arrival.peer, arrival.envelope.size);
  if (arrival.offer != nullptr) return links.network().decline(arrival.offer);
  control.send(arrival.peer, Release{arrival.id});
}

}  // namespace ferry
