// Payloads that the network moves from buffer to buffer, in host or device memory.
#include "message/exchange.hpp"

namespace ferry {

Flight& Exchange::new_flight(Transfer& transfer, bool sending, size_t offset, size_t bytes) {
  Flight& flight = flights_.take();
  static_cast<FlightPlan&>(flight) = {
      &transfer, transfer.peer, transfer.context->id, transfer.location.device, offset,
      bytes,     sending};
  ++transfer.flights;
  transfer.peer->flights.push_back(flight);
  return flight;
}

void Exchange::end_flight(Flight& flight) {
  if (flight.relay != nullptr) give_back_relay(flight);
  if (flight.transfer != nullptr) --flight.transfer->flights;
  if (flight.Linked<Work>::linked()) flight.Linked<Work>::unlink();
  flight.Linked<>::unlink();
  flights_.give_back(flight);
}

// UCX before 1.19 needs a current context whenever it touches device memory.
std::optional<ContextScope> Exchange::network_scope() {
  if (device_flights_ == 0) return std::nullopt;
  return std::optional<ContextScope>(std::in_place, *network_gpu_);
}

NetworkBuffer Exchange::take_off(Flight& flight) {
  const bool on_device = flight.device != Location::host;
  if (on_device) {
    network_gpu_ = &gpus_[flight.device];
    ++device_flights_;
  }
  if (!flight.sending) flight.peer->bytes_coming += flight.bytes;
  flight.in_network = network_in_use_ = true;
  return {flight.relay != nullptr ? flight.relay->data : flight.transfer->data + flight.offset,
          flight.bytes, on_device};
}

void Exchange::offer(Flight& flight, const Envelope& envelope) {
  const NetworkBuffer buffer = take_off(flight);
  const auto scope = network_scope();
  network_.offer(flight.peer->rank, envelope, buffer, &flight);
}

void Exchange::offer_piece(Flight& flight) {
  offer(flight, {.size = flight.offset,
                 .count = flight.bytes,
                 .tag = flight.transfer->id,
                 .kind = Kind::payload});
}

void Exchange::fetch(Flight& flight, Offer* offer) {
  const NetworkBuffer buffer = take_off(flight);
  const auto scope = network_scope();
  network_.fetch(offer, buffer, &flight);
}

void Exchange::request_offers(Receive& receive) {
  receive.awaits_offers = network_in_use_ = true;
  ++expected_offers_;
  const size_t piece = receive.needs_relay ? relay_piece_bytes : receive.envelope.size;
  send_note(
      *receive.peer,
      {.size = piece, .count = receive.relayed, .tag = receive.id, .kind = Kind::offer_payload});
}

void Exchange::on_offers_requested(Send& send, const Envelope& request) {
  send.awaits_reply = false;
  count(direct_path_of(send), send.bytes);
  if (request.count != 0) count(FERRY_PATH_RELAYED, send.bytes);
  if (send.needs_relay) return send.peer->sends_to_relay.push_back(send);
  for (size_t offset = 0; offset < send.bytes; offset += request.size) {
    offer_piece(new_flight(send, true, offset, std::min(request.size, send.bytes - offset)));
  }
}

void Exchange::on_payload(Peer& peer, const Envelope& envelope, Offer* offer) {
  Receive* receive = find_matched(peer, envelope.tag);
  if (receive == nullptr) return network_.decline(offer);  // aborted
  decline_unusable_offer(*receive);
  if (envelope.size + envelope.count == receive->envelope.size) {
    receive->awaits_offers = false;
    --expected_offers_;
  }
  Flight& flight = new_flight(*receive, false, envelope.size, envelope.count);
  if (!receive->needs_relay) return fetch(flight, offer);
  flight.offer = offer;
  peer.offers_to_relay.push_back(flight);
}

void Exchange::on_completion(void* token, const NetworkError* error) {
  Flight& flight = *static_cast<Flight*>(token);
  Peer& peer = *flight.peer;
  flight.in_network = false;
  if (flight.device != Location::host) --device_flights_;
  if (!flight.sending) peer.bytes_coming -= flight.bytes;
  peer.heard = true;
  if (flight.transfer == nullptr) {
    Context* context = find_context(flight.context);
    if (context != nullptr && flight.relay == nullptr) --context->abandoned_flights;
    return end_flight(flight);
  }
  if (error != nullptr) {
    if (flight.sending) static_cast<Send*>(flight.transfer)->lost_a_flight = true;
    end_flight(flight);
    return on_error(peer.rank, *error);
  }
  if (!flight.sending) return flight.relay != nullptr ? copy_from_relay(flight) : deliver(flight);
  auto& send = static_cast<Send&>(*flight.transfer);
  end_flight(flight);
  // Unless the receiver has asked for another path, the end of the first offer is its answer.
  if (std::exchange(send.awaits_reply, false)) count(direct_path_of(send), send.bytes);
  finish_if_released(send);
}

// The flight's bytes are in the receiving buffer.
void Exchange::deliver(Flight& flight) {
  auto& receive = static_cast<Receive&>(*flight.transfer);
  receive.moved += flight.bytes;
  end_flight(flight);
  if (receive.moved < receive.envelope.size) return;
  count(direct_path_of(receive), receive.moved);
  if (receive.relayed) count(FERRY_PATH_RELAYED, receive.moved);
  finish(receive, Outcome::delivered);
}

// The network's work cannot be cancelled, but it is harmless on a relay buffer.
void Exchange::abandon_flights(Context& context, Peer& peer) {
  for (Flight& flight : peer.flights) {
    if (flight.transfer == nullptr || flight.transfer->context != &context) continue;
    if (flight.in_network) {
      --std::exchange(flight.transfer, nullptr)->flights;
      if (flight.relay == nullptr) ++context.abandoned_flights;
      continue;
    }
    if (flight.offer != nullptr) network_.decline(flight.offer);
    if (flight.relay != nullptr) drain_quietly(*flight.gpu);
    end_flight(flight);
  }
}

}  // namespace ferry
