// The sender's side: starting messages in order, and streaming their payloads.
#include "message/exchange.hpp"

namespace ferry {
namespace {

// Fragments for one peer before its own, and everyone else's, get a turn.
constexpr int fragment_batch = 8;

Envelope fragment_of(const Send& send) {
  return {.size = send.moved, .tag = send.id, .kind = Kind::fragment};
}

}  // namespace

void Exchange::post(Send& send) {
  const Member& member = send.context->member(send.rank);
  Peer& peer = peer_at(member.world_rank);
  send.envelope.size = send.bytes;
  send.envelope.context = member.context;
  send.envelope.source = send.context->rank;
  send.outcome = Outcome::open;
  send.peer = &peer;
  send.moved = 0;
  send.started = send.awaits_reply = send.write_refused = send.lost_a_flight = send.needs_relay =
      false;
  send.announcement = {};
  send.must_announce = send.bytes >= smallest_single_copy && consider_single_copy(send);

  if (peer.outbox.empty() && start(send) && !send.awaits_reply) {
    send.outcome = Outcome::delivered;
    return;
  }
  ++*send.open_count;
  attach(send, peer);
  (send.awaits_reply ? peer.announced : peer.outbox).push_back(send);
}

// Returns whether the message is announced, or else sent in full.
bool Exchange::start(Send& send) {
  if (send.started) return send_fragments(send);
  Peer& peer = *send.peer;
  if (send.bytes > peer.eager_limit || credit_for(send.bytes) > peer.credit ||
      send.location.on_device() || send.must_announce) {
    return announce(send);
  }
  send.envelope.kind = Kind::message;
  const size_t sent = try_send(peer, send.envelope, {send.data, send.bytes}, next_piece_of(send));
  if (sent == no_room) return false;
  peer.credit -= credit_for(send.bytes);
  count(path_to(peer), send.bytes);
  send.started = true;
  send.id = peer.messages_sent++;
  send.moved = sent;
  return send.moved == send.bytes || send_fragments(send);
}

bool Exchange::announce(Send& send) {
  Peer& peer = *send.peer;
  Announcement& announcement = send.announcement;
  const bool on_device = send.location.on_device();
  if (on_device && !propose_route(send)) return false;
  const bool can_offer = !on_device || (announcement.route == Route::by_nic && !send.needs_relay);
  if (peer.neighbour == nullptr && can_offer && send.bytes > 0) {
    send.envelope.kind = Kind::offer;
    offer(new_flight(send, true, 0, send.bytes), send.envelope);
  } else {
    send.envelope.kind = Kind::announce;
    announcement.buffer.address = reinterpret_cast<uint64_t>(send.data);
    announcement.device = static_cast<int16_t>(send.location.device);
    announcement.owner_busy = send.owner_busy;
    if (try_send(peer, send.envelope, bytes_of(announcement)) == no_room) return false;
  }
  send.started = send.awaits_reply = true;
  send.id = peer.messages_sent++;
  return true;
}

SlotFill Exchange::next_piece_of(const Send& send) const {
  // Several pieces let an idle reader start while the rest is being written.
  const size_t piece = send.owner_busy
                           ? slot_bytes
                           : std::clamp(std::bit_ceil(send.bytes / 4), 16 * KiB, slot_bytes);
  return {piece, send.moved, send.publication, !outgrows_the_cache(send.bytes)};
}

// Returns whether the last one is out.
bool Exchange::send_fragments(Send& send) {
  for (int i = 0; i < fragment_batch && send.moved < send.bytes; ++i) {
    const Bytes rest(send.data + send.moved, send.bytes - send.moved);
    const size_t sent = try_send(*send.peer, fragment_of(send), rest, next_piece_of(send));
    if (sent == no_room) break;
    send.moved += sent;
  }
  return send.moved == send.bytes;
}

bool Exchange::send_staged_fragments(Send& send) {
  Peer& peer = *send.peer;
  if (!peer.downloading) {
    peer.download.start(gpus_[send.location.device], send.data, send.bytes);
    peer.downloading = true;
    ++downloads_;
  }
  for (int i = 0; i < fragment_batch && send.moved < send.bytes; ++i) {
    const Bytes ready = peer.download.ready();
    if (ready.empty()) break;
    const size_t sent = try_send(peer, fragment_of(send), ready);
    if (sent == no_room) break;
    peer.download.consume(sent);
    send.moved += sent;
  }
  if (send.moved < send.bytes) return false;
  stop_download(peer);
  return true;
}

void Exchange::stop_download(Peer& peer) {
  if (!std::exchange(peer.downloading, false)) return;
  peer.download.stop();
  --downloads_;
}

bool Exchange::pump(Peer& peer) {
  bool moved = false;
  for (Note& note : peer.notes) {
    if (try_send(peer, note.envelope, {note.payload.data(), note.bytes}) == no_room) break;
    note.unlink();
    notes_.give_back(note);
    moved = true;
  }
  for (Send& send : peer.outbox) {
    const size_t before = send.moved;
    const bool out = start(send);
    moved |= out || send.moved != before;
    if (!out) break;
    if (send.awaits_reply) {
      send.Linked<>::unlink();
      peer.announced.push_back(send);
    } else {
      finish(send, Outcome::delivered);
    }
  }
  if (!peer.streams.empty()) {
    Send& send = peer.streams.front();
    const size_t before = send.moved;
    const bool out = send.location.on_device() ? send_staged_fragments(send) : send_fragments(send);
    moved |= send.moved != before;
    if (out) {
      send.Linked<Work>::unlink();
      finish_if_released(send);
    }
  }
  if (peer.has_relaying()) moved |= start_relays(peer);
  moved |= !peer.writes.empty() || !peer.reads.empty();
  if (!peer.writes.empty()) write_some(peer.writes.front());
  if (!peer.reads.empty()) read_some(peer.reads.front());
  return moved;
}

void Exchange::send_note(Peer& peer, const Envelope& envelope, Bytes payload) {
  if (!peer.lost.empty()) return;
  payload = payload.first(std::min(payload.size(), whole_payload_limit));
  if (peer.notes.empty() && try_send(peer, envelope, payload) != no_room) return;
  Note& note = notes_.take();
  note.envelope = envelope;
  note.bytes = payload.size();
  std::copy(payload.begin(), payload.end(), note.payload.begin());
  peer.notes.push_back(note);
  engage(peer);
}

void Exchange::reply(Peer& peer, Kind kind, uint32_t id) {
  send_note(peer, {.tag = id, .kind = kind});
}

void Exchange::on_reply(Peer& peer, const Envelope& envelope, Bytes payload) {
  Send* found = peer.announced.find([&](const Send& send) { return send.id == envelope.tag; });
  if (found == nullptr) return;  // aborted
  Send& send = *found;
  switch (envelope.kind) {
    case Kind::stream_payload:
      send.awaits_reply = false;
      send.moved = 0;
      peer.streams.push_back(send);
      count(path_to(peer), send.bytes);
      if (!send.location.on_device()) return;
      count(FERRY_PATH_STAGED, send.bytes);
      return notice_staging();
    case Kind::write_payload:
      send.moved = envelope.size;
      send.remote = read_as<RemoteBuffer>(payload);
      send.stores = Stores{envelope.op != 0};
      return peer.writes.push_back(send);
    case Kind::offer_payload: return on_offers_requested(send, envelope);
    default:
      // After a refused write the receiver will ask for a stream, whatever it said before.
      if (send.write_refused) return;
      send.awaits_reply = false;
      if (envelope.size > 0) count(static_cast<ferry_path>(envelope.count), envelope.size);
      return finish_if_released(send);
  }
}

void Exchange::finish_if_released(Send& send) {
  if (!send.awaits_reply && !send.working() && send.flights == 0 && !send.lost_a_flight) {
    finish(send, Outcome::delivered);
  }
}

}  // namespace ferry
