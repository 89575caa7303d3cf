#include "message/matcher.hpp"

namespace ferry {

std::array<QueueKey, 3> Matcher::wildcard_patterns(const Envelope& message) {
  return {{{message.context, static_cast<uint32_t>(message.source), any_tag},
           {message.context, any_source, message.tag},
           {message.context, any_source, any_tag}}};
}

Receive* Matcher::earliest_with_wildcards(Receive* earliest, const Envelope& message) {
  if (is_group_tag(message.tag)) return earliest;
  for (const QueueKey& key : wildcard_patterns(message)) {
    Receive* first = posted_.front(key);
    if (first && (!earliest || first->posting < earliest->posting)) earliest = first;
  }
  return earliest;
}

void Matcher::start_using_wildcards(Context& context) {
  context.has_used_wildcards = true;
  for (Unexpected& message : context.unexpected) {
    if (!message.envelope.collective()) add_wildcard_entries(message);
  }
}

void Matcher::add_wildcard_entries(Unexpected& message) {
  if (is_group_tag(message.envelope.tag)) return;
  message.wildcards = &wildcard_entries_.take();
  PatternEntry* entry = message.wildcards->data();
  for (const QueueKey& key : wildcard_patterns(message.envelope)) {
    entry->message = &message;
    unexpected_.push_back(key, *entry++);
  }
}

void Matcher::keep(Context& context, const Arrival& arrival) {
  const Envelope& envelope = arrival.envelope;
  const bool eager = envelope.kind == Kind::eager;
  BytePool::Allocation* payload = eager ? &payloads_.take(envelope.size) : nullptr;
  Unexpected& message = messages_.take();
  message.exact.message = &message;
  message.peer = &arrival.peer;
  message.id = arrival.id;
  message.envelope = envelope;
  message.offer = arrival.offer;
  message.payload = payload;
  message.arrived = 0;
  unexpected_.push_back(pattern(context, envelope.source, envelope), message.exact);
  context.unexpected.push_back(message);
  if (eager) {
    arrival.peer.assembling = &message;
    keep_fragment(arrival.peer, arrival.id, arrival.payload);
  } else {
    message.announcement = read_as<Announcement>(arrival.payload);
  }
  if (envelope.collective()) return collectives_.push_back(message);
  if (context.has_used_wildcards) add_wildcard_entries(message);
}

void Matcher::keep_fragment(Peer& peer, uint32_t id, Bytes payload) {
  Unexpected* message = peer.assembling;
  if (message == nullptr || message->id != id) return;
  copy_bytes(message->payload->data() + message->arrived, payload.data(), payload.size());
  message->arrived += payload.size();
}

void Matcher::remove(Unexpected& message) {
  unexpected_.remove(message.exact);
  message.Linked<InContext>::unlink();
  if (message.envelope.collective()) message.Linked<>::unlink();
  if (message.peer->assembling == &message) message.peer->assembling = nullptr;
  if (message.wildcards == nullptr) return;
  for (PatternEntry& entry : *message.wildcards) {
    if (entry.in_table()) unexpected_.remove(entry);
  }
  wildcard_entries_.give_back(*std::exchange(message.wildcards, nullptr));
}

void Matcher::release(Unexpected& message) {
  if (message.payload != nullptr) payloads_.give_back(*message.payload);
  messages_.give_back(message);
}

}  // namespace ferry
