// The header of everything that one rank sends another. Transports carry it without reading it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/operation.hpp"

namespace ferry {

enum class Kind : uint8_t {
  // These start a message. Both ends count them, and the count is that message's id.
  message,   // with as much of the payload as fits; fragments follow
  announce,  // the payload waits at the sender; carries an Announcement
  offer,     // the payload waits at the sender, and the network can fetch it

  // About the message whose id is in `tag`, from its sender.
  fragment,       // part of the payload, from offset `size`
  payload,        // answers offer_payload with `count` bytes from offset `size`
  written,        // answers write_payload
  write_refused,  // likewise

  // About the message whose id is in `tag`, from its receiver.
  stream_payload,  // send all of it as fragments
  write_payload,   // copy it from offset `size` on into the buffer that follows; `op` is the Stores
  offer_payload,   // let me fetch it through the network, in pieces of at most `size` bytes;
                   // `count` is 1 if either side relays it
  done,            // your buffer is yours again; `size` bytes came by path `count`

  // Control.
  credit,       // `size` bytes of early payloads have been freed
  gpu_sample,   // the IpcHandle that follows, if any, is of my device `root`
  failure,      // with status `tag` and the text that follows; answer to context `count`;
                // `op` is its Cause
  failure_ack,  // I will no longer touch your buffers on it
  leaving,      // I have sent all that I will, and do not wait for the others to finalize;
                // `op` is 1 if I have been in a regrouping
  where,        // I am waiting in call `tag`, with this signature; answer to context `size`
  roll_call,    // likewise, and say what you are doing
  whereabouts,  // I have posted `size` calls and finished `count`; to a roll call, I wait for world
                // rank `root` and am doing what follows
  departed,     // I will start nothing more on it; `count` is the Departure
  ping,
  pong,

  // See message/regrouping.hpp.
  inquiry,
  muster,
  present,
  accepted,
  withdrawn,
  list,
};

// Forty bytes, so that a cache line also holds a transport's word and 16 bytes of payload.
struct Envelope {
  uint64_t size = 0;  // of the whole payload, in bytes
  uint64_t count = 0;
  uint32_t context = 0;  // the communicator, by the id that the receiver gave it
  uint32_t tag = 0;      // in a collective, the low bits of the call's number
  int32_t source = 0;    // the sender's rank in the communicator
  int32_t root = 0;
  uint32_t digest = 0;
  Kind kind = Kind::message;
  Operation operation = Operation::point_to_point;
  uint8_t dtype = 0;
  uint8_t op = 0;

  bool collective() const { return operation != Operation::point_to_point; }
  Signature signature() const { return {count, root, digest, operation, dtype, op}; }
  [[gnu::always_inline]] bool equals_but_for_tag(const Envelope& other) const {
    return size == other.size && context == other.context && source == other.source &&
           kind == other.kind && count == other.count && root == other.root &&
           digest == other.digest && operation == other.operation && dtype == other.dtype &&
           op == other.op;
  }
  void sign(const Signature& call) {
    count = call.count;
    root = call.root;
    digest = call.digest;
    operation = call.operation;
    dtype = call.dtype;
    op = call.op;
  }
};
static_assert(sizeof(Envelope) == 40);

// What a transport's try_send gives in place of a length. Not an optional, whose flag would make
// the caller wait for the shared cache line that it has just written.
inline constexpr size_t no_room = SIZE_MAX;

// Every transport carries this much payload in one piece.
inline constexpr size_t whole_payload_limit = 528;

}  // namespace ferry
