// This rank's link to one other, which all communicators share.
#pragma once

#include "gpu/download.hpp"
#include "message/context.hpp"
#include "transport/shm/process.hpp"
#include "transport/shm/shm_link.hpp"

namespace ferry {

struct ControlMessage;

struct Peer : Linked<> {
  int rank = 0;                    // in the world
  Neighbour* neighbour = nullptr;  // null if envelopes go through the network
  Process* process = nullptr;      // null on another node
  size_t open_transfers = 0;

  // Credit is the room that the other side has left for this rank's eager messages.
  size_t eager_limit = 0;
  size_t full_credit = 0;  // that this rank gives it
  size_t credit = 0;
  size_t credit_owed = 0;
  uint32_t messages_sent = 0;
  uint32_t messages_received = 0;
  struct {
    uint32_t context = 0, tag = 0;
    Operation operation{};
  } last_message;  // from it

  // Queues of work, each served from its front.
  List<ControlMessage> unsent_control;
  List<Send> outbox;    // in posting order; only the first may be partly sent
  List<Send> streams;   // whose receivers have asked for fragments
  List<Send> writes;    // this rank's shares of single copies
  List<Receive> reads;  // likewise, and copies from this rank to itself
  List<Send> sends_to_relay;
  List<NetworkPiece> offers_to_relay;

  Unexpected* assembling = nullptr;  // its latest eager message, while fragments may still come
  bool refuses_to_write = false;     // into this rank's memory
  bool downloading = false;
  Download download;  // of the first stream
  DeviceLink device_link;
  std::array<size_t, 2> relay_bytes{};  // held for it, by whether this rank sends
  size_t credit_lent = 0;               // to it, as a part of full_credit
  bool awaits_loan = false;             // from it
  size_t bytes_coming = 0;              // that the network is fetching from it
  bool heard = false;                   // through the network, since the last heartbeat
  bool lost = false;                    // so control messages for it are dropped

  // Gives the message's id.
  uint32_t count_message(const Envelope& envelope) {
    last_message = {envelope.context, envelope.tag, envelope.operation};
    return messages_received++;
  }

  bool has_output() const { return !unsent_control.empty() || !outbox.empty() || !streams.empty(); }
  bool has_relaying() const { return !sends_to_relay.empty() || !offers_to_relay.empty(); }
  bool has_work() const {
    return has_output() || !writes.empty() || !reads.empty() || has_relaying();
  }
};

}  // namespace ferry
