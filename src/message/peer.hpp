// All that is under way between this rank and one other, on any communicator.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <string>

#include "base/awake_clock.hpp"
#include "gpu/download.hpp"
#include "gpu/scratch.hpp"
#include "message/context.hpp"
#include "transport/shm/process.hpp"
#include "transport/shm/repeat_detector.hpp"
#include "transport/shm/shm_link.hpp"

namespace ferry {

// A reply or control message that found no room at once. Needs no credit, and goes out first.
struct Note : Linked<> {
  Envelope envelope;
  size_t bytes = 0;
  std::array<std::byte, whole_payload_limit> payload;
};

inline constexpr size_t relay_piece_bytes = 8 * MiB;

struct FlightPlan {
  Transfer* transfer = nullptr;  // null once that is aborted
  Peer* peer = nullptr;
  uint32_t context = 0;
  int device = Location::host;
  size_t offset = 0;  // in the payload
  size_t bytes = 0;
  bool sending = false;
  bool in_network = false;

  // If it is relayed.
  Offer* offer = nullptr;  // until there is a buffer to fetch it into
  ScratchPool::Allocation* relay = nullptr;
  Gpu* gpu = nullptr;
  Ticket ticket = 0;  // of the copy between the two buffers
};

// A piece of a payload that the network moves. That cannot be cancelled, so it may outlive the
// transfer.
struct Flight : FlightPlan, Linked<>, Linked<Work> {};

// What a receiver may have to hold for a payload that comes unasked.
[[gnu::always_inline]] constexpr size_t credit_for(size_t bytes) {
  return std::bit_ceil(std::max<size_t>(bytes, 64)) + sizeof(Early);
}

struct Peer : Linked<> {
  int rank = 0;                    // in the world
  Neighbour* neighbour = nullptr;  // null if envelopes go through the network
  size_t open_transfers = 0;

  size_t eager_limit = 0;
  size_t window = 0;  // the credit of each side
  size_t credit = 0;
  size_t credit_owed = 0;
  uint32_t messages_sent = 0;
  uint32_t messages_received = 0;

  List<Note> notes;
  List<Send> outbox;  // in posting order; only the first may be partly sent
  List<Send, Work> streams;
  List<Send, Work> writes;
  List<Receive, Work> reads;
  List<Send> announced;
  List<Flight> flights;
  List<Send, Work> sends_to_relay;
  List<Flight, Work> offers_to_relay;

  // Indexed by whether the message is a collective's.
  std::array<List<Receive>, 2> posted;
  std::array<List<Early>, 2> early;
  Early* assembling = nullptr;  // the latest early message, while its fragments still come
  List<Receive> matched;

  Process* process = nullptr;     // null on another node
  bool refuses_to_write = false;  // into this rank's memory
  Download download;              // of the first stream
  bool downloading = false;
  DeviceLink device_link;
  std::array<size_t, 2> relay_bytes{};  // held for it, by whether this rank sends

  // Of its latest message.
  uint32_t last_context = 0;
  uint32_t last_tag = 0;
  Operation last_operation{};

  bool heard = false;               // since the last beat
  bool sought = false;              // likewise
  bool missed_a_roll_call = false;  // and has not answered since, so the next does not wait for it
  Duration silence{};
  Duration suspended_when_heard = AwakeClock::skipped();
  size_t bytes_coming = 0;

  bool may_leave = false;
  std::string lost;  // how, once it is
  Instant lost_at;   // or when local_error came
  std::string local_error;
  bool has_died = false;  // for certain
  bool left_after_regrouping = false;

  // Gives the message's id.
  uint32_t note_message(const Envelope& envelope) {
    last_context = envelope.context;
    last_tag = envelope.tag;
    last_operation = envelope.operation;
    return messages_received++;
  }

  bool has_output() const { return !notes.empty() || !outbox.empty() || !streams.empty(); }
  bool has_relaying() const { return !sends_to_relay.empty() || !offers_to_relay.empty(); }
  bool has_work() const {
    return has_output() || !writes.empty() || !reads.empty() || has_relaying();
  }
};

}  // namespace ferry
