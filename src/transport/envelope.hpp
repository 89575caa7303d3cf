// The header of everything that one rank sends another. Transports carry it without reading it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/operation.hpp"

namespace ferry {

enum class Kind : uint8_t;  // in message/protocol.hpp

// These are the fields of an envelope that starts a message. Any other kind has a header of its
// own in their place (message/protocol.hpp).
//
// Forty bytes, so that a cache line also holds a transport's word and 16 bytes of payload.
struct Envelope {
  Kind kind{};
  Operation operation = Operation::point_to_point;
  uint8_t dtype = 0;
  uint8_t op = 0;
  uint32_t tag = 0;      // in a collective, the low bits of the call's number
  uint32_t context = 0;  // the communicator, by the id that the receiver gave it
  int32_t source = 0;    // the sender's rank in the communicator
  uint64_t size = 0;     // of the whole payload, in bytes
  // The rest of a collective's signature.
  uint64_t count = 0;
  int32_t root = 0;
  uint32_t digest = 0;

  bool collective() const { return operation != Operation::point_to_point; }
  Signature signature() const { return {count, root, digest, operation, dtype, op}; }
  [[gnu::always_inline]] bool equals_but_for_tag(const Envelope& other) const {
    return kind == other.kind && operation == other.operation && dtype == other.dtype &&
           op == other.op && context == other.context && source == other.source &&
           size == other.size && count == other.count && root == other.root &&
           digest == other.digest;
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
