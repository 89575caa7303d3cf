// Pairs messages with receives, keeps those that come early, and returns credit.
#include "message/exchange.hpp"

namespace ferry {
namespace {

bool matches(const Receive& receive, const Envelope& envelope) {
  if (envelope.context != receive.context->id) return false;
  // A message left from an earlier call is taken too, so that the mismatch shows at once.
  if (envelope.collective()) return static_cast<int32_t>(envelope.tag - receive.envelope.tag) <= 0;
  return receive.any_tag || envelope.tag == receive.envelope.tag;
}

bool is_the_awaited_part(const Receive& receive, const Envelope& envelope) {
  return envelope.tag == receive.envelope.tag && envelope.size == receive.bytes &&
         envelope.signature() == receive.envelope.signature();
}

bool types_agree(const Receive& receive, const Envelope& envelope) {
  const uint8_t wanted = receive.envelope.dtype;
  return envelope.dtype == wanted || wanted == FERRY_BYTE ||
         (envelope.dtype == FERRY_BYTE && envelope.size % element_bytes(wanted) == 0);
}

Failure type_mismatch(const Receive& receive, const Envelope& envelope) {
  const Context& context = *receive.context;
  return {
      FERRY_ERR_MISMATCH,
      join("message with tag ", envelope.tag, " on \"", context.name, "\": rank ", envelope.source,
           " sent ", envelope.size / element_bytes(envelope.dtype), " ", dtype_name(envelope.dtype),
           ", rank ", context.rank, " receives ", dtype_name(receive.envelope.dtype))};
}

}  // namespace

void Exchange::post(Receive& receive) {
  receive.outcome = Outcome::open;
  receive.peer = nullptr;
  receive.posting = ++postings_;
  ++*receive.open_count;
  Context& context = *receive.context;
  if (receive.rank == FERRY_ANY_SOURCE) {
    context.posted_for_any_source.push_back(receive);
    ++wildcards_;
  } else {
    Peer& peer = peer_at(context.member(receive.rank).world_rank);
    attach(receive, peer);
    peer.posted[receive.envelope.collective()].push_back(receive);
  }
  if (!context.early.empty()) take_early(receive);
}

void Exchange::take_early(Receive& receive) {
  if (Early* early = find_early(receive)) {
    early->Linked<>::unlink();
    early->Linked<InContext>::unlink();
    const Bytes payload = early->payload ? Bytes(early->payload->data(), early->arrived) : Bytes();
    accept(receive,
           {*early->peer, early->id, early->envelope, payload, early->announcement, early->offer});
    release(*early);
  }
}

Early* Exchange::find_early(const Receive& receive) {
  const bool collective = receive.envelope.collective();
  const auto wanted = [&](const Early& early) {
    return early.envelope.collective() == collective && matches(receive, early.envelope);
  };
  if (receive.rank == FERRY_ANY_SOURCE) return receive.context->early.find(wanted);
  return peer_at(receive.context->member(receive.rank).world_rank).early[collective].find(wanted);
}

const Envelope* Exchange::probe(Context& context, int rank, int tag) {
  Receive pattern;
  pattern.context = &context;
  pattern.rank = rank;
  pattern.any_tag = tag == FERRY_ANY_TAG;
  pattern.envelope.tag = static_cast<uint32_t>(tag);
  const Early* early = find_early(pattern);
  return early != nullptr ? &early->envelope : nullptr;
}

bool Exchange::cancel(Receive& receive) {
  if (receive.outcome != Outcome::open || receive.posting == 0) return false;
  if (receive.peer == nullptr) --wildcards_;
  finish(receive, Outcome::aborted);
  return true;
}

void Exchange::on_message(Peer& peer, const Envelope& envelope, Bytes payload, Offer* offer) {
  Opening opening{peer, peer.note_message(envelope), envelope, payload, {}, offer};
  if (envelope.kind == Kind::announce) {
    opening.announcement = read_as<Announcement>(std::exchange(opening.payload, {}));
  }
  Context* context = find_context(envelope.context);
  if (context == nullptr || context->failure || context->shuns(peer.rank, envelope.source)) {
    return turn_away(opening);
  }
  if (Receive* receive = find_receive(*context, peer, envelope)) return accept(*receive, opening);
  keep_early(*context, opening);
}

[[gnu::always_inline]] inline Receive* Exchange::find_receive(Context& context, Peer& peer,
                                                              const Envelope& envelope) {
  const auto wants_it = [&](const Receive& receive) { return matches(receive, envelope); };
  Receive* named = peer.posted[envelope.collective()].find(wants_it);
  if (envelope.collective()) return named;
  Receive* any = context.posted_for_any_source.find(wants_it);
  return any != nullptr && (named == nullptr || any->posting < named->posting) ? any : named;
}

void Exchange::reject(const Receive& receive, const Opening& opening) {
  const Envelope& envelope = opening.envelope;
  Context& context = *receive.context;
  if (!envelope.collective()) {
    fail_context(context, type_mismatch(receive, envelope));
  } else if (envelope.tag == receive.envelope.tag) {
    const Signature mine = receive.envelope.signature();
    fail_for_mismatch(context, envelope, &mine);
  } else {
    fail_for_mismatch(context, envelope, context.calls.find(context.calls.number_of(envelope.tag)));
  }
  turn_away(opening);
}

[[gnu::always_inline]] inline void Exchange::accept(Receive& receive, const Opening& opening) {
  const Envelope& envelope = opening.envelope;
  if (envelope.collective() ? !is_the_awaited_part(receive, envelope)
                            : !types_agree(receive, envelope)) [[unlikely]] {
    return reject(receive, opening);
  }

  if (receive.peer == nullptr) {
    --wildcards_;
    attach(receive, opening.peer);
  }
  receive.posting = 0;
  receive.id = opening.id;
  receive.moved = 0;
  // One of many messages under way will leave the cache before the last has arrived.
  const size_t others = envelope.collective() ? 0 : opening.peer.open_transfers - 1;
  receive.stores = stores_for_output(
      envelope.size < slot_bytes ? 0 : envelope.size * std::max<size_t>(others, 1));
  receive.envelope.size = envelope.size;
  receive.envelope.source = envelope.source;
  receive.envelope.tag = envelope.tag;
  receive.fused = receive.awaits_write = receive.copy_refused = receive.owes_done = false;
  if (envelope.size > receive.bytes) [[unlikely]] {
    finish(receive, Outcome::truncated);
    return turn_away(opening);
  }

  if (envelope.kind != Kind::message || opening.payload.size() < envelope.size) {
    receive.Linked<>::unlink();
    opening.peer.matched.push_back(receive);
  }
  if (envelope.kind != Kind::message) return request_payload(receive, opening);
  return_credit(opening.peer, envelope.size);
  store(receive, opening.payload);
}

void Exchange::keep_early(Context& context, const Opening& opening) {
  Peer& peer = opening.peer;
  const bool with_payload = opening.envelope.kind == Kind::message;
  BytePool::Allocation* payload =
      with_payload ? &early_payloads_.take(opening.envelope.size) : nullptr;
  Early& early = earlies_.take();
  early.peer = &peer;
  early.id = opening.id;
  early.envelope = opening.envelope;
  early.announcement = opening.announcement;
  early.offer = opening.offer;
  early.payload = payload;
  early.arrived = opening.payload.size();
  if (with_payload) {
    copy_bytes(payload->data(), opening.payload.data(), early.arrived);
    peer.assembling = &early;
  }
  peer.early[early.envelope.collective()].push_back(early);
  context.early.push_back(early);
}

// It must be on no list.
void Exchange::release(Early& early) {
  if (early.peer->assembling == &early) early.peer->assembling = nullptr;
  if (early.payload != nullptr) early_payloads_.give_back(*early.payload);
  earlies_.give_back(early);
}

void Exchange::drop(Early& early) {
  early.Linked<>::unlink();
  early.Linked<InContext>::unlink();
  turn_away({*early.peer, early.id, early.envelope, {}, early.announcement, early.offer});
  release(early);
}

// Lets the sender go on. Fragments that follow find no receive, and are skipped.
void Exchange::turn_away(const Opening& opening) {
  if (opening.envelope.kind == Kind::message) {
    return return_credit(opening.peer, opening.envelope.size);
  }
  if (opening.offer != nullptr) return network_.decline(opening.offer);
  reply(opening.peer, Kind::done, opening.id);
}

}  // namespace ferry
