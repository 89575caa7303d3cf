#include "message/paths/stream.hpp"

namespace ferry {

void Fusion::apply(size_t offset, Bytes payload) const {
  const auto shift = [&](Form which) {
    const ferry_dtype dtype = reduction->dtype;
    return std::countr_zero(which == Form::partial ? partial_bytes(dtype) : element_bytes(dtype));
  };
  const size_t first = offset >> shift(form);
  reduce(*reduction, {target.data + (first << shift(target.form)), target.form},
         {operand.data + (first << shift(operand.form)), operand.form}, {payload.data(), form},
         payload.size() >> shift(form));
}

void StreamPath::request(Receive& receive) {
  receive.state = State::storing;
  receive.moved = 0;
  control_.send(*receive.peer, StreamRequest{receive.id});
}

void StreamPath::on_request(Send& send) {
  send.state = State::streaming;
  send.moved = 0;
  send.peer->streams.push_back(send);
  links_.count(links_.path_to(*send.peer), send.bytes);
  if (send.location.on_device()) staged_.count(send.bytes);
}

bool StreamPath::advance(Peer& peer) {
  Send& send = peer.streams.front();
  const size_t before = send.moved;
  const bool out = send.location.on_device() ? staged_.send_fragments(send) : send_fragments(send);
  if (!out) return send.moved != before;
  send.dequeue();
  transfers_.finish_if_sent(send);
  return true;
}

bool StreamPath::send_fragments(Send& send) {
  const Envelope fragment = envelope_of(Fragment{send.id});
  for (int i = 0; i < fragments_per_turn && send.moved < send.bytes; ++i) {
    const size_t sent = try_send(send, fragment);
    if (sent == no_room) break;
    send.moved += sent;
  }
  return send.moved == send.bytes;
}

}  // namespace ferry
