// One send or receive. Its owner fills in the first group of fields and keeps it in place until it
// has ended; the Exchange uses the rest.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/error.hpp"
#include "base/list.hpp"
#include "gpu/gpu.hpp"
#include "gpu/locate.hpp"
#include "memory/reduce.hpp"
#include "message/copy_choice.hpp"
#include "message/device_routes.hpp"
#include "transport/envelope.hpp"
#include "transport/shm/heap.hpp"

namespace ferry {

struct Context;
struct Offer;
struct Peer;
struct Publication;

enum class Outcome : uint8_t { open, delivered, truncated, aborted };

// The tag of a transfer's second list, on which it waits for this rank to move its bytes.
struct Work;

// A buffer, as the other side of a single copy knows it.
struct RemoteBuffer {
  uint64_t address = 0;
  HeapPlace in_heap;
};

// What a sender says about a payload that waits for its receive.
struct Announcement {
  RemoteBuffer buffer;
  int16_t device = Location::host;
  bool owner_busy = false;
  Route route = Route::other_side_on_host;  // that it proposes
  bool needs_relay = false;
  bool allows_single_copy = false;
  bool suits_kernel = false;
  bool repeated = false;
  bool published = false;
};

// What a short message touches comes first and lies close: many may be under way at once.
struct alignas(64) Transfer : Linked<>, Linked<Work> {
  Context* context = nullptr;
  size_t* open_count = nullptr;  // counts this transfer for as long as it is open
  std::byte* data = nullptr;
  size_t bytes = 0;
  Envelope envelope;  // tag and signature; once a receive has matched, its message's
  Location location;
  int rank = 0;             // the other side, in the communicator
  bool owner_busy = false;  // it has other work, so an idle peer should do the copying

  Outcome outcome = Outcome::open;
  Stores stores{};  // with which this rank writes the receiving buffer, its own or the peer's
  Peer* peer = nullptr;
  size_t moved = 0;  // how far into the payload this rank has come
  uint32_t id = 0;
  uint32_t flights = 0;
  bool needs_relay = false;  // it is in device memory that the network must not be given

  bool working() const { return Linked<Work>::linked(); }
};

struct Send : Transfer {
  Publication* publication = nullptr;

  Announcement announcement;
  RemoteBuffer remote;  // in a single copy
  bool started = false;
  bool awaits_reply = false;
  bool write_refused = false;
  bool must_announce = false;
  bool lost_a_flight = false;
};

// Reduces a payload as it arrives, in place of storing it.
struct Fusion {
  const Reduction* reduction = nullptr;  // null for a plain receive
  Target target;
  Source operand;
  Form form = Form::input;  // of the payload
};

// For the part of the payload from `offset` on.
void reduce_fragment(const Fusion& fusion, size_t offset, Bytes payload);

struct Receive : Transfer {
  bool any_tag = false;
  bool owner_awaits_gpu = false;  // so it ends once its upload is queued

  bool fused = false;
  bool awaits_write = false;
  bool awaits_offers = false;
  bool relayed = false;  // by either side
  bool copy_refused = false;
  bool owes_done = false;
  uint64_t posting = 0;  // orders it against receives from any source; 0 once matched

  // The owner's too.
  ferry_message* report = nullptr;
  Fusion fusion;  // host memory only; a payload that the kernel or a NIC moves lands in `data`

  RemoteBuffer remote;  // in a single copy
  CopyChoice choice;
  Offer* unusable_offer = nullptr;  // declining it would end the send before another path has begun
  Gpu* gpu = nullptr;
  Ticket ticket = 0;

  // The payload's next part.
  [[gnu::always_inline]] void store_on_host(Bytes part) {
    if (fusion.reduction == nullptr)
      return copy_with(stores, data + moved, part.data(), part.size());
    reduce_fragment(fusion, moved, part);
    fused = true;
  }
};

}  // namespace ferry
