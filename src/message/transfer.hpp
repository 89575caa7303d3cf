// One send or receive. Its owner describes it, posts it, and keeps it in place until it has ended.
#pragma once

#include "base/keyed_queues.hpp"
#include "base/list.hpp"
#include "gpu/gpu.hpp"
#include "message/protocol.hpp"

namespace ferry {

struct Context;
struct InContext;
struct Peer;
struct Publication;

enum class Outcome : uint8_t { open, delivered, truncated, aborted };

// Where an open transfer stands. The header of each path shows how it moves between these.
// clang-format off
enum class State : uint8_t {
  // A send:
  queued, sending_eagerly, announced, streaming, writing, writing_last, write_refused, offering,
  // A receive:
  posted, storing, uploading, copying_locally, reading, reading_while_written, awaiting_write,
  read_refused, awaiting_offers, fetching,
};
// clang-format on

// An open transfer is on its context's list, in a table that finds it by its pattern or its id,
// and on at most one queue of work.
struct alignas(64) Transfer : Linked<>, Linked<InContext>, Keyed {
  // Set by the owner.
  Context* context = nullptr;
  size_t* open_count = nullptr;  // counts this transfer for as long as it is open
  std::byte* data = nullptr;
  size_t bytes = 0;
  const View* view = nullptr;  // of strided host memory from `data` on; only to or from a neighbour
  Envelope envelope;  // tag and signature; once a receive has matched, also its message's size
  Location location;
  int rank = 0;             // the other side, in the communicator
  bool owner_busy = false;  // it has other work

  Outcome outcome = Outcome::open;
  State state{};
  Peer* peer = nullptr;
  size_t moved = 0;  // how far into the payload this rank has come
  uint32_t id = 0;
  uint32_t open_pieces = 0;

  Place rest() const { return {view, data, moved}; }
  bool is_send() const { return state < State::posted; }
  bool is_queued() const { return Linked<>::linked(); }
  void dequeue() { Linked<>::unlink(); }
};

struct Send : Transfer {
  // Set by the owner.
  Publication* publication = nullptr;
  bool synchronous = false;  // it ends only once a receive has matched it

  bool rendezvous = false;  // it is announced even if there is credit
  Announcement announcement;
  RemoteBuffer remote;  // in a single copy

  // While this holds, a receiver on the same node may be reading the buffer.
  bool awaits_receiver() const {
    return state == State::announced || state == State::writing || state == State::write_refused;
  }
};

// Reduces a payload as it arrives, in place of storing it.
struct Fusion {
  const Reduction* reduction = nullptr;  // null for a plain receive
  Target target;
  Source operand;
  Form form = Form::input;  // of the payload

  // For the part of the payload from `offset` on.
  void apply(size_t offset, Bytes payload) const;
};

struct Receive : Transfer {
  uint64_t posting = 0;  // its place in the order of posted receives
  CopyStamp stamp;
  bool fused = false;  // the fusion was applied
  bool needs_relay = false;
  bool relayed = false;  // by either side

  // Set by the owner.
  bool owner_awaits_gpu = false;  // so the receive ends once its upload is queued
  ferry_message* report = nullptr;
  Fusion fusion;  // host memory only; a payload that the kernel or a NIC moves lands in `data`

  RemoteBuffer remote;            // in a single copy
  size_t read_bytes = 0;          // likewise
  Offer* unused_offer = nullptr;  // declining it would end the send before another path has begun
  Gpu* gpu = nullptr;
  Ticket ticket = 0;

  // While this holds, the sender may be writing the buffer.
  bool awaits_writer() const {
    return state >= State::reading_while_written && state <= State::read_refused;
  }
  // The payload's next part.
  [[gnu::always_inline]] void store_on_host(Bytes part) {
    if (view != nullptr) [[unlikely]]
      return copy_between(rest(), {nullptr, const_cast<std::byte*>(part.data())}, part.size());
    if (fusion.reduction == nullptr)
      return copy_with(stamp.way.receivers_stores(), data + moved, part.data(), part.size());
    fusion.apply(moved, part);
    fused = true;
  }
};

}  // namespace ferry
