// The kinds of envelope, and the headers of those that the message layer itself deals with.
#pragma once

#include "base/bytes.hpp"
#include "gpu/locate.hpp"
#include "message/paths/device_routes.hpp"
#include "transport/envelope.hpp"
#include "transport/shm/copy_tuner.hpp"
#include "transport/shm/heap.hpp"

namespace ferry {

enum class Kind : uint8_t {
  // These start a message. Both ends count them, and the count is the message's id.
  eager,     // with as much of the payload as fits; fragments follow
  announce,  // the payload waits at the sender, and an Announcement comes in its place
  offer,     // the payload waits at the sender, and the network can fetch it

  // clang-format off
  fragment, piece, write_result, stream_request, write_request, pieces_request, release,
  credit, loan_request, loan, loan_recall, loan_return, gpu_sample,
  // For health/.
  failure, failure_ack, leaving, departed, query, answer, ping, pong, shrink,
  // clang-format on
};

// A header takes the place of an envelope's fields from `tag` on.
template <typename Header>
Envelope envelope_of(const Header& header) {
  static_assert(sizeof header <= sizeof(Envelope) - offsetof(Envelope, tag));
  Envelope envelope{Header::kind};
  std::memcpy(reinterpret_cast<std::byte*>(&envelope) + offsetof(Envelope, tag), &header,
              sizeof header);
  return envelope;
}

template <typename Header>
Header header_of(const Envelope& envelope) {
  return read_as<Header>(bytes_of(envelope).subspan(offsetof(Envelope, tag)));
}

// A buffer, as the other side of a single copy knows it.
struct RemoteBuffer {
  uint64_t address = 0;
  HeapPlace in_heap;
};

// What a sender says about a payload that waits for its receive.
struct Announcement {
  RemoteBuffer buffer;
  CopyStamp stamp;  // to a neighbour
  int16_t device = Location::host;
  Route route = Route::other_side_on_host;  // the sender's proposal
  bool needs_relay = false;
  bool allows_single_copy = false;
  bool published = false;
  bool is_strided = false;
};

// ---- From the sender of the message `id`.

// Comes with the payload's next bytes.
struct Fragment {
  static constexpr Kind kind = Kind::fragment;
  uint32_t id;
};

// Offers a part of the payload for the network to fetch.
struct PieceOffer {
  static constexpr Kind kind = Kind::piece;
  uint32_t id;
  uint64_t offset, bytes;
};

struct WriteResult {
  static constexpr Kind kind = Kind::write_result;
  uint32_t id;
  bool refused;  // by the kernel
};

// ---- From its receiver.

// Asks for the whole payload in fragments.
struct StreamRequest {
  static constexpr Kind kind = Kind::stream_request;
  uint32_t id;
};

// Asks the sender to copy the payload, from `offset` on, into the RemoteBuffer that follows.
struct WriteRequest {
  static constexpr Kind kind = Kind::write_request;
  uint32_t id;
  uint64_t offset;
};

// Asks for PieceOffers.
struct PiecesRequest {
  static constexpr Kind kind = Kind::pieces_request;
  uint32_t id;
  bool relayed;  // by either side
  uint64_t piece_bytes;
};

// The receiver has no more use for the sender's buffer.
struct Release {
  static constexpr Kind kind = Kind::release;
  uint32_t id;
  ferry_path path{};
  uint64_t bytes_taken = 0;  // by that path
};

// ---- About no one message.

// The receiver has room again for this much of eager messages.
struct Credit {
  static constexpr Kind kind = Kind::credit;
  uint64_t bytes;
};

// Asks for more credit, for messages that need that much each. The answer is a Loan, perhaps of 0.
struct LoanRequest {
  static constexpr Kind kind = Kind::loan_request;
  uint64_t needed;
};

struct Loan {
  static constexpr Kind kind = Kind::loan;
  uint64_t bytes;
};

// Asks for lent credit back. The answer is a LoanReturn of as much of it as is unused.
struct LoanRecall {
  static constexpr Kind kind = Kind::loan_recall;
  uint64_t bytes;
};

struct LoanReturn {
  static constexpr Kind kind = Kind::loan_return;
  uint64_t bytes;
};

// Comes with an IpcHandle of that GPU of the sender's, if it can export one.
struct GpuSample {
  static constexpr Kind kind = Kind::gpu_sample;
  int32_t device;
};

}  // namespace ferry
