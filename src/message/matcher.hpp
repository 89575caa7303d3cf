// The posted receives and the unexpected messages, each found in constant time.
//
// A pattern is a context, a source and a tag, of which the last two may be wildcards. Each pattern
// has a queue of receives and a queue of messages. A message fits four patterns. All collective
// messages from one source share a pattern, because they come in the order of their calls.
#pragma once

#include "base/pool.hpp"
#include "message/peer.hpp"

namespace ferry {

// The first envelope of a message, with what came with it.
struct Arrival {
  Peer& peer;
  uint32_t id;
  const Envelope& envelope;
  Bytes payload;  // an eager message's first bytes, or an Announcement
  Offer* offer;
  bool is_in_ring = false;  // so a neighbour's stamp can still be read
};

struct PatternEntry : Keyed {
  Unexpected* message = nullptr;
};

// A message that came before its receive.
struct Unexpected : Linked<>, Linked<InContext> {
  PatternEntry exact;
  std::array<PatternEntry, 3>* wildcards = nullptr;  // only once its context has used any
  Peer* peer = nullptr;
  uint32_t id = 0;
  Envelope envelope;
  Announcement announcement;
  Offer* offer = nullptr;
  BytePool::Allocation* payload = nullptr;  // of an eager message
  size_t arrived = 0;

  Arrival arrival() const {
    return {*peer, id, envelope, payload ? Bytes(payload->data(), arrived) : bytes_of(announcement),
            offer};
  }
};

class Matcher {
 public:
  explicit Matcher(size_t idle_bytes) : payloads_(idle_bytes) {}

  [[gnu::always_inline]] void add(Receive& receive) {
    posted_.push_back(pattern(*receive.context, receive.rank, receive.envelope), receive);
    receive.posting = ++postings_;
    if (receive.rank == FERRY_ANY_SOURCE) ++any_source_receives_;
  }
  [[gnu::always_inline]] void remove(Receive& receive) {
    posted_.remove(receive);
    if (receive.rank == FERRY_ANY_SOURCE) --any_source_receives_;
  }
  bool awaits_any_source() const { return any_source_receives_ > 0; }

  // The earliest posted receive that takes this message, or null.
  [[gnu::always_inline]] Receive* find_receive(const Context& context, const Envelope& message) {
    Receive* exact = posted_.front(pattern(context, message.source, message));
    if (message.collective()) return exact && takes(exact->envelope, message) ? exact : nullptr;
    return context.has_used_wildcards ? earliest_with_wildcards(exact, message) : exact;
  }
  Receive* find_collective_receive(const Context& context, int source) {
    return posted_.front({context.id, static_cast<uint32_t>(source), collective_tag});
  }

  // The earliest unexpected message that a receive from `source` with that envelope takes, or null.
  [[gnu::always_inline]] Unexpected* find_message(Context& context, int source,
                                                  const Envelope& wanted) {
    if (!context.has_used_wildcards && has_wildcard(source, wanted)) [[unlikely]]
      start_using_wildcards(context);
    if (context.unexpected.empty()) return nullptr;
    const PatternEntry* entry = unexpected_.front(pattern(context, source, wanted));
    if (entry == nullptr) return nullptr;
    return !wanted.collective() || takes(wanted, entry->message->envelope) ? entry->message
                                                                           : nullptr;
  }
  void keep(Context& context, const Arrival& arrival);
  // Ignores a fragment of a message that has been dropped.
  static void keep_fragment(Peer& peer, uint32_t id, Bytes payload);
  // No search finds it after remove. It stays valid until release.
  void remove(Unexpected& message);
  void release(Unexpected& message);
  List<Unexpected>& unexpected_collectives() { return collectives_; }

 private:
  static constexpr uint32_t any_source = static_cast<uint32_t>(FERRY_ANY_SOURCE);
  static constexpr uint32_t any_tag = static_cast<uint32_t>(FERRY_ANY_TAG);
  static constexpr uint32_t collective_tag = 1U << 31;

  [[gnu::always_inline]] static QueueKey pattern(const Context& context, int source,
                                                 const Envelope& envelope) {
    return {context.id, static_cast<uint32_t>(source),
            envelope.collective() ? collective_tag : envelope.tag};
  }
  static bool has_wildcard(int source, const Envelope& wanted) {
    return !wanted.collective() && (source == FERRY_ANY_SOURCE || wanted.tag == any_tag);
  }
  // A collective also takes a message left from an earlier call, so that the mismatch shows.
  static bool takes(const Envelope& wanted, const Envelope& message) {
    return static_cast<int32_t>(message.tag - wanted.tag) <= 0;
  }
  static std::array<QueueKey, 3> wildcard_patterns(const Envelope& message);
  Receive* earliest_with_wildcards(Receive* earliest, const Envelope& message);
  void start_using_wildcards(Context& context);
  void add_wildcard_entries(Unexpected& message);

  KeyedQueues<Receive> posted_;
  uint64_t postings_ = 0;
  size_t any_source_receives_ = 0;
  KeyedQueues<PatternEntry> unexpected_;
  List<Unexpected> collectives_;
  Pool<Unexpected> messages_;
  Pool<std::array<PatternEntry, 3>> wildcard_entries_;
  BytePool payloads_;
};

}  // namespace ferry
