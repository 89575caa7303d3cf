// The receiver's side, once a message has matched: choosing the payload's path, and storing it.
#include "memory/copy.hpp"
#include "message/exchange.hpp"

namespace ferry {

void reduce_fragment(const Fusion& fusion, size_t offset, Bytes payload) {
  const ferry_dtype dtype = fusion.reduction->dtype;
  const auto shift = [&](Form form) {
    return std::countr_zero(form == Form::partial ? partial_bytes(dtype) : element_bytes(dtype));
  };
  const size_t first = offset >> shift(fusion.form);
  const Target& target = fusion.target;
  const Source& operand = fusion.operand;
  reduce(*fusion.reduction, {target.data + (first << shift(target.form)), target.form},
         {operand.data + (first << shift(operand.form)), operand.form},
         {payload.data(), fusion.form}, payload.size() >> shift(fusion.form));
}

Receive* Exchange::find_matched(Peer& peer, uint32_t id) {
  return peer.matched.find([&](const Receive& receive) { return receive.id == id; });
}

void Exchange::request_payload(Receive& receive, const Opening& opening) {
  const Announcement& sender = opening.announcement;
  if (receive.envelope.size == 0) {
    reply(opening.peer, Kind::done, receive.id);
    return finish(receive, Outcome::delivered);
  }
  if (&opening.peer == self_) return copy_to_self(receive, sender);
  receive.needs_relay = false;
  const bool direct = decide_route(receive, opening);
  if (direct && opening.offer != nullptr && !receive.needs_relay) {
    return fetch(new_flight(receive, false, 0, receive.envelope.size), opening.offer);
  }
  receive.unusable_offer = opening.offer;
  if (direct) return request_offers(receive);
  if (try_single_copy(receive, sender)) return;
  request_stream(receive);
}

void Exchange::request_stream(Receive& receive) {
  receive.moved = 0;
  reply(*receive.peer, Kind::stream_payload, receive.id);
}

void Exchange::on_fragment(Peer& peer, const Envelope& envelope, Bytes payload) {
  if (Receive* receive = find_matched(peer, envelope.tag)) {
    decline_unusable_offer(*receive);
    return store(*receive, payload);
  }
  Early* early = peer.assembling;
  if (early == nullptr || early->id != envelope.tag) return;
  copy_bytes(early->payload->data() + early->arrived, payload.data(), payload.size());
  early->arrived += payload.size();
}

void Exchange::store(Receive& receive, Bytes payload) {
  if (receive.location.on_device()) return store_on_device(receive, payload);
  receive.store_on_host(payload);
  receive.moved += payload.size();
  if (receive.moved < receive.envelope.size) return;
  count(path_to(*receive.peer), receive.moved);
  finish(receive, Outcome::delivered);
}

void Exchange::store_on_device(Receive& receive, Bytes payload) {
  gpus_[receive.location.device].upload({receive.data, receive.envelope.size}, receive.moved,
                                        payload);
  receive.moved += payload.size();
  if (receive.moved < receive.envelope.size) return;
  count(path_to(*receive.peer), receive.moved);
  count(FERRY_PATH_STAGED, receive.moved);
  notice_staging();
  if (receive.owner_awaits_gpu) return finish(receive, Outcome::delivered);
  receive.Linked<>::unlink();
  receive.peer->matched.push_back(receive);
  await_gpu(receive, receive.location.device);
}

void Exchange::await_gpu(Receive& receive, int device) {
  receive.gpu = &gpus_[device];
  receive.ticket = receive.gpu->mark();
  landing_.push_back(receive);
}

bool Exchange::poll_landings() {
  bool moved = false;
  const Gpu* behind = nullptr;  // a GPU's queue runs in order, so its later tickets need no look
  for (Receive& receive : landing_) {
    if (receive.gpu == behind || !receive.gpu->reached(receive.ticket)) {
      behind = receive.gpu;
      continue;
    }
    receive.Linked<Work>::unlink();
    if (receive.owes_done) release_sender(receive, FERRY_PATH_SELF);
    finish(receive, Outcome::delivered);
    moved = true;
  }
  return moved;
}

// For a payload that this rank has taken from the sender's buffer.
void Exchange::release_sender(Receive& receive, ferry_path path) {
  count(path, receive.envelope.size);
  send_note(*receive.peer,
            {.size = receive.envelope.size, .count = path, .tag = receive.id, .kind = Kind::done});
}

}  // namespace ferry
